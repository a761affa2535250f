"""The hardware that a run has: this process's cores or GPU and, under `torchrun`, the other processes."""

import ctypes
import os
import platform
from dataclasses import dataclass
from typing import TypeVar, cast

import torch
from torch import Tensor, distributed

from regard.backends.cpu import targets
from regard.cores import usable_cores

Message = TypeVar("Message")

MOST_WORKERS = 8  # more would wait for the GIL, so with more cores each worker takes several


@dataclass(frozen=True)
class Team:
    device: torch.device
    dtype: torch.dtype
    threads: int
    rank: int = 0
    size: int = 1  # processes

    @property
    def leads(self) -> bool:
        return self.rank == 0

    @property
    def workers(self) -> int:
        return min(self.threads, MOST_WORKERS) if self.device.type == "cpu" else 1

    def prepare_worker(self, workers: int) -> None:
        torch.get_num_threads()  # a thread's first call would undo the next line
        torch.set_num_threads(max(1, self.threads // workers))
        torch.set_flush_denormal(True)

    def add_up(self, tensor: Tensor) -> None:
        if self.size > 1:
            distributed.all_reduce(tensor)
