"""`regard words`."""

import re
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer
from typer.core import TyperCommand

from regard.cli import options
from regard.cli.writing import json_line, progress, show_notices, writer
from regard.vectors.static.query import MINUS
from regard.vectors.static.recipe import Method

words = Typer(name="words", no_args_is_help=True, rich_markup_mode=None)

_SUITED = "By default, what suits the corpus."


@words.callback()
def _group() -> None:
    """Train and explore static word vectors.

    \b
    regard words train corpus.txt -o words.vec
    regard words near -m words.vec river
    """


@words.command()
def train(
    files: Annotated[list[Path], Argument(metavar="FILE...", help="Plain text, gzipped or not.")],
    output: Annotated[Path, options.output_file(".vec or .txt for text, or .bin.")],
    method: Annotated[Method, Option(help="fasttext, saved as .bin, also knows unseen words.")] = "skipgram",
    dimensions: Annotated[int | None, Option(metavar="N", help=f"Of each vector. {_SUITED}")] = None,
    epochs: Annotated[int | None, Option(metavar="N", help=f"Passes over the text. {_SUITED}")] = None,
    window: Annotated[int | None, Option(metavar="N", help="Words of context on each side. By default, 5.")] = None,
    min_count: Annotated[int | None, Option(metavar="N", help=f"Leave out rarer words. {_SUITED}")] = None,
    keep_case: Annotated[bool, Option("--keep-case", help="Don't put the text in lower case.")] = False,
    seed: Annotated[int, Option(metavar="N", help="With --threads 1, a seed repeats a run exactly.")] = 0,
    encoding: options.Encoding = "utf-8",
    threads: options.Threads = None,
    quiet: options.Quiet = False,
) -> None:
    """Learn a vector for each word of a corpus.

    \b
    regard words train corpus.txt -o words.vec
    regard words train corpus.txt.gz -o words.bin --method fasttext
    """
    from regard.vectors.static.training import train_words  # here, so that --help stays instant

    show_notices(quiet)
    with progress("Training", 1, quiet) as advance:
        train_words(
            files,
            output,
            method=method,
            dimensions=dimensions,
            epochs=epochs,
            window=window,
            min_count=min_count,
            keep_case=keep_case,
            seed=seed,
            threads=threads,
            encoding=encoding,
            advance=advance,
        )


class NearCommand(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """The parser would read -man as `-m an`, and take --top for a word once it has seen `--`."""
        known = {name for parameter in self.params for name in parameter.opts}
        shielded = [
            word if word in known or before in ("-m", "--model", "--top") else re.sub(r"^-(?!-)", MINUS, word)
            for before, word in zip(["", *args], args, strict=False)
            if word != "--"
        ]
        return super().parse_args(ctx, shielded)


@words.command(cls=NearCommand)
def near(
    query: Annotated[list[str], Argument(metavar="WORD...", help="A word, or words to add and subtract.")],
    model: Annotated[
        str,
        Option(
            "--model", "-m", metavar="MODEL", help="A word2vec, GloVe or FastText file, or any model's name or folder."
        ),
    ],
    top: Annotated[int, Option(metavar="N", help="How many words to show.")] = 10,
    json: Annotated[bool, Option("--json", help="Write one JSON object for each word.")] = False,
    quiet: options.Quiet = False,
) -> None:
    """Show the nearest words, with their cosines.

    \b
    regard words near -m words.vec river
    regard words near -m google-bert/bert-base-uncased king - man + woman
    """
    from regard.vectors.static.loading import load_words

    show_notices(quiet)
    found = load_words(model).near(*query, top=top)
    with writer() as write:
        for one in found:
            write(json_line(one._asdict()) if json else f"{one.word}\t{one.similarity:.3f}\n")
