"""On a CPU, PyTorch multiplies matrices at nearly the hardware's limit, but spends as long again
on all else. Here norms, dropout, attention and the loss are one compiled pass each.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor

from regard.backends.cpu import targets
from regard.backends.pytorch.ops import Packed, Torch
from regard.config import Config, Stack
from regard.native import library
from regard.ops import Mask

LANES = 16  # no instruction set has more
SOURCES = "backends/cpu backends/pytorch/kernels"


def fits(config: Config) -> bool:
    widths = (config.d_model, *(stack.d_k for stack in config.stacks))
    return all(width % LANES == 0 for width in widths) and config.last.vocabulary >= LANES


@cache
def kernels(dtype: torch.dtype) -> Callable[..., None]:
    """Calls a kernel by name, with contiguous tensors, None, integers and floats."""
    target = targets.Target(
        targets.choose("float32").instructions, "bfloat16" if dtype == torch.bfloat16 else "float32"
    )
    build = target.build._replace(module="regard.backends.pytorch.kernels", folders=SOURCES)
    entry = cache(library.load(build, "the training kernels").function)

    def run(name: str, *arguments: Tensor | int | None, floats: tuple[float, ...] = ()) -> None:
        words = [each.data_ptr() if isinstance(each, Tensor) else each or 0 for each in arguments]
        entry(name, len(words), floats=len(floats))(*words, *floats)

    return run


class Fused(Torch):
    def norm(self, name: str, x: Tensor) -> Tensor:
        gain, bias = self.weights[f"{name}.weight"], self.weights.get(f"{name}.bias")
        return _norm(x, gain, bias, self.config.norm_epsilon)

    def linear(self, name: str, x: Tensor, width: int) -> Tensor:
        if x.dtype != torch.float32 or not torch.backends.mkl.is_available():
            return super().linear(name, x, width)
        return _linear(x, self.weights[f"{name}.weight"], self.weights.get(f"{name}.bias"))

    def attend(
        self,
        name: str,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        *,
        stack: Stack,
        mask: Mask[Packed],
        scale: float,
        bias: str | None,
    ) -> Tensor:
        longest = mask.keys.longest
        added = self.relative_bias(bias, torch.arange(-longest, longest + LANES), mask.causal) if bias else None
        return _attention(query, key, value, added, stack, mask, scale)

    def dropped(self, x: Tensor, seed: int) -> Tensor:
        return _dropout(x, seed, self.rate)

    def cross_entropy(self, logits: Tensor, labels: Tensor, smoothing: float) -> tuple[Tensor, Tensor]:
        losses, scratch = torch.empty(len(labels)), torch.empty(logits.shape[1])
        kernels(logits.dtype)("cross_entropy", logits, labels, losses, scratch, *logits.shape, floats=(smoothing,))
        return losses.sum(), logits


class _Linear(torch.autograd.Function):
    """By oneDNN, as in bfloat16. PyTorch would give float32 to MKL, which leaves AMD's AVX-512 unused."""

    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(x, weight)
        return _product(x, weight.T, bias)

    @staticmethod
    def backward(context: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = context.saved_tensors
        # The left factor is copied if it is transposed, so that should be the smaller.
        dweight = _product(dy.T, x) if dy.numel() <= x.numel() else _product(x.T, dy).T
        return _product(dy, weight), dweight, dy.sum(0) if context.needs_input_grad[2] else None


def _product(a: Tensor, b: Tensor, bias: Tensor | None = None) -> Tensor:
    result: Tensor = torch.ops.mkldnn._linear_pointwise(a, b.T, bias, "none", [], "")
    return result


class _Norm(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, gain: Tensor, bias: Tensor | None, epsilon: float) -> Tensor:
        y, moments = torch.empty_like(x), torch.empty(len(x), 2)
        context.centred = bias is not None
        context.save_for_backward(x, gain, moments)
        kernels(x.dtype)("norm", x, gain, bias, y, moments, *x.shape, context.centred, floats=(epsilon,))
        return y

    @staticmethod
    def backward(context: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        x, gain, moments = context.saved_tensors
        dx, dgain, dbias = torch.empty_like(x), torch.zeros_like(gain), torch.zeros_like(gain)
        kernels(x.dtype)(
            "norm_backward", x, gain, moments, dy.contiguous(), dx, dgain, dbias, *x.shape, context.centred
        )
        return dx, dgain, dbias if context.centred else None, None


class _Dropout(torch.autograd.Function):
    """No mask is kept: the seed makes the same one again."""

    @staticmethod
    def forward(context: Any, x: Tensor, seed: int, rate: float) -> Tensor:
        context.mask, y = (seed, rate), torch.empty_like(x)
        kernels(x.dtype)("dropout", x, y, x.numel(), seed, floats=(rate,))
        return y

    @staticmethod
    def backward(context: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        return _Dropout.forward(context, dy.contiguous(), *context.mask), None, None


class _Attention(torch.autograd.Function):
    """The weights aren't kept either, but computed again, so memory is linear in a sentence's length."""

    @staticmethod
    def forward(
        context: Any,
        q: Tensor,
        k: Tensor,
        v: Tensor,
        bias: Tensor | None,
        stack: Stack,
        mask: Mask[Packed],
        scale: float,
    ) -> Tensor:
        context.save_for_backward(q, k, v, bias)
        context.run, out = partial(_attend, stack, mask, scale), torch.empty_like(q)
        context.run(q, k, v, bias, out, None, None, None, None, backward=False)
        return out

    @staticmethod
    def backward(context: Any, dout: Tensor) -> tuple[Tensor | None, ...]:
        q, k, v, bias = context.saved_tensors
        gradients = (*map(torch.empty_like, (q, k, v)), None if bias is None else torch.zeros_like(bias))
        context.run(q, k, v, bias, dout.contiguous(), *gradients, backward=True)
        return *gradients, None, None, None


def _attend(stack: Stack, mask: Mask[Packed], scale: float, *tensors: Any, backward: bool) -> None:
    queries, keys, bias = mask.queries, mask.keys, tensors[3]
    room = (max(queries.longest, keys.longest, stack.d_k) // LANES + 1) * LANES
    scratch = torch.empty(7, room, room)
    sizes = (len(queries.lengths), stack.heads, stack.d_k, room, 0 if bias is None else bias.shape[1], keys.longest)
    arguments = (*tensors, queries.lengths, keys.lengths, scratch, *sizes, mask.causal, backward)
    kernels(tensors[0].dtype)("attention", *arguments, floats=(scale,))


_linear: Callable[..., Tensor] = _Linear.apply
_norm: Callable[..., Tensor] = _Norm.apply
_dropout: Callable[..., Tensor] = _Dropout.apply
_attention: Callable[..., Tensor] = _Attention.apply
