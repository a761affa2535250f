"""The words of a text, as a person counts them."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING

from regard.text.prose import Span

if TYPE_CHECKING:
    import regex

# Chinese and Japanese, and what breaks lines by dictionary: Thai, Lao, Khmer and Burmese.
_UNSPACED = r"[[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{Line_Break=SA}]&&[\p{Lo}\p{Lm}\p{Nl}]--ʼ]"
_LETTER = rf"[\p{{L}}\p{{N}}--{_UNSPACED}]"
_MARK = r"[\p{M}\u200c\u200d]"
_RUN = rf"{_LETTER}[{_LETTER}{_MARK}]*"
_JOINT = r"[-‐‑'’_&·״\xad\u2060]|(?<=\d)[.,:/٫٬\u202f](?=\d)"

_EMOJI = r"(?=\p{Emoji_Presentation}|\p{Emoji}\ufe0f|[\p{Extended_Pictographic}--[©®™\p{P}]])\X"
_ELIDED = (  # French and Italian: l'homme is two words, though don't is one
    r"(?i:[cdjlmnst]|(?:jus|lors|puis|quoi)?qu|(?:a|da|de|ne|que|su)ll|quest|un)['’]"
    r"(?=(?i:[aeiouyhàâäæèéêëìîïòôöœùûü]))"
)
_INITIALS = rf"{_LETTER}(?:\.(?=\p{{L}}){_LETTER})+(?![{_LETTER}{_MARK}])"  # U.S.A
_WORD = (
    rf"{_EMOJI}|{_ELIDED}|(?:{_INITIALS}|{_RUN})(?:(?:{_JOINT}){_RUN})*"
    rf"|(?P<unspaced>{_UNSPACED}[{_UNSPACED}{_MARK}]*)"
)
_WORD_OR_SYMBOL = rf"{_WORD}|[^\s\x1c-\x1f]"  # those four are white space to Python
_HYPHEN = re.compile("[-‐‑]")
_HYPHEN_OR_PART = re.compile("[-‐‑]|[^-‐‑]+")


def word_spans(text: str) -> list[Span]:
    """Each word's start and end, in characters. An emoji is a word, and punctuation is not."""
    return list(_spans(_WORD, text, 0, len(text)))


def words_of(text: str) -> list[str]:
    return [text[start:end] for start, end in word_spans(text)]


def words_and_symbols(text: str, whole: Iterable[Span]) -> list[Span]:
    """All but the white space. A compound is cut at its hyphens, and none of the spans in `whole` is cut."""
    found: list[Span] = []
    done = 0
    for start, end in [*sorted(whole), (len(text), len(text))]:
        words = _spans(_WORD_OR_SYMBOL, text, done, start)
        if _HYPHEN.search(text, done, start):
            words = (part.span() for word in words for part in _HYPHEN_OR_PART.finditer(text, *word))
        found += [*words, (start, end)]
        done = end
    return found[:-1]


def _spans(pattern: str, text: str, start: int, end: int) -> Iterator[Span]:
    for found in _compiled(pattern).finditer(text, start, end):
        if found.lastgroup:
            yield from pairwise(accumulate(map(len, _by_dictionary(found[0])), initial=found.start()))
        else:
            yield found.span()


@cache
def _compiled(pattern: str) -> "regex.Pattern[str]":
    import regex  # here, since plain sentences never need it

    return regex.compile(pattern, regex.VERSION1)


def _by_dictionary(run: str) -> list[str]:
    from icu4py.breakers import WordBreaker  # here, since most texts never need it

    return list(WordBreaker(run, "und"))  # its own offsets count UTF-16 units
