"""An encoder alone on the reference backend, a sentence at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from regard.backends.encoding import Tapped
from regard.backends.reference import Reference, softmax
from regard.config import Config
from regard.model import Transformer
from regard.native.structs import FloatRows, IntRows
from regard.parameters import Weights


@dataclass(eq=False)
class ReferenceEncoder:
    config: Config
    weights: Weights

    def encode(self, sentences: Sequence[Sequence[int]], layers: Sequence[int]) -> FloatRows:
        means = []
        for sentence in sentences:
            states: list[FloatRows] = []
            Tapped(self.config, Reference(self.config, self.weights), states.append).encode(sentence)
            means.append(np.mean([states[layer] for layer in layers], axis=0))
        return np.concatenate(means)

    def predict(self, states: FloatRows, top: int) -> tuple[IntRows, FloatRows]:
        logits = Transformer(self.config, Reference(self.config, self.weights)).logits(states)
        best = np.argsort(-logits, kind="stable")[:, :top].astype(np.int32)
        return best, np.take_along_axis(softmax(logits), best, axis=1)

    def invite(self, seat: int) -> Callable[[], object]:
        raise AssertionError("the reference backend has no seats")

    def dismiss(self) -> None:
        pass
