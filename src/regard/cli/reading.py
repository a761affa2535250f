"""A command's input, in blocks of whole lines, each as soon as it has come."""

import io
import os
import re
import stat
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from regard.errors import InputError, UsageError
from regard.files import check_encoding, check_kind, decoded

Result = TypeVar("Result")

BLOCK_BYTES = 1 << 14
LONGEST_LINE = 10_000_000  # characters
LONGEST_DOCUMENT = 50_000_000


@dataclass(frozen=True)
class Source:
    blocks: Iterator[str]
    characters: int | None  # if known ahead
    status: os.stat_result | None = None


def is_standard(path: Path | None) -> bool:
    """Whether stdin or stdout is meant."""
    return path is None or str(path) == "-"


def open_source(texts: list[str] | None, path: Path | None, encoding: str) -> Source:
    if texts and path:
        raise UsageError("Give text or -i, not both.")
    # Path.is_file would fail on a long text.
    if texts and all(Path(text).suffix and os.path.isfile(text) for text in texts):  # noqa: PTH113
        raise UsageError(f"{texts[0]} is a file. Give -i before it, or pipe its name in if that is the text.")
    if texts:
        return Source((f"{text}\n" for text in texts), sum(map(len, texts)) + len(texts))
    check_encoding(encoding)
    if path:
        check_kind(path, path.suffix.lower(), "plain text")

    from_stdin = is_standard(path)
    name = "stdin" if from_stdin else str(path)
    try:
        # Unbuffered: a read returns what has come, and holds no lock when Python exits.
        file = io.FileIO(0, closefd=False) if from_stdin else io.FileIO(name)
        status, characters = os.fstat(file.fileno()), None
        if stat.S_ISREG(status.st_mode):  # a quick first pass finds a bad line before any work is spent
            start = file.tell()
            characters = sum(map(len, _blocks(file, name, encoding)))
            file.seek(start)
    except OSError as error:
        raise InputError(f"Can't read {name}: {error.strerror}. Check the path after -i.") from error
    return Source(_closing(file, _blocks(file, name, encoding)), characters, status)


def _closing(file: io.FileIO, blocks: Iterator[str]) -> Iterator[str]:
    with file:
        yield from blocks


def _blocks(file: io.FileIO, name: str, encoding: str) -> Iterator[str]:
    unfinished: list[str] = []
    line, length = 1, 0
    for text in decoded(iter(lambda: file.read(BLOCK_BYTES), b""), name, encoding):
        cut = text.rfind("\n") + 1
        if cut:
            yield "".join([*unfinished, text[:cut]])
            unfinished, length, line = [], 0, line + text.count("\n")
        unfinished.append(text[cut:])
        length += len(text) - cut
        if length > LONGEST_LINE:
            raise InputError(f"{name} has over {LONGEST_LINE:,} characters in line {line:,}. Break it into lines.")
    if length:
        yield "".join(unfinished)


def whole(source: Source) -> str:
    """A document, which is parsed in one piece."""
    blocks, length = [], 0
    for block in source.blocks:
        blocks.append(block)
        if max(length := length + len(block), source.characters or 0) > LONGEST_DOCUMENT:
            raise InputError(f"A document may have up to {LONGEST_DOCUMENT:,} characters. Split it into several files.")
    return "".join(blocks)


def lines_of(block: str) -> list[str]:
    """Without their endings or a byte-order mark. Unlike in `splitlines`, U+2028 and its like end no line."""
    lines = re.split(r"\r\n|\r|\n", block.removesuffix("\n").removesuffix("\r"))
    return [line.removeprefix("\ufeff") for line in lines]


def paired(
    texts: Iterator[str], run: Callable[[Iterator[str]], Iterator[Result]], blank: Callable[[str], Result]
) -> Iterator[tuple[str, Result]]:
    """Each text with its result. Blank ones go to `blank` instead of `run`."""
    unanswered: deque[str] = deque()  # `run` reads ahead on another thread, which `itertools.tee` doesn't allow

    def noted() -> Iterator[str]:
        for text in texts:
            unanswered.append(text)
            if text.strip():
                yield text

    def blanks() -> Iterator[tuple[str, Result]]:
        while unanswered and not unanswered[0].strip():
            yield (text := unanswered.popleft()), blank(text)

    for result in run(noted()):
        yield from blanks()
        yield unanswered.popleft(), result
    yield from blanks()
