"""A vector of LANES float32s or int32s, as a value in compiled code.

Arithmetic operators work lane by lane, and a number beside a vector is spread over its lanes.
These are LLVM's generic vectors, so they serve every instruction set.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import extending, types

from regard.backends.cpu.kernels.target import LANES
from regard.native.language import I8, I32, address_of, call, intrinsic

Vector: TypeAlias = Any
FLOAT16_MAX = 65504


class _VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Vector({dtype})")


@extending.register_model(_VectorType)
class _VectorModel(extending.models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: _VectorType) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.dtype).get_value_type(), LANES))


FLOATS, INTS = _VectorType(types.float32), _VectorType(types.int32)
F32S, I32S, F16S, BYTES = (ir.VectorType(lane, LANES) for lane in (ir.FloatType(), I32, ir.HalfType(), I8))
I16S = ir.VectorType(ir.IntType(16), LANES)
_HALVES = {types.uint16: F16S, types.int16: I16S}


def shuffle(builder: Any, a: Any, b: Any, lanes: Any) -> Any:
    indices = list(lanes)
    return builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(I32, len(indices)), indices))


def _as_vector(context: Any, builder: Any, value: Any, given: Any, wanted: _VectorType) -> Any:
    if isinstance(given, _VectorType):
        assert given == wanted, f"{given} is not {wanted}"
        return value
    empty = context.get_value_type(wanted)(None)
    first = builder.insert_element(empty, context.cast(builder, value, given, wanted.dtype), I32(0))
    return shuffle(builder, first, empty, [0] * LANES)


def _lowering(emit: Callable[..., Any], operands: _VectorType | None) -> Callable[..., Any]:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = operands or signature.return_type
        return emit(
            builder, *(_as_vector(context, builder, *pair, kind) for pair in zip(values, signature.args, strict=True))
        )

    return lower


def lanewise(emit: Callable[..., Any], operands: _VectorType = FLOATS, result: Any = None) -> Any:
    """A compiled function of one to four vectors, from `emit(builder, *vectors)`."""

    def typer(*arguments: Any) -> Any:
        return (result or operands)(*arguments), _lowering(emit, operands)

    typers: list[Any] = [  # Numba reads the number of arguments off the function
        lambda _, a: typer(a),
        lambda _, a, b: typer(a, b),
        lambda _, a, b, c: typer(a, b, c),
        lambda _, a, b, c, d: typer(a, b, c, d),
    ]
    return intrinsic(typers[emit.__code__.co_argcount - 2])


def _define_operator(name: str, instruction: str) -> None:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        return getattr(builder, ("f" if a.type == F32S else "") + instruction)(a, b)

    for function in (getattr(operator, name), getattr(operator, f"i{name}")):
        extending.type_callable(function)(lambda _: lambda a, b: next((x for x in (a, b) if x in (FLOATS, INTS)), None))
        for pair in [(_VectorType, _VectorType), (_VectorType, types.Number), (types.Number, _VectorType)]:
            extending.lower_builtin(function, *pair)(_lowering(emit, None))


for _names in {"add": "add", "sub": "sub", "mul": "mul", "truediv": "div"}.items():
    _define_operator(*_names)


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _smaller(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


def _across(builder: Any, x: Any, combine: Callable[..., Any]) -> Any:
    """Combines the lanes in halves: always the same order, and so the same rounding."""
    for distance in (LANES >> level for level in range(1, LANES.bit_length())):
        x = combine(builder, x, shuffle(builder, x, x, (lane ^ distance for lane in range(LANES))))
    return builder.extract_element(x, I32(0))


def _above(builder: Any, x: Any, threshold: Any) -> Any:
    return builder.zext(builder.bitcast(builder.fcmp_ordered(">", x, threshold), ir.IntType(LANES)), ir.IntType(64))


floats = lanewise(lambda _, x: x)
ints = lanewise(lambda _, x: x, INTS)
to_floats = lanewise(lambda b, x: b.sitofp(x, F32S), INTS, FLOATS)
to_ints = lanewise(lambda b, x: b.fptosi(x, I32S), FLOATS, INTS)
bits_of = lanewise(lambda b, x: b.bitcast(x, I32S), FLOATS, INTS)
from_bits = lanewise(lambda b, x: b.bitcast(x, F32S), INTS, FLOATS)

fma = lanewise(lambda b, x, y, z: call(b, f"llvm.fmuladd.v{LANES}f32", F32S, x, y, z))
absolute = lanewise(lambda b, x: call(b, f"llvm.fabs.v{LANES}f32", F32S, x))
square_root = lanewise(lambda b, x: call(b, f"llvm.sqrt.v{LANES}f32", F32S, x))
maximum, minimum = lanewise(_larger), lanewise(_smaller)
where_below = lanewise(lambda b, x, bound, then, otherwise: b.select(b.fcmp_ordered("<", x, bound), then, otherwise))
lanes_above = lanewise(_above, FLOATS, types.int64)  # as a mask of bits

total = lanewise(lambda b, x: _across(b, x, ir.IRBuilder.fadd), FLOATS, types.float32)
largest = lanewise(lambda b, x: _across(b, x, _larger), FLOATS, types.float32)


def exchanged(distance: int) -> Any:
    """A compiled function that swaps each lane with the one whose index differs in this bit."""
    return lanewise(lambda b, x: shuffle(b, x, x, (lane ^ distance for lane in range(LANES))))


backwards = lanewise(lambda b, x: shuffle(b, x, x, reversed(range(LANES))))
counting_from = lanewise(lambda b, first: b.fadd(first, F32S(list(map(float, range(LANES))))))


def _at(context: Any, builder: Any, signature: Any, values: Any, kind: Any) -> Any:
    return builder.bitcast(address_of(context, builder, signature.args[0], values[0], [values[1]]), kind.as_pointer())


@intrinsic
def load(_: Any, row: Any, start: Any) -> Any:
    """row[start : start + LANES]. A row of uint16 holds float16s, and one of int16 holds bfloat16s."""
    half = _HALVES.get(row.dtype)
    result = FLOATS if half else _VectorType(row.dtype)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        x = builder.load(_at(context, builder, signature, values, half or context.get_value_type(result)), align=2)
        if half == I16S:
            return builder.bitcast(builder.shl(builder.zext(x, I32S), I32S(16)), F32S)
        return builder.fpext(x, F32S) if half else x

    return result(row, types.int64), emit


@intrinsic
def store(_: Any, row: Any, start: Any, vector: Any) -> Any:
    """row[start : start + LANES] = vector. In a row of float16s, it saturates rather than overflow."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        x = values[2]
        if row.dtype == types.uint16:
            x = _larger(builder, _smaller(builder, x, F32S(FLOAT16_MAX)), F32S(-FLOAT16_MAX))
            x = builder.fptrunc(x, F16S)
        elif row.dtype == types.int16:
            x = builder.trunc(builder.lshr(builder.add(builder.bitcast(x, I32S), I32S(1 << 15)), I32S(16)), I16S)
        builder.store(x, _at(context, builder, signature, values, x.type), align=2)

    return types.none(row, types.int64, vector), emit


