"""`regard fill`."""

from typing import Annotated

from typer import Argument, Option

import regard
from regard.cli import options
from regard.cli.writing import json_line, show_notices, writer


def fill(
    text: Annotated[str, Argument(metavar="TEXT", help="With [MASK] or <mask> for each missing word.")],
    model: Annotated[
        str, Option("--model", "-m", metavar="MODEL", help=options.MODEL_HELP)
    ] = "google-bert/bert-base-uncased",
    top: Annotated[int, Option(metavar="N", help="How many words to show for each mask.")] = 5,
    precision: options.Precision = None,
    device: options.Device = "auto",
    threads: options.Threads = None,
    json: Annotated[bool, Option("--json", help="Write one JSON object for each mask.")] = False,
    quiet: options.Quiet = False,
) -> None:
    """Show the likeliest words for each mask, with their probabilities.

    \b
    regard fill -m google-bert/bert-base-uncased "Paris is the [MASK] of France."
    """
    show_notices(quiet)
    masks = regard.load(model, precision=precision, device=device, threads=threads).fill(text, top=top)
    with writer() as write:
        for place, candidates in enumerate(masks):
            if json:
                write(json_line({"candidates": [candidate._asdict() for candidate in candidates]}))
            else:
                write("\n" * bool(place) + "".join(f"{word}\t{chance:.3f}\n" for word, chance in candidates))
