"""Hashes that stand in for text. Models keep their sources' keys, so a change here makes those useless."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache
from hashlib import blake2b

import numpy as np
from numpy.typing import NDArray

from regard.corpora.corpus import Pair


def source_keys(texts: Iterable[str]) -> NDArray[np.uint64]:
    """A key for each text, equal for texts that differ only in case, spacing and punctuation."""
    keys = bytearray()
    for text in texts:
        keys += source_key(text)
    return as_array(keys)


def source_key(text: str) -> bytes:
    if not text.isascii():
        text = _other_ignored().sub("", unicodedata.normalize("NFKC", text).casefold())
    return blake2b(text.encode(errors="surrogatepass").lower().translate(None, _ASCII_IGNORED), digest_size=8).digest()


def pair_key(pair: Pair) -> bytes:
    return blake2b("\n".join(pair).encode(errors="surrogatepass"), digest_size=8).digest()


def as_array(keys: bytearray) -> NDArray[np.uint64]:
    return np.frombuffer(keys, "<u8")


def _is_ignored(code: int) -> bool:
    category = unicodedata.category(chr(code))
    return category[0] in "PZ" or category in ("Cc", "Cf")


_ASCII_IGNORED = bytes(code for code in range(128) if _is_ignored(code))


@cache
def _other_ignored() -> re.Pattern[str]:
    # Not \W, which would take the vowel signs of Hindi and Thai too.
    return re.compile(f"[{''.join(chr(code) for code in range(128, 0x10000) if _is_ignored(code))}]")
