"""Makes a row ready for a linear map: the kernels' half of what `quantising` describes."""

import numpy as np

from regard.backends.cpu.kernels.functions import ROUNDER
from regard.backends.cpu.kernels.target import INT8, LANES, SHORT_SUMS, SIGNED, WORD_ELEMENTS
from regard.backends.cpu.kernels.vectors import (
    absolute,
    bits_of,
    exchanged,
    floats,
    fma,
    largest,
    load,
    maximum,
    square_root,
    store,
    store_bytes,
)
from regard.backends.cpu.program import RUN, RUN_NORM, SPREAD_STRIDE, Operand, spread_of
from regard.native.language import compiled, inlined, local
from regard.native.structs import Floats

RADIX_SIZE = 16 * LANES
beside, across = exchanged(1), exchanged(4)
channels_mixed = inlined(spread_of)


@inlined
def hadamard(op: Operand, x: Floats, out: Floats, stride: int, radix: int) -> None:
    """Transforms each `radix` elements that lie `stride` apart, in registers. The first pass also balances."""
    held = local(np.float32, RADIX_SIZE)
    for block in range(op.width // (stride * radix)):
        for lane in range(0, stride, LANES):
            start = block * stride * radix + lane
            for index in range(radix):
                place = start + index * stride
                store(
                    held,
                    index * LANES,
                    load(x, place) * load(op.balance, place) if stride == SPREAD_STRIDE else load(x, place),
                )
            for level in range(4):
                for low in range(radix):
                    high = low | (1 << level)
                    if low < high < radix:
                        a, b = load(held, low * LANES), load(held, high * LANES)
                        store(held, low * LANES, a + b)
                        store(held, high * LANES, a - b)
            for index in range(radix):
                store(out, start + index * stride, load(held, index * LANES))


@inlined
def scale_for(x: Floats, width: int, steps: int) -> float:
    """The smallest that keeps each code within `steps` of zero, and each short sum from overflowing."""
    highs, norms = floats(0), floats(0)
    for run in range(0, width, 4 * RUN):
        high, squares = floats(0), floats(0)
        for column in range(run, run + 4 * RUN, LANES):
            high, squares = maximum(high, absolute(load(x, column))), fma(load(x, column), load(x, column), squares)
        squares += beside(squares)
        highs, norms = maximum(highs, high), maximum(norms, squares + across(squares))
    bounds = maximum(highs * (1 / steps), square_root(norms) * (1 / RUN_NORM) if SHORT_SUMS else floats(0))
    return largest(maximum(bounds, 1e-30))  # type: ignore[no-any-return]


@inlined
def spread(op: Operand, x: Floats, out: Floats) -> None:
    if op.rectified:
        hadamard(op, x, out, SPREAD_STRIDE, 1)
        return
    hadamard(op, x, out, SPREAD_STRIDE, 4)
    for level in range(1, 5):  # unrolled: each radix gets code of its own
        if channels_mixed(op.width) == 4 << level:
            hadamard(op, out, out, 4 * SPREAD_STRIDE, 1 << level)


@inlined
def round_to_codes(op: Operand, x: Floats, row: int) -> None:
    codes, factor = op.codes[row], np.float32(1) / op.scale[row]
    zero = ROUNDER + (0 if op.rectified or SIGNED else 128)
    for column in range(0, op.width, LANES):
        store_bytes(codes, column // WORD_ELEMENTS, bits_of(fma(load(x, column), factor, zero)))


@inlined
def list_nonzero(op: Operand, row: int) -> None:
    codes, nonzero, count = op.codes[row], op.nonzero[row], 0
    for word in range(op.width // WORD_ELEMENTS):
        nonzero[count] = word
        count += codes[word] != 0
    op.nonzero_count[row] = count


@compiled
def prepare(op: Operand, first: int, stop: int, share: int) -> None:
    """Up to ROW_BLOCK rows, stage by stage: a row's stages wait on each other, but the rows can overlap."""
    if INT8:
        scratch = op.scratch[share]
        for row in range(first, stop):
            spread(op, op.x[row], scratch[row - first])
        for row in range(first, stop):
            op.scale[row] = scale_for(scratch[row - first], op.width, 255 if op.rectified and not SIGNED else 127)
        for row in range(first, stop):
            round_to_codes(op, scratch[row - first], row)
    if op.rectified:
        for row in range(first, stop):
            list_nonzero(op, row)
