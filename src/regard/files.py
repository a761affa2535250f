"""What all readers and writers of files share."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from regard.errors import UsageError

DRAFTS = ".regard-*.tmp"  # only a process that is killed leaves one behind


def check_encoding(encoding: str) -> None:
    try:
        "".encode(encoding)
    except (LookupError, ValueError):
        raise UsageError(f"There is no encoding {encoding!r}. Common ones are utf-8, utf-16 and cp1252.") from None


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
