"""Products of attention's small matrices, which lie in the nearest cache. Their widths are whole vectors."""

import numpy as np

from regard.backends.cpu.kernels.target import LANES
from regard.backends.cpu.kernels.vectors import floats, fma, load, store
from regard.native.language import compiled, inlined, local
from regard.native.structs import Floats

SPAN = 2 * LANES  # a tile's width
HEIGHT = LANES // 2  # and its rows, so that its sums fill half the registers
TILE_SIZE = HEIGHT * SPAN


@inlined
def tile(
    a: Floats, down: int, along: int, b: Floats, step: int, depth: int, width: int, out: Floats, columns: int
) -> None:
    sums = local(np.float32, TILE_SIZE)
    for cell in range(0, HEIGHT * width, LANES):
        store(sums, cell, floats(0))
    for k in range(depth):
        for row in range(HEIGHT):
            for column in range(0, width, LANES):
                cell = row * width + column
                store(sums, cell, fma(a[row * down + k * along], load(b, k * step + column), load(sums, cell)))
    for row in range(HEIGHT):
        for column in range(0, width, LANES):
            store(out, row * columns + column, load(sums, row * width + column))


@compiled
def multiply(
    a: Floats, down: int, along: int, b: Floats, step: int, rows: int, depth: int, columns: int, out: Floats
) -> None:
    """out = A B, where A's strides are `down` and `along`, and B's rows are `step` apart.

    Rows are rounded up, and the spare ones hold anything.
    """
    for row in range(0, rows, HEIGHT):
        for column in range(0, columns, SPAN):
            left, right, result = a[row * down :], b[column:], out[row * columns + column :]
            if column + LANES < columns:
                tile(left, down, along, right, step, depth, SPAN, result, columns)
            else:
                tile(left, down, along, right, step, depth, LANES, result, columns)


@inlined
def rounded(count: int) -> int:
    return (count + LANES - 1) // LANES * LANES
