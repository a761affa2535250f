"""An encoder's self-attention, for one head of one sentence at a time.

Unlike in decoding there are many queries, so each gets a lane: scores are held as [keys, queries],
and nothing is ever summed across lanes. Blocks run past a sentence's end, into results that are dropped.
"""

import numpy as np

from regard.backends.cpu.kernels.functions import exp
from regard.backends.cpu.kernels.target import LANES
from regard.backends.cpu.kernels.vectors import backwards, floats, fma, load, maximum, store, transpose
from regard.backends.cpu.program import LOWEST, AttendWithin
from regard.native.language import compiled, inlined, local
from regard.native.structs import FloatRows, Floats

SPAN = 2 * LANES  # a tile's width
HEIGHT = LANES // 2  # and its rows, so that its sums fill half the registers
TILE = HEIGHT * SPAN


@inlined
def score(keys: FloatRows, length: int, column: int, d_k: int, queries: Floats, width: int, scores: Floats) -> None:
    """K Qᵀ, from `width` queries that are given as [d_k, SPAN]."""
    sums = local(np.float32, TILE)
    for first in range(0, length, HEIGHT):
        for cell in range(0, TILE, LANES):
            store(sums, cell, floats(0))
        for d in range(d_k):
            for k in range(HEIGHT):
                for lane in range(0, width, LANES):
                    cell = k * SPAN + lane
                    store(
                        sums, cell, fma(keys[first + k, column + d], load(queries, d * SPAN + lane), load(sums, cell))
                    )
        for k in range(HEIGHT):
            for lane in range(0, width, LANES):
                store(scores, (first + k) * SPAN + lane, load(sums, k * SPAN + lane))


@compiled
def softmax(op: AttendWithin, head: int, position: int, length: int, scores: Floats, factors: Floats) -> None:
    """For LANES queries from `position` on: leaves exp(score - maximum), and what would make those sum to one."""
    bias = op.bias[head][op.bias_centre - position - (LANES - 1) :]
    highs, sums = floats(LOWEST), floats(0)
    for key in range(length):
        x = load(scores, key * SPAN) * op.scale
        if op.bias_centre:
            x += backwards(load(bias, key))
        store(scores, key * SPAN, x)
        highs = maximum(highs, x)
    for key in range(length):
        power = exp(load(scores, key * SPAN) - highs)
        store(scores, key * SPAN, power)
        sums += power
    store(factors, 0, floats(1) / sums)


@inlined
def mix(
    values: FloatRows, length: int, column: int, width: int, scores: Floats, factors: Floats, rows: int, out: FloatRows
) -> None:
    """For `rows` queries, the weighted sums of `width` columns of the values."""
    sums = local(np.float32, TILE)
    for first in range(0, rows, HEIGHT):
        for cell in range(0, TILE, LANES):
            store(sums, cell, floats(0))
        for key in range(length):
            for q in range(HEIGHT):
                for lane in range(0, width, LANES):
                    cell, value = q * SPAN + lane, load(values[key], column + lane)
                    store(sums, cell, fma(scores[key * SPAN + first + q], value, load(sums, cell)))
        for q in range(HEIGHT):
            if first + q < rows:
                for lane in range(0, width, LANES):
                    store(out[first + q], column + lane, load(sums, q * SPAN + lane) * factors[first + q])


@compiled
def attend_span(op: AttendWithin, first: int, position: int, head: int, scratch: Floats) -> None:
    """Up to SPAN queries from `position` on, of the sentence that begins at the row `first`."""
    length, start, d_k = int(op.lengths[first]), head * op.d_k, op.d_k
    rows, scores, factors = min(SPAN, length - position), scratch[d_k * SPAN :], local(np.float32, SPAN)
    for lane in range(0, rows, LANES):
        for d in range(0, d_k, LANES):
            transpose(op.query[first + position + lane][start + d :], op.stride, scratch[d * SPAN + lane :], SPAN)
    if rows > LANES:
        score(op.key[first:], length, start, d_k, scratch, SPAN, scores)
    else:
        score(op.key[first:], length, start, d_k, scratch, LANES, scores)
    for lane in range(0, rows, LANES):
        softmax(op, head, position + lane, length, scores[lane:], factors[lane:])

    values, out = op.value[first:], op.out[first + position :]
    for column in range(start, start + d_k, SPAN):
        if column + SPAN <= start + d_k:
            mix(values, length, column, SPAN, scores, factors, rows, out)
        else:
            mix(values, length, column, LANES, scores, factors, rows, out)


@compiled
def attend_within(op: AttendWithin, rows: int, first_head: int, stop_head: int, share: int) -> None:
    first = 0
    while first < rows:
        for head in range(first_head, stop_head):
            for position in range(0, op.lengths[first], SPAN):
                attend_span(op, first, position, head, op.scratch[share])
        first += op.lengths[first]
