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
from regard.backends.pytorch.ops import IGNORED, Torch
from regard.checkpoints.weights import LOGIT_BIAS
from regard.config import Config
from regard.model import Transformer
from regard.training.batches import ROUND, Shard
from regard.training.optimiser import Optimiser
from regard.training.parameters import BLOCK, Block, Parameters, follows_states
from regard.training.recipe import Recipe
from regard.training.team import Team

LOGITS = 1 << 22  # held at a time on a CPU, so that they stay in the cache


class Loss(NamedTuple):
    total: float = 0  # the labels' negative log-probability
    labels: int = 0
    tokens: int = 0  # that count toward the speed
    correct: int = 0  # labels that were the likeliest token; counted only in validation

    def plus(self, other: "Loss") -> "Loss":
        return _total([self, other])

    @property
    def mean(self) -> float:
        return self.total / max(self.labels, 1)


class Learner:
    def __init__(
        self, config: Config, parameters: Parameters, recipe: Recipe, frozen_token: int | None, team: Team
    ) -> None:
        self.parameters, self.optimiser = parameters, Optimiser(parameters, recipe.updates)
        self._config, self._recipe, self._frozen_token, self._team = config, recipe, frozen_token, team
        self._backend = fused.Fused if team.device.type == "cpu" and fused.fits(config) else Torch
        if self._backend is fused.Fused:
            fused.kernels(team.dtype)

        self._body = [name for name in parameters.leaves if not follows_states(name)]
        # In `transformers`, a translator's bias on the logits is a constant.
        self._top = [name for name in parameters.leaves if follows_states(name) and name != LOGIT_BIAS]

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

    def measure(self, shards: Iterable[Shard], flat: Tensor) -> Loss:
        """The loss of these weights, with no dropout."""
        parameters = self.parameters
        weights = {name: parameters.view(flat, name).to(leaf.dtype) for name, leaf in parameters.leaves.items()}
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
        states, labels = shard.states(model, device), torch.as_tensor(shard.labels, device=device)

        # The logits are never all in memory: each chunk goes forward and back at once.
        # With fewer rows than d_model, the table's gradient would be larger than the logits.
        chunks = -(-len(labels) // max(self._config.d_model, LOGITS // self._config.last.vocabulary))
        rows = -(-len(labels) // (chunks * ROUND)) * ROUND if device.type == "cpu" else len(labels)
        body, top = ([ops.weights[name] for name in names] for names in (self._body, self._top))
        losses, errors, correct = [], [], 0
        for chunk, right in zip(states.detach().split(rows), labels.split(rows), strict=True):
            logits = model.logits(chunk.requires_grad_(sums is not None))
            if sums is None:
                correct += int((logits.argmax(1) == right).sum())
            loss, error = ops.cross_entropy(logits.detach(), right, self._recipe.noise.smoothing)
            losses.append(loss)
            if sums is not None:
                back, *gradients = torch.autograd.grad(logits, [chunk, *top], error)
                _add(sums, self._top, gradients)
                errors.append(back)

        if sums is not None:
            _add(sums, self._body, torch.autograd.grad(states, body, torch.cat(errors)))
        return Loss(float(sum(losses)), int((shard.labels != IGNORED).sum()), shard.tokens, correct)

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
    return Loss(*map(sum, zip(Loss(), *losses, strict=True)))


def _add(sums: dict[str, Tensor], names: Sequence[str], gradients: Sequence[Tensor]) -> None:
    for name, gradient in zip(names, gradients, strict=True):
        if gradient.is_sparse or gradient.numel() <= BLOCK:
            sums[name].add_(gradient)
        else:  # in parts, since PyTorch first makes a float32 copy of what it adds
            rows = max(1, BLOCK * len(gradient) // gradient.numel())
            for total, part in zip(sums[name].split(rows), gradient.split(rows), strict=True):
                total.add_(part)
