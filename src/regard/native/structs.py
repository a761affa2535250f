"""Records of arrays and numbers that Python builds and compiled code reads.

In memory a struct is a row of 64-bit words: one for each number, one for the address of each
nested struct, and for each array its address, then the strides of all axes but the last.
"""

import struct
from array import array
from dataclasses import dataclass
from inspect import get_annotations
from typing import Annotated, Any, ClassVar, NamedTuple, dataclass_transform

import numpy as np
from numpy.typing import NDArray


class Array(NamedTuple):
    """A field's element type and its number of axes. The last axis must be contiguous."""

    dtype: str  # NumPy's name, or one that the compiled module defines with `language.define`
    axes: int


Ints = Annotated[NDArray[np.int32], Array("int32", 1)]
IntRows = Annotated[NDArray[np.int32], Array("int32", 2)]
Floats = Annotated[NDArray[np.float32], Array("float32", 1)]
FloatRows = Annotated[NDArray[np.float32], Array("float32", 2)]
FloatBlocks = Annotated[NDArray[np.float32], Array("float32", 3)]
Doubles = Annotated[NDArray[np.float64], Array("float64", 1)]
DoubleRows = Annotated[NDArray[np.float64], Array("float64", 2)]
Words = Annotated[NDArray[np.int64], Array("int64", 1)]
WordRows = Annotated[NDArray[np.int64], Array("int64", 2)]

Counter = Annotated[int, "mutable"]  # compiled code may assign to it; Python still sees the first value


class Field(NamedTuple):
    word: int
    kind: Any  # an Array, a Struct class, int, bool, float or Counter


def kind_of(hint: Any) -> Any:
    return hint if isinstance(hint, type) or hint == Counter else hint.__metadata__[0]


@dataclass_transform(eq_default=False)
class Struct:
    """A subclass is a dataclass. Compiled code sees its fields as they were when it was made."""

    layout: ClassVar[dict[str, Field]]

    def __init_subclass__(cls) -> None:
        dataclass(cls, eq=False, repr=False)
        cls.layout, word = {}, 0
        for name, hint in get_annotations(cls).items():
            kind = kind_of(hint)
            cls.layout[name] = Field(word, kind)
            word += kind.axes if isinstance(kind, Array) else 1

    def __post_init__(self) -> None:
        self._words = words = array("q")
        for name, (_, kind) in self.layout.items():
            value = getattr(self, name)
            if isinstance(kind, Array):
                words.append(value.ctypes.data)
                words.extend(value.strides[: kind.axes - 1])
            elif kind is float:
                words.frombytes(struct.pack("d", value))
            else:
                words.append(value.address if isinstance(value, Struct) else value)
        self.address: int = words.buffer_info()[0]
        self._as_parameter_ = self.address  # what ctypes passes
