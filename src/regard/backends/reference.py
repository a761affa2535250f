"""The equations, plainly, in NumPy: the oracle for the other backends, and the tracer."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from regard.config import Activation, Config, Learned, Stack
from regard.errors import UsageError
from regard.model import Transformer
from regard.ops import Mask
from regard.parameters import Floats, Weights
from regard.positions import position_vectors, relative_bias

Ids = Sequence[int]

_erf = np.vectorize(math.erf, otypes=[np.float32])

ACTIVATIONS: dict[Activation, Callable[[Floats], Floats]] = {
    "relu": lambda x: np.maximum(x, 0),
    "gelu": lambda x: x * (1 + _erf(x / math.sqrt(2))) / 2,
    "gelu_tanh": lambda x: x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2,
    "swish": lambda x: x * (1 + np.tanh(x / 2)) / 2,
}


@dataclass(frozen=True)
class Attention:
    """Each stage of scaled dot-product attention. The first three are [..., queries, keys]."""

    scores: Floats  # Q Kᵀ
    scaled: Floats  # divided by sqrt(d_k), with minus infinity where masked
    weights: Floats  # the softmax of each row
    output: Floats  # the weighted sum of the values: [..., queries, d_v]


def attention(
    q: ArrayLike, k: ArrayLike, v: ArrayLike, causal: bool = False, *, scale: float | None = None, bias: ArrayLike = 0
) -> Attention:
    """Equation 1 of the paper: softmax(Q Kᵀ / sqrt(d_k)) V.

    q is [..., queries, d_k], k is [..., keys, d_k] and v is [..., keys, d_v]. If `causal`, the
    queries are those of the last positions, and none sees a later key. `scale` replaces
    1 / sqrt(d_k), and `bias` is added after it.
    """
    q, k, v = np.asarray(q), np.asarray(k), np.asarray(v)
    if min(q.ndim, k.ndim, v.ndim) < 2 or q.shape[-1] != k.shape[-1] or k.shape[-2] != v.shape[-2]:
        raise UsageError(
            f"Give q as [queries, d_k], k as [keys, d_k] and v as [keys, d_v], not {q.shape}, {k.shape} and {v.shape}."
        )
    (queries, d_k), keys = q.shape[-2:], k.shape[-2]
    if causal and queries > keys:
        raise UsageError(f"Causal attention needs a key for each query, but {queries} queries have {keys} keys.")

    scores = q @ k.mT
    scaled = scores * (1 / math.sqrt(d_k) if scale is None else scale) + bias
    if causal:
        scaled = np.where(np.tri(queries, keys, keys - queries, dtype=bool), scaled, -np.inf)
    weights = softmax(scaled)
    return Attention(scores, scaled, weights, weights @ v)


def softmax(x: Floats) -> Floats:
    powers: Floats = np.exp(x - x.max(-1, keepdims=True))
    powers /= powers.sum(-1, keepdims=True)
    return powers


@dataclass(frozen=True)
class Ablation:
    """What a run goes without."""

    muted: frozenset[str] = frozenset()  # heads whose output is zero, such as encoder.0.self_attention.3
    hidden: frozenset[int] = frozenset()  # places in the text that no other token sees
    positions: bool = True


INTACT = Ablation()


def trace(config: Config, weights: Weights, source: Ids, target: Ids, ablation: Ablation = INTACT) -> dict[str, Floats]:
    """Runs one sentence pair through the model, and returns every intermediate in the order made.

    A model with one stack ignores the other side.
    """
    ops = Reference(config, weights, ablation)
    Transformer(config, ops)(source, target)
    kept: dict[str, Floats] = {}
    for name, array in ops.kept.items():
        kept[name] = array
        if name.endswith("feed_forward.sum" if config.pre_norm else "feed_forward.norm"):
            kept[f"{name.rsplit('.', 2)[0]}.output"] = array  # a layer's, wherever its last norm stands
    for stack in config.stacks:
        kept[f"{stack.name}.output"] = kept[
            f"{stack.name}.norm" if config.pre_norm else f"{stack.name}.{stack.layers - 1}.output"
        ]
    return kept


class Reference:
    """Computes one sentence at a time, and keeps each result under its name."""

    def __init__(self, config: Config, weights: Weights, ablation: Ablation = INTACT) -> None:
        self.config, self.weights, self.ablation = config, weights, ablation
        self.kept: dict[str, Floats] = {}

    def _keep(self, name: str, x: Floats) -> Floats:
        self.kept[name] = x
        return x

    def _bias(self, name: str, present: bool) -> Floats | int:
        return self.weights[f"{name}.bias"] if present else 0

    def embed(self, name: str, tokens: Ids, vocabulary: int, scale: float) -> Floats:
        return self._keep(name, self.weights[f"{name}.weight"][list(tokens)] * scale)

    def add_positions(self, name: str, x: Floats, tokens: Ids) -> Floats:
        if self.ablation.positions:
            added = position_vectors(self.config, self.weights, name, len(tokens))
        else:  # BERT's segment vector says nothing about order, so it stays
            segmented = isinstance(self.config.positions, Learned) and self.config.positions.segments
            added = np.zeros_like(x) + (self.weights[f"{name}.segments.weight"][0] if segmented else 0)
        return self._keep(f"{name}.sum", x + self._keep(name, added))

    def norm(self, name: str, x: Floats) -> Floats:
        centre = self.config.norm == "layer"
        x = x - x.mean(-1, keepdims=True) if centre else x
        x = x / np.sqrt((x * x).mean(-1, keepdims=True) + self.config.norm_epsilon)
        return self._keep(name, x * self.weights[f"{name}.weight"] + self._bias(name, centre))

    def linear(self, name: str, x: Floats, width: int) -> Floats:
        return self._keep(name, x @ self.weights[f"{name}.weight"].T + self._bias(name, self.config.biases))

    def activate(self, name: str, x: Floats) -> Floats:
        return self._keep(name, ACTIVATIONS[self.config.activation](x))

    def add(self, name: str, x: Floats, y: Floats) -> Floats:
        return self._keep(name, x + y)

    def multiply(self, name: str, x: Floats, y: Floats) -> Floats:
        return self._keep(name, x * y)

    def attend(
        self,
        name: str,
        query: Floats,
        key: Floats,
        value: Floats,
        *,
        stack: Stack,
        mask: Mask[Ids],
        scale: float,
        bias: str | None,
    ) -> Floats:
        q, k, v = (  # [heads, tokens, d_k]
            self._keep(f"{name}.{part}", x.reshape(len(x), stack.heads, stack.d_k).swapaxes(0, 1))
            for part, x in [("query", query), ("key", key), ("value", value)]
        )
        offsets = np.arange(len(key)) - np.arange(len(query))[:, None]
        added = np.zeros(offsets.shape, np.float32)
        if bias and self.ablation.positions:
            added = relative_bias(self.config, self.weights, bias, offsets, mask.causal)
        if self.ablation.hidden and not (mask.causal and self.config.encoder):  # the keys are the text's
            unseen = np.isin(np.arange(len(key)), list(self.ablation.hidden))
            itself = (offsets == 0) & name.endswith("self_attention")  # or a causal row could be left with no key
            added = np.where(unseen & ~itself, -np.inf, added)
        stages = attention(q, k, v, mask.causal, scale=scale, bias=added)
        stages.output[[f"{name}.{head}" in self.ablation.muted for head in range(stack.heads)]] = 0
        self._keep(f"{name}.scores", stages.scores)
        self._keep(f"{name}.scaled", stages.scaled)
        self._keep(f"{name}.weights", stages.weights)
        return self._keep(f"{name}.heads", stages.output).swapaxes(0, 1).reshape(len(query), -1)

    def dropout(self, x: Floats) -> Floats:
        return x

    def project(self, name: str, x: Floats, vocabulary: int, scale: float) -> Floats:
        logits: Floats = np.matmul(x * scale, self.weights[f"{name}.weight"].T)
        return self._keep(name, logits + self._bias(name, self.config.logit_bias))
