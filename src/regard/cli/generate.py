"""`regard generate`."""

import logging
import sys
from collections.abc import Callable, Iterable
from dataclasses import asdict
from functools import partial
from itertools import accumulate
from typing import TYPE_CHECKING, Annotated

from typer import Option

import regard
from regard.cli import options
from regard.cli.reading import is_standard, lines_of, open_source, paired
from regard.cli.writing import json_line, progress, show_notices, writer

if TYPE_CHECKING:
    from regard.arguments import Options


def generate(
    model: options.Model,
    texts: options.Texts = None,
    input: options.Input = None,
    output: options.Output = None,
    encoding: options.Encoding = "utf-8",
    beam: options.Beam = None,
    max_new_tokens: Annotated[int | None, Option(metavar="N", help="Stop an output at this length.")] = None,
    min_new_tokens: Annotated[int | None, Option(metavar="N", help="Let no output end before this length.")] = None,
    n_best: Annotated[int, Option(metavar="N", help="With --json: list this many hypotheses, with their scores.")] = 1,
    temperature: Annotated[float | None, Option(metavar="T", help="Sample. Below 1 is safer, above 1 wilder.")] = None,
    top_k: Annotated[int | None, Option(metavar="N", help="Sample from this many of the likeliest tokens.")] = None,
    top_p: Annotated[
        float | None, Option(metavar="P", help="Sample from the likeliest tokens that have this probability in all.")
    ] = None,
    seed: Annotated[int | None, Option(metavar="N", help="Make the samples repeatable.")] = None,
    precision: options.Precision = None,
    device: options.Device = "auto",
    threads: options.Threads = None,
    json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Run each line through a text-to-text or GPT-2 model as it is, and write one line for it.

    \b
    regard generate -m facebook/bart-large-cnn -i articles.txt
    regard generate -m google/flan-t5-small --json --n-best 3 "Name a colour."
    regard generate -m distilbert/distilgpt2 --top-p 0.9 --seed 1 --max-new-tokens 50 "Once upon a time"
    """
    if n_best > 1 and not json:
        raise regard.UsageError("Plain output has one line for each prompt. Add --json to see the --n-best.")
    show_notices(quiet)
    source = open_source(texts, input, encoding)
    lines = (line for block in source.blocks for line in ([block[:-1]] if texts else lines_of(block)))
    with writer(output, source) as write:
        loaded = regard.load(model, precision=precision, device=device, threads=threads)
        asked: Options = {
            "beam": beam,
            "max_new_tokens": max_new_tokens,
            "min_new_tokens": min_new_tokens,
            "n_best": n_best,
            "temperature": temperature,
            "top_k": top_k,
            "top_p": top_p,
            "seed": seed,
        }
        if is_standard(output) and sys.stdout.isatty() and not json:
            for _, pieces in paired(lines, lambda prompts: loaded.stream_text(prompts, **asked), blank=lambda _: ()):
                _show(pieces, write)
            return
        run = partial(loaded.generate_stream, **asked)
        with progress("Generating", source.characters, quiet, output) as advance:
            for line, generation in paired(lines, run, blank=lambda _: regard.Generation("", [], 0.0)):
                write(json_line({"prompt": line, **asdict(generation)}) if json else _one_line(generation.text) + "\n")
                advance(len(line) + 1)


def _one_line(text: str) -> str:
    return " ".join(text.splitlines())


def _show(pieces: Iterable[str], write: Callable[[str], None]) -> None:
    """Notices wait for the end of the line, which they would otherwise run into."""
    logger, shown = logging.getLogger("regard"), ""
    notices: list[logging.LogRecord] = []

    def hold(notice: logging.LogRecord) -> bool:
        notices.append(notice)
        return False

    logger.addFilter(hold)
    try:
        for line in map(_one_line, accumulate(pieces)):
            write(line[len(shown) :])
            shown = line
        write("\n")
    finally:
        logger.removeFilter(hold)
    for notice in notices:
        logger.handle(notice)
