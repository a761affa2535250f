"""How a token's place enters the model: as a vector (section 3.5), or as a bias on attention."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from regard.config import Config, Relative, Sinusoidal
from regard.errors import UsageError
from regard.parameters import Floats, Weights


def sinusoids(positions: int | ArrayLike, d_model: int) -> Floats:
    """The paper's positional encoding, for a list of positions or for the first n. [positions, d_model]

    PE(pos, 2i) = sin(pos / 10000^(2i / d_model)), and PE(pos, 2i + 1) is the cosine of the same.
    """
    if d_model < 1:
        raise UsageError(f"d_model must be at least 1, not {d_model}.")
    places = np.arange(positions) if isinstance(positions, int | np.integer) else np.asarray(positions)
    angles = places[..., None] / 10000 ** (2 * (np.arange(d_model) // 2) / d_model)
    return np.where(np.arange(d_model) % 2, np.cos(angles), np.sin(angles)).astype(np.float32)


def position_vectors(config: Config, weights: Weights, name: str, count: int) -> Floats:
    """What is added to the embeddings of the first `count` tokens. [count, d_model]"""
    kind = config.positions
    assert kind
    if isinstance(kind, Sinusoidal):
        return waves(kind, config.d_model, count)
    vectors = weights[f"{name}.weight"][:count]
    return vectors + weights[f"{name}.segments.weight"][:1] if kind.segments else vectors


def waves(kind: Sinusoidal, d_model: int, count: int) -> Floats:
    """The sinusoids as checkpoints lay them out. [count, d_model]"""
    half = d_model // 2
    exponents = np.arange(half) / (half - 1) if kind.endpoint else np.arange(0, d_model, 2) / d_model
    angles = (kind.first + np.arange(count))[:, None] / 10000**exponents
    table = np.hstack([np.sin(angles), np.cos(angles[:, :half])])
    return np.pad(table, [(0, 0), (0, d_model - table.shape[1])]).astype(np.float32)


def relative_bias(config: Config, weights: Weights, name: str, offsets: NDArray[np.int64], causal: bool) -> Floats:
    """T5's bias on a score, for offsets of key position minus query position. [heads, *offsets.shape]"""
    assert config.relative
    return weights[f"{name}.weight"].T.take(relative_buckets(config.relative, offsets, causal), axis=1)


def relative_buckets(kind: Relative, offsets: NDArray[np.int64], causal: bool) -> NDArray[np.int64]:
    """Near distances have a bucket each; farther ones share buckets that widen logarithmically."""
    buckets = kind.buckets if causal else kind.buckets // 2
    distance = np.maximum(-offsets, 0) if causal else np.abs(offsets)
    near = buckets // 2
    # In float32, as the checkpoints were trained: some distances lie right on a bucket's edge.
    growth = np.log(np.maximum(distance, 1).astype(np.float32) / near) / np.float32(np.log(kind.max_distance / near))
    far = np.minimum(near + (growth * (buckets - near)).astype(np.int64), buckets - 1)
    return np.where(distance < near, distance, far) + (0 if causal else buckets * (offsets > 0))
