"""`regard translate`."""

from functools import partial
from typing import Annotated

from typer import Option

import regard
from regard.cli import options
from regard.cli.reading import lines_of, open_source, paired
from regard.cli.writing import json_line, progress, show_notices, writer


def translate(
    texts: options.Texts = None,
    model: Annotated[
        str | None,
        Option("--model", "-m", metavar="MODEL", help=f"{options.MODEL_HELP} By default, OPUS-MT's for the pair."),
    ] = None,
    language: Annotated[
        str | None, Option("--from", metavar="LANGUAGE", help="The text's language: en, English...")
    ] = None,
    to: Annotated[str | None, Option(metavar="LANGUAGE", help="The language to translate into.")] = None,
    input: options.Input = None,
    output: options.Output = None,
    encoding: options.Encoding = "utf-8",
    beam: options.Beam = None,
    precision: options.Precision = "int8",
    device: options.Device = "auto",
    threads: options.Threads = None,
    json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Translate text, line for line.

    \b
    regard translate --from en --to de "The cat sleeps."
    regard translate -m google-t5/t5-small --to de -i news.en -o news.de
    """
    show_notices(quiet)
    source = open_source(texts, input, encoding)
    with writer(output, source) as write:
        loaded = regard.load(model, source=language, to=to, precision=precision, device=device, threads=threads)
        with progress("Translating", source, output, quiet) as advance:
            for original, translation in paired(source.blocks, partial(loaded.translate_stream, beam=beam), blank=str):
                if json:
                    pairs = zip(lines_of(original), lines_of(translation), strict=True)
                    write("".join(json_line({"source": line, "translation": result}) for line, result in pairs))
                else:
                    write(translation)
                advance(len(original))
