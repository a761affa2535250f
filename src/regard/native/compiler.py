"""The child process: imports a module, which Numba turns into LLVM's language, and prints machine code."""

import gc
import importlib
import json
import sys
from typing import Any

from llvmlite import binding
from numba.core import codegen, registry

from regard.native import language
from regard.native.library import Build

WRITTEN: list[Any] = []


class _Unlinked(codegen.JITCodeLibrary):  # type: ignore[misc]
    """Keeps what Numba writes. It would link each function, and compile it for a CPU that may not be the target."""

    def add_ir_module(self, module: Any) -> None:
        WRITTEN.append(binding.parse_assembly(str(module)))

    def finalize(self) -> None:
        pass


class _Writer(codegen.JITCPUCodegen):  # type: ignore[misc]
    _library_class = _Unlinked

    def set_env(self, name: str, environment: Any) -> None:
        """There is no running code to tell where its globals are."""


def optimised(build: Build, machine: Any) -> Any:
    registry.cpu_target.target_context._internal_codegen = _Writer("regard")
    importlib.import_module(build.module)
    module = binding.parse_assembly("")
    for part in WRITTEN:
        module.link_in(part)
    for entry in language.ENTRIES:
        module.get_function(entry.native_name).name = entry.__name__
    module.triple, module.data_layout = machine.triple, str(machine.target_data)

    # Once all else is private, LLVM sees that nothing raises, and drops Numba's calls into Python.
    public = {entry.__name__ for entry in language.ENTRIES}
    for symbol in [*module.functions, *module.global_variables]:
        if not symbol.is_declaration and symbol.name not in public:
            symbol.linkage = "internal"
            if (
                symbol.is_function
                and symbol.name.startswith("_ZN6regard")
                and b"alwaysinline" not in b"".join(symbol.attributes)
            ):
                symbol.add_function_attribute("noinline")  # in one huge function, tiles would lose their registers

    binding.set_option("regard", "-unroll-runtime=false")
    binding.set_option("regard", "-unroll-threshold=2000")  # enough for a whole tile
    tuning = binding.create_pipeline_tuning_options(speed_level=3)
    tuning.loop_vectorization = False  # what should be in vectors is written in them
    for _ in range(2):  # the second round finds the constants that the first has inlined
        builder = binding.create_pass_builder(machine, tuning)
        builder.getModulePassManager().run(module, builder)

    needed = [function.name for function in module.functions if function.is_declaration]
    from_python = [name for name in needed if name.startswith(("Py", "numba_", "NRT_"))]
    assert not from_python, f"{build.module} may raise or allocate: it needs {from_python}"
    return module


def main(output: str, request: str) -> None:
    gc.disable()  # nearly all that Numba makes lives to the end
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    build = Build(*json.loads(request))
    machine = build.machine()
    module = optimised(build, machine)
    sys.stdout.buffer.write(
        machine.emit_assembly(module).encode() if output == "assembly" else machine.emit_object(module)
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
