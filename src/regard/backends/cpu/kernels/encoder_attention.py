"""An encoder's self-attention, for one head of one sentence at a time.

Unlike in decoding there are many queries, so each gets a lane: scores are held as [keys, queries],
and nothing is ever summed across lanes. Blocks run past a sentence's end, into results that are dropped.
"""

import numpy as np

from regard.backends.cpu.kernels.functions import exp
from regard.backends.cpu.kernels.matrices import SPAN, multiply, rounded
from regard.backends.cpu.kernels.target import LANES
from regard.backends.cpu.kernels.vectors import Vector, backwards, floats, load, maximum, store, transpose
from regard.backends.cpu.program import LOWEST, AttendWithin
from regard.native.language import compiled, inlined, local
from regard.native.structs import Floats


@inlined
def softmax(op: AttendWithin, head: int, position: int, length: int, scores: Floats, width: int) -> Vector:
    """For LANES queries from `position` on: leaves exp(score - maximum), and returns one over their sums."""
    bias = op.bias[head][op.bias_centre - position - (LANES - 1) :]
    highs, sums = floats(LOWEST), floats(0)
    for key in range(length):
        x = load(scores, key * width) * op.scale
        if op.bias_centre:
            x += backwards(load(bias, key))
        store(scores, key * width, x)
        highs = maximum(highs, x)
    for key in range(length):
        power = exp(load(scores, key * width) - highs)
        store(scores, key * width, power)
        sums += power
    return floats(1) / sums


@compiled
def attend_span(op: AttendWithin, first: int, position: int, head: int, scratch: Floats) -> None:
    """Up to SPAN queries from `position` on, of the sentence that begins at the row `first`."""
    length, start, d_k = int(op.lengths[first]), head * op.d_k, op.d_k
    rows, scores, factors = min(SPAN, length - position), scratch[d_k * SPAN :], local(np.float32, SPAN)
    width = rounded(rows)
    for lane in range(0, rows, LANES):
        for d in range(0, d_k, LANES):
            transpose(op.query[first + position + lane][start + d :], op.stride, scratch[d * width + lane :], width)
    multiply(op.key[first][start:], op.stride, 1, scratch, width, length, d_k, width, scores)
    for lane in range(0, rows, LANES):
        store(factors, lane, softmax(op, head, position + lane, length, scores[lane:], width))
    multiply(scores, 1, width, op.value[first][start:], op.stride, rows, length, d_k, scratch)
    for row in range(rows):
        for d in range(0, d_k, LANES):
            store(op.out[first + position + row], start + d, load(scratch, row * d_k + d) * factors[row])


@compiled
def attend_within(op: AttendWithin, rows: int, first_head: int, stop_head: int, share: int) -> None:
    first = 0
    while first < rows:
        for head in range(first_head, stop_head):
            for position in range(0, op.lengths[first], SPAN):
                attend_span(op, first, position, head, op.scratch[share])
        first += op.lengths[first]
