"""Which stops in a line end a sentence. sentencex knows most abbreviations; this adds what it gets wrong."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache

import sentencex

from regard.text.prose import Span

WINDOW = 10_000  # characters for one call of sentencex, which can't be interrupted

# Most lines are one sentence. Of the characters that are neither letters nor ASCII, any may be some script's stop.
_INNER_STOP = re.compile(r"(?:[.!?]|[^\0-\u036f\w‘-‟–—])[^\s\w]{0,8}+\s*+\S")
_MARK = r"[\"'`()\[\]{}«»‹›‘-‟〈-】（）]"
# sentencex never splits between paired marks, and panics on some kinds of space. An apostrophe is part of its word.
_UNSAFE = re.compile(rf"[^\S ]|--+|(?!\b['’]\b){_MARK}")
_CLOSING = re.compile(rf"{_MARK}*(?:\s»)?(?=\s)")
_GOES_ON = re.compile(r"\s*(?:[，、,]|と|이?라[고며는]|하[고며] |[고며] )")  # the sentence that quotes another
_WIDE = "[^\0-\u2e7f]"  # Chinese, Japanese and Korean need no space after a stop
_WIDE_END = re.compile(rf"(?:[。！？][。！？!?]*+|(?<={_WIDE})[.!?](?=[”’]?{_WIDE}))[”’〉》」』】）]*+")

_LAST_WORD = re.compile(r"(?:\w+ (?=\d))?\b\w{1,6}\.\Z")  # an ordinal is known by the word before it

_NO_END = {  # what comes before a stop that ends nothing
    "": r"Ms|Mmes?|Mlles?|(?i:approx|incl|excl)|e\.g|i\.e|vs"
    r"|[ap]\.m(?=\. (?:[A-Z]{1,3}T|UTC|Eastern|Central|Pacific|\w+day)\b)"
    r"|(?i:max|min|misc|est|avg|resp|vol|tel|r[eé]f|temp|govt|qty|ch|eq|para|lbs|hrs|mins|yrs?|tb?sp)(?=\. [a-z\d])",
    "de": r"(?i:inkl|exkl|zzgl|mind|bspw|gem)|max|Abb|Tel"
    r"|(?i:am|im|vom|zu[mr]|beim|de[mnrs]|die|das|(?:[dkms]?ein|ihr|unser|jed|dies)e?[mnrs]?) \d{1,3}",
    "fr": r"(?<![-.])[A-Z]|MM",
    "ko": r"\d+",
}


@cache
def _false_stops(language: str) -> re.Pattern[str]:
    return re.compile(rf"\b({'|'.join(filter(None, [_NO_END[''], _NO_END.get(language)]))})\.")


def sentence_ends(text: str, span: Span, language: str | None) -> list[int]:
    """All but the last, each after its closing quotes and brackets."""
    start, stop = span
    if not _INNER_STOP.search(text, start, stop):
        return []
    ends = set(_spaced_ends(text, start, stop, language or "en"))
    if not text.isascii():
        ends.update(found.end() for found in _WIDE_END.finditer(text, start, stop))
    return sorted(end for end in ends if not _GOES_ON.match(text, end, stop))


def ends_in_abbreviation(text: str, language: str | None) -> bool:
    last = text.endswith(".") and _LAST_WORD.search(text, max(len(text) - 16, 0))
    return bool(last and _is_abbreviation(last[0], language))


@lru_cache(1 << 12)
def _is_abbreviation(word: str, language: str | None) -> bool:
    probe = f"A b {word} Xy z"
    return not sentence_ends(probe, (0, len(probe)), language)


def _spaced_ends(text: str, start: int, stop: int, language: str) -> Iterator[int]:
    while start < stop:
        window = _false_stops(language).sub(r"\1 ", text[start : min(start + WINDOW, stop)])
        shown = _UNSAFE.sub(lambda hidden: " " * len(hidden[0]), window)
        ends = [found["end_index"] for found in sentencex.get_sentence_boundaries(language, shown)[:-1]]
        for end in ends:
            # With no space after it, a full stop is inside something like "O.K.".
            closing = _CLOSING.match(text, start + len(shown[:end].rstrip()), stop)
            if closing and not (closing[0] and shown[end].islower()):  # as in: "Why?" she asked.
                yield closing.end()
        start += ends[-1] if ends and start + len(shown) < stop else len(shown)
