"""A command's input, in blocks of whole lines, each as soon as it has come."""

import codecs
import io
import os
import stat
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from regard.errors import InputError, UsageError

BLOCK_BYTES = 1 << 14
LONGEST_LINE = 10_000_000  # characters


@dataclass(frozen=True)
class Source:
    blocks: Iterator[str]
    characters: int | None  # if known ahead
    status: os.stat_result | None = None


def open_source(texts: list[str] | None, path: Path | None, encoding: str) -> Source:
    if texts and path:
        raise UsageError("Give text or -i, not both.")
    if texts:
        return Source((f"{text}\n" for text in texts), sum(map(len, texts)) + len(texts))
    try:
        "".encode(encoding)
    except LookupError:
        raise UsageError(f"There is no encoding {encoding!r}. Common ones are utf-8, utf-16 and cp1252.") from None

    from_stdin = path is None or str(path) == "-"
    name = "The input" if from_stdin else str(path)
    try:
        # Unbuffered: a read returns what has come, and holds no lock when Python exits.
        file = io.FileIO(sys.stdin.fileno(), closefd=False) if from_stdin else io.FileIO(name)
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
    decoder = codecs.getincrementaldecoder(encoding)()
    unfinished: list[str] = []
    line, length, more = 1, 0, True
    while more:
        data = file.read(BLOCK_BYTES)
        more = bool(data)
        try:
            text = decoder.decode(data, final=not more)
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):
                line += error.object[: error.start].decode(encoding, "ignore").count("\n")
            raise InputError(
                f"{name} isn't {encoding} at line {line:,}. Name the right --encoding, such as cp1252 or utf-16."
            ) from error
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


def lines_of(block: str) -> list[str]:
    """Without their endings or a byte-order mark. Only a line feed ends a line."""
    return [line.removeprefix("\ufeff").removesuffix("\r") for line in block.removesuffix("\n").split("\n")]
