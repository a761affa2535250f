"""The one thing in which instruction sets differ: multiplying words, and adding them to sums.

In int8, a lane of x and a lane of w hold four bytes each. Their products are added to that
lane's int32 sum or, with short sums, in pairs to its two int16 halves.
"""

from typing import Any

from llvmlite import ir

from regard.backends.cpu.kernels.target import INT8, LANES, SHORT_SUMS, SIGNED, TARGET
from regard.backends.cpu.kernels.vectors import I32S, INTS, floats, fma, ints, lanewise, shuffle, to_floats
from regard.native.language import I8, I32, call

BYTES, SHORTS = ir.VectorType(I8, 4 * LANES), ir.VectorType(ir.IntType(16), 2 * LANES)


def _avx512vnni(b: Any, sums: Any, x: Any, w: Any) -> Any:
    return call(b, "llvm.x86.avx512.vpdpbusd.512", I32S, sums, x, w)


def _avxvnni(b: Any, sums: Any, x: Any, w: Any) -> Any:
    return call(b, "llvm.x86.avx512.vpdpbusd.256", I32S, sums, x, w)  # LLVM's name for both encodings


def _avx2(b: Any, sums: Any, x: Any, w: Any) -> Any:
    return b.bitcast(b.add(b.bitcast(sums, SHORTS), call(b, "llvm.x86.avx2.pmadd.ub.sw", SHORTS, x, w)), I32S)


def _armdot(b: Any, sums: Any, x: Any, w: Any) -> Any:
    """A vector is two registers here."""

    def half(vector: Any, which: int) -> Any:
        size = vector.type.count // 2
        return shuffle(b, vector, vector, range(which * size, (which + 1) * size))

    name, result = "llvm.aarch64.neon.sdot.v4i32.v16i8", ir.VectorType(I32, 4)
    low, high = (call(b, name, result, half(sums, which), half(x, which), half(w, which)) for which in (0, 1))
    return shuffle(b, low, high, range(LANES))


def _add_neighbours(b: Any, x: Any) -> Any:
    return b.add(*(shuffle(b, x, x, range(first, x.type.count, 2)) for first in (0, 1)))


def _emulated(b: Any, sums: Any, x: Any, w: Any) -> Any:
    """What the instructions above do, in plain arithmetic."""
    wide = ir.VectorType(I32, 4 * LANES)
    pairs = _add_neighbours(b, b.mul(b.sext(x, wide) if SIGNED else b.zext(x, wide), b.sext(w, wide)))
    if not SHORT_SUMS:
        return b.add(sums, _add_neighbours(b, pairs))
    for name, limit in {"smin": 32767, "smax": -32768}.items():
        pairs = call(b, f"llvm.{name}.v{2 * LANES}i32", pairs.type, pairs, pairs.type(limit))
    return b.bitcast(b.add(b.bitcast(sums, SHORTS), b.trunc(pairs, SHORTS)), I32S)


def _dot(b: Any, x: Any, w: Any, sums: Any) -> Any:
    product = _emulated if TARGET.emulated else PRODUCTS[TARGET.instructions.name]
    return product(b, sums, b.bitcast(x, BYTES), b.bitcast(w, BYTES))


def _widen(b: Any, sums: Any) -> Any:
    if TARGET.emulated:
        return _add_neighbours(b, b.sext(b.bitcast(sums, SHORTS), ir.VectorType(I32, 2 * LANES)))
    return call(b, "llvm.x86.avx2.pmadd.wd", I32S, b.bitcast(sums, SHORTS), SHORTS(1))


PRODUCTS = {"avx512vnni": _avx512vnni, "avxvnni": _avxvnni, "avx2": _avx2, "armdot": _armdot}

dot = lanewise(_dot, INTS) if INT8 else fma
words = ints if INT8 else floats
widen = lanewise(_widen, INTS) if SHORT_SUMS else words  # to ordinary sums
sums_as_floats = to_floats if INT8 else floats
