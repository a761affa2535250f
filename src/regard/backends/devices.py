"""Chooses where a model runs. PyTorch is imported only if a GPU is asked for, or its driver is there."""

import ctypes
import logging
import os
from collections.abc import Callable
from importlib.util import find_spec
from typing import Literal, TypeVar

from regard.config import Config
from regard.errors import CheckpointError, Error, UsageError, first_line
from regard.extras import missing_extra
from regard.parameters import Weights
from regard.step import Backend

Device = Literal["auto", "cpu", "cuda", "mps"]
Precision = Literal["int8", "bfloat16", "float32"]
Made = TypeVar("Made")

DRIVER = "nvcuda.dll" if os.name == "nt" else "libcuda.so.1"


def may_have_cuda() -> bool:
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return False
    try:
        ctypes.CDLL(DRIVER)
    except OSError:
        return False
    return find_spec("torch") is not None


def on_gpu(device: Device, set_up: Callable[[str], Made]) -> Made | None:
    """What `set_up` makes of "cuda" or "mps", or None if the CPU is to do the work.

    `auto` leaves out Apple's GPUs, which nothing yet shows to beat the CPU engine.
    """
    if device == "cpu" or (device == "auto" and not may_have_cuda()):
        return None
    if not find_spec("torch"):
        raise missing_extra(f"--device {device}", "train", only="torch")
    try:
        return set_up("cuda" if device == "auto" else device)
    except CheckpointError:
        raise
    except Exception as error:  # drivers and PyTorch fail in many ways
        cause = first_line(error)
        if device != "auto":
            raise Error(f"Can't use --device {device}: {cause}. --device cpu needs no GPU.") from error
        logging.getLogger("regard").warning(f"Using the CPU, as --device cpu would at once. The GPU failed: {cause}.")
        return None


def gpu_backend(
    name: str, config: Config, weights: Callable[[], Weights], device: Device, precision: Precision | None
) -> Backend | None:
    """None if the model is to run on the CPU engine."""

    def set_up(kind: str) -> Backend:
        from regard.backends.pytorch.backend import open_backend

        return open_backend(name, config, weights, kind, precision)

    if precision == "int8":
        if device in ("cuda", "mps"):
            raise UsageError(f"int8 runs only on the CPU. Leave out --precision, or --device {device}.")
        return None
    backend = on_gpu(device, set_up)
    if backend is None and precision == "bfloat16":
        raise UsageError("bfloat16 runs only on a GPU. Leave out --precision, or name a GPU with --device.")
    return backend
