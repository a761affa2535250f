"""Models as `transformers` saves them, read from a folder or the hub without it and without PyTorch."""

from regard.checkpoints.checkpoint import Checkpoint, open_checkpoint
from regard.checkpoints.opus import open_pair
from regard.checkpoints.tasks import Task
from regard.checkpoints.tokens.tokenizer import Tokenizer

__all__ = ["Checkpoint", "Task", "Tokenizer", "open_checkpoint", "open_pair"]