@intrinsic
def store_bytes(_: Any, words: Any, start: Any, vector: Any) -> Any:
    """Writes each lane's lowest byte, from words[start] on."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(builder.trunc(values[2], BYTES), _at(context, builder, signature, values, BYTES), align=4)

    return types.none(words, types.int64, INTS), emit


@intrinsic
def totals(_: Any, vectors: Any) -> Any:
    """Of LANES vectors in a row, each one's total. Far cheaper than adding up each alone."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = builder.bitcast(builder.extract_value(values[0], 0), F32S.as_pointer())
        parts = [builder.load(builder.gep(first, [I32(index)])) for index in range(LANES)]
        while distance := len(parts) // 2:
            stay = [lane + LANES * bool(lane & distance) for lane in range(LANES)]
            move = [lane ^ distance for lane in stay]
            pairs = zip(parts[:distance], parts[distance:], strict=True)
            parts = [builder.fadd(shuffle(builder, a, b, stay), shuffle(builder, a, b, move)) for a, b in pairs]
        return parts[0]

    return FLOATS(vectors), emit


@intrinsic
def transpose(_: Any, source: Any, source_stride: Any, target: Any, target_stride: Any) -> Any:
    """Copies a square of LANES by LANES floats, rows to columns."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def row(index: int, view: Any, stride: Any) -> Any:
            return _at(context, builder, signature, [view, builder.mul(stride, stride.type(index))], F32S)

        rows, half = [builder.load(row(index, *values[:2]), align=4) for index in range(LANES)], LANES // 2
        zips = [[start + lane // 2 + LANES * (lane % 2) for lane in range(LANES)] for start in (0, half)]
        for _ in range(half.bit_length()):
            rows = [shuffle(builder, rows[index], rows[index + half], lanes) for index in range(half) for lanes in zips]
        for index, vector in enumerate(rows):
            builder.store(vector, row(index, *values[2:]), align=4)

    return types.none(source, types.int64, target, types.int64), emit


@intrinsic
def prefetch(_: Any, row: Any, index: Any) -> Any:
    """Starts to bring row[index] into the second-level cache. Any address is safe."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        read, second_level, data = I32(0), I32(2), I32(1)
        call(
            builder,
            "llvm.prefetch.p0",
            ir.VoidType(),
            _at(context, builder, signature, values, I8),
            read,
            second_level,
            data,
        )

    return types.none(row, types.int64), emit
