"""What all readers and writers of files share."""

import codecs
import os
import secrets
import shutil
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import IO

from regard.errors import InputError, UsageError

DRAFTS = ".regard-*.tmp"  # one that a killed process leaves goes when the same file is next written

_PACKED = {".7z", ".bz2", ".gz", ".rar", ".tar", ".tgz", ".xz", ".zip", ".zst"}
_BINARY = {".docx", ".epub", ".ods", ".odt", ".parquet", ".pdf", ".pptx", ".xls", ".xlsx"}


class EncodingError(InputError):
    """The bytes aren't text in the encoding."""


def check_kind(path: Path, suffix: str, readable: str) -> None:
    """Refuses by its name a file that no --encoding would turn into text."""
    if suffix in _PACKED:
        raise InputError(f"{path} is packed. Unpack it first.")
    if suffix in _BINARY:
        raise InputError(f"regard doesn't read {suffix} files such as {path}. Save it as {readable}.")


def check_encoding(encoding: str) -> None:
    try:
        "".encode(encoding)
    except (LookupError, TypeError, ValueError):
        raise UsageError(f"There is no encoding {encoding!r}. Common ones are utf-8, utf-16 and cp1252.") from None


def decoded(blocks: Iterable[bytes], name: str, encoding: str) -> Iterator[str]:
    """Each block's text. Bytes that aren't in the encoding are an error that names their line."""
    decoder, line = codecs.getincrementaldecoder(encoding)(), 1
    for block in chain(blocks, [b""]):
        try:
            text = decoder.decode(block, final=not block)
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):
                line += error.object[: error.start].decode(encoding, "ignore").count("\n")
            raise EncodingError(
                f"{name} isn't {encoding} text at line {line:,}. Name its --encoding, such as cp1252 or utf-16."
            ) from error
        if "\0" in text:  # valid, but the mark of UTF-16, or of a file that isn't text
            line += text.count("\n", 0, text.index("\0"))
            raise EncodingError(
                f"{name} isn't {encoding} text at line {line:,}, which holds a NUL character. "
                "Remove that, or name the file's --encoding, such as utf-16-le."
            )
        line += text.count("\n")
        yield text


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A new file that takes the place of `path`, and its permissions, once the block has succeeded."""
    pattern = DRAFTS.replace("*", f"{zlib.crc32(os.fsencode(path.name)):08x}-*")
    for earlier in path.parent.glob(pattern):
        with suppress(OSError):  # its writer is still at work
            with earlier.open("rb") as abandoned:
                _lock(abandoned)
            earlier.unlink()

    draft = path.with_name(pattern.replace("*", secrets.token_hex(6)))
    try:
        with writing(draft, "xb") as file:
            with suppress(OSError):  # a file system without locks, on which no draft counts as abandoned
                _lock(file)
            if path.exists():
                shutil.copymode(path, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def writing(path: Path, mode: str = "wb") -> Iterator[IO[bytes]]:
    """An open file. Closing it repeats a write that failed, and that mustn't hide the first error's message."""
    with path.open(mode) as file:
        try:
            yield file
        except BaseException:
            with suppress(OSError):
                file.close()
            raise


def _lock(file: IO[bytes]) -> None:
    """Until it is closed. Windows needs no lock, since it won't delete an open file."""
    if sys.platform != "win32":
        import fcntl

        fcntl.flock(file, fcntl.LOCK_NB | (fcntl.LOCK_EX if file.writable() else fcntl.LOCK_SH))
