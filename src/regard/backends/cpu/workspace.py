"""The memory of one runner: named arrays that grow with the work, and keep their contents."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

LINE = 64


def aligned(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """Zeros that begin on a cache line."""
    memory = np.zeros(math.prod(shape) * np.dtype(dtype).itemsize + LINE, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.ctypes.data % LINE)


@dataclass
class Workspace:
    arrays: dict[str, NDArray[Any]] = field(default_factory=dict)

    def array(self, name: str, *shape: int, dtype: DTypeLike = np.float32) -> NDArray[Any]:
        """Contiguous, aligned to a cache line, and zero where it is new."""
        old = self.arrays.get(name)
        if old is not None and old.shape == shape:
            return old
        new = aligned(shape, dtype)
        if old is not None:
            common = tuple(map(slice, map(min, old.shape, shape)))
            new[common] = old[common]
        self.arrays[name] = new
        return new

    def ints(self, name: str, *shape: int) -> NDArray[np.int32]:
        return self.array(name, *shape, dtype=np.int32)

    def rows(self, name: str, rows: int, width: int, dtype: DTypeLike = np.float32) -> NDArray[Any]:
        """With a line between rows: at a stride of a power of two, they would evict each other from the cache."""
        return self.array(name, rows, width + LINE // 4, dtype=dtype)[:, :width]
