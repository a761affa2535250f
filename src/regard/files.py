"""What all readers and writers of files share."""

import codecs
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import IO

from regard.errors import InputError, UsageError

DRAFTS = ".regard-*.tmp"  # only a process that is killed leaves one behind


def check_encoding(encoding: str) -> None:
    try:
        "".encode(encoding)
    except (LookupError, ValueError):
        raise UsageError(f"There is no encoding {encoding!r}. Common ones are utf-8, utf-16 and cp1252.") from None


def decoded(blocks: Iterable[bytes], name: str, encoding: str) -> Iterator[str]:
    """Each block's text. Bytes that aren't in the encoding are an error that names their line."""
    decoder, line = codecs.getincrementaldecoder(encoding)(), 1
    for block in chain(blocks, [b""]):
        try:
            text = decoder.decode(block, final=not block)
            if "\0" in text:  # valid, but the mark of UTF-16, or of a file that isn't text
                line += text.count("\n", 0, text.index("\0"))
                raise UnicodeError
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):
                line += error.object[: error.start].decode(encoding, "ignore").count("\n")
            raise InputError(
                f"{name} isn't {encoding} text at line {line:,}. Name its --encoding, such as cp1252 or utf-16."
            ) from error
        line += text.count("\n")
        yield text


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A new file that takes the place of `path`, and its permissions, once the block has succeeded."""
    draft = path.with_name(DRAFTS.replace("*", secrets.token_hex(6)))
    try:
        with draft.open("xb") as file:
            if path.exists():
                shutil.copymode(path, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
