"""The one thing in which instruction sets differ: multiplying words, and adding them to sums.

In int8, a lane of x holds four unsigned bytes and a lane of w four signed ones. Their four
products are added to that lane's int32 sum.
"""

from typing import Any

from llvmlite import ir

from regard.backends.cpu.kernels.target import INT8, LANES, PAIRED, TARGET, WEIGHT_OFFSET
from regard.backends.cpu.kernels.vectors import I32S, INTS, floats, fma, ints, lanewise, shuffle, to_floats
from regard.native.language import I8, I32, call

BYTES, SHORTS = ir.VectorType(I8, 4 * LANES), ir.VectorType(ir.IntType(16), 2 * LANES)


def _avx512vnni(b: Any, sums: Any, x: Any, w: Any) -> Any:
    return call(b, "llvm.x86.avx512.vpdpbusd.512", I32S, sums, x, w)


def _avxvnni(b: Any, sums: Any, x: Any, w: Any) -> Any:
    return call(b, "llvm.x86.avx512.vpdpbusd.256", I32S, sums, x, w)  # LLVM's name for both encodings


def _avx2(b: Any, sums: Any, *pairs: Any) -> Any:
    """Takes x and w for one word or two. Weights are packed so that the 16-bit sums can't overflow."""
    shorts = SHORTS(None)
    for x, w in zip(pairs[::2], pairs[1::2], strict=True):
        shorts = b.add(shorts, call(b, "llvm.x86.avx2.pmadd.ub.sw", SHORTS, x, w))
    return b.add(sums, call(b, "llvm.x86.avx2.pmadd.wd", I32S, shorts, SHORTS(1)))


def _armdot(b: Any, sums: Any, x: Any, w: Any) -> Any:
    """Both sides are unsigned here, and a vector is two registers."""

    def half(vector: Any, which: int) -> Any:
        size = vector.type.count // 2
        return shuffle(b, vector, vector, range(which * size, (which + 1) * size))

    name, result = "llvm.aarch64.neon.udot.v4i32.v16i8", ir.VectorType(I32, 4)
    low, high = (call(b, name, result, half(sums, which), half(x, which), half(w, which)) for which in (0, 1))
    return shuffle(b, low, high, range(LANES))


def _emulated(b: Any, sums: Any, *pairs: Any) -> Any:
    """What the instructions above do, 16-bit sums included, in plain arithmetic."""
    wide = ir.VectorType(I32, 4 * LANES)
    halves = ir.VectorType(I32, 2 * LANES)(None)
    for x, w in zip(pairs[::2], pairs[1::2], strict=True):
        products = b.mul(b.zext(x, wide), b.zext(w, wide) if WEIGHT_OFFSET else b.sext(w, wide))
        for first in (0, 1):
            halves = b.add(halves, shuffle(b, products, products, range(first, 4 * LANES, 2)))
    if PAIRED:
        halves = b.sext(b.trunc(halves, SHORTS), halves.type)
    for first in (0, 1):
        sums = b.add(sums, shuffle(b, halves, halves, range(first, 2 * LANES, 2)))
    return sums


def _multiply(b: Any, sums: Any, *words: Any) -> Any:
    product = _emulated if TARGET.emulated else PRODUCTS[TARGET.instructions.name]
    return product(b, sums, *(b.bitcast(word, BYTES) for word in words))


PRODUCTS: dict[str, Any] = {"avx512vnni": _avx512vnni, "avxvnni": _avxvnni, "avx2": _avx2, "armdot": _armdot}

dot = lanewise(lambda b, x, w, sums: _multiply(b, sums, x, w), INTS) if INT8 else fma
dot_twice = lanewise(lambda b, x, w, x2, w2, sums: _multiply(b, sums, x, w, x2, w2), INTS)
words = ints if INT8 else floats
sums_as_floats = to_floats if INT8 else floats
