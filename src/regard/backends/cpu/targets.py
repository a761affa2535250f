"""The instruction sets that the kernels are compiled for, and the shape of each one's tile."""

import logging
import os
import platform
from dataclasses import dataclass, replace
from typing import Any, Literal, cast

import numpy as np
from llvmlite import binding

from regard.backends.cpu.program import RUN
from regard.errors import UsageError
from regard.native.library import Build, Library, load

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
    short_sums: bool = False  # int8 products are added in 16 bits, and widened only after each run
    signed: bool = False  # the instruction takes signed activations, rather than unsigned


_AVX2 = frozenset({"avx2", "fma", "f16c", "bmi", "bmi2", "lzcnt", "movbe"})
_AVX512 = _AVX2 | {"avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl", "avx512vnni"}

INSTRUCTION_SETS = {  # the fastest first
    each.name: each
    for each in [
        InstructionSet("avx512vnni", "x86-64-v4", "+avx512vnni", _AVX512, lanes=16, rows=6, vectors=4),
        InstructionSet("avxvnni", "x86-64-v3", "+avxvnni", _AVX2 | {"avxvnni"}, lanes=8, rows=6, vectors=2),
        InstructionSet("avx2", "x86-64-v3", "", _AVX2, lanes=8, rows=6, vectors=2, short_sums=True),
        InstructionSet("armdot", "", "+dotprod", frozenset({"ASIMDDP"}), lanes=8, rows=6, vectors=2, signed=True),
        InstructionSet("portable", "", "", frozenset(), lanes=8, rows=3, vectors=2),
    ]
}


@dataclass(frozen=True)
class Target:
    instructions: InstructionSet
    precision: Precision | Literal["bfloat16"]  # the last is for training
    emulated: bool = False  # the same tiles from plain arithmetic, to test them on any CPU

    @property
    def name(self) -> str:
        return f"{self.instructions.name}-{self.precision}" + "-emulated" * self.emulated

    @classmethod
    def named(cls, name: str) -> "Target":
        instructions, precision, *emulated = name.split("-")
        return cls(INSTRUCTION_SETS[instructions], cast(Precision, precision), bool(emulated))

    @property
    def panel(self) -> int:
        """The columns of one tile."""
        return self.instructions.lanes * self.instructions.vectors

    @property
    def stored(self) -> type[np.floating[Any]]:
        """The type of embedding tables, keys and values, which are read far more than computed with."""
        return np.float16 if self.precision == "int8" else np.float32

    def words(self, width: int) -> int:
        return width // 4 if self.precision == "int8" else width

    def run(self, width: int) -> int:
        return RUN if self.precision == "int8" and self.instructions.short_sums else self.words(width)

    @property
    def build(self) -> Build:
        """Of the kernels that run a model."""
        instructions = available()[0] if self.emulated else self.instructions
        return Build(
            "regard.backends.cpu.kernels.replay", "backends/cpu", self.name, instructions.cpu, instructions.features
        )

    def kernels(self) -> Library:
        return load(self.build, f"the {self.precision} kernels")


def available() -> list[InstructionSet]:
    """What this CPU can run."""
    if platform.machine().lower() in ("x86_64", "amd64"):
        features = {name for name, present in binding.get_host_cpu_features().items() if present}
    else:  # LLVM doesn't report Arm's on every system
        extensions = np.show_config(mode="dicts")["SIMD Extensions"]
        features = {*extensions.get("baseline", []), *extensions.get("found", [])}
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
