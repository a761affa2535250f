"""The operations that the recorder writes down and the kernels replay.

Buffers have a row for each token. Their widths are padded with zeros to whole panels.
"""

from enum import IntEnum
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray

from regard.native.structs import Array, FloatBlocks, FloatRows, Floats, IntRows, Ints, Struct, WordRows
from regard.step import Step

# A word is what one lane multiplies at a time: four int8 codes, or one float32.
Codes = Annotated[NDArray[Any], Array("word", 1)]
CodeRows = Annotated[NDArray[Any], Array("word", 2)]
Panels = Annotated[NDArray[Any], Array("word", 3)]  # [panels, runs + words, columns]
Table = Annotated[NDArray[Any], Array("stored", 2)]
Cache = Annotated[NDArray[Any], Array("stored", 3)]  # [slots, heads, d_k]
IntBlocks = Annotated[NDArray[np.int32], Array("int32", 3)]

WIDTH_UNIT = 64  # the widest panel
HEAD_UNIT = 16  # the widest vector
ROW_BLOCK = 4  # rows that are normalised and quantised together
QUERY_BLOCK = 4  # queries that share one pass over their keys
QUERY_SPAN = 2 * HEAD_UNIT  # the same in an encoder, at most. Buffers have as many rows to spare
CHUNK = 256  # logits that are summed together; fixed, so that sums don't depend on the threads
SPARE = 3  # candidates beyond those wanted, in case int8 has misjudged their order
SPREAD_STRIDE = 16  # between the channels that a Hadamard transform mixes: whole vectors, so no shuffling
MAX_TEAM = 16  # threads that share one operation
LOWEST = -1e30  # stands for minus infinity, but stays a number when subtracted from itself

# AVX2 is half again as fast if it adds products in 16 bits, a run of words at a time. The sums may
# wrap on the way, as long as the last one fits. By Cauchy and Schwarz it does, if on both sides
# the 32 codes that meet in it have a norm of at most 181, which is RUN_NORM plus rounding.
RUN, RUN_NORM = 16, 178


def spread_of(width: int) -> int:
    """How many channels are mixed with each other: a power of two, from 4 to 64."""
    vectors = width // SPREAD_STRIDE
    return min(vectors & -vectors, 64)


class Kind(IntEnum):
    EMBED, NORM, PREPARE, LINEAR, REMEMBER, ATTEND, ATTEND_WITHIN, SCAN, CHOOSE = range(9)


class Activation(IntEnum):
    NONE, RELU, GELU, GELU_TANH, SWISH = range(5)


class Merge(IntEnum):
    NONE, ADD, MULTIPLY = range(3)


class Embed(Struct):
    tokens: Ints
    table: Table
    scale: float
    positions: Ints
    position_table: FloatRows
    has_positions: bool
    width: int
    out: FloatRows


class Operand(Struct):
    """Rows made ready for the linear maps that read them. `quantising` tells how, in int8."""

    x: FloatRows
    width: int
    run: int  # words that are summed in registers at a stretch: RUN with short sums, or else all
    codes: CodeRows  # in float32, x itself
    scale: Floats
    balance: Floats
    scratch: FloatBlocks  # [shares, ROW_BLOCK, width]

    rectified: bool  # x comes from a ReLU, so it is never negative and often zero
    nonzero: IntRows  # if so, the places of each row's other words
    nonzero_count: Ints


class Norm(Struct):
    x: FloatRows
    d_model: int
    centre: bool
    epsilon: float
    gain: Floats
    bias: Floats
    out: FloatRows
    width: int
    operand: int = 0  # the address of an Operand to prepare from each row, while that is in the cache


class Linear(Struct):
    """out = merge(activation(x Wᵀ + bias), other). In int8, a column of Wᵀ is about scale * code."""

    x: Operand
    width: int
    panels: Panels
    scale: Floats
    bias: Floats
    activation: int
    merge: int
    other: FloatRows
    out: FloatRows


class Sight(Struct):
    """The cache slots whose keys each row sees: slots[start : start + count], in order of position.

    Of neighbouring rows with the same start, none sees more than the one before it.
    """

    slots: Ints
    start: Ints
    count: Ints


class Remember(Struct):
    """Copies each row's key and value into its slot."""

    key: FloatRows
    value: FloatRows
    slots: Ints
    heads: int
    d_k: int
    keys: Cache
    values: Cache


class Attend(Struct):
    query: FloatRows
    memory: Remember
    is_self: bool  # the rows bring their own keys, which aren't remembered yet
    sight: Sight
    scale: float
    positions: Ints
    bias: FloatRows  # [heads, centre + key position - query position]
    bias_centre: int  # 0 if there is no bias
    step: Step
    reported_layer: int  # where the weights go in `step.attention`; -1 for nowhere
    scores: FloatBlocks  # scratch: [shares, QUERY_BLOCK, keys]
    out: FloatRows


class AttendWithin(Struct):
    """An encoder's self-attention. A sentence's rows are neighbours, and their keys are read where they lie."""

    query: FloatRows
    key: FloatRows
    value: FloatRows
    stride: int  # between the rows of each of those
    heads: int
    d_k: int
    lengths: Ints  # of each row's sentence
    scale: float
    bias: FloatRows  # as in Attend
    bias_centre: int
    scratch: FloatRows  # [shares, (d_k + keys) * QUERY_SPAN]
    out: FloatRows


class Project(Struct):
    """The logits are scanned a chunk at a time, and only a shortlist and the sums are kept."""

    linear: Linear
    vocabulary: int
    table: Table  # the same weights, more exactly, to score the shortlist again
    table_scale: float
    common: Floats  # the mean of the table's rows, which `linear` lacks in int8
    step: Step
    chunk: FloatBlocks  # scratch: [shares, rows, CHUNK]
    maxima: FloatRows  # [rows, chunks]
    sums: FloatRows  # of exp(logit - maximum)
    shortlist: IntBlocks  # [shares, rows, candidates]
    shortlist_logits: FloatBlocks
    shares: Ints  # how many shares the scan had


class Lineage(Struct):
    """The tree of target tokens. Beams share their ancestors' slots, so no key is ever copied."""

    step: Step
    free: Ints  # unused slots
    previous: Ints  # for each slot, the slot of the token before it
    depth: Ints  # for each slot, its token's position
    slots: Ints  # for each row
    positions: Ints
    target_capacity: int
    own: Sight
    source_lengths: Ints  # for each lane
    source_capacity: int
    cross: Sight


class Program(Struct):
    ops: WordRows  # [count, 2]: a Kind, and a struct's address
    count: int
    seats: WordRows  # [team_size, SEAT_WORDS]; the leader's, the first, stays empty
    team_size: int

    @classmethod
    def of(cls, ops: list[tuple[Kind, Any]], seats: WordRows) -> Self:
        program = cls(
            np.array([(kind, op.address) for kind, op in ops], np.int64).reshape(-1, 2), len(ops), seats, len(seats)
        )
        vars(program)["recorded"] = ops  # an address alone wouldn't keep its struct alive
        return program


# A seat is a thread's mailbox, on cache lines of its own. These are its words:
STATE, PRESENT, JOB_KIND, JOB_ADDRESS, JOB_ROWS, JOB_SHARE, JOB_SHARES = range(7)
SEAT_WORDS = 16
