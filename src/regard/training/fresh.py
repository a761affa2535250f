"""The random weights with which a new model starts, or a new head on a trained one."""

import math
from dataclasses import dataclass

import numpy as np

from regard.config import Config
from regard.parameters import Floats, Weights, shapes
from regard.training.parameters import follows_states, kind_of


class Fresh:
    """Random weights, with one table for both embeddings and the logits. Implements `regard.parameters.Weights`.

    Where a family leaves out one of the paper's scale factors, the weights start with it instead.
    """

    def __init__(self, config: Config, zero_token: int | None, seed: int) -> None:
        self._config, self._shapes, self._zero_token, self._seed = config, shapes(config), zero_token, seed

    def origin(self, name: str, /) -> str:
        return "encoder.embedding.weight" if name.endswith(("embedding.weight", "logits.weight")) else name

    def __getitem__(self, name: str, /) -> Floats:
        config, name, shape = self._config, self.origin(name), self._shapes[name]
        if len(shape) == 1:
            return np.full(shape, name.endswith("weight"), np.float32)
        chance = np.random.default_rng([self._seed, 2, list(self._shapes).index(name)])
        values = chance.standard_normal(shape, np.float32)
        if kind_of(name, shape) != "tables":
            scores = config.first.d_k if "query" in name and not config.scale_scores else 1
            return values / math.sqrt(3 * shape[1] * scores)
        if not config.decoder:
            return np.zeros_like(values) if "segments" in name else values / math.sqrt(config.d_model)
        if "positions" in name:
            return values / np.float32(2)
        if self._zero_token is not None:
            values[self._zero_token] = 0
        return values / math.sqrt(config.d_model) if config.scale_embeddings else values


@dataclass(frozen=True)
class WithFreshHead:
    """An encoder's weights, and a masked-word head that is tied to its table."""

    body: Weights
    fresh: Fresh

    def origin(self, name: str, /) -> str:
        return self.fresh.origin(name)

    def __getitem__(self, name: str, /) -> Floats:
        name = self.origin(name)
        return (self.fresh if follows_states(name) else self.body)[name]
