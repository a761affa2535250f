"""Backends: each carries out the operations that the model is written in."""
