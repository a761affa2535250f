"""Reads word2vec, GloVe and FastText files with gensim, after checking what it would misread or hang on."""

import codecs
import errno
import gzip
import logging
import re
import shutil
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

from regard.errors import CheckpointError
from regard.parameters import LARGEST
from regard.vectors.static.extra import from_gensim, gensim_models
from regard.vectors.static.space import WordVectors

_FASTTEXT = struct.pack("i", 793712314)
_HEADER = re.compile(rb"(?:\xef\xbb\xbf)?\s*?(\d+)[ \t]+(\d+)[ \t\r]*\n")  # words, dimensions
_TEXT_ROW = re.compile(rb"\S+( [-+.\deE]{3,})+ ?\r?\n")
_REFUSED = {
    (b"\x80",): "is a pickle, which could run code. If you trust it, have gensim's save_word2vec_format convert it",
    (b"PK\3\4", b"BZh9", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd"): "is packed, and regard reads only gzip. Unpack it first",
    (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE): "is UTF-16. Save it as UTF-8",
    (b"version https://git-lfs",): "is only Git LFS's pointer to the file. Run: git lfs pull",
}


def read_vectors(path: Path) -> WordVectors:
    """The contents tell the format, since .bin and .txt each stand for two."""
    models = gensim_models("Reading a file of word vectors")
    try:
        with _unpacked(path) as unpacked:
            vectors = from_gensim(str(path), _read(models, unpacked, path))
        if not vectors.vectors.size:
            raise ValueError("it has no vectors")
        if not -LARGEST < vectors.vectors.min() <= vectors.vectors.max() < LARGEST:
            raise ValueError("some of its numbers are huge, infinite or NaN")
    except NotImplementedError as error:
        raise CheckpointError(f"{path} is a FastText classifier. Give a file of word vectors.") from error
    except (ValueError, EOFError, AssertionError, struct.error, zlib.error, gzip.BadGzipFile) as error:
        cause = error if isinstance(error, ValueError) else "it is cut short or garbled"
        raise CheckpointError(
            f"{path} is damaged, or isn't a word2vec, GloVe or FastText file: {cause}. Check it, or get it again."
        ) from error
    except OSError as error:
        remedy = "Unpack it yourself, or set TMPDIR" if error.errno == errno.ENOSPC else "Check the path"
        raise CheckpointError(f"Can't read {path}: {error.strerror}. {remedy}.") from error
    if garbled := sum("\ufffd" in word for word in vectors):  # word2vec itself cuts long words inside a character
        logging.getLogger("regard").warning("%s has words that aren't UTF-8 (%d). They show \ufffd.", path, garbled)
    return vectors


@contextmanager
def _unpacked(path: Path) -> Iterator[Path]:
    """gensim goes by the name to tell gzip, and takes a gzipped FastText file's packed bytes for its numbers."""
    with path.open("rb") as file:
        packed = file.peek(2).startswith(b"\x1f\x8b")
        if not packed and path.suffix.lower() != ".gz":  # a browser may unpack a file and keep its name
            yield path.absolute()  # which gensim can't take for a URL
            return
        with TemporaryDirectory() as folder:
            with Path(folder, "vectors").open("wb") as copy:
                shutil.copyfileobj(gzip.GzipFile(fileobj=file) if packed else file, copy)
            yield Path(copy.name)


def _read(models: Any, path: Path, shown: Path) -> Any:
    with path.open("rb") as file:
        head = file.read(1 << 16)
        file.seek(0)
        for marks, reason in _REFUSED.items():
            if head.startswith(marks):
                raise CheckpointError(f"{shown} {reason}.")

        name, room = str(path), path.stat().st_size
        if head.startswith(_FASTTEXT):
            _check_fasttext(file, room)
            return models.fasttext.load_facebook_vectors(name)
        options: dict[str, object]
        header = _HEADER.match(head)
        if header and _is_binary(head[header.end() :]):
            _check_room(int(header[1]), int(header[2]), room)
            options = {"binary": True}
        else:
            options = {"no_header": not header, "limit": _checked_rows(file, header)}
    return models.KeyedVectors.load_word2vec_format(name, encoding="utf-8-sig", unicode_errors="replace", **options)


def _is_binary(body: bytes) -> bool:
    return not _TEXT_ROW.match(body) and bool(re.search("[\0-\x08\ufffd]", body.decode(errors="replace")[:-1]))


def _check_room(rows: int, dimensions: int, room: int) -> None:
    """gensim sets memory aside for whatever a header claims."""
    if 4 * rows * max(dimensions, 1) > room:
        raise EOFError


def _check_fasttext(file: IO[bytes], room: int) -> None:
    """gensim would read for ever in a file that ends inside its list of words, and believe any matrix's size."""
    dimensions, buckets, shortest, longest, words, labels = struct.unpack("=8xi28x3i12xi4xi16x", file.read(92))
    if labels > 0:
        raise NotImplementedError
    _check_room(words + buckets, dimensions, room)
    for _ in range(words):
        while file.read(1) not in (b"\0", b""):
            pass
        if len(file.read(9)) < 9:  # the word's count and kind
            raise EOFError
    if min(shortest, longest) < 0 or struct.unpack("=x2q", file.read(17)) != (words + buckets, dimensions):
        raise EOFError


def _checked_rows(file: IO[bytes], header: re.Match[bytes] | None) -> int:
    """gensim would spread a lone number over a whole row, and drop the rows that a header doesn't count."""
    dimensions, first = (int(header[2]), 2) if header else (0, 1)
    if header:
        file.readline()
    rows = 0
    for number, line in enumerate(file, first):
        if line := line.rstrip():
            if number != first + rows:
                raise ValueError(f"line {first + rows:,} is blank")
            if b"\r" in line:
                raise ValueError(f"line {number:,} ends in a lone CR, as on old Macs, and needs an LF")
            dimensions = dimensions or line.count(b" ")
            if line.count(b" ") != dimensions or not dimensions:
                raise ValueError(f"line {number:,} isn't a word and {dimensions or 'its'} numbers, one space apart")
            rows += 1
    if header and rows != int(header[1]):
        raise ValueError(f"its first line promises {int(header[1]):,} words, and it has {rows:,}")
    if not rows:
        raise ValueError("it has no vectors")
    return rows
