"""What compiled modules are written in: Numba's Python, with structs, and views for arrays.

A view is indexed like a NumPy array (`a[i]`, `a[i, j]`, `row[start:]`), but is only an address
and strides: it has no length, no bounds and no negative indices. Compiled code never
allocates or raises, so it needs nothing of Python's or Numba's when it runs.
"""

import operator
from collections.abc import Callable
from inspect import get_annotations
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate

from regard.native.structs import Array, Counter, Struct, kind_of

Function = TypeVar("Function", bound=Callable[..., Any])
S = TypeVar("S", bound=Struct)

I8, I32, I64 = ir.IntType(8), ir.IntType(32), ir.IntType(64)
POINTER = I8.as_pointer()
ENTRIES: list[Any] = []

_OPTIONS = {"error_model": "numpy", "_nrt": False}
_INNER = _OPTIONS | {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
_defined: dict[str, Any] = {}


def compiled(function: Function) -> Function:
    """Compiled once, for the types that its parameters are annotated with. What it calls must stand above it."""
    return cast(Function, numba.njit(_parameter_types(function), **_INNER)(function))


def inlined(function: Function) -> Function:
    """Copied into each caller, where constant arguments unroll its loops."""
    return cast(Function, extending.register_jitable(forceinline=True, **_INNER)(function))


def entry(function: Function) -> Function:
    """Callable from Python, with structs, integers, floats and the addresses of flat arrays, for an integer."""
    ENTRIES.append(numba.cfunc(types.int64(*_parameter_types(function)), **_OPTIONS)(function))
    return function


def intrinsic(typer: Callable[..., Any]) -> Any:
    """A function that writes LLVM instructions. See `numba.extending.intrinsic`."""
    return extending.intrinsic(prefer_literal=True)(typer)


def define(name: str, dtype: Any) -> None:
    """Gives the element type of the struct fields declared as `Array(name, ...)`."""
    _defined[name] = dtype


def call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    """Calls an LLVM intrinsic or a C function."""
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


class View(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, axes: int = 1) -> None:
        self.dtype, self.axes = dtype, axes
        super().__init__(f"View({dtype}, {axes})")


@extending.register_model(View)
class _ViewModel(extending.models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, view: View) -> None:
        super().__init__(manager, view, ir.LiteralStructType([POINTER] + [I64] * (view.axes - 1)))


def address_of(context: Any, builder: Any, view: View, value: Any, indices: list[Any]) -> Any:
    address = builder.extract_value(value, 0)
    for axis, index in enumerate(indices, 1):
        stride = builder.extract_value(value, axis) if axis < view.axes else I64(view.dtype.bitwidth // 8)
        address = builder.gep(address, [builder.mul(builder.sext(index, I64), stride)])
    return address


def _indexed(view: Any, index: Any) -> Any:
    if not isinstance(view, View):
        return None
    axes = view.axes - (0 if isinstance(index, types.SliceType) else getattr(index, "count", 1))
    return View(view.dtype, axes) if axes else view.dtype


def _locate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    (view, kind), (value, index) = signature.args[:2], arguments[:2]
    if isinstance(kind, types.SliceType):
        indices = [context.make_helper(builder, kind, index).start]
    else:
        indices = cgutils.unpack_tuple(builder, index) if isinstance(kind, types.BaseTuple) else [index]
    return address_of(context, builder, view, value, indices)


extending.type_callable(operator.getitem)(lambda _: _indexed)
extending.type_callable(operator.setitem)(lambda _: lambda view, index, value: _indexed(view, index) and types.none)


@extending.lower_builtin(operator.getitem, View, types.Any)  # type: ignore[untyped-decorator]
def _get_item(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    address, result = _locate(context, builder, signature, arguments), signature.return_type
    if not isinstance(result, View):
        return builder.load(builder.bitcast(address, context.get_value_type(result).as_pointer()))
    strides = cgutils.unpack_tuple(builder, arguments[0], signature.args[0].axes)[1:]
    return cgutils.pack_struct(builder, [address, *strides[len(strides) - result.axes + 1 :]])


@extending.lower_builtin(operator.setitem, View, types.Any, types.Any)  # type: ignore[untyped-decorator]
def _set_item(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    value = context.cast(builder, arguments[2], signature.args[2], signature.args[0].dtype)
    builder.store(value, builder.bitcast(_locate(context, builder, signature, arguments), value.type.as_pointer()))


@intrinsic
def local(_: Any, dtype: Any, count: Any) -> Any:
    """`count` elements on the stack, not cleared. If all indices are constants, they become registers."""

    def emit(context: Any, builder: Any, signature: Any, _: Any) -> Any:
        with builder.goto_entry_block():
            memory = builder.alloca(context.get_value_type(dtype.dtype), count.literal_value)
            memory.align = 64
        return cgutils.pack_struct(builder, [builder.bitcast(memory, POINTER)])

    return View(dtype.dtype)(dtype, count), emit


class _StructType(types.Type):  # type: ignore[misc]
    def __init__(self, cls: type[Struct]) -> None:
        self.cls = cls
        super().__init__(cls.__qualname__)


extending.register_model(_StructType)(extending.models.OpaqueModel)


def pointer_to(cls: type[S]) -> Callable[[int], S]:
    """A compiled function from an address to the struct that lies there."""

    @intrinsic
    def convert(_: Any, address: Any) -> Any:
        return _StructType(cls)(types.int64), lambda _, builder, __, values: builder.inttoptr(values[0], POINTER)

    return cast(Callable[[int], S], convert)


def _parameter_types(function: Callable[..., Any]) -> tuple[Any, ...]:
    return tuple(_numba_type(kind_of(hint)) for name, hint in get_annotations(function).items() if name != "return")


def _numba_type(kind: Any) -> Any:
    if isinstance(kind, Array):
        return View(numba.from_dtype(np.dtype(_defined.get(kind.dtype, kind.dtype))), kind.axes)
    if isinstance(kind, type) and issubclass(kind, Struct):
        return _StructType(kind)
    return types.float64 if kind is float else types.int64


@extending.infer_getattr
class _Fields(AttributeTemplate):  # type: ignore[misc]
    key = _StructType

    def generic_resolve(self, struct: _StructType, name: str) -> Any:
        return _numba_type(struct.cls.layout[name].kind)


def _field(context: Any, builder: Any, struct: _StructType, address: Any, name: str) -> Any:
    word, kind = struct.cls.layout[name]
    return builder.bitcast(
        builder.gep(address, [I64(8 * word)]), context.get_value_type(_numba_type(kind)).as_pointer()
    )


@extending.lower_getattr_generic(_StructType)  # type: ignore[untyped-decorator]
def _get_field(context: Any, builder: Any, struct: _StructType, address: Any, name: str) -> Any:
    value = builder.load(_field(context, builder, struct, address, name))
    if struct.cls.layout[name].kind != Counter:
        value.set_metadata("invariant.load", builder.module.add_metadata([]))  # so that it can leave loops
    return value


@extending.lower_setattr_generic(_StructType)  # type: ignore[untyped-decorator]
def _set_field(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    struct, given = signature.args
    assert struct.cls.layout[name].kind == Counter, f"{struct}.{name} is not a Counter"
    value = context.cast(builder, arguments[1], given, types.int64)
    builder.store(value, _field(context, builder, struct, arguments[0], name))
