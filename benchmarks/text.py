"""The text around the model: what paragraphs, terms and documents cost in quality, time and memory."""

import argparse
import re
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import sacrebleu
from engines import command_cost
from workloads import DATA, DATA_HELP, machine, read_lines

import regard
from regard.decoding.stream import Pending, in_order

T5 = "google-t5/t5-small"
NAMES = ["{name}", "%s", "%(user)s", "{{ who }}", "ana@example.org", "https://example.org/a_b?x=1", "`get_user()`"]
NAMES += ["/etc/app/main.conf", "Łukasiewicz-Núñez", "東京"]
NUMBERS = ["%d", "{count}", "{0}"]


class Case(NamedTuple):
    source: str
    glossary: dict[str, str]
    due: str  # what must come through
    plain: str  # the original sentence's translation, and its reference, both without the word that `due` replaces
    reference: str


def bleu(translations: list[str], references: list[str]) -> float:
    return sacrebleu.corpus_bleu(translations, [references], force=True).score


def corpus(arguments: argparse.Namespace) -> tuple[regard.Model, list[str], list[str]]:
    sides = ([line.strip() for line in read_lines(arguments.data, language)] for language in ("en", arguments.to))
    return regard.load(T5, to=arguments.to, threads=arguments.threads), *(side[arguments.skip :] for side in sides)


def paragraphs(arguments: argparse.Namespace) -> None:
    model, sources, references = corpus(arguments)

    def joined(lines: list[str]) -> list[str]:
        return [" ".join(lines[start : start + 5]) for start in range(0, len(lines), 5)]

    apart, whole = joined(model.translate(sources)), model.translate(joined(sources))
    print(f"BLEU, sentence by sentence: {bleu(apart, joined(references)):.2f}")
    print(f"BLEU, in paragraphs of five: {bleu(whole, joined(references)):.2f}")


def overhead(arguments: argparse.Namespace) -> None:
    """Beside the engine alone: each line is tokenised, searched with the same settings, and decoded."""
    model, sources, references = corpus(arguments)
    translator = model._translator(None, None, arguments.beam)

    def begin(lines: list[str]) -> Pending[list[str]]:
        job = model._scheduler.submit(list(map(translator.request, translator.task.encode(lines))))
        return Pending(
            job, lambda answers: [model.checkpoint.tokenizer.decode(found[0].tokens) for found in answers], lines
        )

    def bare() -> list[str]:
        groups = (sources[start : start + 128] for start in range(0, len(sources), 128))
        return [line for lines in in_order(begin, groups, model._window) for line in lines]

    engines = {"the engine alone": bare, "translate": lambda: model.translate(sources, beam=arguments.beam)}
    model.translate(sources[:50])
    rounds = [[timed(engine) for engine in engines.values()] for _ in range(arguments.rounds)]
    for name, results in zip(engines, zip(*rounds, strict=True), strict=True):
        seconds = statistics.median(seconds for seconds, _ in results)
        print(f"{name}: BLEU {bleu(results[0][1], references):.2f} in {seconds:.2f} s")


def timed(run: Callable[[], list[str]]) -> tuple[float, list[str]]:
    start = time.perf_counter()
    result = run()
    return time.perf_counter() - start, result


def is_once(word: str, *texts: str) -> bool:
    return all(text.count(word) == 1 and re.search(rf"(?<![\w'’-]){word}(?![\w'’-])", text) for text in texts)


def matched_words(found: regard.Translation, reference: str) -> Iterator[tuple[str, str]]:
    """Source words whose translation is the reference's too."""
    for sentence in found.sentences:
        for (start, end), (first, last) in sentence.alignment:
            word, written = sentence.source[start:end], sentence.translation[first:last]
            if (word + written).isalnum() and is_once(word, found.source) and is_once(written, found.text, reference):
                yield word, written


