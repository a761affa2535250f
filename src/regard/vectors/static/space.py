"""Words as points: looking them up, comparing them and adding them."""

import logging
from collections.abc import Callable, Iterator, Sequence
from difflib import get_close_matches
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from regard import arguments
from regard.errors import InputError, UsageError
from regard.parameters import Floats
from regard.vectors.recipe import normalised
from regard.vectors.static.query import signed_words
from regard.vectors.static.spelling import folded

_SUGGESTED_FROM = 50_000  # the first words, which are the commonest


class Neighbour(NamedTuple):
    word: str
    similarity: float  # the cosine


class UnknownWordError(InputError, KeyError):
    """A word has no vector."""

    __str__ = InputError.__str__  # KeyError's would put the message in quotes


class WordVectors:
    """`words[i]` has the vector `vectors[i]`. `compose` makes a vector for any other word, if it can."""

    def __init__(
        self,
        name: str,
        words: Sequence[str],
        vectors: Floats,  # [words, dimensions]
        compose: Callable[[str], Floats | None] | None = None,
    ) -> None:
        self.name, self.words, self.vectors, self._compose = name, words, vectors, compose
        self._rows = {word: row for row, word in enumerate(words)}

    def __repr__(self) -> str:
        return f"<WordVectors {self.name}: {len(self):,} words, {self.vectors.shape[1]} dimensions>"

    def __len__(self) -> int:
        return len(self.words)

    def __iter__(self) -> Iterator[str]:
        return iter(self.words)

    def __contains__(self, word: object) -> bool:
        """Whether `self[word]` would give a vector."""
        return isinstance(word, str) and self._find(word) is not None

    def __getitem__(self, word: str) -> Floats:
        """The word as it is written, or else in another case, or else from its pieces."""
        if not isinstance(word, str):
            raise UsageError(f"A word must be a str, not {type(word).__name__}.")
        if (vector := self._find(word)) is None:
            close = get_close_matches(folded(word), self.words[:_SUGGESTED_FROM], cutoff=0.75)
            remedy = f"Did you mean {' or '.join(map(repr, close))}?" if close else "Try a commoner word."
            raise UnknownWordError(f"{self.name} has no vector for {word!r}. {remedy}")
        return vector.copy()

    def similarity(self, one: str, other: str) -> float:
        """The cosine of two words' vectors."""
        return float(np.clip(normalised(self[one]) @ normalised(self[other]), -1, 1))

    def near(self, *query: str, top: int = 10) -> list[Neighbour]:
        """The words nearest to a word, or to a sum: `near("king", "-man", "+woman")` or `near("king - man + woman")`.

        Each term counts with length 1. The query's own words are left out, in any case.
        """
        arguments.count("top", top, most=10**9)
        terms = signed_words(arguments.texts(query), self._rows)
        point = np.sum([sign * normalised(self[word]) for sign, word in terms], axis=0)
        for _, word in terms:
            if self._row(word) is None:
                logging.getLogger("regard").info("%r isn't listed, so its vector is the mean of its pieces.", word)
        if np.linalg.norm(point) < 1e-5:
            raise InputError("The query's vectors add up to zero, which is near nothing. Change one of its words.")
        cosines = np.clip(self.vectors @ normalised(point) / self._lengths, -1, 1)
        asked = {folded(word) for _, word in terms}
        rows = (row for row in np.argsort(-cosines, kind="stable") if folded(self.words[row]) not in asked)
        return [Neighbour(self.words[row], float(cosines[row])) for row in islice(rows, top)]

    def _find(self, word: str) -> Floats | None:
        arguments.texts(word)
        if (row := self._row(word)) is not None:
            vector: Floats = self.vectors[row]
            return vector
        return self._compose(word) if self._compose and word.strip() else None

    def _row(self, word: str) -> int | None:
        return self._rows[word] if word in self._rows else self._folded_rows.get(folded(word))

    @cached_property
    def _folded_rows(self) -> dict[str, int]:
        """Of words that differ only in case, the first wins."""
        return {folded(word): row for word, row in reversed(self._rows.items())}

    @cached_property
    def _lengths(self) -> Floats:
        lengths: Floats = np.sqrt(np.einsum("ij,ij->i", self.vectors, self.vectors))  # `norm` would copy the table
        return np.where(lengths > 0, lengths, 1)
