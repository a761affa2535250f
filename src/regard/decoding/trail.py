"""Where in the source each step of a search looked."""

from dataclasses import dataclass

import numpy as np

from regard.parameters import Floats
from regard.step import NO_PARENT, Step


def early_and_late(weights: Floats) -> Floats:
    """Cross-attention in the first layer, and in the upper half. [rows, layers, heads, keys] to [rows, 2, keys]"""
    layers = weights.sum(2)
    return np.stack([layers[:, 0], layers[:, layers.shape[1] // 2 :].sum(1)], axis=1)


@dataclass(frozen=True, slots=True)
class Glance:
    """One step's attention. The searches of a batch share it."""

    rows: dict[tuple[int, int, int], int]  # by lane, parent and token
    attention: Floats

    @classmethod
    def of(cls, step: Step, rows: int) -> "Glance":
        keys = zip(*(column[:rows].tolist() for column in (step.lanes, step.parents, step.tokens)), strict=True)
        return cls({key: row for row, key in enumerate(keys)}, early_and_late(step.attention[:rows]))


def follow(trail: list[Glance], lane: int, read: list[int], keys: int) -> Floats:
    """The attention of the hypothesis whose steps have `read` these tokens. [steps, 2, keys]"""
    row, seen = NO_PARENT, []
    for glance, token in zip(trail, read, strict=False):  # other hypotheses may have gone on longer
        row = glance.rows[lane, row, token]
        seen.append(glance.attention[row, :, :keys])
    return np.array(seen)
