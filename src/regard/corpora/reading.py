"""A corpus file, gzipped or not, as bytes, text or lines."""

import gzip
import re
import stat
import zlib
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from regard.errors import InputError
from regard.files import check_encoding, check_kind, decoded

BLOCK_BYTES = 1 << 18
LONGEST_LINE = 1_000_000  # characters

_UP_TO_LAST_WORD = re.compile(r".+(?=\s)", re.DOTALL)


class File:
    def __init__(self, path: Path, encoding: str) -> None:
        check_encoding(encoding)
        self.path, self.encoding = path, encoding
        self.name = path.stem if path.suffix.lower() == ".gz" else path.name
        self.suffix = Path(self.name).suffix.lower()
        check_kind(path, self.suffix, "TSV, CSV or plain text")
        self._version = self._look()

    def __str__(self) -> str:
        return str(self.path)

    def blocks(self) -> Iterator[bytes]:
        if self._look() != self._version:
            raise InputError(f"{self} changed while regard was using it. Run the command again.")
        try:
            with self.path.open("rb") as file:
                stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
                while block := stream.read(BLOCK_BYTES):
                    yield block
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise InputError(f"{self} is a damaged or truncated gzip file. Download or copy it again.") from error
        except OSError as error:
            raise InputError(f"Can't read {self}: {error.strerror}.") from error

    def texts(self) -> Iterator[str]:
        return decoded(self.blocks(), str(self), self.encoding)

    def lines(self, most: int | None = None) -> Iterator[str]:
        """Without endings or byte-order marks. A lone CR ends a line only where no LF does, as on old Macs.

        With `most`, a line of any length will do, and comes in pieces of at most so many characters.
        """
        return chain.from_iterable(self._batches(most))

    def _batches(self, most: int | None) -> Iterator[list[str]]:
        ending, unfinished, done = "", "", 0
        for text in self.texts():
            ending = ending or ("\r" if "\r" in text and "\n" not in text else "\n")
            text = unfinished + text
            parts = text.split(ending)
            if most:
                parts = [piece for part in parts for piece in _cut(part, most)]
            *lines, unfinished = parts
            if max(map(len, parts)) > LONGEST_LINE:  # only the first can be: it alone spans blocks
                raise InputError(
                    f"{self} has over {LONGEST_LINE:,} characters in line {done + 1:,}. Put one sentence on each line."
                )
            done += len(lines)
            yield list(map(_bare, lines)) if "\r" in text or "\ufeff" in text else lines
        if last := _bare(unfinished):
            yield [last]

    def _look(self) -> tuple[int, int]:
        try:
            status = self.path.stat()
        except OSError as error:
            raise InputError(f"Can't read {self}: {error.strerror}. Check the path.") from error
        if stat.S_ISDIR(status.st_mode):
            raise InputError(f"{self} is a folder. Name a file in it.")
        if not stat.S_ISREG(status.st_mode):
            raise InputError(f"{self} is a pipe or a device, but must be read more than once. Save it as a file.")
        return status.st_size, status.st_mtime_ns


def _cut(line: str, most: int) -> Iterator[str]:
    """Between words, unless that would leave a piece less than half full."""
    start = 0
    while len(line) - start > most:
        words = _UP_TO_LAST_WORD.match(line, start + most // 2, start + most + 1)
        yield line[start : (start := words.end() if words else start + most)]
    yield line[start:]


def _bare(line: str) -> str:
    return line.rstrip("\r").lstrip("\ufeff")  # joined files have a mark where each began