def cases(plain: list[regard.Translation], references: list[str], kind: str) -> Iterator[Case]:
    """A name or a number gives way to a placeholder. A noun gets the previous case's translation, or a made-up one."""
    names, numbers, term = cycle(NAMES), cycle(NUMBERS), "Garten"
    for found, reference in zip(plain, references, strict=True):
        for word, written in matched_words(found, reference):
            rest = found.text.replace(written, ""), reference.replace(written, "")
            if kind == "placeholder" and word == written and not word.islower():
                item = next(numbers if word.isdigit() else names)
                yield Case(found.source.replace(word, item), {}, item, *rest)
                break
            is_noun = word.islower() and len(word) > 4 and re.search(rf"\b(?:the|an?) {word}", found.source)
            is_noun = is_noun and (written.istitle() or re.search(rf"\b(?:l[ae]s?|une?) {written}", found.text))
            term = "Zorbel" if kind == "made-up term" else term
            if kind != "placeholder" and is_noun and term.lower() not in f"{found.text} {found.source}".lower():
                yield Case(found.source, {word: term}, term, *rest)
                term = written
                break


def terms(arguments: argparse.Namespace) -> None:
    model, sources, references = corpus(arguments)
    plain = model.translate_in_detail(sources)
    for kind in ("placeholder", "term", "made-up term"):
        chosen = list(islice(cases(plain, references, kind), 200))
        found = [model.translate(case.source, glossary=case.glossary) for case in chosen]
        through = sum(text.count(case.due) == 1 for text, case in zip(found, chosen, strict=True))
        rest = [text.replace(case.due, "") for text, case in zip(found, chosen, strict=True)]
        wanted = [case.reference for case in chosen]
        print(
            f"A {kind} each: {through} of {len(chosen)} came through once. BLEU on the rest is "
            f"{bleu(rest, wanted):.2f}, and {bleu([case.plain for case in chosen], wanted):.2f} without"
        )


def sizes(arguments: argparse.Namespace) -> None:
    """The command, on a tenth of each size and on all. The model is tiny, so that it hides nothing else."""
    lines = arguments.text.read_text(encoding="utf-8").splitlines()
    words = re.findall(r"\w+", " ".join(lines).lower())
    tagged = [re.sub(r" (\w+ \w+) ", r' <a href="/x?a=1&amp;b=2">\1</a> ', line, count=1) for line in lines]
    inputs = {
        "file.txt": (100, [f"{line}\n" for line in lines]),
        "page.html": (10, [f"<div><p>{line}</p></div>\n" for line in tagged]),
        "line.txt": (1, [f"{word} " for word in words]),
    }
    with tempfile.TemporaryDirectory() as scratch:
        for name, (megabytes, parts) in inputs.items():
            for size in (megabytes / 10, megabytes):
                path = Path(scratch, name)
                count = int(size * 1e6 / statistics.mean(map(len, parts)))
                path.write_text("".join(islice(cycle(parts), count)), encoding="utf-8")
                options = ["-m", arguments.tiny, "--beam", "1", "-q", "-i", path, "-o", Path(scratch, "out")]
                seconds, peak = command_cost("translate", *options)
                print(f"{name}, {size:g} MB: {seconds:.1f} s, with a peak of {peak:.0f} MB", flush=True)


def main() -> None:
    trials = {trial.__name__: trial for trial in (paragraphs, overhead, terms, sizes)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trials", nargs="+", choices=trials)
    parser.add_argument("--data", type=Path, default=DATA, help=DATA_HELP)
    parser.add_argument("--to", choices=["de", "fr"], default="de")
    parser.add_argument("--skip", type=int, default=0, help="leave out this many of the first lines")
    parser.add_argument("--beam", type=int, help="for overhead")
    parser.add_argument("--rounds", type=int, default=3, help="for overhead; the medians count")
    parser.add_argument("--tiny", type=Path, help="for sizes: a small model that `regard train` made")
    parser.add_argument("--text", type=Path, help="for sizes: sentences like those that it was trained on")
    parser.add_argument("--threads", type=int)
    arguments = parser.parse_args()
    if "sizes" in arguments.trials and not (arguments.tiny and arguments.text):
        parser.error("sizes needs --tiny and --text")
    print(machine(False))
    for name in arguments.trials:
        trials[name](arguments)


if __name__ == "__main__":
    main()
