"""The CPU kernels. Only the compiler's process imports them, once for each target."""
