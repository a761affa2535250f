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
    logits: Reals,
    labels: Words,
    losses: Floats,
    powers: Floats,
    rows: int,
    width: int,
    smoothing: float,
    agreement: float,
) -> int:
    together, factors = 2 if agreement else 1, local(np.float32, 2)
    for first in range(0, rows, together):
        for each in range(together):
            row = first + each
            factors[each] = exponentials(
                logits[row * width :], powers[each * width :], width, labels[row], losses[row:]
            )
        for each in range(together):
            other, label = together - 1 - each, labels[first + each]
            own_powers, other_powers, error = (
                powers[each * width :],
                powers[other * width :],
                logits[(first + each) * width :],
            )
            counted = np.float32(label >= 0)
            pull, push = factors[each] * (1 + agreement) * counted, -factors[other] * agreement * counted
            floor = -smoothing / width * counted
            for column in range(0, width, LANES):
                start = min(column, width - LANES)
                gradient = fma(load(own_powers, start), pull, fma(load(other_powers, start), push, floor))
                if start <= label < start + LANES:
                    place = counting_from(start - label)
                    gradient -= where_below(place * place, 0.5, 1 - smoothing, 0.0)
                store(error, start, gradient)
    return 0
