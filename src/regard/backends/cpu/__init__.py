"""Inference on the CPU, with no PyTorch: the model is recorded once, then replayed by compiled kernels."""
