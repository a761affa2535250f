"""How alike vectors are, and one word's uses across sentences."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from regard.errors import UsageError
from regard.parameters import Floats
from regard.vectors.recipe import normalised
from regard.vectors.static.spelling import folded
from regard.vectors.words import Word


def cosines(vectors: ArrayLike) -> Floats:  # [vectors, vectors]
    units = normalised(np.asarray(vectors))
    return np.asarray(np.clip(units @ units.T, -1, 1))


def find_word(wanted: str, words: Sequence[Word], sentence: str) -> Word:
    """Its first use, in any case."""
    for word in words:
        if folded(word.text) == folded(wanted):
            return word
    raise UsageError(f"{wanted!r} isn't a word of {sentence[:80]!r}. Name one whole word that each sentence has.")
