"""Adam (section 5.3) and, for the layers' matrices, Muon (Jordan et al., 2024), which needs far fewer steps."""

import math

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
        values = parameters.values
        self.momentum, self.variance, self.average = torch.zeros_like(values), torch.zeros_like(values), values.clone()

    def update(self, block: Block, gradient: Tensor, step: int, rate: float, blend: float) -> None:
        """`rate` is a share of the peak rates, and `blend` the new weights' share of the average. Spoils `gradient`."""
        updates, parameters, span = self._updates, self._parameters, block.span
        values, momentum = parameters.values[span], self.momentum[span]
        if block.matrix and updates.muon_rate:
            rows, columns = block.matrix
            ahead = gradient.lerp_(momentum.lerp_(gradient, 1 - MUON_BETA), MUON_BETA)
            direction = orthogonalised(ahead.view(-1, rows, columns), parameters.rounded.dtype)
            rate *= updates.muon_rate
            values.mul_(1 - rate * updates.decay)
            values.view(-1, rows, columns).add_(direction, alpha=-rate * math.sqrt(max(1, rows / columns)))
        else:
            momentum.lerp_(gradient, 1 - BETAS[0])
            deviation = self.variance[span].lerp_(gradient.square_(), 1 - BETAS[1]).sqrt().add_(EPSILON)
            rate *= updates.adam_rate * (block.size if updates.relative else 1)
            if updates.table_decay and block.size < 0.3:
                values.mul_(1 - rate * updates.table_decay)
            values.addcdiv_(momentum, deviation, value=-rate * math.sqrt(1 - BETAS[1] ** step) / (1 - BETAS[0] ** step))
        if blend:
            self.average[span].lerp_(values, blend)
        parameters.rounded[span] = values


def orthogonalised(matrices: Tensor, dtype: torch.dtype) -> Tensor:
    """The nearest orthogonal matrices, roughly, by the Newton-Schulz iteration."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalised(matrices.mT, dtype).mT
    x = (matrices / (torch.linalg.vector_norm(matrices, dim=(1, 2), keepdim=True) + EPSILON)).to(dtype)
    a, b, c = QUINTIC
    for _ in range(ITERATIONS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x
