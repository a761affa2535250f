"""Which of a checkpoint's files hold its weights, and the tensors in them."""

from collections.abc import Callable
from pathlib import PurePath

from regard.checkpoints.folder import Folder
from regard.checkpoints.weights.tensors import StoredTensor, index_safetensors
from regard.errors import CheckpointError

SAFETENSORS = "model.safetensors"
WHOLE_FILES = (SAFETENSORS, "pytorch_model.bin")  # the better first
_INDEX = ".index.json"
_ENTRIES = [name + suffix for name in WHOLE_FILES for suffix in ("", _INDEX)]


def entry_file(model: str, has: Callable[[str], bool]) -> str:
    """The weights, or the index of their shards, in the best format that there is."""
    for file in _ENTRIES:
        if has(file):
            return file
    raise CheckpointError(
        f"{model} has no weights that regard reads. Give a model with model.safetensors or pytorch_model.bin."
    )


def has_weights(folder: Folder) -> bool:
    return any(map(folder.has, _ENTRIES))


def shards(folder: Folder, entry: str) -> list[str]:
    if not entry.endswith(_INDEX):
        return [entry]
    with folder.reading(entry):
        files = sorted(set(folder.json(entry)["weight_map"].values()))
        if any(PurePath(file).name != file for file in files):
            raise ValueError("it names a file in another folder")
    return files


def weight_files(folder: Folder) -> list[str]:
    return shards(folder, entry_file(folder.name, folder.has))


def stored_tensors(folder: Folder) -> dict[str, StoredTensor]:
    tensors: dict[str, StoredTensor] = {}
    for file in weight_files(folder):
        with folder.reading(file) as path:
            if path.suffix == ".safetensors":
                tensors |= index_safetensors(path)
            else:
                from regard.checkpoints.weights.torch_pickle import index_torch  # its imports would slow every start

                tensors |= index_torch(path)
    return tensors
