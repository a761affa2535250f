"""The words of a text, as a person counts them."""

from itertools import accumulate, pairwise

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
_WORD = regex.compile(
    rf"{_EMOJI}|{_ELIDED}|(?:{_INITIALS}|{_RUN})(?:(?:{_JOINT}){_RUN})*"
    rf"|(?P<unspaced>{_UNSPACED}[{_UNSPACED}{_MARK}]*)",
    regex.VERSION1,
)


def word_spans(text: str) -> list[tuple[int, int]]:
    """Each word's start and end, in characters. An emoji is a word, and punctuation is not."""
    spans: list[tuple[int, int]] = []
    for found in _WORD.finditer(text):
        if found.lastgroup:
            spans += pairwise(accumulate(map(len, _by_dictionary(found[0])), initial=found.start()))
        else:
            spans.append(found.span())
    return spans


def words_of(text: str) -> list[str]:
    return [text[start:end] for start, end in word_spans(text)]


def _by_dictionary(run: str) -> list[str]:
    from icu4py.breakers import WordBreaker  # here, since most texts never need it

    return list(WordBreaker(run, "und"))  # its own offsets count UTF-16 units
