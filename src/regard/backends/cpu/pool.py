"""The key-value cache: a slot for each token, and lists of slots, one for each source or hypothesis."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from regard.backends.cpu.workspace import aligned

RESERVE_BYTES = 1 << 26  # pages take no memory until they are written, and this saves moving the cache as it grows


class Pool:
    """Slots aren't freed one by one. When they run out, a sweep frees all that no list holds."""

    def __init__(self, lists: int, slot_size: int, dtype: type[np.floating[Any]]) -> None:
        self.lists, self.lengths = np.zeros((lists, 64), np.int32), np.zeros(lists, np.int32)
        self.memory: NDArray[Any] = aligned((0, slot_size), dtype)
        self.free = np.zeros(0, np.int32)  # unused from `_taken` to `_end`
        self.moved = False  # set when an array has been replaced by a larger one
        self._size = self._taken = self._end = 0

    def allow(self, length: int) -> None:
        """Makes the lists at least this long."""
        if length > self.lists.shape[1]:
            self.lists = np.pad(self.lists, [(0, 0), (0, (1 << (length - 1).bit_length()) - self.lists.shape[1])])
            self.moved = True

    def take(self, count: int, live: int | None = None) -> int:
        """Where `count` unused slots begin in `free`. Only the first `live` lists are in use."""
        if self._taken + count > self._end:
            self._sweep(self.lists[:live], self.lengths[:live], count)
        self._taken += count
        return self._taken - count

    def _sweep(self, lists: NDArray[np.int32], lengths: NDArray[np.int32], count: int) -> None:
        unused = np.ones(self._size, bool)
        unused[lists[np.arange(lists.shape[1]) < lengths[:, None]]] = False
        needed = self._size - int(unused.sum()) + count
        size = max(self._size, needed + needed // 16 + 256)  # with some over, or the next sweep would come too soon
        if size > len(self.memory):
            old, width = self.memory, self.memory.shape[1]
            self.memory = aligned((max(2 * size, RESERVE_BYTES // (width * old.itemsize)), width), old.dtype)
            self.memory[: self._size] = old[: self._size]
            self.free, self.moved = np.empty(len(self.memory), np.int32), True
        free = np.concatenate([np.flatnonzero(unused), np.arange(self._size, size)])
        self.free[: len(free)] = free
        self._size, self._taken, self._end = size, 0, len(free)
