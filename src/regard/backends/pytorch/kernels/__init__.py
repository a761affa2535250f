"""The kernels of `fused`. Only the compiler's process imports them."""

from regard.backends.pytorch.kernels import attention, loss, rows

__all__ = ["attention", "loss", "rows"]
