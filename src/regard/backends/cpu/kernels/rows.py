"""Embedding and normalising."""

import numpy as np

from regard.backends.cpu.kernels.target import LANES
from regard.backends.cpu.kernels.vectors import Vector, counting_from, floats, fma, load, store, total, where_below
from regard.backends.cpu.program import ROW_BLOCK, Embed, Norm
from regard.native.language import compiled, inlined, local
from regard.native.structs import Floats


@compiled
def embed(op: Embed, row: int) -> None:
    vector, out = op.table[op.tokens[row]], op.out[row]
    for column in range(0, op.width, LANES):
        x = load(vector, column) * op.scale
        if op.has_positions:
            x += load(op.position_table[op.positions[row]], column)
        store(out, column, x)


@inlined
def row_sum(op: Norm, x: Floats, mean: float, squared: bool) -> Vector:
    """Lane by lane, the sum of x, or of (x - mean)². Two at a time: each addition waits for the one before."""
    even, odd, places = floats(0), floats(0), counting_from(0)
    for column in range(0, op.width, 2 * LANES):
        a, b = load(x, column), load(x, column + LANES)
        if squared:  # the padding is zero, but its deviation isn't
            a, b = (
                where_below(places, op.d_model, a - mean, 0.0),
                where_below(places, op.d_model - LANES, b - mean, 0.0),
            )
            a, b = a * a, b * b
        even, odd, places = even + a, odd + b, places + 2 * LANES
    return even + odd


@compiled
def norm(op: Norm, first: int, stop: int) -> None:
    """Up to ROW_BLOCK rows, stage by stage, so that they overlap."""
    means, factors = local(np.float32, ROW_BLOCK), local(np.float32, ROW_BLOCK)
    share = np.float32(1) / np.float32(op.d_model)
    for row in range(first, stop):
        means[row - first] = total(row_sum(op, op.x[row], 0.0, False)) * share if op.centre else 0
    for row in range(first, stop):
        variance = total(row_sum(op, op.x[row], means[row - first], True)) * share
        factors[row - first] = np.float32(1) / np.sqrt(variance + np.float32(op.epsilon))
    for row in range(first, stop):
        x, out, mean, factor = op.x[row], op.out[row], means[row - first], factors[row - first]
        for column in range(0, op.width, LANES):
            store(out, column, fma((load(x, column) - mean) * factor, load(op.gain, column), load(op.bias, column)))
