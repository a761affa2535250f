"""Reads a sum of words, such as `king - man + woman`."""

import re
from collections.abc import Container, Iterable, Iterator

from regard.errors import UsageError

MINUS = "−"
_SIGNS = {"+": 1, "-": -1, MINUS: -1, "–": -1}
_EXAMPLE = "Give a word, or a sum such as: king - man + woman."


def signed_words(texts: Iterable[str], listed: Container[str]) -> list[tuple[int, str]]:
    """A word without a sign is added."""
    terms: list[tuple[int, str]] = []
    sign = 0
    for part in _parts(texts, listed):
        if part not in _SIGNS:
            terms.append((sign or 1, part))
        elif sign:
            raise UsageError(f"Two signs follow each other. {_EXAMPLE}")
        sign = _SIGNS.get(part, 0)
    if sign or not terms:
        raise UsageError(f"A word is missing. {_EXAMPLE}")
    return terms


def _parts(texts: Iterable[str], listed: Container[str]) -> Iterator[str]:
    for part in " ".join(texts).split():
        if part[0] in _SIGNS:
            yield part[0]
            part = part[1:]
        if re.search(r"\w\+\w", part) and part not in listed:  # king-man+woman is a sum; well-known and C++ aren't
            yield from filter(None, re.split(f"([{re.escape(''.join(_SIGNS))}])", part))
        elif part:
            yield part
