"""Which of a run's arrays a page carries, and how much of each."""

import re
from collections.abc import Iterator

import numpy as np

from regard.checkpoints import Checkpoint
from regard.explorer.page import WINDOW
from regard.parameters import Floats, shapes
from regard.positions import relative_bias
from regard.tracing import Trace

THUMBNAIL = 24  # cells along a small heat map's side

_UNREAD = re.compile(r"\w+\.\d+\.output|decoder\.output|\w+\.logits")  # second names, or shown in part as facts
_INTO_A_NORM = (".embedding", ".embedding_norm", ".sum")


def activations(trace: Trace) -> Iterator[tuple[str, Floats]]:
    """Attention grows with the square of the text, so the page recomputes it from queries, keys and values."""
    for name, array in trace.items():
        if name.endswith((".query", ".key", ".value")):
            yield name, array
        elif array.ndim == 2 and not _UNREAD.fullmatch(name):
            yield name, array[:, :WINDOW].copy()

        if name.endswith(".weights"):
            yield f"{name}.thumbnails", _shrunk(array)
        elif name.endswith(_INTO_A_NORM):
            yield f"{name}.moments", np.stack([array.mean(1), array.var(1)], axis=1)
        elif name.endswith("feed_forward.hidden"):
            yield f"{name}.positives", (array > 0).sum(1)


def parameters(checkpoint: Checkpoint, trace: Trace) -> Iterator[tuple[str, Floats]]:
    config, weights = checkpoint.config, checkpoint.weights()
    for name in shapes(config):
        if name.endswith(("norm.weight", "norm.bias")):
            yield name, weights[name][:WINDOW].copy()
    for stack in config.stacks if config.relative and trace.ablation.positions else ():
        name, tokens = f"{stack.name}.relative_positions", len(trace[f"{stack.name}.embedding"])
        yield name, relative_bias(config, weights, name, np.arange(1 - tokens, tokens), stack is config.decoder)


def _shrunk(weights: Floats) -> Floats:
    """Each block's largest weight, so that a sharp head stays sharp."""
    for axis in (1, 2):
        length = weights.shape[axis]
        weights = np.maximum.reduceat(weights, np.arange(0, length, -(-length // THUMBNAIL)), axis)
    return weights
