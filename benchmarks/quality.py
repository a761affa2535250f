"""What int8 costs: BLEU against the references, and chrF against float32's output, beside CTranslate2's int8."""

import argparse
from dataclasses import replace

import sacrebleu
from workloads import (
    LANGUAGES,
    add_common_arguments,
    ctranslate2_folder,
    environment_for,
    machine,
    read_lines,
    trial_for,
)

from regard.cores import usable_cores

ARTICLES = 20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_common_arguments(parser, ["t5-small", "t5-base", "bart-large-cnn"])
    arguments = parser.parse_args()
    environments = [environment_for(False), *[environment_for(True)] * arguments.avx2]

    print(f"{machine(False)}. Ours / CTranslate2's.\n")
    print(
        "| model | language | beam | BLEU, float32 | BLEU, int8 | chrF to float32 |"
        + " BLEU, AVX2 | chrF, AVX2 |" * arguments.avx2
    )
    print("|---|---|--:|--:|" + "--:|--:|" * len(environments))
    for name in arguments.model:
        converted = str(ctranslate2_folder(name, arguments.data, "int8"))
        for language in LANGUAGES if name.startswith("t5") else [None]:
            references = language and [read_lines(arguments.data, language)]

            def bleu(texts: list[str], references: list[list[str]] | None = references) -> str:
                return f"{sacrebleu.corpus_bleu(texts, references).score:.2f}" if references else "–"

            for beam in (1, 4):
                ours = trial_for(name, arguments.data, None if language else ARTICLES, beam, language)
                peer = replace(ours, engine="ctranslate2", converted=converted, workers=usable_cores(), threads=1)
                exact = replace(ours, precision="float32").run().texts
                cells = [name, language or "summaries", str(beam), bleu(exact)]
                for environment in environments:
                    outputs = [replace(trial, environment=environment).run().texts for trial in (ours, peer)]
                    cells.append(" / ".join(map(bleu, outputs)))
                    cells.append(" / ".join(f"{sacrebleu.corpus_chrf(texts, [exact]).score:.1f}" for texts in outputs))
                print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
