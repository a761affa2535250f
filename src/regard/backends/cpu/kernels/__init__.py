"""The CPU kernels. Only the compiler's process imports them, once for each target."""

from regard.backends.cpu.kernels import replay

__all__ = ["replay"]
