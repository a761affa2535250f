"""Decides which pairs are trained on and which validate. Only hashes and a mask are held, never the corpus."""

import hashlib
from array import array
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from regard.corpora.cleaning import clean, fault
from regard.corpora.corpus import Corpus, Pair
from regard.corpora.keys import as_array, pair_key, source_key
from regard.errors import InputError

Mask = NDArray[np.bool_]  # over all the pairs of a corpus

HELD_OUT_SHARE = 0.05
MOST_HELD_OUT = 1000
MOST_VALIDATION = 3000


@dataclass(frozen=True, eq=False)
class Selection:
    count: int
    characters: int
    validation: list[Pair] = field(repr=False)
    validation_overlaps: bool
    left_out: dict[str, int]
    fingerprint: str
    _corpus: Corpus = field(repr=False)
    _kept: Mask = field(repr=False)
    _sources: NDArray[np.uint64] = field(repr=False)

    def training(self, most: int | None = None) -> Iterator[Pair]:
        """The cleaned pairs, or `most` of them evenly spaced, read again from the files in their order."""
        return _read(self._corpus, _spread(self._kept, most))

    def source_keys(self, most: int | None = None) -> NDArray[np.uint64]:
        """Of the same pairs: sorted, and each once."""
        return np.unique(self._sources[_spread(self._kept, most)])


def select(corpus: Corpus, valid: Corpus | None = None) -> Selection:
    """Without `valid`, some of `corpus` is held out."""
    checked = _Survey(valid) if valid else None  # first, since it is small and may be at fault
    survey = _Survey(corpus)
    kept, overlaps = survey.usable, False
    if checked is None:
        held = kept & _among(survey.sources, _held_out(survey.sources[kept]))
        validation = list(_read(corpus, _spread(held, MOST_VALIDATION)))
    else:
        held = kept & _among(survey.sources, checked.sources[checked.usable])
        validation = list(_read(checked.corpus, _spread(checked.usable, MOST_VALIDATION)))
        overlaps = 2 * int(held.sum()) > int(kept.sum())
        if not overlaps:
            which = "also" if corpus.plain else "with a source that is"
            survey.left_out[f"{which} in the validation set"] = int(held.sum())
    if not overlaps:
        kept = kept & ~held

    digest = hashlib.sha256(survey.pairs[kept].tobytes())
    digest.update(b"validation" + b"".join(map(pair_key, validation)))
    count, characters = int(kept.sum()), int(survey.lengths[kept].sum())
    left_out, fingerprint = dict(+survey.left_out), digest.hexdigest()
    return Selection(count, characters, validation, overlaps, left_out, fingerprint, corpus, kept, survey.sources)


class _Survey:
    """One pass over a corpus, which leaves 19 bytes for each pair."""

    def __init__(self, corpus: Corpus) -> None:
        self.corpus = corpus
        self.left_out: Counter[str] = Counter()
        sources, pairs, lengths = bytearray(), bytearray(), array("H")
        for pair in map(clean, corpus.pairs()):
            if reason := fault(pair, corpus.plain):
                self.left_out[reason] += 1
                pair = "", ""
            sources += source_key(pair[0])
            pairs += pair_key(pair)
            lengths.append(len(pair[0]) + len(pair[1]))
        self.sources, self.pairs, self.lengths = as_array(sources), as_array(pairs), np.asarray(lengths)

        sound = self.lengths > 0
        self.usable = sound & _firsts(self.pairs)
        repeats = int(sound.sum() - self.usable.sum())
        self.left_out["duplicate" if repeats == 1 else "duplicates"] = repeats
        if not self.usable.any():
            reasons = ", ".join(f"{count:,} {reason}" for reason, count in (+self.left_out).items())
            raise InputError(f"No pair in {corpus.name} is usable: {reasons}. Check that its two sides are aligned.")


def _firsts(keys: NDArray[np.uint64]) -> Mask:
    firsts = np.zeros(len(keys), bool)
    firsts[np.unique(keys, return_index=True)[1]] = True
    return firsts


def _among(keys: NDArray[np.uint64], few: NDArray[np.uint64]) -> Mask:
    """As `np.isin`, which would sort several copies of `keys`."""
    if not len(few):
        return np.zeros(len(keys), bool)
    few = np.sort(few)
    found: Mask = few.take(few.searchsorted(keys), mode="clip") == keys
    return found


def _held_out(sources: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """The sources with the lowest keys: a random choice, but the same in any order of the pairs."""
    keys, counts = np.unique(sources, return_counts=True)
    if len(keys) < 2:
        return keys[:0]
    wanted = max(min(round(HELD_OUT_SHARE * len(sources)), MOST_HELD_OUT), int(counts.min()))
    fitting = np.flatnonzero(counts <= max(wanted // 2, counts.min()))[:wanted]  # no one source takes it over
    chosen: NDArray[np.uint64] = keys[fitting[counts[fitting].cumsum() <= wanted]]
    return chosen


def _spread(mask: Mask, most: int | None) -> Mask:
    if most is None or np.count_nonzero(mask) <= most:
        return mask
    places, spread = np.flatnonzero(mask), np.zeros_like(mask)
    spread[places[((np.arange(most) + 0.5) * len(places) / max(most, 1)).astype(np.intp)]] = True
    return spread


def _read(corpus: Corpus, mask: Mask) -> Iterator[Pair]:
    return map(clean, compress(corpus.pairs(), mask.tobytes()))
