"""Where a command's results, notices and progress go."""

import errno
import json
import logging
import os
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import IO

from regard.cli.reading import Source, is_standard
from regard.errors import InputError, UsageError
from regard.files import replacing, writing


def show_notices(quiet: bool) -> None:
    logger = logging.getLogger("regard")
    logger.addHandler(logging.StreamHandler())
    logger.setLevel(logging.WARNING if quiet else logging.INFO)
    if quiet:
        os.environ["HF_HUB_DISABLE_PROGRESS_BARS"] = "1"


def output_path(name: str) -> Path:
    """`Path` would drop the slash that says that a folder is meant."""
    if name.endswith(("/", os.sep)):
        raise InputError(f"{name} is a folder's name. Give a file's with -o.")
    return Path(name)


def json_line(record: object) -> str:
    return (
        json.dumps(record, ensure_ascii=False).translate({code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)})
        + "\n"
    )


@contextmanager
def writer(path: Path | None = None, source: Source | None = None) -> Iterator[Callable[[str], None]]:
    def write(text: str) -> None:
        with reporting(path):
            file.write(text.encode())
            file.flush()

    with opened(path, source) as file:
        yield write


@contextmanager
def opened(path: Path | None, source: Source | None) -> Iterator[IO[bytes]]:
    """A file appears only once it is whole."""
    with ExitStack() as stack:
        with reporting(path):
            file = stack.enter_context(_output(path, source))
        yield file
        with reporting(path):
            stack.close()


@contextmanager
def reporting(path: Path | None) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno == errno.EPIPE or (error.errno == errno.EINVAL and is_standard(path)):  # as Windows says it
            raise BrokenPipeError(errno.EPIPE, error.strerror) from None  # the reader is done; typer ends quietly
        if is_standard(path):  # or Python would try the write again as it exits
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        raise InputError(
            f"Can't write {path or 'the output'}: {error.strerror}. Choose another place with -o."
        ) from error


def _output(path: Path | None, source: Source | None) -> AbstractContextManager[IO[bytes]]:
    if not path or is_standard(path) or (path.exists() and os.path.samestat(path.stat(), os.fstat(1))):
        _check_apart(os.fstat(1), source)
        return nullcontext(sys.stdout.buffer)
    if path.exists():
        _check_apart(path.stat(), source)
        if not path.is_file():  # a device or a pipe must stay what it is
            return writing(path)
    return replacing(Path(os.path.realpath(path)))


def _check_apart(output: os.stat_result, source: Source | None) -> None:
    if source and source.status and stat.S_ISREG(output.st_mode) and os.path.samestat(output, source.status):
        raise UsageError("The output is the same file as the input, which would be lost. Name another with -o.")


@contextmanager
def progress(
    label: str, total: float | None, quiet: bool, output: Path | None = Path(os.devnull)
) -> Iterator[Callable[[float], None]]:
    """Gives a function that counts some of `total` as done. No bar is drawn where `output` would run through it."""
    if quiet or not os.isatty(2) or (is_standard(output) and os.isatty(1)):
        yield lambda done: None
        return
    from rich.console import Console
    from rich.progress import Progress, TimeElapsedColumn

    columns = (*Progress.get_default_columns(), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False, refresh_per_second=4) as bar:
        yield partial(bar.advance, bar.add_task(label, total=total))
