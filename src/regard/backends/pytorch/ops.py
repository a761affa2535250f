"""The operations in plain PyTorch, for any device."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property, partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from regard.config import Activation, Config, Sinusoidal, Stack
from regard.ops import Mask
from regard.positions import relative_buckets, waves

ACTIVATIONS: dict[Activation, Callable[[Tensor], Tensor]] = {
    "relu": functional.relu,
    "gelu": functional.gelu,
    "gelu_tanh": partial(functional.gelu, approximate="tanh"),
    "swish": functional.silu,
}
IGNORED = -1  # a label that counts for nothing


@dataclass(frozen=True)
class Packed:
    """Sentences laid end to end, with no padding."""

    ids: Tensor  # [tokens]
    positions: Tensor  # [tokens]
    lengths: Tensor  # [sentences]
    longest: int

    @classmethod
    def of(cls, ids: NDArray[np.int64], lengths: NDArray[np.int64], device: torch.device) -> "Packed":
        positions = np.arange(len(ids)) - np.repeat(lengths.cumsum() - lengths, lengths)
        tensor = partial(torch.as_tensor, device=device)
        return cls(tensor(ids), tensor(positions), tensor(lengths), int(lengths.max()))

    @cached_property
    def present(self) -> Tensor:
        """Where the tokens would lie if the sentences were padded. [sentences, longest]"""
        return torch.arange(self.longest, device=self.lengths.device) < self.lengths[:, None]


class Torch:
    """Matrices and biases must be in `dtype`. Tables that are looked up, and norms, stay in float32."""

    def __init__(
        self, config: Config, weights: Mapping[str, Tensor], dtype: torch.dtype, dropout: float = 0, seed: int = 0
    ) -> None:
        self.config, self.weights, self.dtype, self.rate = config, weights, dtype, dropout
        self._seeds = np.random.default_rng(seed)

    def embed(self, name: str, tokens: Packed, vocabulary: int, scale: float) -> Tensor:
        return (functional.embedding(tokens.ids, self.weights[f"{name}.weight"], sparse=True) * scale).to(self.dtype)

    def add_positions(self, name: str, x: Tensor, tokens: Packed) -> Tensor:
        kind = self.config.positions
        assert kind
        if isinstance(kind, Sinusoidal):
            table = _waves(self.config, x.device, x.dtype)
        else:
            table = self.weights[f"{name}.weight"]
            table = table + self.weights[f"{name}.segments.weight"][0] if kind.segments else table
        return x + functional.embedding(tokens.positions, table).to(x.dtype)

    def norm(self, name: str, x: Tensor) -> Tensor:
        gain, epsilon = self.weights[f"{name}.weight"], self.config.norm_epsilon
        if self.config.norm == "rms":
            return functional.rms_norm(x.float(), gain.shape, gain, epsilon).to(x.dtype)
        return functional.layer_norm(x.float(), gain.shape, gain, self.weights[f"{name}.bias"], epsilon).to(x.dtype)

    def linear(self, name: str, x: Tensor, width: int) -> Tensor:
        return functional.linear(x, self.weights[f"{name}.weight"], self.weights.get(f"{name}.bias"))

    def activate(self, name: str, x: Tensor) -> Tensor:
        return ACTIVATIONS[self.config.activation](x)

    def add(self, name: str, x: Tensor, y: Tensor) -> Tensor:
        return x + y

    def multiply(self, name: str, x: Tensor, y: Tensor) -> Tensor:
        return x * y

    def attend(
        self,
        name: str,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        *,
        stack: Stack,
        mask: Mask[Packed],
        scale: float,
        bias: str | None,
    ) -> Tensor:
        def padded(x: Tensor, tokens: Packed) -> Tensor:  # [sentences, heads, longest, d_k]
            rows = x.new_zeros(*tokens.present.shape, x.shape[1]).masked_scatter(tokens.present[..., None], x)
            return rows.unflatten(-1, (stack.heads, stack.d_k)).transpose(1, 2)  # type: ignore[no-any-return]

        places = partial(torch.arange, device=query.device)
        behind = places(mask.queries.longest)[:, None] - places(mask.keys.longest)
        visible = mask.keys.present[:, None, None] & ((behind >= 0) if mask.causal else True)
        added = self.by_distance(bias, mask)[:, behind + mask.keys.longest].to(query.dtype) if bias else None
        heads = functional.scaled_dot_product_attention(
            padded(query, mask.queries),
            padded(key, mask.keys),
            padded(value, mask.keys),
            visible if added is None else added.where(visible, -torch.inf),
            scale=scale,
        )
        return heads.transpose(1, 2).flatten(2)[mask.queries.present]

    def by_distance(self, name: str, mask: Mask[Packed], spare: int = 0) -> Tensor:
        """The bias for a key that is from -longest to longest + spare places behind its query. [heads, distances]"""
        kind, longest = self.config.relative, mask.keys.longest
        assert kind
        table = self.weights[f"{name}.weight"]
        buckets = relative_buckets(kind, -np.arange(-longest, longest + spare), mask.causal)
        return table.T.index_select(1, torch.as_tensor(buckets, device=table.device))

    def dropout(self, x: Tensor) -> Tensor:
        return self.dropped(x, int(self._seeds.integers(1 << 31))) if self.rate else x

    def dropped(self, x: Tensor, seed: int) -> Tensor:
        chances = torch.rand(x.shape, device=x.device, generator=torch.Generator(x.device).manual_seed(seed))
        return x * (chances >= self.rate) / (1 - self.rate)

    def project(self, name: str, x: Tensor, vocabulary: int, scale: float) -> Tensor:
        return self.linear(name, x if scale == 1 else x * scale, vocabulary)

    def cross_entropy(self, logits: Tensor, labels: Tensor, smoothing: float) -> tuple[Tensor, Tensor]:
        """The labels' summed negative log-probability, and its gradient. It may overwrite the logits.

        For the gradient, the share `smoothing` of each label is spread over the vocabulary (section 5.4).
        """
        counted, right = (labels != IGNORED)[:, None], labels.clamp(min=0)[:, None]
        logarithms = logits.float().log_softmax(-1)
        error = logarithms.exp() - smoothing / logits.shape[1]
        error.scatter_add_(1, right, error.new_full(right.shape, smoothing - 1))
        return -(logarithms.gather(1, right) * counted).sum(), (error * counted).to(logits.dtype)


@cache
def _waves(config: Config, device: torch.device, dtype: torch.dtype) -> Tensor:
    assert isinstance(config.positions, Sinusoidal)
    return torch.as_tensor(waves(config.positions, config.d_model, config.max_positions)).to(device, dtype)
