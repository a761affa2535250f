"""The linear map, a tile at a time: a few rows by one panel of columns, summed in registers.

A sum adds its words in their order, whatever the tile. So a row's result doesn't depend on
its neighbours, or on which thread takes the panel.
"""

from regard.backends.cpu.kernels.functions import activate
from regard.backends.cpu.kernels.products import dot, dot_twice, sums_as_floats, words
from regard.backends.cpu.kernels.target import (
    INT8,
    LANES,
    PAIRED,
    PANEL,
    TILE_ROWS,
    TILE_SIZE,
    WEIGHT_OFFSET,
    WORD,
    WORD_ELEMENTS,
)
from regard.backends.cpu.kernels.vectors import fma, load, prefetch, store
from regard.backends.cpu.program import Activation, CodeRows, Linear, Merge, Operand
from regard.native.language import compiled, inlined, local
from regard.native.structs import FloatRows, Floats

STRIDE = 2 if PAIRED else 1  # words in one turn of a tile's loop
LINE = 16  # words in a cache line
FETCHERS = PANEL // LINE  # how many tiles it takes to fetch a panel, at a line for each word
SPARSE_SHARE = 0.4 if LANES == 16 else 0.6  # with fewer nonzero words than this, skipping the zeros is faster


@inlined
def tile(x: CodeRows, panel: CodeRows, count: int, rows: int, ahead: Floats, out: Floats) -> None:
    """x[:rows] times the panel. Meanwhile it fetches `ahead`, so that the next panel comes from memory unseen."""
    sums = local(WORD, TILE_SIZE)
    for cell in range(0, rows * PANEL, LANES):
        store(sums, cell, words(0))
    weights = panel[0]
    for word in range(0, count, STRIDE):
        for extra in range(STRIDE):
            prefetch(ahead, (word + extra) * LINE)
        for row in range(rows):
            for column in range(0, PANEL, LANES):
                cell, place = row * PANEL + column, word * PANEL + column
                if PAIRED:
                    pairs = x[row, word], load(weights, place), x[row, word + 1], load(weights, place + PANEL)
                    store(sums, cell, dot_twice(pairs[0], pairs[1], pairs[2], pairs[3], load(sums, cell)))
                else:
                    store(sums, cell, dot(x[row, word], load(weights, place), load(sums, cell)))
    for cell in range(0, rows * PANEL, LANES):
        store(out, cell, load(sums, cell))


@compiled
def dense_tile(x: CodeRows, panel: CodeRows, count: int, rows: int, ahead: Floats, out: Floats) -> None:
    for size in range(1, TILE_ROWS + 1):  # unrolled: each size gets a tile of its own
        if rows == size:
            tile(x, panel, count, size, ahead, out)


@compiled
def sparse_row(x: Operand, row: int, panel: CodeRows, ahead: Floats, out: Floats) -> None:
    """The same sums for one row, from its nonzero words alone."""
    sums = local(WORD, PANEL)
    for column in range(0, PANEL, LANES):
        store(sums, column, words(0))
    codes, nonzero, weights = x.codes[row], x.nonzero[row], panel[0]
    for index in range(x.nonzero_count[row]):
        word = nonzero[index]
        prefetch(ahead, index * LINE)
        for column in range(0, PANEL, LANES):
            store(sums, column, dot(codes[word], load(weights, word * PANEL + column), load(sums, column)))
    for column in range(0, PANEL, LANES):
        store(out, column, load(sums, column))


@inlined
def finish(
    op: Linear, first: int, rows: int, start: int, sums: Floats, out: FloatRows, place: int, activation: int
) -> None:
    """From a tile's sums to its results, at out[first:, place:]: scale, bias, activation and residual."""
    x = op.x
    for row in range(first, first + rows):
        scale, offset = (x.scale[row], x.offset[row]) if INT8 else (x.scale[0], x.scale[0])
        for lane in range(0, PANEL, LANES):
            column, raw = start + lane, load(sums, (row - first) * PANEL + lane)
            y = sums_as_floats(raw - WEIGHT_OFFSET * x.code_sum[row] if WEIGHT_OFFSET else raw)
            if INT8:
                y = fma(y, scale, load(op.code_sum, column) * offset)
            y = activate(fma(y, load(op.scale, column), load(op.bias, column)), activation)
            if op.merge == Merge.ADD:
                y += load(op.other[row], column)
            elif op.merge == Merge.MULTIPLY:
                y *= load(op.other[row], column)
            store(out[row], place + lane, y)


@compiled
def is_sparse(x: Operand, rows: int) -> bool:
    if not x.sparse:
        return False
    nonzero = 0
    for row in range(rows):
        nonzero += x.nonzero_count[row]
    return nonzero < SPARSE_SHARE * rows * (x.width // WORD_ELEMENTS)


@compiled
def linear(op: Linear, rows: int, start: int, stop: int, out: FloatRows, origin: int) -> None:
    """Columns start to stop, where out's first column is column `origin`."""
    x, count, sparse = op.x, op.x.width // WORD_ELEMENTS, is_sparse(op.x, rows)
    sums = local(WORD, TILE_SIZE)
    for column in range(start, stop, PANEL):
        panel, following = op.panels[column // PANEL], op.panels[column // PANEL + 1, 0]
        fetched = 0
        for first in range(0, rows, TILE_ROWS):
            height = min(TILE_ROWS, rows - first)
            if sparse:
                for row in range(first, first + height):
                    ahead = following[fetched * LINE :] if rows > TILE_ROWS and fetched < count * FETCHERS else sums
                    sparse_row(x, row, panel, ahead, sums[(row - first) * PANEL :])
                    fetched += x.nonzero_count[row]
            else:
                dense_tile(x.codes[first:], panel, count, height, following[fetched * LINE :], sums)
                fetched = min(fetched + count, count * (FETCHERS - 1))
            if op.activation == Activation.NONE:
                finish(op, first, height, column, sums, out, column - origin, 0)
            else:
                finish(op, first, height, column, sums, out, column - origin, op.activation)
