"""The weights being trained, in one flat buffer, so that updating, averaging and sending them is a few large operations."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from regard.config import Config
from regard.parameters import Floats, Weights, shapes

BLOCK = 1 << 18  # numbers that are updated together, while they are in the cache


@dataclass(frozen=True)
class Block:
    span: slice
    matrix: tuple[int, ...] | None  # the shape of each, if it is a stack of a layer's matrices
    size: float  # the root mean square of its parameters at the start


def is_multiplied(name: str) -> bool:
    """Whether it belongs to a linear map, rather than to a norm or a table that is looked up."""
    return not name.split(".")[-2].endswith(("norm", "embedding", "positions"))


class Parameters:
    def __init__(
        self, config: Config, initial: Weights, frozen: set[str], device: torch.device, dtype: torch.dtype
    ) -> None:
        """A frozen parameter that is all zeros takes no part in the model."""
        self._shapes, self._initial, self._frozen = shapes(config), initial, frozen
        groups: dict[object, list[str]] = defaultdict(list)
        for name, shape in self._shapes.items():
            if initial.origin(name) == name and name not in frozen:
                groups[shape if _is_layer_matrix(name, shape) else name if len(shape) > 1 else "vectors"].append(name)

        self._spans: dict[str, slice] = {}
        self.values = torch.empty(sum(math.prod(self._shapes[name]) for names in groups.values() for name in names))
        self.blocks = [block for names in groups.values() for block in self._lay_out(names)]
        self.values = self.values.to(device)
        self.rounded = self.values.to(dtype)  # the same buffer, in float32

        self.trained = {  # tied names are leaves of their own, as a table is looked up in float32
            name: self.view(self.rounded if is_multiplied(name) else self.values, name).detach().requires_grad_()
            for name in self._shapes
            if name not in frozen
        }
        self.constant = {
            name: torch.tensor(values, device=device, dtype=dtype) for name in frozen if (values := initial[name]).any()
        }

    def _lay_out(self, names: list[str]) -> Iterator[Block]:
        first = stop = max((span.stop for span in self._spans.values()), default=0)
        for name in names:
            start, stop = stop, stop + math.prod(self._shapes[name])
            self._spans[name] = slice(start, stop)
            self.values[start:stop] = torch.tensor(self._initial[name]).flatten()

        shape = self._shapes[names[0]]
        matrix = shape if _is_layer_matrix(names[0], shape) else None
        step = max(BLOCK // math.prod(matrix), 1) * math.prod(matrix) if matrix else BLOCK
        for start in range(first, stop, step):
            span = slice(start, min(start + step, stop))
            yield Block(span, matrix, math.sqrt(np.square(self.values[span].numpy()).mean()))

    def view(self, flat: Tensor, name: str) -> Tensor:
        """One parameter's part of a buffer that is laid out like `values`."""
        return flat[self._spans[self._initial.origin(name)]].view(self._shapes[name])

    def arrays(self, flat: Tensor) -> Mapping[str, Floats]:
        """All parameters by name. Those that are tied are the same array."""
        flat = flat.cpu()
        own = {name: self.view(flat, name).numpy() for name in self._spans}
        own |= {name: self._initial[name] for name in self._frozen}
        return {name: own[self._initial.origin(name)] for name in self._shapes}


def _is_layer_matrix(name: str, shape: tuple[int, ...]) -> bool:
    return len(shape) == 2 and name.split(".")[1].isdigit()


class Fresh:
    """Random weights, with one table for both embeddings and the logits. Implements `regard.parameters.Weights`."""

    def __init__(self, config: Config, seed: int) -> None:
        self._shapes, self._seed = shapes(config), seed

    def origin(self, name: str, /) -> str:
        return "encoder.embedding.weight" if name.endswith(("embedding.weight", "logits.weight")) else name

    def __getitem__(self, name: str, /) -> Floats:
        shape = self._shapes[name]
        if len(shape) == 1:
            return np.full(shape, name.endswith("weight"), np.float32)
        chance = np.random.default_rng([self._seed, 2, list(self._shapes).index(self.origin(name))])
        variance = 1 / (3 * shape[1]) if _is_layer_matrix(name, shape) else 1 / shape[1]
        return chance.standard_normal(shape, np.float32) * math.sqrt(variance)
