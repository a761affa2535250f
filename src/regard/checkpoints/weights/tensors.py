"""Where a tensor lies in a file. Both weight formats come down to this, so one reader serves them."""

import json
import math
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from regard.parameters import Floats

# By their names in safetensors. NumPy has no bfloat16, which is the upper half of a float32.
FLOATS = {"F64": "<f8", "F32": "<f4", "F16": "<f2", "BF16": "<u2"}
BYTES = {"F64": 8, "F32": 4, "F16": 2, "BF16": 2, "I64": 8, "I32": 4, "I16": 2, "I8": 1, "U8": 1, "BOOL": 1}

_MAP_FROM_BYTES = 1 << 20  # a map holds a file descriptor, which a bias or a norm isn't worth


@dataclass(frozen=True)
class StoredTensor:
    path: Path
    start: int  # in bytes
    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in elements

    @property
    def size(self) -> int:
        """The bytes from the first element to the end of the last."""
        last = sum((length - 1) * stride for length, stride in zip(self.shape, self.strides, strict=True))
        return (last + 1) * BYTES.get(self.dtype, 1) if all(self.shape) else 0

    def transposed(self) -> "StoredTensor":
        return replace(self, shape=self.shape[::-1], strides=self.strides[::-1])

    def rows(self, first: int, end: int) -> "StoredTensor":
        start = self.start + first * self.strides[0] * BYTES.get(self.dtype, 1)
        return replace(self, start=start, shape=(end - first, *self.shape[1:]))

    def check_within(self, start: int, end: int) -> None:
        if not all(type(n) is int and n >= 0 for n in (self.start, *self.shape, *self.strides)):
            raise ValueError("a tensor has an impossible shape or offset")
        if self.start < start or self.start + self.size > end:
            raise ValueError("a tensor reaches past the end of its data, as in a truncated download")

    def read(self) -> Floats:
        """Each call has a map of its own, so the file's pages leave this process with the array."""
        if self.size >= _MAP_FROM_BYTES:
            data = np.asarray(np.memmap(self.path, np.uint8, "r", self.start, self.size))
        else:
            data = np.fromfile(self.path, np.uint8, self.size, offset=self.start)
        strides = [stride * BYTES[self.dtype] for stride in self.strides]
        values = np.ndarray(self.shape, FLOATS[self.dtype], data, strides=strides)
        if self.dtype == "BF16":
            values = np.left_shift(values, 16, dtype=np.uint32).view(np.float32)
        return np.require(values, np.float32, ["C_CONTIGUOUS", "ALIGNED"])


def index_safetensors(path: Path) -> dict[str, StoredTensor]:
    """The format is a length, a JSON header and the data. Its library can't give NumPy a map, or bfloat16."""
    file_size = path.stat().st_size
    with path.open("rb") as file:
        header_size = int.from_bytes(file.read(8), "little")
        data_start = 8 + header_size
        if data_start > file_size:
            raise ValueError("it is truncated, or isn't a safetensors file")
        header = json.loads(file.read(header_size))
    header.pop("__metadata__", None)

    tensors, reached = {}, data_start
    for name, entry in sorted(header.items(), key=lambda item: item[1]["data_offsets"]):
        shape = tuple(entry["shape"])
        strides = tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
        start, end = (data_start + offset for offset in entry["data_offsets"])
        tensors[name] = StoredTensor(path, start, entry["dtype"], shape, strides)
        tensors[name].check_within(data_start, min(end, file_size))
        if start != reached or (entry["dtype"] in BYTES and tensors[name].size != end - start):
            raise ValueError(f"{name} isn't where the header says")
        reached = end
    if reached != file_size:  # bytes that were put in would shift all the values after them
        raise ValueError("it is longer than its header says")
    return tensors
