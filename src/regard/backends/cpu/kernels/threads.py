"""Atomic words, and waiting for them, alike on every operating system."""

import sys
from typing import Any

from llvmlite import ir
from numba import types

from regard.backends.cpu.kernels.target import TARGET
from regard.native.language import I32, I64, address_of, call, inlined, intrinsic

SPINS = 256  # some microseconds; a longer wait suggests that the other thread has no core


def _word(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.bitcast(address_of(context, builder, signature.args[0], values[0], [values[1]]), I64.as_pointer())


@intrinsic
def acquire(_: Any, words: Any, index: Any) -> Any:
    """Reads a word, and sees all that was written before it was released."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load_atomic(_word(context, builder, signature, values), "acquire", 8)

    return types.int64(words, types.int64), emit


@intrinsic
def release(_: Any, words: Any, index: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store_atomic(values[2], _word(context, builder, signature, values), "release", 8)

    return types.none(words, types.int64, types.int64), emit


@intrinsic
def exchange(_: Any, words: Any, index: Any, expected: Any, value: Any) -> Any:
    """Writes `value` if the word is `expected`, and tells whether it was."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        outcome = builder.cmpxchg(
            _word(context, builder, signature, values), values[2], values[3], "acq_rel", "acquire"
        )
        return builder.extract_value(outcome, 1)

    return types.boolean(words, types.int64, types.int64, types.int64), emit


@intrinsic
def _pause(_: Any) -> Any:
    def emit(context: Any, builder: Any, *_: Any) -> None:
        if TARGET.build.cpu.startswith("x86"):
            call(builder, "llvm.x86.sse2.pause", ir.VoidType())

    return types.none(), emit


@intrinsic
def _give_way(_: Any) -> Any:
    def emit(context: Any, builder: Any, *_: Any) -> None:
        call(builder, "SwitchToThread" if sys.platform == "win32" else "sched_yield", I32)

    return types.none(), emit


@inlined
def wait(turns: int) -> int:
    """One turn of a waiting loop. Returns the count of turns."""
    if turns < SPINS:
        _pause()
    else:
        _give_way()
    return turns + 1
