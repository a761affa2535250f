"""All that talks to a GPU's driver. The rest of this package runs alike on the CPU, where it is tested."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from regard.errors import Error
from regard.step import DeviceMemoryError

Outputs = TypeVar("Outputs")

# Not cuDNN's, which is compiled anew for each shape.
ATTENTION = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]

_turn = threading.RLock()  # a process can capture only one graph at a time, and must not synchronise meanwhile


def find(kind: str, index: int | None = None) -> torch.device:
    """Without an index, PyTorch's current GPU."""
    if kind == "mps":
        if not torch.backends.mps.is_available():
            raise Error("PyTorch finds no Apple GPU")
        return torch.device("mps")
    if not torch.backends.cuda.is_built():
        raise Error(f"PyTorch {torch.__version__} was built without CUDA, so install a build that has it")
    if not torch.cuda.is_available():
        raise Error("PyTorch finds no CUDA GPU, so check nvidia-smi and CUDA_VISIBLE_DEVICES")
    if index is not None and index >= torch.cuda.device_count():
        raise Error(f"this machine has more processes than its {torch.cuda.device_count()} GPUs")
    return torch.device("cuda", torch.cuda.current_device() if index is None else index)


def number_type(device: torch.device, precision: str | None) -> torch.dtype:
    """Never float16, in which T5's activations overflow."""
    if precision is None and device.type == "cuda" and not torch.cuda.is_bf16_supported(including_emulation=False):
        return torch.float32
    return torch.float32 if precision == "float32" else torch.bfloat16


@contextmanager
def out_of_memory(remedy: str) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if isinstance(error, torch.OutOfMemoryError) or "out of memory" in str(error):  # MPS has no class for it
            raise DeviceMemoryError(f"The GPU is out of memory. {remedy}") from error
        raise


@contextmanager
def working(remedy: str = "Free some, or use a narrower --beam, a shorter text or --device cpu.") -> Iterator[None]:
    """Around any use of a model."""
    with _turn, sdpa_kernel(ATTENTION), out_of_memory(remedy):
        yield


class Graphs:
    """CUDA graphs that share their memory, so one's outputs last only until another is replayed."""

    def __init__(self, device: torch.device) -> None:
        self._stream, self._pool = _side_stream(device), torch.cuda.graph_pool_handle()

    def capture(self, run: Callable[[], Outputs]) -> tuple[Callable[[], object], Outputs]:
        """A call that repeats the kernels of `run`, and the tensors that they write."""
        graph, stream = torch.cuda.CUDAGraph(), self._stream
        torch.cuda.synchronize(stream.device)
        with torch.cuda.device(stream.device), torch.cuda.stream(stream):
            run()  # libraries set themselves up on first use, which can't be captured
            with torch.cuda.graph(graph, self._pool, stream, capture_error_mode="thread_local"):
                outputs = run()
        return graph.replay, outputs


def graphs_for(device: torch.device) -> Graphs | None:
    return Graphs(device) if device.type == "cuda" else None


@cache
def _side_stream(device: torch.device) -> torch.cuda.Stream:
    """Only one, since cuBLAS keeps a workspace for each."""
    return torch.cuda.Stream(device)
