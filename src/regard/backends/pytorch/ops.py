"""The operations in plain PyTorch, for any device. None waits for the device, or has a shape that depends on data."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain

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
ALIGNMENT = 8  # of the rows of a mask, for fused attention on a GPU
CPU = torch.device("cpu")


@dataclass(frozen=True)
class Placed:
    ids: Tensor  # [tokens]
    positions: Tensor  # [tokens]


@dataclass(frozen=True)
class Packed(Placed):
    """Sentences laid end to end, with no padding."""

    lengths: Tensor  # [sentences]
    present: Tensor  # where the tokens would lie if the sentences were padded. [sentences, padded length]
    places: Tensor  # the same, as indices. [tokens]
    longest: int

    @classmethod
    def of(cls, ids: NDArray[np.int64], lengths: NDArray[np.int64], device: torch.device) -> "Packed":
        longest = int(lengths.max())
        present = np.arange(longest + -longest % ALIGNMENT) < lengths[:, None]
        places, tensor = np.flatnonzero(present), partial(torch.as_tensor, device=device)
        positions = places % present.shape[1]
        return cls(tensor(ids), tensor(positions), tensor(lengths), tensor(present), tensor(places), longest)

    @classmethod
    def joining(cls, sentences: Sequence[Sequence[int]], device: torch.device) -> "Packed":
        ids = np.fromiter(chain.from_iterable(sentences), np.int64)
        return cls.of(ids, np.fromiter(map(len, sentences), np.int64), device)


class Torch:
    """Matrices and biases must be in `dtype`. Tables that are looked up, and norms, may stay in float32."""

    sparse = True  # whether a table's gradient holds only the rows that were looked up

    def __init__(
        self,
        config: Config,
        weights: Mapping[str, Tensor],
        dtype: torch.dtype,
        dropout: float = 0,
        seed: int = 0,
        device: torch.device = CPU,
    ) -> None:
        self.config, self.weights, self.dtype, self.rate, self.device = config, weights, dtype, dropout, device
        self._seeds, self._constants = np.random.default_rng(seed), _constants(config, device, dtype)

    def embed(self, name: str, tokens: Placed, vocabulary: int, scale: float) -> Tensor:
        rows = functional.embedding(tokens.ids, self.weights[f"{name}.weight"], sparse=self.sparse)
        return (rows * scale).to(self.dtype)

    def add_positions(self, name: str, x: Tensor, tokens: Placed) -> Tensor:
        kind = self.config.positions
        assert kind is not None
        if isinstance(kind, Sinusoidal):
            table = self._constants["waves"]
        else:
            table = self.weights[f"{name}.weight"]
            table = table + self.weights[f"{name}.segments.weight"][0] if kind.segments else table
        return x + functional.embedding(tokens.positions, table).to(x.dtype)

    def norm(self, name: str, x: Tensor) -> Tensor:
        gain, epsilon = self.weights[f"{name}.weight"], self.config.norm_epsilon
        if self.config.norm == "rms":
            return functional.rms_norm(x.to(gain.dtype), gain.shape, gain, epsilon).to(x.dtype)
        bias = self.weights[f"{name}.bias"]
        return functional.layer_norm(x.to(gain.dtype), gain.shape, gain, bias, epsilon).to(x.dtype)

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
        def padded(x: Tensor, tokens: Packed) -> Tensor:  # [sentences, heads, padded length, d_k]
            rows = x.new_zeros(tokens.present.numel(), x.shape[1]).index_copy(0, tokens.places, x)
            return rows.view(*tokens.present.shape, stack.heads, stack.d_k).transpose(1, 2)

        queries, keys, places = mask.queries, mask.keys, partial(torch.arange, device=query.device)
        behind = places(queries.present.shape[1])[:, None] - places(keys.present.shape[1])
        visible = keys.present[:, None, None] & (behind >= 0) if mask.causal else keys.present[:, None, None]
        added = self.relative_bias(bias, behind, mask.causal).to(query.dtype) if bias else None
        heads = functional.scaled_dot_product_attention(
            padded(query, queries),
            padded(key, keys),
            padded(value, keys),
            visible if added is None else added.where(visible, -torch.inf),
            scale=scale,
        )
        return heads.transpose(1, 2).reshape(-1, query.shape[1]).index_select(0, queries.places)

    def relative_bias(self, name: str, behind: Tensor, causal: bool) -> Tensor:
        """For keys that are so many places behind their queries. [heads, *behind.shape]"""
        assert self.config.relative is not None  # torch.compile can trace only a bool here
        reach = self.config.relative.max_distance  # all that is farther shares a bucket
        near = self.weights[f"{name}.weight"].T.index_select(1, self._constants["buckets"][int(causal)])
        return near.index_select(1, behind.flatten().clamp(-reach, reach) + reach).view(-1, *behind.shape)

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
def _constants(config: Config, device: torch.device, dtype: torch.dtype) -> dict[str, Tensor]:
    """Put on the device ahead of any pass."""
    constants = {}
    if isinstance(config.positions, Sinusoidal):
        table = waves(config.positions, config.d_model, config.max_positions)
        constants["waves"] = torch.as_tensor(table).to(device, dtype)
    if kind := config.relative:
        behind = np.arange(-kind.max_distance, kind.max_distance + 1)
        buckets = np.stack([relative_buckets(kind, -behind, causal) for causal in (False, True)])
        constants["buckets"] = torch.as_tensor(buckets).to(device)
    return constants
