"""The `regard` command."""

import atexit
import gc
import os
import signal
import sys
from typing import Annotated

import typer

import regard
from regard.cli import words
from regard.cli.embed import embed
from regard.cli.evaluate import evaluate
from regard.cli.explain import explain
from regard.cli.fill import fill
from regard.cli.generate import generate
from regard.cli.serve import serve
from regard.cli.similar import similar
from regard.cli.train import TrainCommand, train
from regard.cli.translate import translate

app = typer.Typer(
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["--help", "-h"]},
)
app.command()(translate)
app.command()(generate)
app.command(cls=TrainCommand)(train)
app.command()(evaluate)
app.command()(embed)
app.command()(similar)
app.command()(fill)
app.command()(explain)
app.command()(serve)
app.add_typer(words.words)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"regard {regard.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Train Transformer models, run them fast, and look inside them.

    \b
    regard translate -m google-t5/t5-small --to de "The house is small."
    regard embed -i sentences.txt -o vectors.npy
    regard train train.en train.de -o my-model --minutes 20
    """


def main() -> None:
    atexit.register(gc.freeze)  # a last collection would take a fifth of a short command's time
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # unwinding removes a partial output
    try:
        app(prog_name="regard")
    except SystemExit as ending:
        if ending.code in (128 + signal.SIGINT, 128 + signal.SIGTERM):
            os._exit(ending.code)  # all is cleaned up, and a long line that is still being split mustn't hold this up
        raise
    except regard.Error as error:
        print(f"regard: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, regard.UsageError) else 1)
    except MemoryError as error:
        detail = f" ({error})" if str(error) else ""  # NumPy says how much it asked for
        sys.exit(f"regard: Out of memory{detail}. Free some, or try a smaller model or input.")
