"""Attention within each of many short sentences, forward and backward.

One head of one sentence is copied to the nearest cache, in float32. Scores are laid out as
[keys, queries], so a vector holds several queries and the softmax never adds across its lanes.
"""

from regard.backends.cpu.kernels.functions import exp
from regard.backends.cpu.kernels.matrices import multiply, rounded
from regard.backends.cpu.kernels.target import LANES, Reals
from regard.backends.cpu.kernels.vectors import counting_from, floats, fma, load, maximum, store, transpose, where_below
from regard.backends.cpu.program import LOWEST
from regard.native.language import compiled, entry
from regard.native.structs import Floats, Words


@compiled
def take(x: Reals, stride: int, rows: int, d_k: int, out: Floats) -> None:
    """Copies one head, and clears the rows that fill up the last vector."""
    for row in range(rounded(rows)):
        for column in range(0, d_k, LANES):
            store(out, row * d_k + column, load(x, row * stride + column) if row < rows else floats(0))


@compiled
def give(head: Floats, scale: float, rows: int, d_k: int, out: Reals, stride: int) -> None:
    for row in range(rows):
        for column in range(0, d_k, LANES):
            store(out, row * stride + column, load(head, row * d_k + column) * scale)


@compiled
def dot_products(a: Floats, b: Floats, rows: int, columns: int, d_k: int, spare: Floats, out: Floats) -> None:
    """out = A Bᵀ."""
    for row in range(0, columns, LANES):
        for column in range(0, d_k, LANES):
            transpose(b[row * d_k + column :], d_k, spare[column * columns + row :], columns)
    multiply(a, d_k, 1, spare, columns, rows, d_k, columns, out)


@compiled
def softmax(scores: Floats, keys: int, columns: int, scale: float, bias: Floats, centre: int, causal: bool) -> None:
    for query in range(0, columns, LANES):
        highs, sums = floats(LOWEST), floats(0)
        for key in range(keys):
            x = load(scores, key * columns + query) * scale
            if centre:
                x += load(bias, centre + query - key)
            if causal:
                x = where_below(counting_from(query), key, LOWEST, x)
            store(scores, key * columns + query, x)
            highs = maximum(highs, x)
        for key in range(keys):
            below = load(scores, key * columns + query) - highs
            power = where_below(below, -30.0, 0.0, exp(below))  # products of smaller ones would be denormal, and slow
            store(scores, key * columns + query, power)
            sums += power
        factors = 1.0 / sums
        for key in range(keys):
            store(scores, key * columns + query, load(scores, key * columns + query) * factors)


@compiled
def softmax_backward(weights: Floats, errors: Floats, keys: int, columns: int, dbias: Floats, centre: int) -> None:
    """Turns the weights' gradient into the scores', in place."""
    for query in range(0, columns, LANES):
        mean = floats(0)
        for key in range(keys):
            mean = fma(load(weights, key * columns + query), load(errors, key * columns + query), mean)
        for key in range(keys):
            error = load(weights, key * columns + query) * (load(errors, key * columns + query) - mean)
            store(errors, key * columns + query, error)
            if centre:
                store(dbias, centre + query - key, load(dbias, centre + query - key) + error)


@entry
def attention(
    query: Reals,
    key: Reals,
    value: Reals,
    bias: Floats,  # [heads, distances], with distance 0 at `longest`
    out: Reals,  # written, unless going backward: then it is the output's gradient
    dquery: Reals,
    dkey: Reals,
    dvalue: Reals,
    dbias: Floats,
    query_counts: Words,
    key_counts: Words,
    scratch: Floats,  # seven squares, each `room` wide
    sentences: int,
    heads: int,
    d_k: int,
    room: int,
    distances: int,
    longest: int,
    causal: bool,
    backward: bool,
    scale: float,
) -> int:
    size, stride, centre = room * room, heads * d_k, longest if distances else 0
    q, k, v, given, result = scratch, scratch[size:], scratch[2 * size :], scratch[3 * size :], scratch[4 * size :]
    weights, errors = scratch[5 * size :], scratch[6 * size :]
    first_query = first_key = 0
    for sentence in range(sentences):
        queries, keys = query_counts[sentence], key_counts[sentence]
        columns = rounded(queries)
        for head in range(heads):
            at_query, at_key = first_query * stride + head * d_k, first_key * stride + head * d_k
            take(query[at_query:], stride, queries, d_k, q)
            take(key[at_key:], stride, keys, d_k, k)
            take(value[at_key:], stride, keys, d_k, v)
            dot_products(k, q, keys, columns, d_k, result, weights)
            softmax(weights, keys, columns, scale, bias[head * distances :], centre, causal)
            if not backward:
                multiply(weights, 1, columns, v, d_k, queries, keys, d_k, result)
                give(result, 1.0, queries, d_k, out[at_query:], stride)
                continue

            take(out[at_query:], stride, queries, d_k, given)
            multiply(weights, columns, 1, given, d_k, keys, queries, d_k, result)
            give(result, 1.0, keys, d_k, dvalue[at_key:], stride)
            dot_products(v, given, keys, columns, d_k, result, errors)
            softmax_backward(weights, errors, keys, columns, dbias[head * distances :], centre)
            multiply(errors, columns, 1, q, d_k, keys, queries, d_k, result)
            give(result, scale, keys, d_k, dkey[at_key:], stride)
            multiply(errors, 1, columns, k, d_k, queries, keys, d_k, result)
            give(result, scale, queries, d_k, dquery[at_query:], stride)
        first_query, first_key = first_query + queries, first_key + keys
    return 0
