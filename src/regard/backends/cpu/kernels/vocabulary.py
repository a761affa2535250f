"""The projection to the vocabulary, which never holds all the logits.

`scan` keeps a shortlist and the sums for the softmax. In int8 this layer's rounding matters far
more than any other's, so `choose` then scores the shortlist again from unquantised values.
"""

import math

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from regard.backends.cpu.kernels.functions import exp, rough_exp
from regard.backends.cpu.kernels.linear import linear
from regard.backends.cpu.kernels.target import INT8, LANES
from regard.backends.cpu.kernels.vectors import Vector, floats, fma, lanes_above, largest, load, maximum, total
from regard.backends.cpu.program import CHUNK, LOWEST, SPARE, Project
from regard.native.language import compiled, inlined
from regard.native.structs import Floats, Ints
from regard.step import ALL_LOGITS

EXTRA = SPARE if INT8 else 0


@inlined
def summand(x: Vector, wanted: int) -> Vector:
    """exp(x). A search in int8 needs it only roughly, since `choose` replaces the terms that matter."""
    return rough_exp(x) if INT8 and wanted else exp(x)


@compiled
def insert(ids: Ints, logits: Floats, size: int, token: int, logit: float) -> None:
    """Puts a token into a list that is kept in falling order, the lower id first in a tie."""
    place = size
    while place > 0 and (logit > logits[place - 1] or (logit == logits[place - 1] and token < ids[place - 1])):
        if place < size:
            ids[place], logits[place] = ids[place - 1], logits[place - 1]
        place -= 1
    if place < size:
        ids[place], logits[place] = token, logit


@inlined
def clear(ids: Ints, logits: Floats, size: int) -> None:
    for place in range(size):
        ids[place], logits[place] = -1, LOWEST


@inlined
def grant_wishes(op: Project, row: int, start: int, logits: Floats) -> None:
    step = op.step
    if step.extras[row] & ALL_LOGITS:
        for token in range(start, min(start + CHUNK, op.vocabulary)):
            step.logits[row, token] = logits[token - start]
    for index in range(step.named_count[row]):
        place = step.named[row, index] - start
        if 0 <= place < CHUNK:
            step.named_logits[row, index] = logits[place]
            logits[place] = LOWEST


@inlined
def summarise(op: Project, row: int, chunk: int, share: int) -> None:
    logits, highs = op.chunk[share, row], floats(LOWEST)
    for column in range(0, CHUNK, 2 * LANES):
        highs = maximum(highs, maximum(load(logits, column), load(logits, column + LANES)))
    high, wanted = largest(highs), op.step.wanted[row]
    ceiling, sums = np.ceil(high), floats(0)  # or each chunk's largest term would have the same error
    for column in range(0, CHUNK, LANES):
        sums += summand(load(logits, column) - ceiling, wanted)
    op.maxima[row, chunk], op.sums[row, chunk] = ceiling, total(sums)

    ids, kept, size = op.shortlist[share, row], op.shortlist_logits[share, row], wanted + EXTRA
    if size and high > kept[size - 1]:
        for column in range(0, CHUNK, LANES):
            better = lanes_above(load(logits, column), kept[size - 1])
            while better:
                place = column + trailing_zeros(better)
                insert(ids, kept, size, chunk * CHUNK + place, logits[place])
                better &= better - 1


@compiled
def scan(op: Project, rows: int, first_chunk: int, stop_chunk: int, share: int) -> None:
    for row in range(rows):
        clear(op.shortlist[share, row], op.shortlist_logits[share, row], op.step.wanted[row] + EXTRA)
    for chunk in range(first_chunk, stop_chunk):
        start = chunk * CHUNK
        linear(op.linear, rows, start, start + CHUNK, op.chunk[share], start)
        for row in range(rows):
            grant_wishes(op, row, start, op.chunk[share, row])
            summarise(op, row, chunk, share)


@inlined
def exact_product(op: Project, row: int, weights: Floats) -> float:
    x, even, odd = op.linear.x.x[row], floats(0), floats(0)
    for column in range(0, op.linear.x.width, 2 * LANES):
        even = fma(load(x, column), load(weights, column), even)
        odd = fma(load(x, column + LANES), load(weights, column + LANES), odd)
    return float(total(even + odd) * op.table_scale)


@compiled
def rescore(op: Project, row: int, token: int) -> float:
    return float(np.float32(exact_product(op, row, op.table[token]) + op.linear.bias[token]))


@compiled
def log_sum_exp(op: Project, row: int) -> float:
    maxima, chunks = op.maxima[row], op.linear.width // CHUNK
    highs, sums = floats(LOWEST), floats(0)
    for chunk in range(0, chunks, LANES):
        highs = maximum(highs, load(maxima, chunk))
    high = largest(highs)
    for chunk in range(0, chunks, LANES):
        sums = fma(exp(load(maxima, chunk) - high), load(op.sums[row], chunk), sums)
    return float(high + math.log(np.float64(total(sums))))


@compiled
def choose(op: Project, row: int) -> None:
    """Joins the shares' shortlists, and answers the row."""
    step, wanted = op.step, op.step.wanted[row]
    ids, logits, size = op.shortlist[0, row], op.shortlist_logits[0, row], wanted + EXTRA
    for share in range(1, op.shares[0]):
        for place in range(size):
            insert(ids, logits, size, op.shortlist[share, row, place], op.shortlist_logits[share, row, place])

    rough = log_sum_exp(op, row)
    shift = exact_product(op, row, op.common) if INT8 else 0.0  # which the scan's logits lack
    unlisted, listed = 1.0, 0.0  # as shares of the rough sum
    clear(step.best[row], step.best_logits[row], wanted)
    for place in range(size):
        token, logit = ids[place], logits[place]
        if token < 0:
            break
        if INT8:
            ceiling = op.maxima[row, token // CHUNK]
            unlisted -= largest(summand(floats(logit) - ceiling, wanted)) * math.exp(ceiling - rough)
            logit = rescore(op, row, token)
            listed += math.exp(logit - shift - rough)
        insert(step.best[row], step.best_logits[row], wanted, token, logit)
    step.rest[row] = shift + rough + math.log(max(unlisted, 0.0) + listed)

    if INT8:
        for token in range(op.vocabulary if step.extras[row] & ALL_LOGITS else 0):
            step.logits[row, token] += shift
        for index in range(step.named_count[row]):
            step.named_logits[row, index] = rescore(op, row, step.named[row, index])
