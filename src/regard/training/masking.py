"""BERT's objective (Devlin et al., 2019): some tokens of each text are chosen, disguised, and then predicted."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from regard.backends.pytorch.ops import IGNORED, Packed
from regard.checkpoints.tokens.tokenizer import Tokenizer
from regard.model import Transformer
from regard.training.batches import ROUND, Shards, cut, filled
from regard.training.tokens import Ints, Sentences, Tokens

CHOSEN = 0.15
MASKED, SWAPPED = 0.8, 0.1  # of the chosen; the rest stay as they are


class MaskedShard(NamedTuple):
    texts: Sentences  # disguised
    rows: Ints  # the places of the chosen tokens
    labels: Ints  # what was there
    seed: int

    @property
    def tokens(self) -> int:
        return int(self.texts.lengths[:-1].sum())  # the last is filling

    def states(self, model: Transformer[Tensor, Packed], device: torch.device) -> Tensor:
        rows = torch.as_tensor(self.rows, device=device)  # first, since a copy waits for the device
        return model.encode(Packed.of(*self.texts, device)).index_select(0, rows)

    def parts(self, count: int) -> Iterator["MaskedShard"]:
        for index, (texts, span) in enumerate(cut(self.texts, count)):
            if (inside := (span.start <= self.rows) & (self.rows < span.stop)).any():
                yield MaskedShard(texts, self.rows[inside] - span.start, self.labels[inside], self.seed + index)


class MaskedShards(Shards):
    def __init__(self, tokens: Tokens, size: int, tokenizer: Tokenizer, seed: int) -> None:
        super().__init__(tokens, size, seed)
        assert tokenizer.mask is not None
        side, self._mask = tokenizer.source, tokenizer.mask
        self._before, self._after = len(side.before), len(side.after)
        self._ordinary = np.setdiff1d(np.arange(side.vocabulary.size), list(side.vocabulary.special))

    def _shard(self, texts: Ints, chance: np.random.Generator, _: float) -> MaskedShard:
        ids, lengths = self._tokens.take(texts, 0)
        rows = self._choose(lengths, chance)
        labels, fate = ids[rows], chance.random(len(rows))
        ids[rows] = np.where(fate < MASKED + SWAPPED, chance.choice(self._ordinary, len(rows)), labels)
        ids[rows[fate < MASKED]] = self._mask

        spare = (0, ROUND - len(rows) % ROUND)
        rows, labels = np.pad(rows, spare), np.pad(labels, spare, constant_values=IGNORED)
        return MaskedShard(filled(Sentences(ids, lengths), 0), rows, labels, int(chance.integers(1 << 63)))

    def _choose(self, lengths: Ints, chance: np.random.Generator) -> Ints:
        """Each text's share is rounded up or down by lot, to no less than one token. The framing is never chosen."""
        text = np.arange(len(lengths)).repeat(lengths)
        place = np.arange(len(text)) - (lengths.cumsum() - lengths)[text]
        framing = (place < self._before) | (place >= lengths[text] - self._after)
        shares = CHOSEN * (lengths - self._before - self._after)
        counts = np.maximum(np.floor(shares + chance.random(len(lengths))), 1)
        shuffled = np.lexsort((chance.random(len(text)), framing, text))  # within each text, with its framing last
        return np.sort(shuffled[place < counts[text]])
