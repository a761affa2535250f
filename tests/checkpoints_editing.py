"""Ways to alter a copy of a checkpoint."""

import json
import shutil

import safetensors.torch
import torch


def copy(folder, tmp_path):
    return shutil.copytree(folder, tmp_path / "model")


def edit_json(path, **changes):
    """A value of `...` removes the key."""
    content = json.loads(path.read_bytes()) | changes
    path.write_text(json.dumps({key: value for key, value in content.items() if value is not ...}))


def read_tensors(folder):
    return safetensors.torch.load((folder / "model.safetensors").read_bytes())


def write_tensors(folder, tensors):
    safetensors.torch.save_file(tensors, folder / "model.safetensors", metadata={"format": "pt"})


def write_pickle(folder, content, zipped):
    (folder / "model.safetensors").unlink(missing_ok=True)
    torch.save(content, folder / "pytorch_model.bin", _use_new_zipfile_serialization=zipped)
    return folder / "pytorch_model.bin"
