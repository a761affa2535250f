"""One step of training: each worker finds the gradient of its shards, and then they share the update.

Workers are threads with a core each. A small model's operations are too brief to be split among
cores, but long enough that the GIL is mostly free.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from regard.backends.pytorch import fused
from regard.backends.pytorch.ops import IGNORED, Packed, Torch
from regard.checkpoints.weights.stored import LOGIT_BIAS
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

    @property
    def mean(self) -> float:
        return self.total / max(self.labels, 1)


class Learner:
    def __init__(
        self, config: Config, parameters: Parameters, recipe: Recipe, frozen_token: int | None, team: Team
    ) -> None:
        self.parameters, self.optimiser = parameters, Optimiser(parameters, recipe.updates)
        self._config, self._recipe, self._frozen_token, self._team = config, recipe, frozen_token, team
        self._backend = fused.Fused if not team.on_gpu and fused.fits(config) else Torch
        if self._backend is fused.Fused:
            fused.kernels(team.dtype)

        self._blocks = parameters.blocks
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
            return self._work(shards[worker :: len(self._views)], worker)

        def update(block: Block) -> None:
            gradient = self._gather(block) if self._team.size == 1 else self._gradients[0][block.span]
            self.optimiser.update(block, gradient, step, rate)
            gradient.zero_()

        loss = total(self._pool.map(work, range(len(self._views))))
        if self._team.size > 1:
            list(self._pool.map(self._gather, self._blocks))
            self._team.add_up(self._gradients[0])
        list(self._pool.map(update, self._blocks))
        return loss

    def measure(self, shards: Iterable[Shard], flat: Tensor) -> Loss:
        """The loss of these weights, with no dropout."""
        parameters = self.parameters
        weights = {name: parameters.view(flat, name).to(leaf.dtype) for name, leaf in parameters.leaves.items()}
        return self._measure(shards, weights)

    def _measure(self, shards: Iterable[Shard], weights: Mapping[str, Tensor]) -> Loss:
        ops = self._backend(self._config, weights, self._team.dtype)
        run = partial(self._run, Transformer(self._config, ops), ops.cross_entropy, None)
        return total(self._pool.map(run, shards))

    def _work(self, shards: Sequence[Callable[[], Shard]], worker: int) -> Loss:
        return total(self._learn(make(), self._views[worker]) for make in shards)

    def _learn(self, shard: Shard, sums: dict[str, Tensor]) -> Loss:
        loss = self._forward_and_back(shard, sums)
        if self._frozen_token is not None:
            for name in ("decoder.embedding.weight", "decoder.logits.weight"):
                sums[name][self._frozen_token] = 0
        return loss

    def _forward_and_back(self, shard: Shard, sums: dict[str, Tensor]) -> Loss:
        weights, noise = self.parameters.leaves, self._recipe.noise
        ops = self._backend(self._config, weights, self._team.dtype, noise.dropout, shard.seed)
        return self._run(Transformer(self._config, ops), ops.cross_entropy, sums, shard)

    def _chunk_rows(self, labels: int) -> int:
        """With fewer rows than d_model, the table's gradient would be larger than the logits."""
        chunks = -(-labels // max(self._config.d_model, LOGITS // self._config.last.vocabulary))
        return -(-labels // (chunks * ROUND)) * ROUND

    def _run(
        self,
        model: Transformer[Tensor, Packed],
        cross_entropy: Callable[[Tensor, Tensor, float], tuple[Tensor, Tensor]],
        sums: dict[str, Tensor] | None,
        shard: Shard,
    ) -> Loss:
        """Adds the gradients to `sums`, if given."""
        device = self._team.device
        labels, states = torch.as_tensor(shard.labels, device=device), shard.states(model, device)

        # The logits are never all in memory: each chunk goes forward and back at once.
        rows = self._chunk_rows(len(labels))
        body, top = ([self.parameters.leaves[name] for name in names] for names in (self._body, self._top))
        losses, errors, correct = [], [], 0
        for chunk, right in zip(states.detach().split(rows), labels.split(rows), strict=True):
            logits = model.logits(chunk.requires_grad_(sums is not None))
            if sums is None:
                correct += int((logits.argmax(1) == right).sum())
            loss, error = cross_entropy(logits.detach(), right, self._recipe.noise.smoothing)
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


def total(losses: Iterable[Loss]) -> Loss:
    return Loss(*map(sum, zip(Loss(), *losses, strict=True)))


def _add(sums: dict[str, Tensor], names: Sequence[str], gradients: Sequence[Tensor]) -> None:
    for name, gradient in zip(names, gradients, strict=True):
        if gradient.is_sparse or gradient.numel() <= BLOCK or not gradient.is_cpu:
            sums[name].add_(gradient)
        else:  # in parts, since PyTorch first makes a float32 copy of what it adds
            rows = max(1, BLOCK * len(gradient) // gradient.numel())
            for kept, part in zip(sums[name].split(rows), gradient.split(rows), strict=True):
                kept.add_(part)
