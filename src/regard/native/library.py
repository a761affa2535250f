"""Compiles a module once, caches its object code, and links that into this process."""

import ctypes
import json
import logging
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, Literal, NamedTuple

import llvmlite
import numpy as np
from llvmlite import binding
from numpy.typing import NDArray

from regard.cache import cached, digest, source_digest
from regard.errors import Error

VARIANT = "REGARD_VARIANT"  # the environment variable in which a module finds its `Build.variant`

_CHILD = "import sys; from regard.native import compiler, library; library.die_with({}); compiler.main(*sys.argv[1:])"


class Build(NamedTuple):
    module: str
    folders: str  # all that it imports from, besides this one, within the package and set apart by spaces
    variant: str = ""
    cpu: str = ""  # LLVM's names; by default, what every CPU of this architecture has
    features: str = ""
    triple: str = binding.get_process_triple()

    def machine(self) -> Any:
        binding.initialize_native_target()
        binding.initialize_native_asmprinter()
        target = binding.Target.from_triple(self.triple)
        relocation = "static" if target.name.startswith("x86") else "default"
        return target.create_target_machine(self.cpu, self.features, opt=3, reloc=relocation, jit=True)

    def compile(self, output: Literal["object", "assembly"] = "object") -> bytes:
        # A user's settings for Numba aren't meant for this.
        environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
        environment |= {VARIANT: self.variant, "PYTHONPATH": os.pathsep.join(map(str, sys.path))}
        command = [sys.executable, "-P", "-c", _CHILD.format(os.getpid()), output, json.dumps(self)]
        child = subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, check=False)
        if child.returncode < 0:
            raise Error(
                f"The compiler was stopped ({signal.strsignal(-child.returncode)}). "
                "Check that there is 1 GB of free memory, and try again."
            )
        if child.returncode:
            raise RuntimeError(f"Compiling {self.module} failed:\n{child.stderr.decode(errors='replace')}")
        return child.stdout

    def version(self) -> str:
        """Changes with any source that the module can import."""
        patterns = [f"{folder}/**/*.py" for folder in (*self.folders.split(), "native")]
        return digest(llvmlite.__version__, source_digest(*patterns, "step.py"))


class Library:
    def __init__(self, build: Build, purpose: str) -> None:
        @cache  # a full disk has it asked for again
        def make() -> list[tuple[str, NDArray[Any]]]:
            logging.getLogger("regard").info(f"Compiling {purpose} for this CPU. This happens once.")
            return [("code", np.frombuffer(build.compile(), np.uint8))]

        code = cached(f"code-{digest(build, __file__)}", build.version(), make)["code"]
        self._linker = binding.create_mcjit_compiler(binding.parse_assembly(""), build.machine())
        self._linker.add_object_file(binding.ObjectFileRef.from_data(code.tobytes()))
        self._linker.finalize_object()

    def function(self, name: str, arguments: int, brief: bool = False, floats: int = 0) -> Callable[..., int]:
        """An entry, on integers and addresses, then floats. It lets go of the GIL, unless too brief for that to pay."""
        prototype = ctypes.PYFUNCTYPE if brief else ctypes.CFUNCTYPE
        signature = prototype(*[ctypes.c_int64] * (1 + arguments), *[ctypes.c_double] * floats)
        function = signature(self._linker.get_function_address(name))
        vars(function)["library"] = self  # an address alone wouldn't keep the code in memory
        return function


load = cache(Library)


@contextmanager
def meanwhile(*loads: Callable[[], object]) -> Iterator[None]:
    """Loads libraries while the block runs, so that a first run compiles them on the other cores."""
    failures: list[Exception] = []

    def attempt(load: Callable[[], object]) -> None:
        try:
            load()
        except Exception as error:
            failures.append(error)

    # An executor would refuse the work once the main thread has ended.
    threads = [threading.Thread(target=attempt, args=[load], name="regard-load") for load in loads]
    for thread in threads:
        thread.start()
    yield  # a failure in the block is reported at once
    for thread in threads:
        thread.join()
    if failures:
        raise failures[0]


@cache
def die_with(parent: int) -> None:
    """Ends this process soon after its parent, which has no chance to see to that if it is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    if os.name == "posix":  # on Windows, a launcher may stand between the two, and an orphan keeps its parent's id
        threading.Thread(target=watch, name="regard-parent", daemon=True).start()
