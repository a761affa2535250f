"""A tokenised corpus on disk, memory-mapped, so that its size hardly matters."""

from collections.abc import Iterable
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from regard.checkpoints import Checkpoint, Task
from regard.corpora import Pair
from regard.files import replacing

Ints = NDArray[np.int64]

LONGEST = 256  # tokens on either side; a longer "sentence" is a paragraph, which `translate` would split
CHUNK = 10_000  # pairs tokenised at a time


class Sentences(NamedTuple):
    ids: Ints  # laid end to end
    lengths: Ints


class Tokens:
    """Each pair's source ids, then its target ids. `lengths` is [pairs, 2]."""

    def __init__(self, ids: NDArray[np.integer], lengths: NDArray[np.integer]) -> None:
        self.ids, self.lengths = ids, lengths
        self._starts = lengths.cumsum(dtype=np.int64).reshape(-1, 2) - lengths

    def __len__(self) -> int:
        return len(self.lengths)

    def take(self, pairs: Ints, sides: Ints | int) -> Sentences:
        """One sentence of each of these pairs: side 0 is the source, and side 1 the target."""
        lengths = self.lengths[pairs, sides].astype(np.int64)
        shifts = self._starts[pairs, sides] - (lengths.cumsum() - lengths)
        return Sentences(self.ids[np.arange(lengths.sum()) + shifts.repeat(lengths)].astype(np.int64), lengths)


def tokenise(pairs: Iterable[Pair], checkpoint: Checkpoint, task: Task, path: Path) -> Tokens:
    """Writes the ids to `path`, unless they are there, and leaves out the pairs that are too long."""
    config, index = checkpoint.config, path.with_suffix(".lengths")
    dtype = np.uint16 if max(config.first.vocabulary, config.last.vocabulary) <= 1 << 16 else np.uint32
    if not (path.exists() and index.exists()):
        longest, rest = min(LONGEST, config.max_positions), iter(pairs)
        with replacing(index) as lengths_file, replacing(path) as ids_file:
            while chunk := list(islice(rest, CHUNK)):
                sources, targets = zip(*chunk, strict=True)
                encoded = zip(task.encode(sources, bulk=True), task.encode_target(targets, bulk=True), strict=True)
                sentences = [ids for pair in encoded if max(map(len, pair)) <= longest for ids in pair]
                ids_file.write(np.fromiter(chain.from_iterable(sentences), dtype).data)
                lengths_file.write(np.fromiter(map(len, sentences), np.uint16).data)
    lengths = np.fromfile(index, np.uint16).reshape(-1, 2)
    return Tokens(np.asarray(np.memmap(path, dtype, "r")) if len(lengths) else np.zeros(0, dtype), lengths)
