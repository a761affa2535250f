"""Finds the sentences of a text as offsets, and splices their translations into the original."""

import re
from collections.abc import Iterable, Iterator

import sentencex

Span = tuple[int, int]

# No sentence crosses a line break or a tab, or includes a byte-order mark at its start.
_STRETCH = re.compile(r"[^\s\ufeff][^\n\r\t\v\f\x1c-\x1e\x85\u2028\u2029]*")
# sentencex never splits between paired marks, and panics on some kinds of space. So it is shown neither,
# nor the stop in "Ms.", which it doesn't know.
_MARK = r"[\"'`()\[\]{}«»‹›‘-‟〈-】（）]"
_HIDDEN = re.compile(rf"\s|--+|(?<=\bMs)\.|(?!\b['’]\b){_MARK}")  # an apostrophe is part of its word
_CLOSING = re.compile(rf"{_MARK}*(?:\s»)?(?=\s)|(?<=[^\x00-\u2fff])[”’〉》」』】）]*")
_WINDOW = 10_000  # characters for one call of sentencex, which can't be interrupted
_BREAKS = [re.compile(pattern) for pattern in (r"[;:]\s+|[；：]|\s[-–—]\s+", r",\s+|[，、]", r"\s+", r"(?=\w)")]
_UNSPACED = {"ja", "yue", "zh"}  # languages with no space between sentences


def find_sentences(text: str, language: str | None) -> Iterator[Span]:
    """What has no letters, such as `12:45` or `---`, isn't a sentence."""
    for stretch in _STRETCH.finditer(text):
        start = stretch.start()
        for end in _sentence_ends(text, stretch.span(), language):
            yield from _trimmed(text, start, end)
            start = end
        yield from _trimmed(text, start, stretch.end())


def _sentence_ends(text: str, span: Span, language: str | None) -> Iterator[int]:
    """All but the last, each after its closing quotes and brackets."""
    start, stop = span
    while start < stop:
        shown = _HIDDEN.sub(lambda hidden: " " * len(hidden[0]), text[start : min(start + _WINDOW, stop)])
        ends = [found["end_index"] for found in sentencex.get_sentence_boundaries(language or "en", shown)[:-1]]
        for end in ends:
            # With no space after it, a full stop is inside something like "O.K." or an address.
            closing = _CLOSING.match(text, start + len(shown[:end].rstrip()), stop)
            if closing and not (closing[0] and shown[end].islower()):  # as in: "Why?" she asked.
                yield closing.end()
        start += ends[-1] if ends and start + len(shown) < stop else len(shown)


def _trimmed(text: str, start: int, end: int) -> Iterator[Span]:
    piece = text[start:end]
    if any(map(str.isalpha, piece)):
        yield end - len(piece.lstrip()), start + len(piece.rstrip())


def halve(text: str, span: Span) -> Iterator[Span]:
    """Splits a sentence that is too long for a model near its middle: at a clause if it can, else at a word."""
    start, end = span
    middle, margin = (start + end) // 2, max((end - start) // 5, 1)
    choices = ([found.end() for found in kind.finditer(text, start + margin, end - margin)] for kind in _BREAKS)
    cut = min(next(filter(None, choices), [middle]), key=lambda place: abs(place - middle))
    yield from _trimmed(text, start, cut)
    yield from _trimmed(text, cut, end)


def splice(text: str, replacements: Iterable[tuple[Span, str]], language: str | None) -> str:
    """`language` is that of the replacements, which may need a space where the original had none."""
    pieces: list[str] = []
    done = 0
    for (start, end), replacement in replacements:
        touching = pieces and start == done and language not in _UNSPACED
        pieces += [" " if touching else text[done:start], replacement]
        done = end
    return "".join([*pieces, text[done:]])
