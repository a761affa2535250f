"""Cuts the corpus into shards, each one worker's part of a batch.

A shard depends only on its number and the seed, so a resumed run sees what an unbroken one would.
Sentences are packed, so they need no sorting by length, and every batch is a fair sample.
"""

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from regard.backends.pytorch.ops import IGNORED, Packed
from regard.model import Transformer
from regard.training.recipe import Noise
from regard.training.tokens import LONGEST, Ints, Sentences, Tokens

ROUND = 32  # PyTorch compiles a matrix product for each new shape, so the number of rows is a multiple of this
SPLIT_TARGETS_UNTIL = 0.8  # of the run; the decoder then settles on one way to spell each word


class Shard(Protocol):
    """All that the learner knows of an objective."""

    @property
    def labels(self) -> Ints: ...
    @property
    def seed(self) -> int: ...
    @property
    def tokens(self) -> int:
        """How many count toward the run's speed."""

    def states(self, model: Transformer[Tensor, Packed], device: torch.device) -> Tensor:
        """One row for each label, from which the logits should predict it."""

    def parts(self, count: int) -> Iterator["Shard"]:
        """Up to so many, whose gradients add up to its own."""


class PairShard(NamedTuple):
    source: Sentences
    target: Sentences  # what the decoder reads
    labels: Ints  # what it should write
    seed: int

    @property
    def tokens(self) -> int:
        return int((self.labels != IGNORED).sum())

    def states(self, model: Transformer[Tensor, Packed], device: torch.device) -> Tensor:
        source, target = Packed.of(*self.source, device), Packed.of(*self.target, device)
        return model.decode(target, source, model.encode(source))

    def parts(self, count: int) -> Iterator["PairShard"]:
        for index, ((source, _), (target, span)) in enumerate(
            zip(cut(self.source, count), cut(self.target, count), strict=True)
        ):
            yield PairShard(source, target, self.labels[span], self.seed + index)


@dataclass(frozen=True)
class Spelling:
    """What making shards must know of a vocabulary."""

    start: int
    blank: int = 0  # stands in for a hidden token
    halves: NDArray[np.int32] | None = None


class Shards(ABC):
    """Deals out the corpus, in another order for each epoch."""

    def __init__(self, tokens: Tokens, size: int, seed: int) -> None:
        """A shard has about `size` tokens on each side."""
        self._tokens, self._seed = tokens, seed
        self.per_epoch = max(1, round(int(tokens.lengths.sum()) / (tokens.lengths.shape[1] * size)))
        self._epoch, self._parts, self._lock = -1, list[Ints](), threading.Lock()

    def first(self, count: int) -> list[Shard]:
        return [self.make(number, 1) for number in range(count if len(self._tokens) else 0)]

    def make(self, number: int, progress: float) -> Shard:
        chance = np.random.default_rng([self._seed, 1, number])
        return self._shard(self._dealt(*divmod(number, self.per_epoch)), chance, progress)

    @abstractmethod
    def _shard(self, numbers: Ints, chance: np.random.Generator, progress: float, /) -> Shard:
        """Of the pairs or texts with these numbers."""

    def _dealt(self, epoch: int, index: int) -> Ints:
        with self._lock:
            if epoch != self._epoch:
                order = np.random.default_rng([self._seed, 0, epoch]).permutation(len(self._tokens))
                ends = self._tokens.lengths.sum(1, dtype=np.int64)[order].cumsum()
                cuts = ends.searchsorted(np.arange(1, self.per_epoch) * (ends[-1] / self.per_epoch), "right")
                self._epoch, self._parts = epoch, np.split(order, cuts)
            return self._parts[index]


class PairShards(Shards):
    def __init__(self, tokens: Tokens, size: int, spelling: Spelling, noise: Noise, seed: int) -> None:
        super().__init__(tokens, size, seed)
        self._spelling, self._noise = spelling, noise

    def _shard(self, pairs: Ints, chance: np.random.Generator, progress: float) -> PairShard:
        noise, spelling = self._noise, self._spelling
        sides = (chance.random(len(pairs)) < (0.5 if progress < noise.both_ways_until else 0)).astype(np.int64)
        source, target = self._tokens.take(pairs, sides), self._tokens.take(pairs, 1 - sides)
        if spelling.halves is not None:
            source = split(source, spelling.halves, noise.split, chance)
            target = split(target, spelling.halves, noise.split * (progress < SPLIT_TARGETS_UNTIL), chance)

        read = np.roll(target.ids, 1)
        read[target.lengths.cumsum() - target.lengths] = spelling.start
        source, target, labels = filled(source, 0), filled(target._replace(ids=read), 0), filled(target, IGNORED).ids

        def hidden(sentences: Sentences, share: float) -> Sentences:
            ids, lengths = sentences
            return Sentences(np.where(chance.random(len(ids)) < share, spelling.blank, ids), lengths)

        source, target = hidden(source, noise.hide_source), hidden(target, noise.hide_target)
        return PairShard(source, target, labels, int(chance.integers(1 << 63)))


def split(sentences: Sentences, halves: NDArray[np.int32], share: float, chance: np.random.Generator) -> Sentences:
    """Subword dropout (Provilkov et al., 2020), on ids: some pieces fall apart into the two they were made of."""
    ids, lengths = sentences
    for _ in range(2 if share else 0):
        parts = halves[ids]
        chosen = (chance.random(len(ids)) < share) & (parts[:, 0] >= 0) & (lengths <= LONGEST).repeat(lengths)
        counts = np.concatenate([[0], chosen.cumsum()])
        lengths = lengths + np.diff(counts[lengths.cumsum()], prepend=0)
        both = np.stack([np.where(chosen, parts[:, 0], ids), np.where(chosen, parts[:, 1], -1)], 1)
        ids = both[both >= 0]
    return Sentences(ids, lengths)


def cut(sentences: Sentences, count: int) -> Iterator[tuple[Sentences, slice]]:
    """Up to `count` runs of about as many sentences each, and the places of their tokens."""
    ids, lengths = sentences
    starts = np.append(0, lengths.cumsum())
    for first, stop in pairwise(np.unique(np.arange(count + 1) * len(lengths) // count)):
        span = slice(starts[first], starts[stop])
        yield Sentences(ids[span], lengths[first:stop]), span


def filled(sentences: Sentences, token: int) -> Sentences:
    """With one more sentence, which rounds up the number of tokens."""
    spare = ROUND - len(sentences.ids) % ROUND
    return Sentences(np.append(sentences.ids, np.full(spare, token)), np.append(sentences.lengths, spare))
