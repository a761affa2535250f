"""From logits to the loss and its gradient, in place, while each row is in the nearest cache."""

import math

import numpy as np

from regard.backends.cpu.kernels.functions import exp
from regard.backends.cpu.kernels.target import LANES, Reals
from regard.backends.cpu.kernels.vectors import (
    counting_from,
    floats,
    fma,
    largest,
    load,
    maximum,
    store,
    total,
    where_below,
)
from regard.backends.cpu.program import LOWEST
from regard.native.language import compiled, entry, local
from regard.native.structs import Floats, Words


@compiled
def exponentials(logits: Reals, powers: Floats, width: int, label: int, loss: Floats) -> float:
    """Leaves exp(logit - maximum) in `powers`, and returns the factor that would make them sum to one.

    Here and below, a row's last vector overlaps the one before it, rather than pass the row's end.
    """
    last, highs = width - LANES, floats(LOWEST)
    for column in range(0, width, LANES):
        highs = maximum(highs, load(logits, min(column, last)))
    high, sums = largest(highs), floats(0)
    for column in range(0, last, LANES):
        power = exp(load(logits, column) - high)
        store(powers, column, power)
        sums += power
    power = exp(load(logits, last) - high)
    store(powers, last, power)
    sums += where_below(counting_from(0), -last % LANES, 0.0, power)

    near, first = local(np.float32, LANES), min(max(label, 0), last)
    store(near, 0, load(logits, first))
    loss[0] = math.log(total(sums)) + high - near[label - first] if label >= 0 else 0
    return np.float32(1) / total(sums)  # type: ignore[no-any-return]


@entry
def cross_entropy(
    logits: Reals, labels: Words, losses: Floats, powers: Floats, rows: int, width: int, smoothing: float
) -> int:
    for row in range(rows):
        label, error = labels[row], logits[row * width :]
        factor, floor = exponentials(error, powers, width, label, losses[row:]), smoothing / width
        if label < 0:
            factor = floor = 0
        for column in range(0, width, LANES):
            start = min(column, width - LANES)
            gradient = fma(load(powers, start), factor, -floor)
            if start <= label < start + LANES:
                distance = counting_from(start - label)
                gradient -= where_below(distance * distance, 0.5, 1 - smoothing, 0.0)
            store(error, start, gradient)
    return 0
