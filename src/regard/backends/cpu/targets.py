"""The instruction sets that the kernels are compiled for, and the shape of each one's tile."""

import logging
import os
import platform
import sys
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from llvmlite import binding

from regard.errors import UsageError
from regard.native.library import Build

Precision = Literal["int8", "float32"]


@dataclass(frozen=True)
class InstructionSet:
    name: str
    cpu: str  # LLVM's names for what the code may use
    features: str
    needs: frozenset[str]
    lanes: int  # 32-bit numbers in a vector
    rows: int  # a tile's sums, rows by vectors, stay in registers
    vectors: int
    run: int = 0  # how many int8 products are added in 16 bits, where they could overflow
    weight_offset: int = 0  # added to int8 weights, for an instruction that takes them unsigned


_AVX2 = frozenset({"avx2", "fma", "f16c", "bmi", "bmi2", "lzcnt", "movbe"})
_AVX512 = _AVX2 | {"avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl", "avx512vnni"}

INSTRUCTION_SETS = {  # the fastest first
    each.name: each
    for each in [
        InstructionSet("avx512vnni", "x86-64-v4", "+avx512vnni", _AVX512, lanes=16, rows=6, vectors=4),
        InstructionSet("avxvnni", "x86-64-v3", "+avxvnni", _AVX2 | {"avxvnni"}, lanes=8, rows=6, vectors=2),
        InstructionSet("avx2", "x86-64-v3", "", _AVX2, lanes=8, rows=4, vectors=2, run=4),
        InstructionSet("armdot", "", "+dotprod", frozenset({"dotprod"}), lanes=8, rows=6, vectors=2, weight_offset=128),
        InstructionSet("portable", "", "", frozenset(), lanes=8, rows=3, vectors=2),
    ]
}


@dataclass(frozen=True)
class Target:
    instructions: InstructionSet
    precision: Precision
    emulated: bool = False  # the same tiles from plain arithmetic, to test them on any CPU

    @property
    def name(self) -> str:
        return f"{self.instructions.name}-{self.precision}" + "-emulated" * self.emulated

    @classmethod
    def named(cls, name: str) -> "Target":
        instructions, precision, *emulated = name.split("-")
        return cls(INSTRUCTION_SETS[instructions], "int8" if precision == "int8" else "float32", bool(emulated))

    @property
    def panel(self) -> int:
        """The columns of one tile."""
        return self.instructions.lanes * self.instructions.vectors

    @property
    def stored(self) -> type[np.floating[Any]]:
        """The type of embedding tables, keys and values, which are read far more than computed with."""
        return np.float16 if self.precision == "int8" else np.float32

    @property
    def build(self) -> Build:
        instructions = available()[0] if self.emulated else self.instructions
        return Build("regard.backends.cpu.kernels", self.name, instructions.cpu, instructions.features)


def available() -> list[InstructionSet]:
    """What this CPU can run."""
    if sys.platform == "darwin" and platform.machine() == "arm64":
        features = {"dotprod"}  # all of Apple's chips have it, but LLVM lists no features for them
    else:
        try:
            features = {name for name, present in binding.get_host_cpu_features().items() if present}
        except RuntimeError:
            features = set()
    return [each for each in INSTRUCTION_SETS.values() if each.needs <= features]


def choose(precision: Precision) -> Target:
    choices = {each.name: each for each in available()}
    name = os.environ.get("REGARD_INSTRUCTIONS") or next(iter(choices))
    if name not in choices:
        raise UsageError(f"REGARD_INSTRUCTIONS is {name!r}, but this CPU can run only: {', '.join(choices)}.")
    target = Target(choices[name], precision)
    if name == "portable" and precision == "int8":
        logging.getLogger("regard").info("This CPU has no fast int8 instructions, so the model runs in float32.")
        return replace(target, precision="float32")
    return target
