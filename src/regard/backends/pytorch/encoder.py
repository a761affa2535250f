"""An encoder alone on a PyTorch device."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from regard.backends.encoding import Tapped
from regard.backends.pytorch import gpu
from regard.backends.pytorch.ops import Packed, Torch
from regard.model import Transformer
from regard.native.structs import FloatRows, IntRows
from regard.step import Alone, DeviceMemoryError

PASS_TOKENS = 1 << 14  # with the padding that attention needs


def alike(sentences: Sequence[Sequence[int]], most: int = PASS_TOKENS) -> Iterator[list[int]]:
    """The places of sentences of about one length, as many at a time as pad to `most` tokens."""
    order = sorted(range(len(sentences)), key=lambda index: -len(sentences[index]))
    while order:
        count = max(1, most // max(1, len(sentences[order[0]])))
        yield order[:count]
        del order[:count]


class TorchEncoder(Alone):
    def __init__(self, ops: Torch) -> None:
        self._ops, self._most = ops, PASS_TOKENS

    def encode(self, sentences: Sequence[Sequence[int]], layers: Sequence[int]) -> FloatRows:
        while True:
            try:
                return self._encode(sentences, layers)
            except DeviceMemoryError:
                if len(sentences) == 1 or self._most <= max(map(len, sentences)):
                    raise
                self._most //= 2

    def predict(self, states: FloatRows, top: int) -> tuple[IntRows, FloatRows]:
        ops = self._ops
        with gpu.working():
            logits = Transformer(ops.config, ops).logits(torch.as_tensor(states).to(ops.device, ops.dtype))
            probabilities, best = logits.float().softmax(1).topk(top)
            return best.int().cpu().numpy(), probabilities.cpu().numpy()

    def _encode(self, sentences: Sequence[Sequence[int]], layers: Sequence[int]) -> FloatRows:
        found: dict[int, FloatRows] = {}
        for group in alike(sentences, self._most):
            chosen = [sentences[index] for index in group]
            with gpu.working():
                states = mean_states(self._ops, Packed.joining(chosen, self._ops.device), layers).cpu().numpy()
            found.update(zip(group, np.split(states, np.cumsum([len(ids) for ids in chosen[:-1]])), strict=True))
        return np.concatenate([found[index] for index in range(len(sentences))])


def mean_states(ops: Torch, tokens: Packed, layers: Sequence[int]) -> Tensor:
    states: list[Tensor] = []
    Tapped(ops.config, ops, states.append).encode(tokens)
    return torch.stack([states[layer] for layer in layers]).float().mean(0)
