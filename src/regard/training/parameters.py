"""The weights being trained lie in one flat buffer, so updating, averaging or sending them takes few operations."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Literal

import torch
from torch import Tensor

from regard.config import Config
from regard.parameters import Floats, Weights, shapes

Kind = Literal["matrices", "tables", "vectors", "head"]

BLOCK = 1 << 18  # numbers that are updated together, while they are in the cache


@dataclass(frozen=True)
class Block:
    span: slice
    kind: Kind
    shape: tuple[int, ...]  # of each, if they are matrices
    # The root mean square of the first weights; 1 for the masked-word head, which may be mostly zeros.
    size: float | Tensor  # in merged blocks, for each number


def kind_of(name: str, shape: tuple[int, ...]) -> Kind:
    if name.startswith(("encoder.head.", "encoder.logits.bias")):
        return "head"
    return "vectors" if len(shape) == 1 else "matrices" if name.split(".")[1].isdigit() else "tables"


def is_multiplied(name: str) -> bool:
    """Whether it belongs to a linear map, rather than to a norm or to a table that is looked up."""
    return not name.split(".")[-2].endswith(("norm", "embedding", "positions", "segments"))


def follows_states(name: str) -> bool:
    """Whether it is part of the way from the last layer's states to the logits."""
    return name.split(".")[1] in ("head", "logits")


class Parameters:
    def __init__(self, config: Config, initial: Weights, device: torch.device, dtype: torch.dtype) -> None:
        self.initial, self._shapes = initial, shapes(config)
        groups: dict[object, list[str]] = defaultdict(list)
        for name, shape in self._shapes.items():
            if initial.origin(name) == name:  # a block's parameters are alike in size, which T5's queries are not
                alike = {"matrices": (shape, "query" in name), "tables": name, "vectors": None, "head": "head"}
                groups[alike[kind_of(name, shape)]].append(name)

        self._spans: dict[str, slice] = {}
        size = 0
        # Vectors come last: an odd length would misalign the matrices after it, which slows a GPU's products.
        ordered = sorted(groups.values(), key=lambda names: any(len(self._shapes[name]) == 1 for name in names))
        for name in (name for names in ordered for name in names):
            self._spans[name] = slice(size, size := size + math.prod(self._shapes[name]))
        self._size, self._device = size, device

        self.values = self.joined(initial)
        self.rounded = self.values.to(dtype)  # in float32, the very same buffer
        self.blocks = [block for names in ordered for block in self._blocks(names)]
        self.leaves = {  # one for each tied name too, since a table is looked up in float32
            name: self.view(self.rounded if is_multiplied(name) else self.values, name).detach().requires_grad_()
            for name in self._shapes
        }

    def _blocks(self, names: list[str]) -> Iterator[Block]:
        shape, stop = self._shapes[names[0]], self._spans[names[-1]].stop
        kind = kind_of(names[0], shape)
        unit = math.prod(shape) if kind == "matrices" else 1
        for start in range(self._spans[names[0]].start, stop, step := max(BLOCK // unit, 1) * unit):
            span = slice(start, min(start + step, stop))
            yield Block(span, kind, shape, 1 if kind == "head" else float(self.values[span].square().mean().sqrt()))

    def merged_blocks(self) -> list[Block]:
        """The fewest blocks that make the same update."""
        merged = []
        for _, alike in groupby(self.blocks, lambda block: (block.kind, block.shape)):
            blocks = list(alike)
            sizes = torch.cat([torch.ones_like(self.values[block.span]) * block.size for block in blocks])
            merged.append(replace(blocks[0], span=slice(blocks[0].span.start, blocks[-1].span.stop), size=sizes))
        return merged

    def view(self, flat: Tensor, name: str) -> Tensor:
        """One parameter's part of a buffer that is laid out like `values`."""
        return flat[self._spans[self.initial.origin(name)]].view(self._shapes[name])

    def split(self, flat: Tensor) -> dict[str, Tensor]:
        """By name, so that what is stored doesn't depend on the layout."""
        return {name: self.view(flat, name) for name in self._spans}

    def joined(self, parts: Mapping[str, Tensor] | Weights) -> Tensor:
        flat = torch.empty(self._size)
        for name, view in self.split(flat).items():
            view.numpy()[:] = parts[name]
        return flat.to(self._device)

    def named(self, flat: Tensor) -> Weights:
        return _Named(self, flat.cpu())


@dataclass(frozen=True)
class _Named:
    parameters: Parameters
    flat: Tensor

    def __getitem__(self, name: str, /) -> Floats:
        return self.parameters.view(self.flat, name).numpy()

    def origin(self, name: str, /) -> str:
        return self.parameters.initial.origin(name)
