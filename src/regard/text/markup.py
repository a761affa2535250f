"""Carries a text's markup over to the matching words of its translation."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import replace
from operator import attrgetter

import numpy as np

from regard.parameters import Floats
from regard.text.alignment import Alignment, cut_scores, run_around
from regard.text.prose import Kind, Mark, Span

Places = dict[int, Span]  # where marks go in one sentence's translation, by their `id`

_EVEN = np.full(1, 0.5, np.float32)  # the share of an empty word


def overlapping(marks: Sequence[Mark], start: int, end: int) -> Sequence[Mark]:
    return marks[bisect_right(marks, start, key=attrgetter("end")) : bisect_left(marks, end, key=attrgetter("start"))]


def needs_alignment(marks: Sequence[Mark], start: int, end: int) -> bool:
    """Whether any mark does more than enclose this sentence."""
    return bool(marks) and any(
        mark.kind != Kind.PAIR or start < mark.start or mark.end < end or needs_alignment(mark.inner, start, end)
        for mark in overlapping(marks, start, end)
    )


class Placer:
    """Places marks in one sentence, on runs of its words.

    An empty word is added at each end, and is part of any pair that goes on beyond the sentence.
    """

    def __init__(self, alignment: Alignment, sentence: Span, known: Mapping[Span, Span], length: int) -> None:
        """`known` tells where the words that are fixed, verbatim marks among them, have gone."""
        self._alignment, (self._start, self._end) = alignment, sentence
        self._words = [(0, 0), *map(tuple, alignment.target.astype(int).tolist()), (length, length)]
        self._fixed = {self._start + start: self._words.index(span) for (start, _), span in known.items()}
        self._places: Places = {}

    def places(self, marks: Sequence[Mark]) -> Places:
        self._place(marks, 0, len(self._words))
        return self._places

    def _place(self, marks: Sequence[Mark], first: int, stop: int) -> None:
        if not (marks := overlapping(marks, self._start, self._end)):
            return
        free = [first <= word < stop and 0 < word < len(self._words) - 1 for word in range(len(self._words))]
        runs: dict[int, tuple[int, int]] = {}

        def claim(mark: Mark, run: tuple[int, int]) -> None:
            runs[id(mark)], free[slice(*run)] = run, [False] * (run[1] - run[0])

        # First what is certain, then a word for each, so that none is left without, and only then all the rest.
        for mark in marks:
            if certain := self._certain(mark):
                claim(mark, (min(certain), max(certain) + 1))
        pairs = [(mark, self._shares(mark.start, mark.end)) for mark in marks if mark.kind == Kind.PAIR]
        for mark, shares in pairs:
            if id(mark) not in runs and any(free) and self._has_words(mark):
                best = int(np.argmax(np.where(free, shares, -1)))
                claim(mark, (best, best + 1))
        for mark, shares in pairs:
            if id(mark) in runs:
                claim(mark, run := run_around(shares, *runs[id(mark)], free))
                self._place(mark.inner, *run)
        self._places |= {
            mark: (self._words[first][0], self._words[stop - 1][1]) for mark, (first, stop) in runs.items()
        }
        if wordless := [mark for mark in marks if id(mark) not in runs]:
            self._place_between(wordless, first, stop, list(runs.values()))

    def _place_between(self, marks: Sequence[Mark], first: int, stop: int, runs: Sequence[tuple[int, int]]) -> None:
        """Each goes before some word, at a space if there is one, and with words on both sides if there are enough."""
        words = self._words
        inside = range(max(first + 1, 2), min(stop, len(words) - 1))
        cuts = [word for word in inside if not any(start < word < end for start, end in runs)]
        cuts = [word for word in cuts if words[word - 1][1] < words[word][0]] or cuts
        latest = min(stop, len(words) - 1)
        for done, mark in enumerate(marks):
            if choices := cuts[: max(len(cuts) - (len(marks) - done - 1), 1)]:
                scores = cut_scores(self._shares(self._start, mark.start))
                latest = max(choices, key=scores.__getitem__)
                cuts = cuts[cuts.index(latest) + 1 :]
            end = words[latest][0]
            covers_space = choices and mark.kind == Kind.BREAK and mark.start < mark.end
            self._places[id(mark)] = words[latest - 1][1] if covers_space else end, end

    def _certain(self, mark: Mark) -> list[int]:
        if mark.kind != Kind.PAIR:
            return [self._fixed[mark.start]] if mark.kind == Kind.VERBATIM and mark.start < mark.end else []
        ends = [0] * (mark.start < self._start) + [len(self._words) - 1] * (mark.end > self._end)
        return ends + [word for each in overlapping(mark.inner, self._start, self._end) for word in self._certain(each)]

    def _has_words(self, mark: Mark) -> bool:
        start, end = mark.start - self._start, mark.end - self._start
        return any(min(last, end) > max(first, start) for first, last in self._alignment.source.tolist())

    def _shares(self, start: int, end: int) -> Floats:
        return np.concatenate([_EVEN, self._alignment.share_of(start - self._start, end - self._start), _EVEN])


def carried(
    marks: Sequence[Mark], old: Sequence[Span], new: Sequence[Span], places: Sequence[Places | None]
) -> tuple[Mark, ...]:
    """The marks of a text whose sentences, at `old`, have been replaced by the translations at `new`."""
    starts = [start for start, _ in old]

    def move(mark: Mark, side: int) -> int:
        offset = (mark.start, mark.end)[side]
        index = (bisect_left if side else bisect_right)(starts, offset) - 1
        if index < 0:
            return offset
        (start, end), (new_start, new_end), placed = old[index], new[index], places[index]
        if placed and id(mark) in placed and offset <= end:
            return new_start + placed[id(mark)][side]
        return new_end + offset - end if offset >= end else min(new_start + offset - start, new_end)

    def level(marks: Sequence[Mark], least: int, most: float) -> tuple[Mark, ...]:
        moved = []
        for start, end, place in sorted((move(mark, 0), move(mark, 1), place) for place, mark in enumerate(marks)):
            start = int(min(max(start, least), most))
            least = end = int(min(max(end, start), most))
            moved.append(replace(marks[place], start=start, end=end, inner=level(marks[place].inner, start, end)))
        return tuple(moved)

    return level(marks, 0, np.inf)
