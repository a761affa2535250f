"""One step of training: each worker finds the gradient of its shards, and then they share the update.

Workers are threads with a core each. A small model's operations are too brief to be split among
cores, but long enough that the GIL is mostly free.
"""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from regard.backends.pytorch import fused
from regard.backends.pytorch.ops import IGNORED, Packed, Torch
from regard.config import Config
from regard.model import Transformer
from regard.training.batches import ROUND, Shard
from regard.training.optimiser import Optimiser
from regard.training.parameters import Block, Parameters
from regard.training.recipe import Recipe
from regard.training.team import Team

LOGITS = 1 << 22  # held at a time on a CPU, so that they stay in the cache
LEAST_ROWS = 256  # fewer would spend their time reading the vocabulary's table


class Loss(NamedTuple):
    total: float = 0  # the labels' negative log-probability
    tokens: int = 0

    def plus(self, other: "Loss") -> "Loss":
        return Loss(self.total + other.total, self.tokens + other.tokens)

    @property
    def mean(self) -> float:
        return self.total / max(self.tokens, 1)


class Learner:
    def __init__(
        self, config: Config, parameters: Parameters, recipe: Recipe, frozen_token: int | None, team: Team
    ) -> None:
        self.parameters, self.optimiser = parameters, Optimiser(parameters, recipe.updates)
        self._config, self._recipe, self._frozen_token, self._team = config, recipe, frozen_token, team
        self._backend = fused.Fused if team.device.type == "cpu" and fused.fits(config) else Torch
        if self._backend is fused.Fused:
            fused.kernels(team.dtype)

        workers = max(1, min(team.workers, recipe.shards // team.size))
        self._pool = ThreadPoolExecutor(workers, "regard-train", team.prepare_worker, (workers,))
        self._gradients = [torch.zeros_like(parameters.values) for _ in range(workers)]
        self._views = [{name: parameters.view(flat, name) for name in parameters.leaves} for flat in self._gradients]

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    @property
    def average(self) -> Tensor:
        return self.optimiser.average

    def is_finite(self) -> bool:
        return bool(self.parameters.values.sum().isfinite())

    def state(self) -> dict[str, dict[str, Tensor]]:
        return {name: self.parameters.split(flat) for name, flat in self.optimiser.buffers().items()}

    def restore(self, state: dict[str, dict[str, Tensor]] | None) -> None:
        """With no state, it goes back to the first weights."""
        parameters = self.parameters
        for name, flat in self.optimiser.buffers().items():
            if state or name in ("values", "average"):
                flat.copy_(parameters.joined(state[name] if state else parameters.initial))
            else:
                flat.zero_()
        parameters.rounded.copy_(parameters.values)

    def step(self, shards: Sequence[Callable[[], Shard]], step: int, rate: float) -> Loss:
        """Learns from this process's shards, and returns their loss."""

        def work(worker: int) -> Loss:
            return _total(self._learn(make(), self._views[worker]) for make in shards[worker :: len(self._views)])

        def update(block: Block) -> None:
            gradient = self._gather(block) if self._team.size == 1 else self._gradients[0][block.span]
            self.optimiser.update(block, gradient, step, rate)
            gradient.zero_()

        loss = _total(self._pool.map(work, range(len(self._views))))
        if self._team.size > 1:
            list(self._pool.map(self._gather, self.parameters.blocks))
            self._team.add_up(self._gradients[0])
        list(self._pool.map(update, self.parameters.blocks))
        return loss

    def measure(self, shards: Iterable[Shard]) -> Loss:
        """The loss of the averaged weights, with no dropout."""
        parameters, average = self.parameters, self.average
        weights = {name: parameters.view(average, name).to(leaf.dtype) for name, leaf in parameters.leaves.items()}
        ops = self._backend(self._config, weights, self._team.dtype)
        return _total(self._pool.map(partial(self._run, ops, None), shards))

    def _learn(self, shard: Shard, sums: dict[str, Tensor]) -> Loss:
        weights, noise = self.parameters.leaves, self._recipe.noise
        ops = self._backend(self._config, weights, self._team.dtype, noise.dropout, shard.seed)
        loss = self._run(ops, sums, shard)
        if self._frozen_token is not None:
            for name in ("decoder.embedding.weight", "decoder.logits.weight"):
                sums[name][self._frozen_token] = 0
        return loss

    def _run(self, ops: Torch, sums: dict[str, Tensor] | None, shard: Shard) -> Loss:
        """Adds the gradients to `sums`, if given."""
        model, device = Transformer(self._config, ops), self._team.device
        source, target = Packed.of(*shard.source, device), Packed.of(*shard.target, device)
        states = model.decode(target, source, model.encode(source))
        labels = torch.as_tensor(shard.labels, device=device)

        # The logits are never all in memory: each chunk goes forward and back at once.
        chunks = -(-len(labels) // max(LEAST_ROWS, LOGITS // self._config.last.vocabulary))
        rows = -(-len(labels) // (chunks * ROUND)) * ROUND if device.type == "cpu" else len(labels)
        losses, errors = [], []
        for chunk, right in zip(states.detach().split(rows), labels.split(rows), strict=True):
            logits = model.logits(chunk.requires_grad_(sums is not None))
            loss, error = ops.cross_entropy(logits.detach(), right, self._recipe.noise.smoothing)
            losses.append(loss)
            if sums is not None:
                back, table = torch.autograd.grad(logits, [chunk, ops.weights["decoder.logits.weight"]], error)
                sums["decoder.logits.weight"].add_(table)
                errors.append(back)

        if sums is not None:
            names = [name for name in sums if not name.startswith("decoder.logits")]
            gradients = torch.autograd.grad(states, [ops.weights[name] for name in names], torch.cat(errors))
            for name, gradient in zip(names, gradients, strict=True):
                sums[name].add_(gradient)
        return Loss(float(sum(losses)), int((shard.labels != IGNORED).sum()))

    def _gather(self, block: Block) -> Tensor:
        """Moves the workers' gradients into the first's. Added in pairs, they round as they would between processes."""
        parts = [flat[block.span] for flat in self._gradients]
        while len(parts) > 1:
            for kept, moved in zip(parts[::2], parts[1::2], strict=False):
                kept += moved
                moved.zero_()
            parts = parts[::2]
        return parts[0]


def _total(losses: Iterable[Loss]) -> Loss:
    totals, counts = zip(Loss(), *losses, strict=True)
    return Loss(sum(totals), sum(counts))
