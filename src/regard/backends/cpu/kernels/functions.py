"""The exponential and the activations, on vectors, to float32's precision unless they are called rough."""

import math

from regard.backends.cpu.kernels.target import INT8
from regard.backends.cpu.kernels.vectors import (
    Vector,
    absolute,
    bits_of,
    floats,
    fma,
    from_bits,
    maximum,
    minimum,
    to_ints,
    where_below,
)
from regard.backends.cpu.program import Activation
from regard.native.language import inlined

ROUNDER = 1.5 * 2**23  # adding this leaves a float32 rounded to a whole number, in its lowest bits
EXP_RANGE = 60.0  # past this a weight counts for nothing, and denormal numbers would be slow
LOG2_E, LN_2 = 1 / math.log(2), math.log(2)


@inlined
def exp(x: Vector) -> Vector:
    """For x up to EXP_RANGE: 2ⁿ exp(r), with |r| at most ln(2) / 2, and Taylor's series for exp(r)."""
    x = maximum(x, -EXP_RANGE)
    shifted = fma(x, LOG2_E, ROUNDER)
    r = fma(shifted - ROUNDER, -LN_2, x)
    series = fma(fma(fma(fma(fma(fma(r, 1 / 720, 1 / 120), r, 1 / 24), r, 1 / 6), r, 1 / 2), r, 1.0), r, 1.0)
    return from_bits(bits_of(series) + bits_of(shifted) * (1 << 23))


@inlined
def rough_exp(x: Vector) -> Vector:
    """Within 4%, and right on average: a float's bits, read as an integer, are nearly its logarithm (Schraudolph)."""
    return from_bits(to_ints(fma(maximum(x, -EXP_RANGE), LOG2_E * 2**23, (127 - 0.0575) * 2**23)))


@inlined
def times_sigmoid(x: Vector, gate: Vector) -> Vector:
    return x / (1.0 + exp(minimum(0.0 - gate, EXP_RANGE)))


@inlined
def gelu(x: Vector) -> Vector:
    """x Φ(x), with erfc from Abramowitz and Stegun's formula 7.1.26."""
    z = absolute(x) * math.sqrt(0.5)
    t = floats(1.0) / fma(z, 0.3275911, 1.0)
    series = fma(fma(fma(fma(t, 1.061405429, -1.453152027), t, 1.421413741), t, -0.284496736), t, 0.254829592)
    tail = series * t * exp(0.0 - z * z) * 0.5
    return x * where_below(x, 0.0, tail, 1.0 - tail)


@inlined
def rough_gelu(x: Vector) -> Vector:
    """Within 0.0002, far less than int8's rounding. Φ is a minimax polynomial that reaches 0 at -4, and 1 at 4."""
    x = maximum(x, -4.0)
    t = minimum(x, 4.0)
    s = t * t
    series = fma(fma(fma(s, 2.2590474e-8, -1.5889524e-6), s, 4.7766562e-5), s, -8.1221515e-4)
    return x * fma(fma(fma(fma(series, s, 8.7638328e-3), s, -0.064554739), s, 0.39787051), t, 0.5)


@inlined
def activate(x: Vector, activation: int) -> Vector:
    if activation == Activation.NONE:
        return x
    if activation == Activation.RELU:
        return maximum(x, 0.0)
    if activation == Activation.GELU:
        return rough_gelu(x) if INT8 else gelu(x)
    if activation == Activation.GELU_TANH:
        return times_sigmoid(x, fma(x * x, 0.044715, 1.0) * x * (2 * math.sqrt(2 / math.pi)))
    return times_sigmoid(x, x)
