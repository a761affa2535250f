"""Arrays that are slow to make, kept on disk and memory-mapped, so that processes share them.

An entry is one file: the arrays, each aligned for vector loads, then a JSON index, then the
index's size and checksum. It is replaced whole or not at all, and made again if stale or damaged.

Checking a model's weights would slow each start. So an entry that has passed is given the date in
its index, and a large one is checked again only when a write or a copy has changed that date.
"""

import hashlib
import json
import logging
import mmap
import os
import tempfile
import time
import zlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import IO, Any

import numpy as np
import platformdirs
from numpy.typing import NDArray

from regard.errors import Error
from regard.files import DRAFTS, replacing

Arrays = dict[str, NDArray[Any]]
Maker = Callable[[], Iterable[tuple[str, NDArray[Any] | str]]]  # a string names an earlier array to share

ALIGNMENT = 64
ALWAYS_CHECKED_BYTES = 1 << 20
KEPT_SECONDS = 30 * 24 * 3600  # after an entry's last use
ENTRIES = "*.regard-cache"  # the folder may also hold files of the user's

_REMEDY = "Free some space, or set REGARD_CACHE to a folder that can be written."


def folder() -> Path:
    return Path(os.environ.get("REGARD_CACHE") or platformdirs.user_cache_path("regard", appauthor=False))


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:20]


def source_digest(*patterns: str) -> str:
    """Changes with any of this package's files that match, as in an upgrade."""
    return digest([path.read_bytes() for pattern in patterns for path in sorted(Path(__file__).parent.glob(pattern))])


def cached(name: str, version: str, make: Maker) -> Arrays:
    """The read-only arrays that `make` yields. A new `version` takes the old one's place."""
    path = folder() / ENTRIES.replace("*", name)
    with suppress(OSError, ValueError), path.open("rb") as file:
        return _read(file, version, path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        _remove_unused(path.parent)
        with replacing(path) as file:
            _write(file, version, make)
        with path.open("rb") as file, suppress(ValueError):  # another process may have replaced it
            return _read(file, version, path)
    except OSError as error:
        _warn_once(f"Can't write to {path.parent} ({error.strerror}), so each start is slow. {_REMEDY}")
    return uncached(make)


def uncached(make: Maker) -> Arrays:
    """The same arrays, in a file that vanishes with them."""
    try:
        with tempfile.TemporaryFile() as file:
            _write(file, "", make)
            return _read(file, "")
    except OSError as error:
        raise Error(f"Can't write to {folder()} or to the temporary folder ({error.strerror}). {_REMEDY}") from error


@cache
def _warn_once(message: str) -> None:
    logging.getLogger("regard").warning(message)


def _remove_unused(place: Path) -> None:
    """Nothing else would take the place of an entry for a model that was deleted, or for an old installation."""
    for path in [*place.glob(ENTRIES), *place.glob(DRAFTS)]:
        with suppress(OSError):
            if path.stat().st_atime < time.time() - KEPT_SECONDS:
                path.unlink()


def _write(file: IO[bytes], version: str, make: Maker) -> None:
    places: dict[str, object] = {}
    checksum = 0
    for name, array in make():
        if isinstance(array, str):
            places[name] = places[array]
            continue
        places[name] = (file.tell(), array.dtype.str, array.shape)
        for block in (np.ascontiguousarray(array).data, bytes(-array.nbytes % ALIGNMENT)):
            file.write(block)
            checksum = zlib.crc32(block, checksum)
    date = int(time.time()) // 2 * 2 - 2  # earlier than any write can leave, and some file systems have no odd seconds
    index = json.dumps({"version": version, "checksum": checksum, "date": date, "arrays": places}).encode()
    file.write(index + len(index).to_bytes(4) + zlib.crc32(index).to_bytes(4))
    file.flush()


def _read(file: IO[bytes], version: str, path: Path | None = None) -> Arrays:
    data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    end = len(data) - 8 - int.from_bytes(data[-8:-4])
    if end < 0 or zlib.crc32(memoryview(data)[end:-8]) != int.from_bytes(data[-4:]):
        raise ValueError("damaged")
    index = json.loads(data[end:-8])
    if index["version"] != version:
        raise ValueError("stale")
    if path:
        trusted = end > ALWAYS_CHECKED_BYTES and os.fstat(file.fileno()).st_mtime == index["date"]
        if not trusted and _checksum(file, end) != index["checksum"]:
            raise ValueError("damaged")
        with suppress(OSError):  # a cache may be read-only
            os.utime(path, (time.time(), index["date"]))
    return {name: np.ndarray(shape, dtype, data, start) for name, (start, dtype, shape) in index["arrays"].items()}


def _checksum(file: IO[bytes], size: int) -> int:
    """Not through the map, where pages that are never used again would count as this process's memory."""
    checksum = 0
    while block := file.read(min(size - file.tell(), 1 << 18)):
        checksum = zlib.crc32(block, checksum)
    return checksum
