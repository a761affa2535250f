"""The model on PyTorch tensors, with gradients."""
