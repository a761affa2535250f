"""Operations on one row at a time: embedding and normalising."""

import math

from regard.backends.cpu.kernels.target import LANES
from regard.backends.cpu.kernels.vectors import counting_from, floats, fma, load, store, total, where_below
from regard.backends.cpu.program import Embed, Norm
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
    x, out, width = op.x[row], op.out[row], op.width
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
