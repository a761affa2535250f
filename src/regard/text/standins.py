"""Shows a model a sentence with stand-ins for what is fixed, and puts that where they turn up in the translation."""

import re
from collections.abc import Iterator, Sequence
from itertools import count, zip_longest
from typing import NamedTuple

import numpy as np

from regard.text.alignment import Alignment, cut_scores, run_around
from regard.text.keeping import Fixed, Sort, is_letter, within_word
from regard.text.prose import Span, edited
from regard.text.spelling import Spelling, is_in_capitals, unaccented, visible
from regard.text.words import words_and_symbols

LEAST_SHARE = 0.2  # of a word's attention, for it to count as the model's own version of a stand-in
COMPOUND_SHARE = 0.3  # of a word's attention that goes to other words, for it to be a compound of theirs and a term


class Edit(NamedTuple):
    start: int
    end: int
    item: int | None  # what goes there, by its place among the fixed; None for nothing


class StandIns:
    """A term or a familiar placeholder stands for itself, a name loses its accents, and all else gets a code: Z1.

    A sentence in capitals is shown in small letters, which models have seen far more of.
    """

    def __init__(self, text: str, fixed: Sequence[Fixed], spelling: Spelling, terms_translated: bool = False) -> None:
        self.text, self.fixed = text, fixed
        self.spans = [(each.start, each.end) for each in fixed]
        self._rest = edited(text, ((span, "") for span in self.spans))[0] if fixed else text
        self.in_capitals = _can_be_lowered(self._rest, spelling) and len(text.capitalize()) == len(text)
        self.shown, self.shown_spans = text.capitalize() if self.in_capitals else text, list[Span]()
        self.written: list[str] = []
        self.expected: list[str] = []  # of the model
        self._touching: list[tuple[bool, bool]] = []  # a word or another of them, before it and after it
        if not fixed:
            return
        shown, codes = [], (f"Z{number}" for number in count(1) if f"z{number}" not in text.lower())
        for each, following in zip_longest(fixed, fixed[1:]):
            word, expected = _stand_in(text, each, spelling, terms_translated) or [next(codes)] * 2
            left = visible(text[max(each.start - 8, 0) : each.start])
            right = visible(text[each.end : following.start if following else None])
            before, after = is_letter(left, len(left) - 1), is_letter(right, 0) or bool(following and not right)
            shown.append(" " * before + word + " " * after)
            self.written.append(each.written)
            self.expected.append(expected)
            self._touching.append((before, after))
        self.shown, self.shown_spans = edited(self.shown, zip(self.spans, shown, strict=True))

    def leave_words(self) -> bool:
        """Whether there is anything else to translate."""
        return any(map(str.isalpha, self._rest))

    def found_in(self, translation: str) -> list[Edit]:
        """Any beyond their number are to be removed, but for terms, which the sentence may need in other places."""
        edits: list[Edit] = []
        for expected in sorted(dict.fromkeys(self.expected), key=len, reverse=True):
            items = [item for item, each in enumerate(self.expected) if each == expected]
            is_term = self.fixed[items[0]].sort == Sort.TERM
            for start, end in _appearances(expected, translation):
                if (items or not is_term) and not any(edit.start < end and start < edit.end for edit in edits):
                    edits.append(Edit(start, end, items.pop(0) if items else None))
        return sorted(edits)

    def are_right(self, edits: Sequence[Edit]) -> bool:
        once = len(edits) == len(self.fixed) and all(edit.item is not None for edit in edits)
        return once and not self.out_of_order(edits)

    def out_of_order(self, edits: Sequence[Edit]) -> Fixed | None:
        """One that has overtaken another, though both must keep their order."""
        items = [edit.item for edit in edits if edit.item is not None and self.fixed[edit.item].ordered]
        return next((self.fixed[item] for item, due in zip(items, sorted(items), strict=True) if item != due), None)

    def completed(self, translation: str, edits: Sequence[Edit], tokens: Alignment) -> list[Edit]:
        """With an edit for each that is missing: over what the model wrote for it, or else between two words."""
        taken = {(edit.start, edit.end) for edit in edits}
        known = {self.spans[edit.item]: (edit.start, edit.end) for edit in edits if edit.item is not None}
        words = words_and_symbols(translation, taken)
        alignment = tokens.of_words(words_and_symbols(self.text, self.spans), words, known)
        free = [word not in taken for word in words]
        compounds = sum(alignment.share_of(*span) for span in self.spans) < np.float32(1 - COMPOUND_SHARE)
        found, skipped = list(edits), []
        for item in sorted({*range(len(self.fixed))} - {edit.item for edit in edits}):
            own = self.text[slice(*self.spans[item])] if self.fixed[item].sort == Sort.TERM else ""  # "Acme, Inc."
            initials = (translation[start] for start, _ in words)
            usable = [is_free and (each.isalnum() or each in own) for is_free, each in zip(free, initials, strict=True)]
            shares = alignment.share_of(*self.spans[item]) * usable
            likely = np.flatnonzero(compounds & (shares > LEAST_SHARE) & bool(own))
            parts = {word: _part(translation, words[word], own, self.written[item]) for word in likely}
            if compound := next(((word, part) for word, part in parts.items() if part), None):
                word, part = compound
                free[word] = False
                found.append(Edit(*part, item))
            elif shares[best := int(shares.argmax())] > LEAST_SHARE:
                first, stop = run_around(shares, best, best + 1, usable)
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

    def applied(self, text: str, edits: Sequence[Edit], items: Sequence[str]) -> tuple[str, list[Span], list[Span]]:
        """The text with `items` in it and, for each edit, the stretch that it took and where its item now is."""
        if not edits:
            return text, [], []
        changes: list[tuple[Span, str]] = []
        margins, done = [], 0
        for start, end, item in edits:
            before, after = (True, False) if item is None else self._touching[item]
            left, right = _joints(text, start, end)
            left, right = "" if before else left, "" if after else right
            start = done + len(text[done:start].rstrip()) if before else max(start, done)
            done = max(start, end + (after and text.startswith(" ", end)))
            changes.append(((start, done), left + ("" if item is None else items[item]) + right))
            margins.append((len(left), len(right)))
        text, spans = edited(text, changes)
        exact = [(start + left, end - right) for (start, end), (left, right) in zip(spans, margins, strict=True)]
        return text, [span for span, _ in changes], exact


