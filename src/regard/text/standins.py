"""Shows a model a sentence with stand-ins for what is fixed, and puts that where they turn up in the translation."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

from regard.text.alignment import Alignment, cut_scores, run_around, words_and_symbols
from regard.text.keeping import UNSPACED, Fixed, Sort
from regard.text.prose import Span
from regard.text.spelling import Spelling, unaccented

_LETTER = rf"[^\W_{UNSPACED}]"
_IS_LETTER = re.compile(_LETTER)


class Edit(NamedTuple):
    start: int
    end: int
    item: int | None  # what goes there, as its number among the fixed; None for nothing


def edited(text: str, edits: Iterable[tuple[Span, str]]) -> tuple[str, list[Span]]:
    """The text with each stretch replaced, in order, and where the replacements now are."""
    pieces, spans, done, length = [], [], 0, 0
    for (start, end), replacement in edits:
        pieces += [text[done:start], replacement]
        spans.append((length + start - done, length := length + start - done + len(replacement)))
        done = end
    return "".join([*pieces, text[done:]]), spans


class StandIns:
    def __init__(self, text: str, fixed: Sequence[Fixed], spelling: Spelling) -> None:
        self.text, self.fixed = text, fixed
        self.spans = [(each.start, each.end) for each in fixed]
        codes = (
            code for number in count(1) if (code := os.environ.get("CODE", "X%d") % number).lower() not in text.lower()
        )
        pairs = [_chosen(text, each, spelling, codes) for each in fixed]
        self.expected = [expected for _, expected in pairs]

        # A stand-in that touched a word would be taken for part of it.
        starts = {each.start for each in fixed}
        self._touches_before = [bool(each.start and _IS_LETTER.match(text, each.start - 1)) for each in fixed]
        self._touches_after = [bool(_IS_LETTER.match(text, each.end)) or each.end in starts for each in fixed]
        padded = [
            " " * before + shown + " " * after
            for (shown, _), before, after in zip(pairs, self._touches_before, self._touches_after, strict=True)
        ]
        self.shown, self.shown_spans = edited(text, zip(self.spans, padded, strict=True))

    @property
    def has_words(self) -> bool:
        """Whether anything is left to translate."""
        return any(map(str.isalpha, edited(self.text, ((span, "") for span in self.spans))[0]))

    def found_in(self, translation: str) -> list[Edit]:
        """Each stand-in's first appearance, and any that a code makes beyond that."""
        edits, waiting = [], list(range(len(self.fixed)))
        longest_first = sorted(set(self.expected), key=len, reverse=True)
        for match in re.finditer("|".join(f"({_as_word(each)})" for each in longest_first), translation, re.IGNORECASE):
            expected = longest_first[(match.lastindex or 0) - 1]
            item = next((item for item in waiting if self.expected[item] == expected), None)
            if item is not None:
                waiting.remove(item)
            if item is not None or self.fixed[self.expected.index(expected)].sort != Sort.TERM:
                edits.append(Edit(*match.span(), item))
        return edits

    def are_all_once(self, edits: Sequence[Edit]) -> bool:
        return len(edits) == len(self.fixed) and all(edit.item is not None for edit in edits)

    def out_of_order(self, edits: Sequence[Edit]) -> Fixed | None:
        """One that has overtaken another, though both must keep their order."""
        items = [edit.item for edit in edits if edit.item is not None and self.fixed[edit.item].ordered]
        return next((self.fixed[item] for item, due in zip(items, sorted(items), strict=True) if item != due), None)

    def completed(self, translation: str, edits: Sequence[Edit], tokens: Alignment) -> list[Edit]:
        """With an edit for each that is missing: over the words that the model wrote for it, or else between two."""
        words = words_and_symbols(translation, [(edit.start, edit.end) for edit in edits])
        known = [(self.spans[edit.item], (edit.start, edit.end)) for edit in edits if edit.item is not None]
        alignment = tokens.of_words(words_and_symbols(self.text, self.spans), words, known)
        taken = {(edit.start, edit.end) for edit in edits}
        free = [word not in taken and translation[word[0]].isalnum() for word in words]
        found, missing = list(edits), sorted({*range(len(self.fixed))} - {edit.item for edit in edits})
        skipped = []
        for item in missing:
            shares = alignment.share_of(*self.spans[item])
            if len(words) and (shares * free).max() > float(os.environ.get("TH", 0.4)):
                best = int(np.argmax(shares * free))
                first, stop = run_around(shares, best, best + 1, free)
                free[first:stop] = [False] * (stop - first)
                found.append(Edit(words[first][0], words[stop - 1][1], item))
            else:
                skipped.append(item)
        places = [*(start for start, _ in words), len(translation)]
        for item in skipped:
            place = places[int(np.argmax(cut_scores(alignment.share_of(0, self.spans[item][0]))))]
            place = next((edit.end for edit in found if edit.start < place < edit.end), place)
            found.append(Edit(place, place, item))
        return sorted(found, key=lambda edit: (edit.start, edit.end))

    def applied(
        self, translation: str, edits: Sequence[Edit], text_of: Callable[[int], str]
    ) -> tuple[str, list[Span], list[Span]]:
        """The edited translation, and for each edit the stretch that it took, and where its text now is."""
        changes: list[tuple[Span, str]] = []
        margins, done = [], 0
        for start, end, item in edits:
            start = max(start, done)
            before = after = ""
            if item is None or self._touches_before[item]:
                start = done + len(translation[done:start].rstrip())
            elif start == end and start and not translation[start - 1].isspace():
                before = " "
            if item is not None and self._touches_after[item]:
                end += translation.startswith(" ", end)
            elif item is not None and start >= end and _IS_LETTER.match(translation, end):
                after = " "
            end = done = max(start, end)
            changes.append(((start, end), before + ("" if item is None else text_of(item)) + after))
            margins.append((len(before), len(after)))
        text, spans = edited(translation, changes)
        exact = [(start + before, end - after) for (start, end), (before, after) in zip(spans, margins, strict=True)]
        return text, [span for span, _ in changes], exact


def _chosen(text: str, fixed: Fixed, spelling: Spelling, codes: Iterator[str]) -> tuple[str, str]:
    """What the model is shown, and what it should then write."""
    original = text[fixed.start : fixed.end]
    mode = os.environ.get("TERM_MODE", "target")
    if fixed.sort == Sort.TERM and mode == "source" and spelling.spells(original):
        return original, fixed.written
    if fixed.sort == Sort.TERM and mode == "target" and spelling.spells(fixed.written):
        return fixed.written, fixed.written
    if fixed.sort == Sort.WORD and spelling.spells(plain := unaccented(original)) and plain.lower() not in text.lower():
        return plain, plain
    code = next(codes)
    return code, code


def _as_word(text: str) -> str:
    before = f"(?<!{_LETTER})" * bool(_IS_LETTER.match(text))
    return before + re.escape(text) + f"(?!{_LETTER})" * bool(_IS_LETTER.match(text[-1]))
