"""The operations of a decoder that keeps its keys and values in a cache: [layers, slots, 2, heads, d_k]."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from regard.backends.pytorch.ops import Packed, Placed, Torch
from regard.config import Stack
from regard.model import Transformer
from regard.ops import Mask


@dataclass(frozen=True)
class Rows(Placed):
    """One side of a step: each row's latest token, and the slots of all that it sees there."""

    seen: Tensor  # [rows, keys]


class Caching(Torch):
    def __init__(self, plain: Torch, cache: Tensor) -> None:
        super().__init__(plain.config, plain.weights, plain.dtype, device=plain.device)
        self._cache = cache

    def remember(self, name: str, slots: Tensor, key: Tensor, value: Tensor) -> None:
        layer = self._layer(name)
        layer.index_copy_(0, slots, torch.stack([key, value], 1).view(-1, *layer.shape[1:]))

    def _layer(self, name: str) -> Tensor:
        return self._cache[int(name.split(".")[1])]


class Reading(Caching):
    """Puts what comes before the first step into `slots`: sources or, for a decoder alone, prompts."""

    def read(self, tokens: Packed, slots: Tensor) -> None:
        model, stack, self._slots = Transformer(self.config, self), self.config.last, slots
        if not self.config.encoder:
            model.decode(tokens, tokens, None)
            return
        memory = model.encode(tokens)
        for name in (f"decoder.{layer}.cross_attention" for layer in range(stack.layers)):
            key, value = (self.linear(f"{name}.{part}", memory, stack.heads * stack.d_k) for part in ("key", "value"))
            self.remember(name, slots, key, value)

    def attend(self, name: str, query: Tensor, key: Tensor, value: Tensor, **how: Any) -> Tensor:
        if how["mask"].causal:
            self.remember(name, self._slots, key, value)
        return super().attend(name, query, key, value, **how)


class Stepping(Caching):
    """For one step, in which each row is a single query."""

    def __init__(self, plain: Torch, cache: Tensor, watching: bool) -> None:
        super().__init__(plain, cache)
        self._watching, self._added = watching, dict[bool, Tensor]()
        self.watched: list[Tensor] = []  # each layer's cross-attention. [rows, heads, keys]

    def logits(self, target: Rows, source: Rows) -> Tensor:
        model, config = Transformer[Tensor, Any](self.config, self), self.config
        unread = self._cache.new_empty(0, config.d_model) if config.encoder else None  # the cache has all the memory
        return model.logits(model.decode(target, source, unread))

    def attend(
        self,
        name: str,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        *,
        stack: Stack,
        mask: Mask[Any],
        scale: float,
        bias: str | None,
    ) -> Tensor:
        rows: Rows = mask.keys
        if mask.causal:
            self.remember(name, rows.seen.gather(1, rows.positions[:, None])[:, 0], key, value)
        if mask.causal not in self._added:  # it is the same in every layer
            self._added[mask.causal] = self._mask(rows, bias)
        added, queries = self._added[mask.causal], query.view(-1, stack.heads, 1, stack.d_k)
        keys, values = self._layer(name)[rows.seen].permute(2, 0, 3, 1, 4).unbind()  # [rows, heads, keys, d_k]
        if self._watching and not mask.causal:
            self.watched.append(((queries @ keys.mT).float() * scale + added).softmax(-1)[:, :, 0])
        return functional.scaled_dot_product_attention(queries, keys, values, added, scale=scale).reshape(query.shape)

    def _mask(self, rows: Rows, bias: str | None) -> Tensor:
        """What is added to the scores. [rows, heads or 1, 1, keys]"""
        behind = rows.positions[:, None] - torch.arange(rows.seen.shape[1], device=self.device)
        added = self.relative_bias(bias, behind, causal=True) if bias else self._cache.new_zeros(1, *behind.shape)
        return added.where(behind >= 0, -torch.inf).transpose(0, 1).contiguous()[:, :, None]
