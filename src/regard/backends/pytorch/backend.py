"""A model made ready for a GPU. It also runs on the CPU, for tests."""

from collections.abc import Callable
from functools import cache

import torch

from regard.backends.pytorch import gpu
from regard.backends.pytorch.encoder import TorchEncoder
from regard.backends.pytorch.ops import Torch
from regard.backends.pytorch.runner import TorchRunner
from regard.config import Config
from regard.parameters import Weights, check_numbers, shapes
from regard.step import NO_PARENT, Step


class TorchBackend:
    seats, leaders = 0, 1
    rows = 512  # so that a step's kernels have more to do than start

    def __init__(self, config: Config, weights: Weights, device: torch.device, dtype: torch.dtype) -> None:
        moved = cache(lambda name: torch.tensor(weights[name]).to(device, dtype))  # tied tables are held once
        with gpu.working("The model doesn't fit in it."):
            tensors = {name: moved(weights.origin(name)) for name in shapes(config)}
            self.config, self.ops = config, Torch(config, tensors, dtype, device=device)

    def runner(self, rows: int) -> TorchRunner:
        return TorchRunner(self.ops, rows)

    def encoder(self) -> TorchEncoder:
        return TorchEncoder(self.ops)


def open_backend(
    name: str, config: Config, weights: Callable[[], Weights], kind: str, precision: str | None
) -> TorchBackend:
    """It runs the model once, so that a GPU that can't is found out while the CPU can still take over."""
    device, stored = gpu.find(kind), weights()
    check_numbers(name, config, stored)
    backend = TorchBackend(config, stored, device, gpu.number_type(device, precision))
    if config.decoder:
        runner, step = backend.runner(1), Step.allocate(1, 1, 1)
        step.parents[0] = NO_PARENT
        runner.admit(0, [0])
        runner.step(step, 1)
    else:
        backend.encoder().encode([[0]], [config.first.layers])
    return backend
