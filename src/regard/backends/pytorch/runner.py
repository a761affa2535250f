"""One batch of sentences on a PyTorch device. Each shape of step is captured once, and then replayed."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from regard.backends.pytorch import gpu
from regard.backends.pytorch.cached import Reading, Rows, Stepping
from regard.backends.pytorch.encoder import alike
from regard.backends.pytorch.ops import Packed, Torch
from regard.backends.pytorch.slots import LEAST_ROWS, Slots, bucket
from regard.step import ALL_LOGITS, CROSS_ATTENTION, Alone, Step


class Answer(NamedTuple):
    best_logits: Tensor
    best: Tensor
    named_logits: Tensor
    rest: Tensor
    logits: Tensor | None
    attention: Tensor | None


def answer(plain: Torch, cache: Tensor, wanted: int, extras: int, inputs: Sequence[Tensor]) -> Answer:
    """All of a step's work on the device. Doing it twice does no harm."""
    counts, named, ancestors, sources = inputs
    tokens, positions, source_ends, named_count = counts.unbind(1)
    ops = Stepping(plain, cache, watching=bool(extras & CROSS_ATTENTION))
    logits = ops.logits(Rows(tokens, positions, ancestors), Rows(tokens[:0], source_ends, sources))

    is_named = torch.arange(named.shape[1], device=named.device) < named_count[:, None]
    bans = torch.zeros_like(named, dtype=torch.float32).masked_fill(is_named, -torch.inf)
    others = logits.to(torch.float32, copy=True).scatter_add_(1, named, bans)
    best_logits, best = others.topk(wanted)
    return Answer(
        best_logits,
        best,
        logits.gather(1, named).float(),
        others.logsumexp(1),
        logits if extras & ALL_LOGITS else None,
        torch.stack(ops.watched, 1) if ops.watched else None,
    )


class TorchRunner(Alone):
    """It takes none of the device's memory before its first step."""

    def __init__(self, ops: Torch, rows: int) -> None:
        self._ops, self._slots = ops, Slots(rows)
        self._admitted: dict[int, list[int]] = {}
        self._cache: Tensor | None = None
        self._graphs: gpu.Graphs | None = None
        self._captured: dict[object, tuple[list[Tensor], Callable[[], object], Answer]] = {}

    def admit(self, lane: int, source: list[int]) -> None:
        if source:
            self._admitted[lane] = source
            self._slots.admit(lane, len(source))

    def forget(self, lane: int) -> None:
        self._admitted.pop(lane, None)
        self._slots.forget(lane)

    def step(self, step: Step, rows: int) -> None:
        inputs, extras = self._inputs(step, rows), int(np.bitwise_or.reduce(step.extras[:rows]))
        wanted = min(step.best.shape[1], self._ops.config.last.vocabulary)
        with gpu.working():
            cache = self._grown_cache()
            self._read(cache)
            _report(self._answer(cache, wanted, extras, inputs), step, rows)

    def _inputs(self, step: Step, rows: int) -> list[NDArray[np.int64]]:
        """For `answer`. The rows that fill up a bucket read and write only slot 0."""
        lanes, has_encoder = step.lanes[:rows], self._ops.config.encoder is not None
        own, read = self._slots.extend(step.parents[:rows], None if has_encoder else lanes), self._slots.read(lanes)
        counts = np.stack([step.tokens[:rows], own.lengths - 1, read.lengths - 1, step.named_count[:rows]], 1)
        sources = read.slots if has_encoder else read.slots[:, :0]
        parts: list[NDArray[np.integer]] = [counts, step.named[:rows], own.slots, sources]
        padded = [np.zeros((bucket(rows, LEAST_ROWS), part.shape[1]), np.int64) for part in parts]
        for array, part in zip(padded, parts, strict=True):
            array[:rows] = part
        return padded

    def _grown_cache(self) -> Tensor:
        ops, old, stack = self._ops, self._cache, self._ops.config.last
        if old is not None and old.shape[1] == self._slots.count:
            return old
        self._captured, self._graphs = {}, gpu.graphs_for(ops.device)  # a graph holds the cache's address
        shape = stack.layers, self._slots.count, 2, stack.heads, stack.d_k
        self._cache = torch.zeros(shape, dtype=ops.dtype, device=ops.device)
        if old is not None:
            self._cache[:, : old.shape[1]].copy_(old)
        return self._cache

    def _read(self, cache: Tensor) -> None:
        lanes, sources, device = np.array(list(self._admitted)), list(self._admitted.values()), self._ops.device
        for group in alike(sources):
            lists = self._slots.read(lanes[group]).slots
            tokens = Packed.joining([sources[index] for index in group], device)
            Reading(self._ops, cache).read(tokens, torch.as_tensor(lists[lists > 0], device=device))
        self._admitted = {}

    def _answer(self, cache: Tensor, wanted: int, extras: int, arrays: list[NDArray[np.int64]]) -> Answer:
        run, given = partial(answer, self._ops, cache, wanted, extras), list(map(torch.from_numpy, arrays))
        if not self._graphs:
            return run([tensor.to(cache.device) for tensor in given])
        if (key := (wanted, extras, *(array.shape for array in arrays))) not in self._captured:
            inputs = [tensor.to(cache.device) for tensor in given]
            self._captured[key] = inputs, *self._graphs.capture(partial(run, inputs))
        inputs, replay, outputs = self._captured[key]
        for kept, tensor in zip(inputs, given, strict=True):
            kept.copy_(tensor)
        replay()
        return outputs


def _report(found: Answer, step: Step, rows: int) -> None:
    """Only candidates cross to the host, and the extras of rows that asked."""

    def fetch(tensor: Tensor) -> NDArray[Any]:
        return tensor[:rows].cpu().numpy()

    best, logits = fetch(found.best), fetch(found.best_logits)
    order = np.arange(rows)[:, None], np.lexsort((best, -logits))  # `topk` leaves ties in any order
    best, logits, width = best[order], logits[order], best.shape[1]
    step.best[:rows] = -1
    step.best[:rows, :width] = np.where((logits > -np.inf) & (np.arange(width) < step.wanted[:rows, None]), best, -1)
    step.best_logits[:rows, :width] = logits
    step.named_logits[:rows], step.rest[:rows] = fetch(found.named_logits), fetch(found.rest)

    for flag, tensor, array in (
        (ALL_LOGITS, found.logits, step.logits),
        (CROSS_ATTENTION, found.attention, step.attention),
    ):
        if tensor is not None:
            asking, width = np.flatnonzero(step.extras[:rows] & flag), min(tensor.shape[-1], array.shape[-1])
            array[asking, ..., :width] = fetch(tensor[torch.from_numpy(asking), ..., :width].float())
