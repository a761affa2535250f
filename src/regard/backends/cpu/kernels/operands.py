"""Makes a row ready for a linear map: the kernels' half of what `quantising` describes."""

import math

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
    store,
    store_bytes,
)
from regard.backends.cpu.program import RUN, RUN_NORM, SPREAD_STRIDE, Operand
from regard.native.language import compiled, inlined, local
from regard.native.structs import Floats

RADIX_SIZE = 16 * LANES
beside, across = exchanged(1), exchanged(4)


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


@compiled
def scale_for(x: Floats, width: int, steps: int) -> float:
    """The smallest that keeps each code within `steps` of zero, and each short sum from overflowing."""
    highs, norms = floats(0), floats(0)
    for run in range(0, width, 4 * RUN):
        high, squares = floats(0), floats(0)
        for column in range(run, run + 4 * RUN, LANES):
            high, squares = maximum(high, absolute(load(x, column))), fma(load(x, column), load(x, column), squares)
        squares += beside(squares)
        highs, norms = maximum(highs, high), maximum(norms, squares + across(squares))
    return float(max(largest(highs) / steps, math.sqrt(largest(norms)) / RUN_NORM if SHORT_SUMS else 0.0, 1e-30))


@compiled
def quantise(op: Operand, row: int, x: Floats) -> None:
    if op.rectified:
        hadamard(op, op.x[row], x, SPREAD_STRIDE, 1)
    else:
        hadamard(op, op.x[row], x, SPREAD_STRIDE, 4)
        for level in range(1, 5):  # unrolled: each radix gets code of its own
            if op.spread == 4 << level:
                hadamard(op, x, x, 4 * SPREAD_STRIDE, 1 << level)

    scale = scale_for(x, op.width, 255 if op.rectified and not SIGNED else 127)
    zero, codes = 0 if op.rectified or SIGNED else 128, op.codes[row]
    for column in range(0, op.width, LANES):
        store_bytes(codes, column // WORD_ELEMENTS, bits_of(fma(load(x, column), 1 / scale, ROUNDER + zero)))
    op.scale[row] = scale


@compiled
def prepare(op: Operand, row: int, share: int) -> None:
    if INT8:
        quantise(op, row, op.scratch[share])
    if op.rectified:
        codes, nonzero, count = op.codes[row], op.nonzero[row], 0
        for word in range(op.width // WORD_ELEMENTS):
            nonzero[count] = word
            count += codes[word] != 0
        op.nonzero_count[row] = count
