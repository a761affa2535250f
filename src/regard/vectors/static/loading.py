"""`regard.load_words`."""

import os
from pathlib import Path

from regard.checkpoints import open_checkpoint
from regard.errors import CheckpointError, UsageError
from regard.vectors.static.formats import read_vectors
from regard.vectors.static.space import WordVectors
from regard.vectors.static.table import input_table


def load_words(source: str | os.PathLike[str]) -> WordVectors:
    """Opens a word2vec, GloVe or FastText file, or the input table of a model: a folder or a Hugging Face name."""
    if not isinstance(source, str | os.PathLike):
        raise UsageError(f"Give a file of word vectors or a model's name, not {type(source).__name__}.")
    path = Path(os.path.expanduser(source))  # noqa: PTH111 (Path.expanduser raises on an unknown user)
    if os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on a name that is too long)
        return read_vectors(path)
    if path.suffix.lower() in (".bin", ".gz", ".txt", ".vec") and not os.path.isdir(path):  # noqa: PTH112
        raise CheckpointError(f"There is no file {path}. Check the path.")
    return input_table(open_checkpoint(source))
