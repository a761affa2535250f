"""The names and shapes of a model's parameters, read off the model by running it on widths."""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from regard.config import Config, Learned, Stack
from regard.errors import CheckpointError
from regard.model import Transformer
from regard.ops import Mask

Floats = NDArray[np.float32]

LARGEST = 1e15  # of a sound weight. Not far past it, a sum of squares overflows


class Weights(Protocol):
    """The values of the parameters that `shapes` lists."""

    def __getitem__(self, name: str, /) -> Floats:
        """Reads one parameter. Nothing is kept, so a model need never be in memory whole."""

    def origin(self, name: str, /) -> str:
        """One name for all parameters that are tied to each other; for any other, its own."""


def shapes(config: Config) -> dict[str, tuple[int, ...]]:
    """Matrices are [outputs, inputs], and tables are [entries, width]."""
    ops = _Widths(config)
    Transformer(config, ops)(None, None)
    return ops.shapes


def check_numbers(model: str, config: Config, weights: Weights) -> None:
    """A NaN would pass through the kernels unseen, and leave output that may look sound."""
    for name in shapes(config):
        values = weights[name]
        lowest = 0 if name.endswith("logits.bias") else values.min()  # minus infinity there bans a token
        if not (lowest > -LARGEST and values.max() < LARGEST):
            raise CheckpointError(
                f"{model} has weights that aren't numbers, or are nearly infinite, in {name}. "
                "Get the model again, or use a checkpoint from before its training diverged."
            )


class _Widths:
    """A backend whose tensors are only their widths."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self.shapes: dict[str, tuple[int, ...]] = {}

    def _declare(self, name: str, *shape: int, bias: bool = False) -> None:
        self.shapes[f"{name}.weight"] = shape
        if bias:
            self.shapes[f"{name}.bias"] = shape[:1]

    def embed(self, name: str, tokens: None, vocabulary: int, scale: float) -> int:
        self._declare(name, vocabulary, self.config.d_model)
        return self.config.d_model

    def add_positions(self, name: str, x: int, tokens: None) -> int:
        if isinstance(self.config.positions, Learned):
            self._declare(name, self.config.max_positions, x)
            if self.config.positions.segments:
                self._declare(f"{name}.segments", self.config.positions.segments, x)
        return x

    def norm(self, name: str, x: int) -> int:
        self._declare(name, x, bias=self.config.norm == "layer")
        return x

    def linear(self, name: str, x: int, width: int) -> int:
        self._declare(name, width, x, bias=self.config.biases)
        return width

    def activate(self, name: str, x: int) -> int:
        return x

    def add(self, name: str, x: int, y: int) -> int:
        return x

    multiply = add

    def attend(
        self,
        name: str,
        query: int,
        key: int,
        value: int,
        *,
        stack: Stack,
        mask: Mask[None],
        scale: float,
        bias: str | None,
    ) -> int:
        if bias and self.config.relative:
            self._declare(bias, self.config.relative.buckets, stack.heads)
        return value

    def dropout(self, x: int) -> int:
        return x

    def project(self, name: str, x: int, vocabulary: int, scale: float) -> int:
        self._declare(name, vocabulary, x, bias=self.config.logit_bias)
        return vocabulary
