"""A tokenised corpus on disk, memory-mapped, so that its size hardly matters."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from regard.checkpoints import Checkpoint
from regard.corpora import Pair
from regard.files import replacing
from regard.vectors.reading import even_windows

Ints = NDArray[np.int64]

LONGEST = 256  # tokens on either side; a longer "sentence" is a paragraph, which `translate` would split
CHUNK = 10_000  # pairs tokenised at a time


class Sentences(NamedTuple):
    ids: Ints  # laid end to end
    lengths: Ints


class Tokens:
    """Each pair's source ids, then its target ids. `lengths` is [pairs, 2], or [texts, 1] for plain text."""

    def __init__(self, ids: NDArray[np.integer], lengths: NDArray[np.integer]) -> None:
        self.ids, self.lengths = ids, lengths
        self._starts = lengths.cumsum(dtype=np.int64).reshape(lengths.shape) - lengths

    def __len__(self) -> int:
        return len(self.lengths)

    def take(self, pairs: Ints, sides: Ints | int) -> Sentences:
        """One sentence of each of these pairs: side 0 is the source, and side 1 the target."""
        lengths = self.lengths[pairs, sides].astype(np.int64)
        shifts = self._starts[pairs, sides] - (lengths.cumsum() - lengths)
        return Sentences(self.ids[np.arange(lengths.sum()) + shifts.repeat(lengths)].astype(np.int64), lengths)


def longest(checkpoint: Checkpoint) -> int:
    return min(LONGEST, checkpoint.config.max_positions)


def token_files(stem: Path) -> tuple[Path, Path]:
    return stem.with_suffix(".ids"), stem.with_suffix(".lengths")


def tokenise(pairs: Iterable[Pair], checkpoint: Checkpoint, stem: Path) -> Tokens:
    """Writes the `token_files`, unless they are there."""
    config, (ids_path, lengths_path) = checkpoint.config, token_files(stem)
    dtype = np.uint16 if max(config.first.vocabulary, config.last.vocabulary) <= 1 << 16 else np.uint32
    if not (ids_path.exists() and lengths_path.exists()):
        encode, unread = _pairs if config.decoder else _texts, iter(pairs)
        with replacing(lengths_path) as lengths_file, replacing(ids_path) as ids_file:
            while chunk := list(islice(unread, CHUNK)):
                sentences = list(encode(chunk, checkpoint))
                ids_file.write(np.fromiter(chain.from_iterable(sentences), dtype).data)
                lengths_file.write(np.fromiter(map(len, sentences), np.uint16).data)
    lengths = np.fromfile(lengths_path, np.uint16).reshape(-1, len(config.stacks))
    return Tokens(np.asarray(np.memmap(ids_path, dtype, "r")) if len(lengths) else np.zeros(0, dtype), lengths)


def _pairs(chunk: list[Pair], checkpoint: Checkpoint) -> Iterator[list[int]]:
    """Sources and targets take turns. Pairs that are too long are left out."""
    task, most = checkpoint.task(), longest(checkpoint)
    sources, targets = zip(*chunk, strict=True)
    encoded = zip(task.encode(sources, bulk=True), task.encode_target(targets, bulk=True), strict=True)
    return (ids for pair in encoded if max(map(len, pair)) <= most for ids in pair)


def _texts(chunk: list[Pair], checkpoint: Checkpoint) -> Iterator[list[int]]:
    """A text that is too long is cut into even pieces, each framed like a whole one."""
    side = checkpoint.tokenizer.source
    for ids in side.framed([], []).encode([text for text, _ in chunk], literal=True, bulk=True):
        yield from even_windows(side.before, ids, side.after, longest(checkpoint))
