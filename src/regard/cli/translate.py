"""`regard translate`."""

from contextlib import suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import regard
from regard.cli import options
from regard.cli.reading import is_standard, lines_of, open_source, paired, whole
from regard.cli.writing import json_line, progress, show_notices, writer
from regard.text.documents import Format, format_of

if TYPE_CHECKING:
    from regard.arguments import How

STRUCTURED = {".csv", ".json", ".jsonl", ".po", ".rtf", ".tex", ".tmx", ".xlf", ".xliff", ".xml", ".yaml", ".yml"}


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
    format: Annotated[Format | None, Option(help="By default, by the extension of -i, or of -o for stdin.")] = None,
    glossary: Annotated[
        Path | None, Option(metavar="FILE", help="A CSV or TSV file of terms and their translations.")
    ] = None,
    alternatives: Annotated[int, Option(metavar="N", help="With --json, up to N more for each sentence.")] = 0,
    encoding: options.Encoding = "utf-8",
    beam: options.Beam = None,
    precision: options.Precision = None,
    device: options.Device = "auto",
    threads: options.Threads = None,
    json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Translate text line for line, or a document.

    \b
    regard translate --from en --to de "The cat sleeps."
    regard translate -m google-t5/t5-small --to de -i news.en -o news.de
    regard translate -m google-t5/t5-small --to de -i page.html -o page.de.html --glossary terms.csv
    """
    if alternatives and not json:
        raise regard.UsageError("Alternatives are written only with --json. Add it.")
    with suppress(OSError):  # one of them isn't there
        if glossary and output and glossary.samefile(output):
            raise regard.UsageError("-o is the same file as the glossary, which would be lost. Name another.")
    show_notices(quiet)
    source = open_source(texts, input, encoding)
    if not format and input and input.suffix.lower() in STRUCTURED:
        raise regard.UsageError(
            f"regard has no format for {input.suffix} files, and would translate their keys and separators too. "
            "Put the texts in a file of their own or, if each line is only text, add --format text."
        )
    format = format or format_of(output if is_standard(input) and not texts and not json else input)
    how: How = {"beam": beam, "glossary": glossary, "format": format}
    with writer(output, source) as write:
        loaded = regard.load(model, source=language, to=to, precision=precision, device=device, threads=threads)
        units = source.blocks if format == "text" else iter([whole(source)])
        with progress("Translating", source.characters, quiet, output) as advance:
            if json:
                lines = (line for block in units for line in lines_of(block)) if format == "text" else units
                for found in loaded.translate_in_detail_stream(lines, alternatives=alternatives, **how):
                    sentences = list(map(asdict, found.sentences))
                    write(json_line({"source": found.source, "translation": found.text, "sentences": sentences}))
                    advance(len(found.source) + 1)
            else:
                for original, translation in paired(units, partial(loaded.translate_stream, **how), blank=str):
                    write(translation)
                    advance(len(original))
