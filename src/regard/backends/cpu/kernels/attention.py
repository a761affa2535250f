"""Attention over cached keys and values, for one head and a few queries at a time.

While decoding, this waits on memory, not on arithmetic. So for each line that it reads, it
fetches one that the next head or sentence will need. Bursts of fetches would run at half the speed.
"""

from typing import NamedTuple

import numpy as np

from regard.backends.cpu.kernels.functions import exp
from regard.backends.cpu.kernels.target import LANES, STORED_PER_LINE, TILE_VECTORS
from regard.backends.cpu.kernels.vectors import (
    counting_from,
    floats,
    fma,
    largest,
    load,
    maximum,
    prefetch,
    store,
    total,
    totals,
    where_below,
)
from regard.backends.cpu.program import LOWEST, QUERY_BLOCK, Attend, Remember
from regard.native.language import compiled, inlined, local
from regard.native.structs import FloatRows, Floats, Ints
from regard.step import CROSS_ATTENTION

SQUARE = LANES * LANES
MIX_SIZE = QUERY_BLOCK * 4 * LANES


class Seen(NamedTuple):
    """The keys and values that one head of one row attends to."""

    slots: Ints
    length: int
    head: int


@inlined
def seen_by(op: Attend, row: int, head: int) -> Seen:
    return Seen(op.sight.slots[op.sight.start[row] :], int(op.sight.count[row]), head)


@compiled
def remember(op: Remember, rows: int, first_head: int, stop_head: int) -> None:
    for row in range(rows):
        for head in range(first_head, stop_head):
            key, value = op.keys[op.slots[row], head], op.values[op.slots[row], head]
            for column in range(0, op.d_k, LANES):
                store(key, column, load(op.key[row], head * op.d_k + column))
                store(value, column, load(op.value[row], head * op.d_k + column))


@inlined
def score(op: Attend, seen: Seen, ahead: Seen, row: int, last: int, block: int, d_k: int, scores: FloatRows) -> None:
    """Q Kᵀ for `block` queries, LANES dot products at a time. Past the last query or key, it repeats that one."""
    keys, together = op.memory.keys, LANES // block
    sums, dots = local(np.float32, SQUARE), local(np.float32, LANES)
    first = 0
    while first < seen.length:
        for cell in range(0, SQUARE, LANES):
            store(sums, cell, floats(0))
        for k in range(together):
            key = keys[seen.slots[min(first + k, seen.length - 1)], seen.head]
            for column in range(0, d_k, STORED_PER_LINE):
                prefetch(keys[ahead.slots[min(first + k, ahead.length - 1)], ahead.head], column)
            for column in range(0, d_k, LANES):
                for q in range(block):
                    query, cell = (
                        load(op.query[min(row + q, last)], seen.head * d_k + column),
                        (q * together + k) * LANES,
                    )
                    store(sums, cell, fma(query, load(key, column), load(sums, cell)))
        store(dots, 0, totals(sums))
        for q in range(block):
            for k in range(together):
                scores[q, first + k] = dots[q * together + k]
        first += together


@compiled
def softmax(op: Attend, head: int, row: int, scores: Floats) -> float:
    """Leaves exp(score - maximum) in place, and returns the factor that would make them sum to one."""
    count = op.sight.count[row]
    bias = op.bias[head][op.bias_centre - op.positions[row] :]
    highs = floats(LOWEST)
    for key in range(0, count, LANES):
        x = load(scores, key) * op.scale
        if op.bias_centre:
            x += load(bias, key)
        x = where_below(counting_from(key), count, x, LOWEST)
        store(scores, key, x)
        highs = maximum(highs, x)

    high, sums = largest(highs), floats(0)
    for key in range(0, count, LANES):
        power = exp(load(scores, key) - high)
        store(scores, key, power)
        sums += power
    factor: float = np.float32(1) / total(sums)

    if op.reported_layer >= 0 and op.step.extras[row] & CROSS_ATTENTION:
        for key in range(count):
            op.step.attention[row, op.reported_layer, head, key] = scores[key] * factor
    return factor


@inlined
def mix(
    op: Attend, seen: Seen, ahead: Seen, block: int, scores: FloatRows, start: int, width: int, sums: Floats
) -> None:
    """For `block` queries, the weighted sums of the values, in `width` of the head's columns."""
    values = op.memory.values
    for cell in range(0, block * width, LANES):
        store(sums, cell, floats(0))
    for key in range(seen.length):
        for column in range(0, width, STORED_PER_LINE):
            prefetch(values[ahead.slots[min(key, ahead.length - 1)], ahead.head], start + column)
        for column in range(0, width, LANES):
            value = load(values[seen.slots[key], seen.head], start + column)
            for q in range(block):
                store(sums, q * width + column, fma(scores[q, key], value, load(sums, q * width + column)))


@inlined
def attend_block(op: Attend, seen: Seen, ahead: Seen, row: int, last: int, block: int, scores: FloatRows) -> None:
    start, d_k = 0, op.memory.d_k
    if d_k == 64:  # the common sizes get unrolled code of their own
        score(op, seen, ahead, row, last, block, 64, scores)
    elif d_k == 32:
        score(op, seen, ahead, row, last, block, 32, scores)
    else:
        score(op, seen, ahead, row, last, block, d_k, scores)
    factors, sums = local(np.float32, QUERY_BLOCK), local(np.float32, MIX_SIZE)
    for q in range(last - row + 1):
        factors[q] = softmax(op, seen.head, row + q, scores[q])
        for unseen in range(op.sight.count[row + q], seen.length):
            scores[q, unseen] = 0

    widest = LANES * (4 if block == 1 else TILE_VECTORS)
    for halvings in range(3):
        width = max(widest >> halvings, LANES)
        while start + width <= d_k:
            mix(op, seen, ahead, block, scores, start, width, sums)
            for q in range(block):
                if row + q <= last:
                    for column in range(0, width, LANES):
                        store(
                            op.out[row + q],
                            seen.head * d_k + start + column,
                            load(sums, q * width + column) * factors[q],
                        )
            start += width


@compiled
def attend(op: Attend, rows: int, first_head: int, stop_head: int, share: int) -> None:
    if op.is_self:
        remember(op.memory, rows, first_head, stop_head)
    start, scores = op.sight.start, op.scores[share]
    first = 0
    while first < rows:
        # The beams of a sentence share their keys, and so do the tokens of a prompt.
        stop = first + 1
        while stop < rows and start[stop] == start[first]:
            stop += 1
        for head in range(first_head, stop_head):
            ahead = (
                seen_by(op, first, head + 1) if head + 1 < stop_head else seen_by(op, min(stop, rows - 1), first_head)
            )
            for row in range(first, stop, QUERY_BLOCK):
                seen = seen_by(op, row, head)
                if row + 1 == stop:
                    attend_block(op, seen, ahead, row, row, 1, scores)
                else:
                    attend_block(op, seen, ahead, row, min(row + QUERY_BLOCK, stop) - 1, QUERY_BLOCK, scores)
        first = stop