def _can_be_lowered(text: str, spelling: Spelling) -> bool:
    return is_in_capitals(text) and spelling.spells("".join(filter(str.isalpha, text)).lower())


def _stand_in(text: str, fixed: Fixed, spelling: Spelling, terms_translated: bool) -> tuple[str, str] | None:
    """A real word to show the model, if there is one, and what it should then write."""
    if fixed.sort == Sort.TERM:
        shown = fixed.written if terms_translated else text[fixed.start : fixed.end]
        return (shown, fixed.written) if spelling.spells(shown) else None
    if fixed.sort == Sort.CODE and spelling.is_familiar(fixed.written):
        return fixed.written, fixed.written
    plain = unaccented(fixed.written) if fixed.sort == Sort.WORD else ""
    return (plain, plain) if plain and spelling.spells(plain) and plain.lower() not in text.lower() else None


def _part(text: str, word: Span, *forms: str) -> Span | None:
    """Where a compound begins or ends with one of a term's forms. The rest of it is more than an inflection."""
    either = "|".join(map(re.escape, forms))
    found = re.search(rf"^(?:{either})(?=\w{{3}})|(?<=\w{{3}})(?:{either})$", text[slice(*word)], re.IGNORECASE)
    return found and (word[0] + found.start(), word[0] + found.end())


def _joints(text: str, start: int, end: int) -> tuple[str, str]:
    """What goes before and after an item that takes this stretch's place, which may be part of a compound."""
    if start == end:
        return " " * bool(text[start - 1 : start].strip()), " " * is_letter(text, end)
    left = "-" if within_word(text, start) else " " * is_letter(text, start - 1)
    return left, " " * (is_letter(text, end) and not within_word(text, end))


def _appearances(word: str, text: str) -> Iterator[Span]:
    for found in re.finditer(re.escape(word), text, re.IGNORECASE):
        if not (within_word(text, found.start()) or within_word(text, found.end())):
            yield found.span()
