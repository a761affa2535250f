"""Norms and dropout, forward and backward."""

import math
from typing import Any

import numpy as np

from regard.backends.cpu.kernels.target import LANES, Reals
from regard.backends.cpu.kernels.vectors import (
    I32S,
    INTS,
    counting_from,
    floats,
    fma,
    lanewise,
    load,
    store,
    to_floats,
    to_ints,
    total,
    where_below,
)
from regard.native.language import entry
from regard.native.structs import Floats


@entry
def norm(
    x: Reals,
    gain: Floats,
    bias: Floats,
    y: Reals,
    moments: Floats,
    rows: int,
    width: int,
    centred: bool,
    epsilon: float,
) -> int:
    """Leaves each row's mean and inverse deviation in `moments`. One loop for each stage lets rows overlap."""
    share = np.float32(1 / width)
    for row in range(rows):
        sums = floats(0)
        for column in range(0, width if centred else 0, LANES):
            sums += load(x, row * width + column)
        moments[2 * row] = total(sums) * share
    for row in range(rows):
        squares = floats(0)
        for column in range(0, width, LANES):
            deviation = load(x, row * width + column) - moments[2 * row]
            squares = fma(deviation, deviation, squares)
        moments[2 * row + 1] = np.float32(1) / math.sqrt(total(squares) * share + np.float32(epsilon))
    for row in range(rows):
        mean, inverse = moments[2 * row], moments[2 * row + 1]
        for column in range(0, width, LANES):
            scaled = (load(x, row * width + column) - mean) * inverse * load(gain, column)
            store(y, row * width + column, scaled + load(bias, column) if centred else scaled)
    return 0


@entry
def norm_backward(
    x: Reals,
    gain: Floats,
    moments: Floats,
    dy: Reals,
    dx: Reals,
    dgain: Floats,
    dbias: Floats,
    rows: int,
    width: int,
    centred: bool,
) -> int:
    share = np.float32(1 / width)
    for row in range(rows):
        mean, inverse = moments[2 * row], moments[2 * row + 1]
        sums, alongs = floats(0), floats(0)
        for column in range(0, width, LANES):
            unit, given = (load(x, row * width + column) - mean) * inverse, load(dy, row * width + column)
            store(dgain, column, fma(given, unit, load(dgain, column)))
            store(dbias, column, given + load(dbias, column))
            given *= load(gain, column)
            sums, alongs = sums + given, fma(given, unit, alongs)
        # The norm undoes any change along the row itself and, if it centres, any that all columns share.
        common, along = total(sums) * share if centred else np.float32(0), total(alongs) * share * inverse
        for column in range(0, width, LANES):
            given = load(dy, row * width + column) * load(gain, column)
            store(dx, row * width + column, (given - common - (load(x, row * width + column) - mean) * along) * inverse)
    return 0


def _scramble(builder: Any, x: Any) -> Any:
    """MurmurHash3's finaliser: from a counter to 32 random bits."""
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35)):
        x = builder.mul(builder.xor(x, builder.lshr(x, I32S(shift))), I32S(factor))
    return x


scrambled = lanewise(_scramble, INTS)


@entry
def dropout(x: Reals, y: Reals, count: int, seed: int, rate: float) -> int:
    counters, threshold, boost = to_ints(counting_from(0)) + seed, (rate - 0.5) * 2**32, 1 / (1 - rate)
    for start in range(0, count, LANES):
        store(y, start, where_below(to_floats(scrambled(counters + start)), threshold, 0.0, load(x, start) * boost))
    return 0
