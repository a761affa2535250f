"""The linear map, a tile at a time: a few rows by one panel of columns, summed in registers.

A sum adds its words in their order, whatever the tile. So a row's result doesn't depend on
its neighbours, or on which thread takes the panel.
"""

import numpy as np

from regard.backends.cpu.kernels.functions import activate
from regard.backends.cpu.kernels.products import dot, sums_as_floats, widen, words
from regard.backends.cpu.kernels.target import (
    INT8,
    LANES,
    PANEL,
    SHORT_SUMS,
    TILE_ROWS,
    TILE_SIZE,
    WORD,
    WORD_ELEMENTS,
)
from regard.backends.cpu.kernels.vectors import fma, load, prefetch, store
from regard.backends.cpu.program import RUN, Activation, CodeRows, Codes, Linear, Merge, Operand
from regard.native.language import compiled, inlined, local
from regard.native.structs import FloatRows

NONE, RELU, GELU, ADD = Activation.NONE.value, Activation.RELU.value, Activation.GELU.value, Merge.ADD.value

LINE = 16  # words in a cache line
FETCHERS = PANEL // LINE  # how many tiles it takes to fetch a panel, at a line for each word
SPARSE_SHARE = 0.4  # with fewer nonzero words than this, skipping the zeros is faster


@inlined
def runs_in(x: Operand) -> int:
    return x.width // WORD_ELEMENTS // RUN if SHORT_SUMS else 1


@inlined
def tile(x: Operand, first: int, rows: int, panel: CodeRows, ahead: Codes, out: Codes) -> None:
    """Some rows times the panel. Meanwhile it fetches `ahead`, so that the next panel comes from memory unseen."""
    sums, codes, weights = local(WORD, TILE_SIZE), x.codes[first:], panel[runs_in(x)]
    for run in range(runs_in(x)):
        for cell in range(0, rows * PANEL, LANES):
            store(sums, cell, load(panel[run], cell % PANEL))
        for word in range(run * x.run, (run + 1) * x.run):
            prefetch(ahead, word * LINE)
            for row in range(rows):
                for column in range(0, PANEL, LANES):
                    cell = row * PANEL + column
                    store(sums, cell, dot(codes[row, word], load(weights, word * PANEL + column), load(sums, cell)))
        if run == 0:
            for cell in range(0, rows * PANEL, LANES):
                store(out, cell, widen(load(sums, cell)))
        else:
            for cell in range(0, rows * PANEL, LANES):
                store(out, cell, widen(load(sums, cell)) + load(out, cell))


@compiled
def dense_tile(x: Operand, first: int, rows: int, panel: CodeRows, ahead: Codes, out: Codes) -> None:
    for size in range(1, TILE_ROWS + 1):  # unrolled: each size gets a tile of its own
        if rows == size:
            tile(x, first, size, panel, ahead, out)


@compiled
def sparse_row(x: Operand, row: int, panel: CodeRows, ahead: Codes, out: Codes) -> None:
    """The same sums for one row, from its nonzero words alone."""
    sums = local(WORD, PANEL)
    for column in range(0, PANEL, LANES):
        store(sums, column, words(0))
    codes, nonzero, weights = x.codes[row], x.nonzero[row], panel[runs_in(x)]
    for index in range(x.nonzero_count[row]):
        word = nonzero[index]
        prefetch(ahead, index * LINE)
        for column in range(0, PANEL, LANES):
            weight, before = load(weights, word * PANEL + column), load(sums, column)
            after = before + widen(dot(codes[word], weight, 0)) if SHORT_SUMS else dot(codes[word], weight, before)
            store(sums, column, after)
    for column in range(0, PANEL, LANES):
        store(out, column, load(sums, column))


@inlined
def finish_as(
    op: Linear, first: int, rows: int, start: int, sums: Codes, out: FloatRows, place: int, activation: int, merge: int
) -> None:
    for row in range(first, first + rows):
        scale = op.x.scale[row] if INT8 else np.float32(1)
        for lane in range(0, PANEL, LANES):
            column, y = start + lane, sums_as_floats(load(sums, (row - first) * PANEL + lane)) * scale
            y = activate(fma(y, load(op.scale, column), load(op.bias, column)), activation)
            if merge == ADD:
                y += load(op.other[row], column)
            elif merge != NONE:
                y *= load(op.other[row], column)
            store(out[row], place + lane, y)


@compiled
def finish(op: Linear, first: int, rows: int, start: int, sums: Codes, out: FloatRows, place: int) -> None:
    """From a tile's sums to its results, at out[first:, place:]. The common cases get loops with no branches."""
    if op.activation == NONE and op.merge == NONE:
        finish_as(op, first, rows, start, sums, out, place, NONE, NONE)
    elif op.activation == NONE and op.merge == ADD:
        finish_as(op, first, rows, start, sums, out, place, NONE, ADD)
    elif op.activation == RELU and op.merge == NONE:
        finish_as(op, first, rows, start, sums, out, place, RELU, NONE)
    elif op.activation == GELU and op.merge == NONE:
        finish_as(op, first, rows, start, sums, out, place, GELU, NONE)
    else:
        finish_as(op, first, rows, start, sums, out, place, op.activation, op.merge)


@inlined
def is_sparse(x: Operand, rows: int) -> bool:
    if not x.rectified:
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
                dense_tile(x, first, height, panel, following[fetched * LINE :], sums)
                fetched = min(fetched + count, count * (FETCHERS - 1))
            finish(op, first, height, column, sums, out, column - origin)
