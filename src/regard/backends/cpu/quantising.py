"""How a linear map's weights become int8, to match what the kernels do to its input.

Trained Transformers have a few channels far larger than the rest, which would leave the others
almost no bits. So for x Wᵀ, with no calibration data and at no cost in exact arithmetic:

1. Balance: each input channel of W is scaled to the same size, and that of x by the inverse.
2. Spread: a Hadamard transform of both mixes each channel with up to 63 others. This is left
   out after a ReLU, whose zeros are worth more: they are exact, and can be skipped.
3. Round: to whole steps of a scale for each row of x, and for each output of W.
"""

from collections.abc import Iterable, Iterator
from functools import cache

import numpy as np
from numpy.typing import NDArray

from regard.backends.cpu.program import RUN, RUN_NORM, SPREAD_STRIDE, spread_of
from regard.backends.cpu.targets import InstructionSet
from regard.parameters import Floats

BLOCK = 1024  # outputs at a time, so that a large vocabulary needs no large temporaries
TINY = np.float32(1e-30)


def blocks(weight: Floats) -> Iterator[Floats]:
    return (weight[start : start + BLOCK] for start in range(0, len(weight), BLOCK))


def balance_for(weights: Iterable[Floats]) -> Floats:
    """The size of each input channel, over all the maps that read one input. Each output counts alike."""
    squares = (np.square(block) for weight in weights for block in blocks(weight))
    sizes = np.sqrt(sum((1 / (block.sum(1) + TINY)) @ block for block in squares))
    return np.asarray(np.maximum(sizes / (sizes.mean() + TINY), 1 / 64), np.float32)


@cache
def hadamard(size: int) -> Floats:
    index = np.arange(size)
    return np.where(np.bitwise_count(index[:, None] & index) % 2, -1, 1).astype(np.float32)


def quantise(
    weight: Floats, balance: Floats, rectified: bool, instructions: InstructionSet
) -> tuple[NDArray[np.int8], Floats, NDArray[np.int32]]:
    """From [outputs, inputs]: the codes, each output's scale, and the sums that its runs start from."""
    weight, outputs = weight / balance, len(weight)
    if not rectified:
        size = spread_of(len(balance))
        weight = np.matmul(hadamard(size) / size, weight.reshape(-1, size, SPREAD_STRIDE)).reshape(weight.shape)

    scale = np.maximum(np.abs(weight).max(1) / 127, TINY)
    if instructions.short_sums:
        pairs = weight[:, ::2] + weight[:, 1::2]  # one instruction adds two products, and saturates at 255 * 128
        norms = np.sqrt(_run_sums(np.square(weight)).max((1, 2)))
        scale = np.maximum.reduce([scale, np.abs(pairs).max(1) / 127, norms / RUN_NORM])
    codes = np.rint(weight / scale[:, None]).astype(np.int8)

    # Where an input's zero has the code 128, starting from -128 * sum(w) takes that out again.
    zero = 0 if rectified or instructions.signed else 128
    if instructions.short_sums:
        starts = (-zero * _run_sums(codes.astype(np.int32))).astype(np.int16).view(np.int32).reshape(outputs, -1)
    else:
        starts = -zero * codes.sum(1, np.int32, keepdims=True)
    return codes, scale, starts


def _run_sums(values: NDArray[np.float32 | np.int32]) -> NDArray[np.float32 | np.int32]:
    """What falls into each 16-bit sum: in each run, its words' first halves, or their second. [outputs, runs, 2]"""
    halves = values[:, ::2] + values[:, 1::2]
    return np.ascontiguousarray(np.einsum("orwh->orh", halves.reshape(len(values), -1, RUN, 2)))
