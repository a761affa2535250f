"""`regard generate`."""

from dataclasses import asdict
from functools import partial
from typing import Annotated

from typer import Option

import regard
from regard.cli import options
from regard.cli.reading import lines_of, open_source, paired
from regard.cli.writing import json_line, progress, show_notices, writer


def generate(
    model: Annotated[str, Option("--model", "-m", metavar="MODEL", help=options.MODEL_HELP)],
    texts: options.Texts = None,
    input: options.Input = None,
    output: options.Output = None,
    encoding: options.Encoding = "utf-8",
    beam: options.Beam = None,
    max_new_tokens: Annotated[int | None, Option(metavar="N", help="Stop an output at this length.")] = None,
    min_new_tokens: Annotated[int | None, Option(metavar="N", help="Let no output end before this length.")] = None,
    n_best: Annotated[int, Option(metavar="N", help="With --json: list this many hypotheses, with their scores.")] = 1,
    precision: options.Precision = "int8",
    device: options.Device = "auto",
    threads: options.Threads = None,
    json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Run each line through a text-to-text model as it is, and write one line for it.

    \b
    regard generate -m facebook/bart-large-cnn -i articles.txt
    regard generate -m google/flan-t5-small --json --n-best 3 "Name a colour."
    """
    if n_best > 1 and not json:
        raise regard.UsageError("Plain output has one line for each prompt. Add --json to see the --n-best.")
    show_notices(quiet)
    source = open_source(texts, input, encoding)
    lines = (line for block in source.blocks for line in ([block[:-1]] if texts else lines_of(block)))
    with writer(output, source) as write:
        loaded = regard.load(model, precision=precision, device=device, threads=threads)
        run = partial(
            loaded.generate_stream,
            beam=beam,
            max_new_tokens=max_new_tokens,
            min_new_tokens=min_new_tokens,
            n_best=n_best,
        )
        with progress("Generating", source, output, quiet) as advance:
            for line, generation in paired(lines, run, blank=lambda _: regard.Generation("", [], 0.0)):
                write(
                    json_line({"prompt": line, **asdict(generation)})
                    if json
                    else " ".join(generation.text.splitlines()) + "\n"
                )
                advance(len(line) + 1)
