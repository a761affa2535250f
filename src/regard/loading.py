"""`regard.load`: from a name to a model on a device, in this process or in one that it is sent to."""

import os
from functools import lru_cache
from typing import Any, NamedTuple, get_args

from regard import arguments
from regard.api import Model
from regard.backends.cpu import targets
from regard.backends.cpu.backend import CpuBackend
from regard.backends.devices import Device, Precision, gpu_backend
from regard.checkpoints import Checkpoint, open_checkpoint, open_pair
from regard.checkpoints.folder import Folder
from regard.checkpoints.hub import relocate
from regard.cores import usable_cores
from regard.decoding.batch import compiled_search
from regard.errors import UsageError
from regard.native import library


def load(
    model: str | os.PathLike[str] | None = None,
    *,
    source: str | None = None,
    to: str | None = None,
    precision: Precision | None = None,
    device: Device = "auto",
    threads: int | None = None,
) -> Model:
    """Loads a Hugging Face name or a folder or, with neither, OPUS-MT's model from `source` to `to`.

    `source` and `to` also become the defaults of `translate`. `threads` defaults to all usable cores,
    and `precision` to the device's best.
    """
    arguments.choice("precision", "int8" if precision is None else precision, get_args(Precision))
    arguments.choice("device", device, get_args(Device))
    threads = arguments.count("threads", threads, most=1024)
    arguments.languages(source, to)
    if model is not None:
        if not isinstance(model, str | os.PathLike):
            raise UsageError(f"A model is a name or a folder, not {model!r}.")
        checkpoint = open_checkpoint(model)
    elif source and to:
        checkpoint = open_pair(source, to)
    else:
        raise UsageError("Name a model (-m), or both languages (--from and --to) to get OPUS-MT's model for the pair.")
    if to:
        checkpoint.task(source, to)  # a wrong language is reported before the slow part
    recipe = _Recipe(checkpoint.folder, checkpoint.fingerprint, precision, device, threads, source, to)
    loaded = _make(checkpoint, recipe)
    return loaded if isinstance(loaded.backend, CpuBackend) else _Travelling(recipe, loaded)


class _Recipe(NamedTuple):
    """What was asked for, so that each process chooses its own device and threads."""

    folder: Folder
    fingerprint: str  # so that a worker doesn't keep using weights that have since been replaced
    precision: Precision | None
    device: Device
    threads: int | None
    source: str | None
    to: str | None


def _make(checkpoint: Checkpoint, recipe: _Recipe) -> Model:
    config, threads = checkpoint.config, recipe.threads or usable_cores()
    if not (backend := gpu_backend(checkpoint.name, config, checkpoint.weights, recipe.device, recipe.precision)):
        target = targets.choose("float32" if recipe.precision == "float32" else "int8")
        with library.meanwhile(compiled_search):
            backend = CpuBackend(config, checkpoint.weights, checkpoint.path, checkpoint.fingerprint, target, threads)
    model = Model(checkpoint, backend, threads, recipe.source, recipe.to)
    model.pickled = _Travelling, (recipe,)
    return model


@lru_cache(4)
def _received(recipe: _Recipe, process: int) -> Model:
    """A worker unpickles the same model for every task, and loads it once."""
    return _make(Checkpoint(relocate(recipe.folder)), recipe)


class _Travelling(Model):
    """A model that was unpickled, or is on a GPU, which a forked child can't inherit.

    Each process loads it on first use. A failure while unpickling would hang a `multiprocessing.Pool`.
    """

    def __init__(self, recipe: _Recipe, loaded: Model | None = None) -> None:
        self._recipe, self.pickled = recipe, (_Travelling, (recipe,))
        self._by_process = {os.getpid(): loaded} if loaded else {}

    def __getattr__(self, name: str) -> Any:
        if (process := os.getpid()) not in self._by_process:
            self._by_process[process] = _received(self._recipe, process)
        return getattr(self._by_process[process], name)
