"""The reference as a backend, which the others are tested against. With no cache, each row is computed anew."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from regard.backends.encoding import Tapped
from regard.backends.reference import Reference, softmax
from regard.config import Config
from regard.model import Transformer
from regard.native.structs import FloatRows, IntRows
from regard.parameters import Floats, Weights
from regard.step import ALL_LOGITS, CROSS_ATTENTION, NO_PARENT, ROWS, Alone, Step


@dataclass
class ReferenceBackend:
    config: Config
    weights: Weights
    seats: int = 0
    leaders: int = 2
    rows: int = ROWS

    def runner(self, rows: int) -> "ReferenceRunner":
        return ReferenceRunner(Reference(self.config, self.weights))

    def encoder(self) -> "ReferenceEncoder":
        return ReferenceEncoder(self.config, self.weights)


@dataclass
class ReferenceRunner(Alone):
    ops: Reference
    sources: dict[int, tuple[list[int], Floats | None]] = field(default_factory=dict)
    targets: list[list[int]] = field(default_factory=list)

    def admit(self, lane: int, source: list[int]) -> None:
        config = self.ops.config
        self.sources[lane] = source, Transformer(config, self.ops).encode(source) if config.encoder else None

    def forget(self, lane: int) -> None:
        del self.sources[lane]

    def step(self, step: Step, rows: int) -> None:
        model = Transformer(self.ops.config, self.ops)
        self.targets = [
            [*([] if parent == NO_PARENT else self.targets[parent]), token]
            for parent, token in zip(step.parents[:rows].tolist(), step.tokens[:rows].tolist(), strict=True)
        ]
        for row, target in enumerate(self.targets):
            source, memory = self.sources[step.lanes[row]]
            prompt = source if memory is None else []
            logits = model.logits(model.decode(prompt + target, source, memory)[-1:])[0]
            if step.extras[row] & ALL_LOGITS:
                step.logits[row] = logits
            if step.extras[row] & CROSS_ATTENTION:
                for layer, heads in enumerate(step.attention[row]):
                    heads[:, : len(source)] = self.ops.kept[f"decoder.{layer}.cross_attention.weights"][:, -1]

            named = step.named[row, : step.named_count[row]]
            step.named_logits[row, : len(named)] = logits[named]
            others = np.delete(np.arange(len(logits)), named)
            step.rest[row] = np.logaddexp.reduce(logits[others], dtype=np.float64)
            best = others[np.argsort(-logits[others], kind="stable")[: step.wanted[row]]]
            step.best[row] = -1
            step.best[row, : len(best)], step.best_logits[row, : len(best)] = best, logits[best]


@dataclass(eq=False)
class ReferenceEncoder(Alone):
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
