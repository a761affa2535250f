"""Operations on one row at a time: embedding, normalising and quantising."""

import math

import numpy as np

from regard.backends.cpu.kernels.functions import ROUNDER
from regard.backends.cpu.kernels.target import INT8, LANES, WEIGHT_OFFSET, WORD_ELEMENTS
from regard.backends.cpu.kernels.vectors import (
    bits_of,
    counting_from,
    floats,
    fma,
    int_total,
    ints,
    largest,
    load,
    maximum,
    minimum,
    smallest,
    store,
    store_bytes,
    total,
    where_below,
)
from regard.backends.cpu.program import Embed, Norm, Operand
from regard.native.language import compiled


@compiled
def embed(op: Embed, row: int) -> None:
    vector, out = op.table[op.tokens[row]], op.out[row]
    for column in range(0, op.width, LANES):
        x = load(vector, column) * op.scale
        if op.has_positions:
            x += load(op.position_table[op.positions[row]], column)
        store(out, column, x)


@compiled
def norm(op: Norm, row: int) -> None:
    x, out, width = op.x[row], op.out.x[row], op.out.width
    mean = 0.0
    if op.centre:
        sums = floats(0)
        for column in range(0, width, LANES):
            sums += load(x, column)
        mean = total(sums) / op.d_model

    squares = floats(0)
    for column in range(0, width, LANES):
        deviation = where_below(counting_from(column), op.d_model, load(x, column) - mean, 0.0)
        squares = fma(deviation, deviation, squares)
    factor = 1 / math.sqrt(total(squares) / op.d_model + op.epsilon)

    for column in range(0, width, LANES):
        store(out, column, fma((load(x, column) - mean) * factor, load(op.gain, column), load(op.bias, column)))
    prepare(op.out, row)


@compiled
def prepare(op: Operand, row: int) -> None:
    if INT8:
        quantise(op, row)
    if op.sparse:
        codes, nonzero, count = op.codes[row], op.nonzero[row], 0
        for word in range(op.width // WORD_ELEMENTS):
            nonzero[count] = word
            count += codes[word] != 0
        op.nonzero_count[row] = count


@compiled
def quantise(op: Operand, row: int) -> None:
    """Spreads the row's own range over a byte, in such a way that zero stays exactly zero."""
    x, codes = op.x[row], op.codes[row]
    lows, highs = floats(0), floats(0)
    for column in range(0, op.width, 2 * LANES):
        a, b = load(x, column), load(x, column + LANES)
        lows, highs = minimum(lows, minimum(a, b)), maximum(highs, maximum(a, b))
    low, high = smallest(lows), largest(highs)

    scale = max((high - low) / 254, 1e-30)  # 254 steps leave room to round the code of zero
    zero = np.int64(0.999 - low / scale)
    sums = ints(0)
    for column in range(0, op.width, LANES):
        code = bits_of(fma(load(x, column), 1 / scale, ROUNDER + zero)) - bits_of(ROUNDER)
        store_bytes(codes, column // WORD_ELEMENTS, code)
        sums += code
    op.scale[row], op.offset[row] = scale, -zero * scale
    if WEIGHT_OFFSET:
        op.code_sum[row] = int_total(sums)
