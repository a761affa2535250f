"""A checkpoint's weights, padded and laid out in the order in which the kernels read them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from regard.backends.cpu.program import CHUNK, HEAD_UNIT, LOWEST, QUERY_SPAN, WIDTH_UNIT
from regard.backends.cpu.quantising import balance_for, blocks, quantise
from regard.backends.cpu.targets import Target
from regard.config import Config
from regard.parameters import Floats, Weights, shapes
from regard.positions import position_vectors, relative_bias

Named = Iterator[tuple[str, NDArray[Any] | str]]


def round_up(size: int, unit: int) -> int:
    return -(-size // unit) * unit


def pad(array: NDArray[Any], *units: int, fill: float = 0) -> NDArray[Any]:
    widths = [(0, -size % unit) for size, unit in zip(array.shape, units, strict=True)]
    return np.pad(array, widths, constant_values=fill) if any(after for _, after in widths) else array


def follows_relu(config: Config, name: str) -> bool:
    return name.endswith("feed_forward.output") and config.activation == "relu" and not config.gated


def bias_centre(config: Config) -> int:
    """Where a table of relative biases has the distance zero. Vectors may reach past the longest distance."""
    return config.max_positions + QUERY_SPAN


def input_of(name: str) -> str:
    """A key that is the same for all the linear maps that read one tensor."""
    name = re.sub(r"\d+\.cross_attention\.(key|value)$", "memory", name)
    return re.sub(r"\.(query|key|value|hidden|gate)$", "", name)


def pack_linear(weight: Floats, bias: Floats, balance: Floats, rectified: bool, target: Target) -> Named:
    """`weight` is [outputs, inputs], padded. A panel holds its columns' starting sums, then their words."""
    panels, scales = [], []
    for block in blocks(weight):
        if target.precision == "int8":
            codes, scale, starts = quantise(block, balance, rectified, target.instructions)
            words = np.hstack([starts, np.ascontiguousarray(codes).view(np.int32)])
        else:
            words, scale = np.pad(block, [(0, 0), (1, 0)]), np.ones(len(block), np.float32)
        panels.append(words.reshape(-1, target.panel, words.shape[1]).swapaxes(1, 2))
        scales.append(scale)
    yield from {
        "balance": balance,
        "scale": np.concatenate(scales),
        "bias": bias,
        "panels": np.concatenate(panels),
    }.items()


@dataclass
class Packer:
    config: Config
    weights: Weights
    target: Target

    def __iter__(self) -> Named:
        names = [name.removesuffix(".weight") for name in self._shapes if name.endswith(".weight")]
        names = [name for name in names if not name.endswith((".embedding", "positions", ".segments"))]
        balances: dict[str, Floats] = {}
        for name in names:
            if len(self._shapes[f"{name}.weight"]) == 1:
                yield f"{name}.gain", pad(self.weights[f"{name}.weight"], WIDTH_UNIT)
                yield f"{name}.bias", self._bias(name)
                continue
            if (key := input_of(name)) not in balances:
                readers = (self._matrix(other) for other in names if input_of(other) == key)
                balances[key] = balance_for(readers) if self.target.precision == "int8" else np.ones(0, np.float32)
            parts = pack_linear(
                self._matrix(name), self._bias(name), balances[key], follows_relu(self.config, name), self.target
            )
            yield from ((f"{name}.{part}", array) for part, array in parts)
            if name.endswith(".logits"):
                yield f"{name}.common", pad(self._common_row, WIDTH_UNIT)
        yield from self._tables()
        yield from self._positions()

    @cached_property
    def _shapes(self) -> dict[str, tuple[int, ...]]:
        return shapes(self.config)

    @cached_property
    def _common_row(self) -> Floats:
        """Left out of each token's weights in int8. It shifts all logits alike: in GPT-2, by more than they differ."""
        if self.target.precision != "int8":
            return np.zeros(self.config.d_model, np.float32)
        return np.asarray(self.weights[f"{self.config.last.name}.logits.weight"].mean(0, np.float64), np.float32)

    def _matrix(self, name: str) -> Floats:
        weight = self.weights[f"{name}.weight"]
        if name.endswith((".query", ".key", ".value")):
            weight = self._pad_heads(name, weight.T).T
        elif name.endswith("attention.output"):
            weight = self._pad_heads(name, weight)
        elif name.endswith(".logits"):
            weight = weight - self._common_row
        return pad(weight, CHUNK if name.endswith(".logits") else WIDTH_UNIT, WIDTH_UNIT)

    def _bias(self, name: str) -> Floats:
        present, width = f"{name}.bias" in self._shapes, self._shapes[f"{name}.weight"][0]
        bias = self.weights[f"{name}.bias"] if present else np.zeros(width, np.float32)
        if name.endswith(".logits"):
            return pad(np.maximum(bias, LOWEST), CHUNK, fill=LOWEST)
        return pad(self._pad_heads(name, bias) if name.endswith((".query", ".key", ".value")) else bias, WIDTH_UNIT)

    def _pad_heads(self, name: str, array: Floats) -> Floats:
        """Widens each head, along the last axis, to whole vectors."""
        stack = self.config.first if name.startswith("encoder") else self.config.last
        if stack.d_k % HEAD_UNIT == 0:
            return array
        return pad(array.reshape(-1, stack.heads, stack.d_k), 1, 1, HEAD_UNIT).reshape(*array.shape[:-1], -1)

    def _tables(self) -> Named:
        stored, limit = self.target.stored, np.finfo(self.target.stored).max
        first_with: dict[str, str] = {}
        names = [f"{stack.name}.embedding" for stack in self.config.stacks]
        logits = f"{self.config.last.name}.logits"
        if self.target.precision == "int8" and f"{logits}.weight" in self._shapes:
            names.append(logits)
        for name in names:
            origin = self.weights.origin(f"{name}.weight")
            if origin in first_with:
                yield f"{name}.table", first_with[origin]
            else:
                first_with[origin] = f"{name}.table"
                rows = [block.clip(-limit, limit).astype(stored) for block in blocks(self.weights[f"{name}.weight"])]
                yield f"{name}.table", pad(np.concatenate(rows), 1, WIDTH_UNIT)

    def _positions(self) -> Named:
        config = self.config
        for stack in config.stacks:
            if config.relative:
                name = f"{stack.name}.relative_positions"
                offsets = np.arange(-bias_centre(config), bias_centre(config))
                yield name, relative_bias(config, self.weights, name, offsets, causal=stack.name == "decoder")
            if config.positions:
                name = f"{stack.name}.positions"
                yield name, pad(position_vectors(config, self.weights, name, config.max_positions), 1, WIDTH_UNIT)
