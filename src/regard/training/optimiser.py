"""Adam (section 5.3) and, for the layers' matrices, Muon (Jordan et al., 2024), which needs far fewer steps."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from regard.training.parameters import Block, Parameters
from regard.training.recipe import Updates

BETAS, EPSILON = (0.9, 0.98), 1e-9
MUON_BETA = 0.95
QUINTIC = (3.4445, -4.775, 2.0315)  # repeated, it takes every singular value to about 1
ITERATIONS = 5


class Optimiser:
    def __init__(self, parameters: Parameters, updates: Updates) -> None:
        self._parameters, self._updates = parameters, updates
        self.adam: Callable[..., None] = adam  # a GPU's learner compiles it
        values = parameters.values
        self.momentum, self.variance, self.average = torch.zeros_like(values), torch.zeros_like(values), values.clone()

    def buffers(self) -> dict[str, Tensor]:
        values = self._parameters.values
        return {"values": values, "average": self.average, "momentum": self.momentum, "variance": self.variance}

    def update(self, block: Block, gradient: Tensor, step: int, share: float) -> None:
        """`share` is of the peak rates. Spoils `gradient`."""
        updates, parameters, span = self._updates, self._parameters, block.span
        values, momentum = parameters.values[span], self.momentum[span]
        rate = share * updates.rates[block.kind] * (block.size if updates.relative else 1)
        if decay := updates.decays.get(block.kind):
            values.mul_(1 - share * decay)

        if block.kind == "matrices" and updates.muon:
            ahead = gradient.lerp_(momentum.lerp_(gradient, 1 - MUON_BETA), MUON_BETA)
            direction = orthogonalised(ahead.view(-1, *block.shape), parameters.rounded.dtype)
            matrices, rate = values.view(direction.shape), rate * math.sqrt(max(block.shape))
            if isinstance(rate, Tensor):
                matrices.addcmul_(direction, rate.view(direction.shape), value=-1)
            else:
                matrices.add_(direction, alpha=-rate)
        else:
            rate = rate * math.sqrt(1 - BETAS[1] ** step) / (1 - BETAS[0] ** step)
            self.adam(values, gradient, momentum, self.variance[span], rate=rate)
        parameters.rounded[span] = values


def adam(values: Tensor, gradient: Tensor, momentum: Tensor, variance: Tensor, rate: float | Tensor) -> None:
    momentum.lerp_(gradient, 1 - BETAS[0])
    variance.lerp_(gradient.square_(), 1 - BETAS[1])
    deviation = torch.sqrt(variance, out=gradient).add_(EPSILON)
    if isinstance(rate, Tensor):
        values.addcdiv_(momentum * rate, deviation, value=-1)
    else:
        values.addcdiv_(momentum, deviation, value=-rate)


def orthogonalised(matrices: Tensor, dtype: torch.dtype) -> Tensor:
    """The nearest orthogonal matrices, roughly, by the Newton-Schulz iteration."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalised(matrices.mT, dtype).mT
    x: Tensor = (matrices / (torch.linalg.vector_norm(matrices, dim=(1, 2), keepdim=True) + EPSILON)).to(dtype)
    a, b, c = QUINTIC
    for _ in range(ITERATIONS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x
