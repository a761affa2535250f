"""A step of training on a GPU, which wants few and large operations where a CPU wants many that fit its cache."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from regard.backends.pytorch import gpu
from regard.backends.pytorch.compiling import Compiler, Traceable
from regard.backends.pytorch.ops import Packed, Torch
from regard.config import Config
from regard.model import Transformer
from regard.step import DeviceMemoryError
from regard.training.batches import ROUND, Shard
from regard.training.learner import Learner, Loss, total
from regard.training.optimiser import adam
from regard.training.parameters import Parameters
from regard.training.recipe import Recipe
from regard.training.team import NO_ROOM, Team

LOGITS = 1 << 28  # held at a time
COMPILED_MINUTES, COMPILED_STEPS = 15, 10_000  # a shorter run may not earn back the minutes that compiling takes


@dataclass(frozen=True)
class _Compiled(Transformer[Tensor, Packed]):
    encoder: Callable[..., Tensor]
    decoder: Callable[..., Tensor]

    def encode(self, source: Packed) -> Tensor:
        return self.encoder(source)

    def decode(self, target: Packed, source: Packed, memory: Tensor | None) -> Tensor:
        return self.decoder(target, source, memory)


class GpuLearner(Learner):
    def __init__(
        self, config: Config, parameters: Parameters, recipe: Recipe, frozen_token: int | None, team: Team
    ) -> None:
        super().__init__(config, parameters, recipe, frozen_token, team)
        budget = recipe.budget
        compile = Compiler(
            team.device.type != "mps"
            and ((budget.minutes or 0) >= COMPILED_MINUTES or (budget.steps or 0) >= COMPILED_STEPS)
        )
        ops = Traceable(config, parameters.leaves, team.dtype, recipe.noise.dropout, device=team.device)
        plain = Transformer(config, ops)
        self._learning = _Compiled(config, ops, compile(plain.encode), compile(plain.decode))
        self._cross_entropy, fused_adam = compile(ops.cross_entropy), compile(adam)
        # As a number, each new rate would be compiled again.
        self.optimiser.adam = lambda *buffers, rate: fused_adam(*buffers, torch.as_tensor(rate, device=team.device))
        self._blocks = parameters.merged_blocks()
        self._parts = 1  # that a shard is cut into, to fit in memory

    def _work(self, shards: Sequence[Callable[[], Shard]], worker: int) -> Loss:
        made = [make() for make in shards]

        def attempt() -> Loss:
            self._gradients[worker].zero_()  # of an attempt that failed
            loss = total(self._learn(part, self._views[worker]) for part in self._cut(made))
            return loss._replace(tokens=sum(shard.tokens for shard in made))

        return self._fitting(attempt)

    def _measure(self, shards: Iterable[Shard], weights: Mapping[str, Tensor]) -> Loss:
        ops, whole = Torch(self._config, weights, self._team.dtype, device=self._team.device), list(shards)
        model = Transformer(self._config, ops)
        return self._fitting(
            lambda: total(self._run(model, ops.cross_entropy, None, part) for part in self._cut(whole))
        )

    def _forward_and_back(self, shard: Shard, sums: dict[str, Tensor]) -> Loss:
        torch.manual_seed(shard.seed)
        return self._run(self._learning, self._cross_entropy, sums, shard)

    def _chunk_rows(self, labels: int) -> int:
        return max(ROUND, LOGITS // (self._parts * self._config.last.vocabulary))

    def _cut(self, shards: list[Shard]) -> list[Shard]:
        return [part for shard in shards for part in shard.parts(self._parts)]

    def _fitting(self, attempt: Callable[[], Loss]) -> Loss:
        """The parts' gradients add up to the whole's, so running out of memory costs only speed."""
        while True:
            try:
                with gpu.working(NO_ROOM):
                    return attempt()
            except DeviceMemoryError:
                if self._recipe.batch <= ROUND * self._parts * self._recipe.shards:
                    raise
                self._parts *= 2
                logging.getLogger("regard").info(f"The GPU is full, so it takes each batch in {self._parts} parts.")
