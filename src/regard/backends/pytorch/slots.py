"""Which slot of the key-value cache holds which token. It is kept on the host, so that a step needs no decisions."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.int64]

FIRST_SLOTS = 4096
LEAST_ROWS, LEAST_LENGTH = 8, 32


def bucket(size: int, least: int) -> int:
    """Sizes are rounded up to a power of two, so that steps have few shapes."""
    return max(least, 1 << (size - 1).bit_length())


class Lists(NamedTuple):
    """For each row, the slots that it attends to. Padding is slot 0, which holds no token."""

    slots: Indices  # [rows, a bucket of lengths]
    lengths: Indices


class Slots:
    """A list of slots for each row of the latest step, and one for what each lane has read.

    Beams copy their parents' lists, and so share their ancestors' keys and values.
    """

    def __init__(self, rows: int) -> None:
        self.count, self._rows = FIRST_SLOTS, rows
        self._free = np.arange(1, self.count)
        self._table, self._lengths = np.zeros((2 * rows, LEAST_LENGTH), np.int64), np.zeros(2 * rows, np.int64)

    def admit(self, lane: int, length: int) -> None:
        self._widen(length)
        self._table[self._rows + lane, :length], self._lengths[self._rows + lane] = self._take(length), length

    def forget(self, lane: int) -> None:
        self._table[self._rows + lane] = self._lengths[self._rows + lane] = 0

    def read(self, lanes: NDArray[np.integer]) -> Lists:
        lengths = self._lengths[self._rows + lanes]
        return Lists(self._table[self._rows + lanes, : bucket(int(lengths.max()), LEAST_LENGTH)], lengths)

    def extend(self, parents: NDArray[np.integer], prompts: NDArray[np.integer] | None) -> Lists:
        """Each row's list is its parent's, and a new slot. With no parent, it starts from its lane in `prompts`."""
        rows, first = len(parents), parents < 0
        origins = parents if prompts is None else np.where(first, self._rows + prompts, parents)
        inherits = ~first | (prompts is not None)
        lengths = self._lengths[origins] * inherits + 1
        width = self._widen(int(lengths.max()))
        slots = self._table[origins, :width] * inherits[:, None]
        slots[np.arange(rows), lengths - 1] = self._take(rows)

        self._table[: self._rows, : self._lengths[: self._rows].max()] = self._lengths[: self._rows] = 0
        self._table[:rows, :width], self._lengths[:rows] = slots, lengths
        return Lists(slots, lengths)

    def _widen(self, length: int) -> int:
        width = bucket(length, LEAST_LENGTH)
        if width > self._table.shape[1]:
            self._table = np.pad(self._table, [(0, 0), (0, width - self._table.shape[1])])
        return width

    def _take(self, count: int) -> Indices:
        if len(self._free) < count:  # frees those that no list holds, and grows unless that leaves plenty
            held = np.union1d(self._table[self._table > 0], [0])
            self.count = bucket((len(held) + count) * 5 // 4, self.count)
            self._free = np.delete(np.arange(self.count), held)
        taken, self._free = self._free[:count], self._free[count:]
        return taken
