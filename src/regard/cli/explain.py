"""`regard explain`."""

import logging
from typing import Annotated

from typer import Argument, Option

import regard
from regard.cli import options
from regard.cli.writing import show_notices, writer

DEFAULT_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"  # it reads the user's own language
PICTURES = (".jpeg", ".jpg", ".pdf", ".png", ".svg")


def explain(
    texts: Annotated[
        list[str] | None, Argument(metavar="[TEXT [TEXT]]", help="A sentence, or two with --word.")
    ] = None,
    model: Annotated[
        str | None,
        Option(
            "--model",
            "-m",
            metavar="MODEL",
            help=f"{options.MODEL_HELP} By default, OPUS-MT's for --from and --to, or else {DEFAULT_MODEL}.",
        ),
    ] = None,
    language: Annotated[str | None, Option("--from", metavar="LANGUAGE", help="The text's language.")] = None,
    to: Annotated[str | None, Option(metavar="LANGUAGE", help="Follow a translation into this language.")] = None,
    target: Annotated[str | None, Option(metavar="TEXT", help="Follow this output, not the model's own.")] = None,
    word: Annotated[str | None, Option("--word", metavar="WORD", help="Follow this word in two sentences.")] = None,
    lesson: Annotated[bool, Option("--lesson", help="Use no model, but toy numbers that you can edit.")] = False,
    mute: Annotated[
        list[str] | None, Option(metavar="HEAD", help="Zero a head: encoder.0.self_attention.3, or with * several.")
    ] = None,
    hide: Annotated[list[int] | None, Option(metavar="N", help="Hide the text's token N from attention.")] = None,
    no_positions: Annotated[bool, Option("--no-positions", help="Run without position information.")] = False,
    output: options.Output = None,
    precision: options.Precision = None,
    device: options.Device = "auto",
    threads: options.Threads = None,
    quiet: options.Quiet = False,
) -> None:
    """Follow a sentence through a model, number by number, in one HTML page. Without -o, print its attention.

    \b
    regard explain -m google-t5/t5-small "The cat sleeps." --to de -o page.html
    regard explain "Il y a des bouchons sur la route." "Il garde les bouchons de liège." --word bouchons -o word.html
    regard explain --lesson -o lesson.html
    """
    texts, about_a_run = texts or [], any([language, to, target is not None, mute, hide, no_positions])
    if lesson and (texts or model or word or about_a_run):
        raise regard.UsageError("The lesson has its own sentences, and no model. Give only -o with --lesson.")
    if not lesson and len(texts) != (1 if word is None else 2):
        raise regard.UsageError("Give one sentence in quotes, or two and a --word that both have, or --lesson.")
    if word is not None and about_a_run:
        raise regard.UsageError("--word compares two plain runs. Leave out languages, --target and changes to the run.")
    if output and output.suffix.lower() in PICTURES:
        raise regard.UsageError(f"The page is HTML, so end {output} in .html. In it, each figure saves as SVG or PNG.")

    show_notices(quiet)
    with writer(output) as write:
        if lesson:
            page = regard.lesson()
        else:
            if not (model or to):
                model, language = DEFAULT_MODEL, None
            loaded = regard.load(model, source=language, to=to, precision=precision, device=device, threads=threads)
            if word is None:
                page = loaded.explain(
                    texts[0], to, target, mute=mute or (), hide=hide or (), positions=not no_positions
                )
            else:
                page = loaded.explain_word(word, *texts)
        write(page.html if output else _as_text(page))
    if not output:
        logging.getLogger("regard").info("Add -o page.html for the whole page.")


def _as_text(page: "regard.Page") -> str:
    from rich.console import Console  # here, so that --help stays instant

    from regard.explorer.terminal import show

    console = Console()
    with console.capture() as captured:
        for table in page.tables:
            show(table, console)
    return captured.get()
