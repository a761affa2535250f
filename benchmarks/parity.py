"""Counts the outputs that are token for token those of transformers, in float32, on more text than the tests run."""

import argparse
import sys
from pathlib import Path

from workloads import WORKLOADS, add_common_arguments, read_lines

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from harness import FLOAT_TARGETS, force, load_on, oracle, relative_error

COUNTS = {"t5-small": 200, "bart-large-cnn": 4}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_common_arguments(parser, list(COUNTS))
    parser.add_argument("--backend", nargs="+", default=FLOAT_TARGETS, choices=["reference", *FLOAT_TARGETS])
    arguments = parser.parse_args()

    print("| model | backend | largest logit error, relative | same tokens, greedy | beam 4 |\n|---|---|--:|--:|--:|")
    for name in arguments.model:
        model, limit = WORKLOADS[name].model, WORKLOADS[name].options["max_new_tokens"]
        prompts = WORKLOADS[name].prompts(read_lines(arguments.data, "en"))[: COUNTS[name]]
        expected = {
            beam: [oracle(model).generate(prompt, num_beams=beam, max_new_tokens=limit)[0][0] for prompt in prompts]
            for beam in (1, 4)
        }
        for backend in arguments.backend:
            loaded = load_on(model, backend)
            errors = []
            for source, output in zip(loaded.checkpoint.tokenizer.encode(prompts[:20]), expected[1], strict=False):
                target = [loaded.checkpoint.settings.start, *output[:-1]]
                logits = oracle(model).forward(source, target).logits[0].numpy()
                errors.append(relative_error(force(loaded.backend, source, target)[0], logits))
            cells = [name, backend, f"{max(errors):.0e}"]
            for beam, outputs in expected.items():
                generations = loaded.generate(prompts, beam=beam, max_new_tokens=limit)
                same = sum(each.token_ids == output for each, output in zip(generations, outputs, strict=True))
                cells.append(f"{same} of {len(prompts)}")
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
