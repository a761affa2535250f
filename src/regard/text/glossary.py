"""Finds the terms of a glossary in a text, in a time that doesn't grow with their number."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property
from unicodedata import normalize

from regard.errors import UsageError
from regard.text.keeping import Fixed, Sort, within_word
from regard.text.spelling import in_capitals, is_in_capitals

_BEGINNING = re.compile(r"(?:(?=[\0-\u0dff])\w)+|\S")  # a word or, in scripts that may have no spaces, a character
_AFTER_SENTENCE = re.compile(r"(?:^|[.!?…:。！？\t\n\r\"“„«])[^\w,;]*\Z")
_ALIKE = str.maketrans("\xa0\u202f’‑", "  '-")


class Glossary:
    def __init__(self, terms: Mapping[str, str]) -> None:
        self._terms = {}
        for term, written in terms.items():
            if not term.strip() or "\0" in term or len(written.strip().splitlines()) != 1:
                raise UsageError(f"A term and its translation are one line of text each, not {term!r} and {written!r}.")
            given = " ".join(term.translate(_ALIKE).split())
            for form in (given, normalize("NFC", given), normalize("NFD", given)):  # a text may have any of them
                self._terms[form] = written.strip()
        lengths: defaultdict[str, set[int]] = defaultdict(set)
        for term in self._terms:
            lengths[_BEGINNING.findall(term)[0].lower()].add(len(term))
        self._lengths = {beginning: sorted(found, reverse=True) for beginning, found in lengths.items()}

    def find(self, text: str, start: int, end: int) -> Iterator[Fixed]:
        """The longest term that begins at each place, so they may overlap."""
        line = text[start:end].translate(_ALIKE)
        terms = self._in_capitals if is_in_capitals(line) else self._terms
        for beginning in _BEGINNING.finditer(line):
            first = beginning.start()
            for length in self._lengths.get(beginning[0].lower(), ()):
                if (written := _written(terms, line, first, first + length)) is not None:
                    yield Fixed(start + first, start + first + length, written, Sort.TERM)
                    break

    @cached_property
    def _in_capitals(self) -> dict[str, str]:
        return {in_capitals(term): in_capitals(written) for term, written in self._terms.items()} | self._terms


def _written(terms: Mapping[str, str], line: str, start: int, end: int) -> str | None:
    # A Korean word has a space before it, but its particles touch it.
    in_korean_word = start and all("가" <= each <= "힣" for each in line[start - 1 : start + 1])
    if end > len(line) or within_word(line, start) or within_word(line, end) or in_korean_word:
        return None
    term = line[start:end]
    if term not in terms and _AFTER_SENTENCE.search(line, max(start - 12, 0), start):
        term = term[0].swapcase() + term[1:]
    return terms.get(term)
