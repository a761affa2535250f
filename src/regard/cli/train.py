"""`regard train`."""

import gc
import logging
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option
from typer.core import TyperCommand

import regard
from regard.cli import options
from regard.cli.writing import json_line, show_notices

TABLES = (".csv", ".tmx", ".tsv", ".xml")  # each is a corpus by itself
FIGURES = {"bleu": "BLEU {:.2f}", "chrf": "chrF {:.2f}", "loss": "loss {:.3f}", "accuracy": "accuracy {:.1f}%"}
PATIENCE = 10  # seconds for the first process on a machine to report a failure; torchrun then ends the others


class TrainCommand(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """--valid takes one file or two, which the parser can't express. So a second gets a --valid of its own."""
        given = self.make_parser(ctx).parse_args(list(args))[0]
        valid, files = _words(given.get("valid")), _words(given.get("files"))
        if len(valid) == 1 and len(files) > 1 and not _is_table(valid[0]) and not _are_a_pair(files):
            option = next(index for index, word in enumerate(args) if word.partition("=")[0] == "--valid")
            second = option + (2 if args[option] == "--valid" else 1)
            if second < len(args) and not args[second].startswith("-") and not _is_table(args[second]):
                args = [*args[:second], "--valid", *args[second:]]
        return super().parse_args(ctx, args)


def _words(given: object) -> list[str]:
    """The parser has placeholders for what wasn't given."""
    return list(given) if isinstance(given, list | tuple) else []


def _is_table(file: str) -> bool:
    return file.lower().removesuffix(".gz").endswith(TABLES)


def _are_a_pair(files: list[str]) -> bool:
    """As train.en and train.de are."""
    stems = {Path(file.removesuffix(".gz")).stem for file in files}
    return len(files) == 2 and len(stems) == 1 and not any(map(_is_table, files))


def train(
    files: Annotated[
        list[Path],
        Argument(
            metavar="FILE [FILE]",
            help="Two files of aligned lines, or one TSV, CSV or TMX file. With --masked, one file of plain text.",
        ),
    ],
    output: Annotated[Path, Option("--output", "-o", metavar="FOLDER", help="Where the model goes.")],
    masked: Annotated[bool, Option("--masked", help="Train an encoder to predict masked words, as BERT was.")] = False,
    model: Annotated[
        str | None, Option("--model", "-m", metavar="MODEL", help=f"Fine-tune this. {options.MODEL_HELP}")
    ] = None,
    language: Annotated[
        str | None, Option("--from", metavar="LANGUAGE", help="The sources' language. By default, the files tell.")
    ] = None,
    to: Annotated[str | None, Option(metavar="LANGUAGE", help="The translations' language.")] = None,
    valid: Annotated[
        list[Path] | None, Option(metavar="FILE [FILE]", help="A validation set. By default, one is held out.")
    ] = None,
    minutes: Annotated[float | None, Option(metavar="N", help="The time that the whole command takes.")] = None,
    steps: Annotated[int | None, Option(metavar="N", help="In place of --minutes, for a repeatable run.")] = None,
    size: Annotated[
        Literal["tiny", "small", "base", "big"] | None, Option(help="By default, what suits the corpus and the time.")
    ] = None,
    recipe: Annotated[Literal["fast", "paper"], Option(help="paper is the original's design and method.")] = "fast",
    seed: Annotated[int, Option(metavar="N", help="For the first weights, the order of pairs, and dropout.")] = 0,
    batch: Annotated[int | None, Option(metavar="N", help="Tokens in a step, of all processes together.")] = None,
    dropout: Annotated[float | None, Option(metavar="RATE", help="By default, what suits the run.")] = None,
    encoding: options.Encoding = "utf-8",
    precision: Annotated[
        Literal["bfloat16", "float32"] | None, Option(help="By default, bfloat16 where the hardware has it.")
    ] = None,
    device: options.Device = "auto",
    threads: options.Threads = None,
    json: Annotated[bool, Option("--json", help="Write the result as a JSON object.")] = False,
    quiet: options.Quiet = False,
) -> None:
    """Train a translator or a BERT, or fine-tune one. The same command resumes a run that was stopped.

    \b
    regard train train.en train.de -o my-model --minutes 20
    regard train memory.tmx --from en --to de -m google-t5/t5-small -o tuned
    regard train corpus.txt --masked -o my-bert
    """
    show_notices(quiet)
    with _one_voice():
        done = regard.train(
            files,
            output,
            masked=masked,
            model=model,
            source=language,
            to=to,
            valid=valid,
            minutes=minutes,
            steps=steps,
            size=size,
            recipe=recipe,
            seed=seed,
            batch=batch,
            dropout=dropout,
            encoding=encoding,
            precision=precision,
            device=device,
            threads=threads,
            quiet=quiet,
        )
    gc.freeze()  # or exiting would spend a second of the user's minutes on collecting PyTorch's objects
    if not _is_first("RANK"):
        return
    if json:
        print(end=json_line(asdict(done) | {"output": str(output)}))
    elif done.after:
        was = f" (before: {_figures(asdict(done.before))})" if done.before else ""
        print(f"Validation: {_figures(asdict(done.after))}{was}")


def _figures(scores: dict[str, Any]) -> str:
    return ", ".join(form.format(scores[key]) for key, form in FIGURES.items() if key in scores)


def _is_first(rank: str) -> bool:
    """Of torchrun's processes: by RANK among all, and by LOCAL_RANK on this machine."""
    return "TORCHELASTIC_RUN_ID" not in os.environ or os.environ.get(rank, "0") == "0"


@contextmanager
def _one_voice() -> Iterator[None]:
    """Notices and most failures are the same in every process, so the others leave them to the first."""
    if _is_first("LOCAL_RANK"):
        yield
        return
    logging.getLogger("regard").setLevel(logging.ERROR)
    try:
        yield
    except regard.Error:
        time.sleep(PATIENCE)
        raise
