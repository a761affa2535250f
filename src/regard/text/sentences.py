"""Finds the sentences of a text, as offsets."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from operator import attrgetter
from typing import NamedTuple

from regard.text.glossary import Glossary
from regard.text.keeping import Fixed, Sort, apart, kept
from regard.text.prose import LINE_ENDS, Kind, Mark, Prose, edited, every_mark
from regard.text.stops import sentence_ends

LONGEST_IN_CHARACTERS = 2000  # past this, it isn't worth counting a sentence's tokens

_START = attrgetter("start")
_LINE = re.compile(rf"[^\s\ufeff][^{LINE_ENDS}]*")  # a byte-order mark is no part of the first word
_BULLET = r"[-–—*+•·‣◦>#|]++|\[[ xX]\]|\(?(?:\d{1,3}|[a-z])\)"
_RULES = r"([-–—=_*.·…~#+])(?: ?\1){4,}| {3,}| \|(?!\S)"  # leaders too, and what parts a table's columns
_ORNAMENT = re.compile(rf"\A(?:(?:{_BULLET}) +)+|{_RULES}")
_ORNAMENT_OR_NUMBER = re.compile(rf"\A(?:(?:{_BULLET}|(?:\d{{1,3}}\.)++) +)+|{_RULES}")
_NO_DOTTED_ORDINALS = {"en", "es", "fr", "it", "ja", "nl", "pt", "ru", "zh"}  # in others, "3. Mai" isn't an item
_BREAKS = [re.compile(pattern) for pattern in (r"[;:]\s+|[；：]|\s[-–—]\s+", r",\s+|[，、]", r"\s+", r"(?=\w)")]


class Line(NamedTuple):
    """A line of some prose. Its offsets, and those of `fixed`, are the prose's."""

    prose: Prose
    start: int
    masked: str  # what is fixed can't be split, and symbols count as white space
    fixed: Sequence[Fixed]

    def trimmed(self, start: int, end: int) -> Iterator["Stretch"]:
        """What has no letters, such as `12:45` or `---`, isn't a sentence."""
        piece = self.masked[start - self.start : end - self.start]
        if any(map(str.isalpha, piece)):
            yield Stretch(self, end - len(piece.lstrip()), start + len(piece.rstrip()))


class Stretch(NamedTuple):
    """A sentence, or a part of one."""

    line: Line
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.line.prose.text[self.start : self.end]

    @property
    def marks(self) -> Sequence[Mark]:
        return self.line.prose.marks

    @property
    def fixed(self) -> list[Fixed]:
        """With offsets in `text`."""
        return [replace(each, start=each.start - self.start, end=each.end - self.start) for each in self._fixed()]

    def _fixed(self) -> Sequence[Fixed]:
        return _within(self.line.fixed, self.start, self.end)

    def cut(self, place: int) -> list["Stretch"]:
        return [*self.line.trimmed(self.start, place), *self.line.trimmed(place, self.end)]

    def halves(self) -> list["Stretch"]:
        """Cut near the middle: at a clause if it can be, else at a word. What can't be cut gives none."""
        masked, start, end = self.line.masked, self.start - self.line.start, self.end - self.line.start
        middle, margin = (start + end) // 2, max((end - start) // 5, 1)
        choices = ([found.end() for found in kind.finditer(masked, start + margin, end - margin)] for kind in _BREAKS)
        cut = self.line.start + min(next(filter(None, choices), [middle]), key=lambda place: abs(place - middle))
        for each in self._fixed():
            if each.start < cut < each.end:
                cut = each.start if each.start > self.start else each.end
        return self.cut(cut) if self.start < cut < self.end else []

    def shortened(self) -> Iterator["Stretch"]:
        length = self.end - self.start
        too_long = length > LONGEST_IN_CHARACTERS and (
            length - sum(each.end - each.start - 8 for each in self._fixed()) > LONGEST_IN_CHARACTERS
        )
        if too_long and (halves := self.halves()):
            for half in halves:
                yield from half.shortened()
        else:
            yield self


def find_sentences(prose: Prose, language: str | None, glossary: Glossary | None = None) -> Iterator[Stretch]:
    ornament = _ORNAMENT_OR_NUMBER if language in _NO_DOTTED_ORDINALS else _ORNAMENT
    for line in _lines(prose, glossary):
        masked, start = line.masked, 0
        for stop, resume in [*(found.span() for found in ornament.finditer(masked)), (len(masked), 0)]:
            for end in [*sentence_ends(masked, (start, stop), language), stop]:
                for sentence in line.trimmed(line.start + start, line.start + end):
                    yield from sentence.shortened()
                start = end
            start = resume


def _lines(prose: Prose, glossary: Glossary | None) -> Iterator[Line]:
    verbatim = _verbatim(prose) if prose.marks else []
    text = _hidden(prose.text, 0, verbatim, lambda each: "\0" * len(each.written))
    for found in _LINE.finditer(text):
        start, end = found.span()
        terms = glossary.find(text, start, end) if glossary else ()
        fixed = apart([*_within(verbatim, start, end), *terms, *kept(text, start, end)])
        yield Line(prose, start, _hidden(found[0], start, fixed, partial(_mask, text)), fixed)


def _hidden(text: str, start: int, fixed: Sequence[Fixed], mask: Callable[[Fixed], str]) -> str:
    return edited(text, (((each.start - start, each.end - start), mask(each)) for each in fixed))[0] if fixed else text


def _within(fixed: Sequence[Fixed], start: int, end: int) -> Sequence[Fixed]:
    return fixed and fixed[bisect_left(fixed, start, key=_START) : bisect_left(fixed, end, key=_START)]


def _verbatim(prose: Prose) -> list[Fixed]:
    marks = list(every_mark(prose.marks))
    # Were they to change places, a pair might have to enclose one that isn't its own.
    ordered = any(
        inner.kind == Kind.VERBATIM and inner.end - inner.start < mark.end - mark.start
        for mark in marks
        for inner in every_mark(mark.inner)
    )
    return [
        Fixed(mark.start, mark.end, prose.text[mark.start : mark.end], Sort.CODE, ordered)
        for mark in marks
        if mark.kind == Kind.VERBATIM and mark.start < mark.end
    ]


def _mask(text: str, fixed: Fixed) -> str:
    length = fixed.end - fixed.start
    if fixed.sort == Sort.TERM:
        return (text[fixed.start] if text[fixed.start].isalpha() else "X").ljust(length, "x")
    is_note = text[fixed.start] == "\0" and text.endswith((".", "!", "?", "。"), 0, fixed.start)
    # Plain spaces would look like the gap between two columns.
    return "\xa0" * length if fixed.sort == Sort.SYMBOL or is_note else "X".ljust(length, "x")
