"""The model on PyTorch tensors: for training anywhere, and for inference on a GPU."""
