"""The hardware that a run has: this process's cores or GPU and, under `torchrun`, the other processes."""

import ctypes
import io
import logging
import os
import platform
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import TypeVar

import torch
from torch import Tensor, distributed

from regard.backends.cpu import targets
from regard.backends.devices import Device, on_gpu
from regard.backends.pytorch import gpu
from regard.cores import usable_cores
from regard.errors import Error, UsageError

Message = TypeVar("Message")

MOST_WORKERS = 8  # more would wait for the GIL, so with more cores each worker takes several
PATIENCE = 15  # seconds for a process that has failed to say why; torchrun then ends the others
WAIT = timedelta(hours=6)  # for another process: tokenising can take long
NO_ROOM = "Free some, and run the same command again. Or use a smaller --size, or --device cpu."


class _AbandonedError(Error):
    """Another process has stopped."""


@dataclass(frozen=True)
class Team:
    device: torch.device
    dtype: torch.dtype
    threads: int
    rank: int = 0
    size: int = 1  # processes
    gpus: "distributed.ProcessGroup | None" = None  # sums gradients; all else travels between the CPUs

    @property
    def on_gpu(self) -> bool:
        return self.device.type != "cpu"

    @property
    def leads(self) -> bool:
        """The leader keeps the clock and the files."""
        return self.rank == 0

    @property
    def workers(self) -> int:
        return 1 if self.on_gpu else min(self.threads, MOST_WORKERS)

    def prepare_worker(self, workers: int) -> None:
        torch.get_num_threads()  # a thread's first call would undo the next line
        torch.set_num_threads(max(1, self.threads // workers))
        torch.set_flush_denormal(True)
        if self.device.type == "cuda":
            torch.cuda.set_device(self.device)  # each thread has its own

    def speed(self) -> float:
        """Multiply-adds a second in large products, of all processes together."""
        side, units = (4096, 1) if self.on_gpu else (512, self.threads)
        a, times = torch.ones(side, side, dtype=self.dtype, device=self.device), []
        for _ in range(12):
            start = time.perf_counter()
            a.mm(a)[0, 0].item()
            times.append(time.perf_counter() - start)
        return side**3 / min(times) * units * self.size

    def share(self, count: int) -> range:
        """This process's part of `range(count)`. Parts are uneven if a run resumes with other processes."""
        return range(count * self.rank // self.size, count * (self.rank + 1) // self.size)

    def add_up(self, tensor: Tensor) -> Tensor:
        """Replaces it, in every process, with the sum of all."""
        if self.size > 1:
            with _together():
                distributed.all_reduce(tensor, group=None if tensor.is_cpu else self.gpus)
        return tensor

    def totals(self, *numbers: float) -> list[float]:
        """Each summed over all processes."""
        return self.add_up(torch.tensor(numbers, dtype=torch.float64)).tolist()

    def from_leader(self, make: Callable[[], Message]) -> Message:
        """Only the leader calls `make`. The others wait for what it returns."""
        if self.size == 1:
            return make()
        box = [io.BytesIO()]
        if self.leads:
            torch.save(make(), box[0])  # pickle alone would send a whole buffer again for each view of it
        with _together():
            distributed.broadcast_object_list(box)
        box[0].seek(0)
        message: Message = torch.load(box[0], weights_only=False)
        return message


@contextmanager
def assemble(device: Device, precision: str | None, threads: int | None) -> Iterator[Team]:
    threads = threads or max(1, usable_cores() // int(os.environ.get("LOCAL_WORLD_SIZE", 1)))
    rank, size = (
        (int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])) if distributed.is_torchelastic_launched() else (0, 1)
    )
    joining, usual_threads = size > 1 and not distributed.is_initialized(), torch.get_num_threads()
    if joining:
        distributed.init_process_group("gloo", timeout=WAIT)
    _keep_freed_memory()
    torch.set_num_threads(1)  # or idle OpenMP threads would spin on the workers' cores
    try:
        with torch.inference_mode(False), gpu.out_of_memory(NO_ROOM):  # the caller may be in inference mode
            yield _equipped(Team(torch.device("cpu"), torch.float32, threads, rank, size), device, precision)
    except _AbandonedError:
        time.sleep(PATIENCE)
        raise
    finally:
        torch.set_num_threads(usual_threads)
        if joining:
            distributed.destroy_process_group()


def _equipped(team: Team, device: Device, precision: str | None) -> Team:
    """With a GPU if every process has one, and the best type of number."""

    def set_up(kind: str) -> Team:
        if kind == "mps" and team.size > 1:
            raise Error("an Apple GPU takes one process, so leave out torchrun")
        found = gpu.find(kind, int(os.environ["LOCAL_RANK"]) if team.size > 1 else None)
        equipped = replace(team, device=found, dtype=gpu.number_type(found, precision))
        equipped.speed()  # a GPU that PyTorch has no kernels for fails here
        return equipped

    equipped = on_gpu(device, set_up)
    (with_gpus,) = team.totals(equipped is not None)
    if equipped and with_gpus == team.size:
        if team.size == 1:
            return equipped
        torch.cuda.set_device(equipped.device)
        return replace(equipped, gpus=distributed.new_group(backend="nccl", timeout=WAIT))
    if with_gpus and device != "auto":
        raise Error("Some processes of this run have no GPU. Give them all the same --device.")
    if with_gpus and team.leads:
        logging.getLogger("regard").warning("Using the CPU, since not every process has a GPU of its own.")
    if precision == "bfloat16" and not has_bfloat16():
        raise UsageError("This CPU has no bfloat16 instructions, and emulating them is very slow. Use float32.")
    return replace(team, dtype=torch.bfloat16) if precision != "float32" and has_bfloat16() else team


def has_bfloat16() -> bool:
    """PyTorch would also emulate it, 30 times slower."""
    wide = targets.choose("float32").instructions.name == "avx512vnni"
    return wide and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


@contextmanager
def _together() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise _AbandonedError(
            "Another process of this run has stopped. Mend its fault, and run the same command again."
        ) from error


def _keep_freed_memory() -> None:
    """glibc would hand each step's tensors back to the system, and take them again a page at a time."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, top_pad, mmap_threshold = -1, -2, -3
        for option, size in {trim_threshold: 1 << 28, top_pad: 1 << 26, mmap_threshold: 1 << 25}.items():
            ctypes.CDLL(None).mallopt(option, size)
