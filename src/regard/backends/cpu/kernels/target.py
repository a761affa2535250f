"""The target being compiled for, as constants."""

import os
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from regard.backends.cpu.targets import Target
from regard.native.language import define
from regard.native.library import VARIANT
from regard.native.structs import Array

TARGET = Target.named(os.environ[VARIANT])
INT8 = TARGET.precision == "int8"

LANES = TARGET.instructions.lanes
TILE_VECTORS = TARGET.instructions.vectors
PANEL = TARGET.panel
TILE_ROWS = TARGET.instructions.rows
TILE_SIZE = TILE_ROWS * PANEL
SHORT_SUMS = INT8 and TARGET.instructions.short_sums
SIGNED = TARGET.instructions.signed

WORD: Any = np.int32 if INT8 else np.float32
WORD_ELEMENTS = 4 if INT8 else 1
STORED_PER_LINE = 32 if INT8 else 16  # elements in a cache line

define("word", WORD)
define("stored", np.uint16 if INT8 else np.float32)  # Numba has no float16: `load` and `store` convert
define("real", np.int16 if TARGET.precision == "bfloat16" else np.float32)

Reals = Annotated[NDArray[Any], Array("real", 1)]  # the numbers that training computes in
