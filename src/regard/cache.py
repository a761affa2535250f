"""Arrays that are slow to make, kept on disk and memory-mapped, so that processes share them.

An entry is one file: the arrays, each aligned for vector loads, then a JSON index, then the
index's size. It is replaced whole or not at all, and made again if stale or cut short.
"""

import hashlib
import json
import mmap
import os
import tempfile
import zlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import numpy as np
import platformdirs
from numpy.typing import NDArray

from regard.errors import Error
from regard.files import replacing

Arrays = dict[str, NDArray[Any]]
Maker = Callable[[], Iterable[tuple[str, NDArray[Any] | str]]]  # a string names an earlier array to share

ALIGNMENT = 64
CHECKED_BYTES = 1 << 20  # checking a larger entry, such as a model's weights, would slow each start


def folder() -> Path:
    return Path(os.environ.get("REGARD_CACHE") or platformdirs.user_cache_path("regard", appauthor=False))


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:20]


def source_digest(*patterns: str) -> str:
    """Changes with any of this package's files that match, as in an upgrade."""
    return digest([path.read_bytes() for pattern in patterns for path in sorted(Path(__file__).parent.glob(pattern))])


def cached(name: str, version: str, make: Maker) -> Arrays:
    """The read-only arrays that `make` yields. A new `version` takes the old one's place."""
    path = folder() / name
    with suppress(OSError, ValueError, KeyError, TypeError), path.open("rb") as file:
        return _read(file, version)
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as file:
            _write(file, version, make)
        with path.open("rb") as file, suppress(ValueError):  # another process may have replaced it
            return _read(file, version)
    return uncached(make)


def uncached(make: Maker) -> Arrays:
    """The same arrays, in a file that vanishes with them."""
    try:
        with tempfile.TemporaryFile() as file:
            _write(file, "", make)
            return _read(file, "")
    except OSError as error:
        raise Error(
            f"Can't write to {folder()} or to the temporary folder ({error.strerror or error}). "
            "Free some space, or set REGARD_CACHE to a folder that can be written."
        ) from error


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
    index = json.dumps({"version": version, "checksum": checksum, "arrays": places}).encode()
    file.write(index + len(index).to_bytes(8))
    file.flush()


def _read(file: IO[bytes], version: str) -> Arrays:
    data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    end = len(data) - 8 - int.from_bytes(data[-8:])
    index = json.loads(data[end:-8] if end >= 0 else b"")
    if index["version"] != version or (end <= CHECKED_BYTES and zlib.crc32(data[:end]) != index["checksum"]):
        raise ValueError("stale or damaged")
    return {name: np.ndarray(shape, dtype, data, start) for name, (start, dtype, shape) in index["arrays"].items()}
