"""Tidies a pair, and tells whether it is fit to learn from."""

import re

from regard.corpora.corpus import Pair

LONGEST = 2000  # characters on a side
RATIO, SLACK = 3, 25  # one side may be three times the other, and 25 letters more

BLANK = "blank"
EMPTY = "with an empty side"
LOPSIDED = "with one side far longer than the other"
TOO_LONG = f"longer than {LONGEST:,} characters"

_BREAKS = re.compile("[\n\v\f\r\x1c-\x1e\x85\u2028\u2029]+")
_DENSE = re.compile("[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]+")  # kana, Han and Hangul


def clean(pair: Pair) -> Pair:
    source, target = pair[0].strip(), pair[1].strip()
    if source.isprintable() and target.isprintable():  # much quicker than a search
        return source, target
    return _BREAKS.sub(" ", source), _BREAKS.sub(" ", target)


def fault(pair: Pair, plain: bool = False) -> str | None:
    """Why a cleaned pair is left out, if it is."""
    source, target = pair
    if plain:
        return None if source else BLANK
    if not source or not target:
        return EMPTY
    if len(source) > LONGEST or len(target) > LONGEST:
        return TOO_LONG
    a, b = _letters(source), _letters(target)
    return LOPSIDED if a > RATIO * b + SLACK or b > RATIO * a + SLACK else None


def _letters(text: str) -> float:
    """The length in letters of an alphabet. A Chinese, Japanese or Korean character says as much as two or three."""
    return len(text) if text.isascii() else len(text) + 1.5 * sum(map(len, _DENSE.findall(text)))
