"""Powers of a vector of magnitudes, with an exponent that is a constant.

The C library's `pow` takes one lane at a time. Here a power is `2 ** (exponent * log2(base))`, with
the logarithm and the power of two each from a short series.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from phi.kernels.cpu.compiler.kinds import Vector, bits_of, value_type
from phi.kernels.cpu.compiler.translate import intrinsic
from phi.kernels.cpu.compiler.values import Value
from phi.kernels.cpu.runtime.jit import compiled
from phi.kernels.cpu.simd.vectors import (
    Lanes,
    convert,
    full,
    multiply_add,
    nearest,
    select,
    square_root,
)

MOST_SQUARED = 64  # a whole exponent up to this is cheaper by squaring


class Format(NamedTuple):
    """What the series need to know of a float type. Their highest terms come first."""

    floats: Vector
    words: Vector
    unit: int  # the lowest bit of the exponent's field
    bias: int
    smallest: float  # normal number
    root_of_half: int  # its bits
    logarithm: tuple[float, ...]  # of (1 + z) / (1 - z), over z, by powers of z * z
    exponential: tuple[float, ...]


@intrinsic
def format_of(builder: Any, vector: Value) -> Format:
    bits, facts = bits_of(vector.kind), np.finfo(vector.kind.element)
    logarithm, exponential = (5, 8) if bits == 32 else (11, 14)
    return Format(
        vector.kind, Vector(f"int{bits}", vector.kind.lanes), 1 << facts.nmant, facts.maxexp - 1,
        float(facts.smallest_normal), int(np.array(0.5**0.5, facts.dtype).view(f"int{bits}")),
        tuple(2 / math.log(2) / (2 * n + 1) for n in reversed(range(logarithm))),
        tuple(math.log(2) ** n / math.factorial(n) for n in reversed(range(exponential))),
    )  # fmt: skip


@intrinsic
def reinterpret(builder: Any, kind: Vector, vector: Value) -> Value:
    return Value(kind, builder.bitcast(vector.code, value_type(kind)))


@intrinsic
def first_digits(builder: Any, number: float) -> float:
    """Its 12 highest bits, whose product with a float's exponent is exact."""
    fraction, exponent = math.frexp(number)
    return math.ldexp(round(fraction * 4096), exponent - 12)


@intrinsic
def bits_after_first(builder: Any, whole: float) -> tuple[bool, ...]:
    return tuple(digit == "1" for digit in f"{int(whole):b}"[1:])


@compiled
def power(base: Lanes, exponent: float) -> Lanes:
    if exponent == 0:
        return full(base, 1)
    if exponent == 0.5:
        return square_root(base)
    if 0 < exponent <= MOST_SQUARED and exponent % 1 == 0:
        result = base
        for is_set in bits_after_first(exponent):
            result = result * result * base if is_set else result * result
        return result
    # Past this exponent, every base but 1 is out of range anyway.
    result = by_series(base, min(exponent, 2.0**64))
    at_zero, at_infinity = (0, math.inf) if exponent > 0 else (math.inf, 0)
    result = select(base != math.inf, select(base != 0, result, at_zero), at_infinity)
    return select(base == base, result, base)


@compiled
def by_series(base: Lanes, exponent: float) -> Lanes:
    f = format_of(base)
    is_subnormal = base < f.smallest
    bits = reinterpret(f.words, select(is_subnormal, base * 2.0**64, base))
    # base = fraction * 2 ** whole, with the fraction between the roots of 1/2 and 2
    field = (bits - f.root_of_half) & -f.unit
    fraction = reinterpret(f.floats, bits - field)
    whole = convert(f.floats, field / f.unit) - select(is_subnormal, full(base, 64), 0)
    z = (fraction - 1) / (fraction + 1)
    large = whole * first_digits(exponent)
    small = (
        whole * (exponent - first_digits(exponent)) + polynomial(f.logarithm, z * z) * z * exponent
    )
    twos, most = nearest(large + small), 2 * f.bias - 2
    result = polynomial(f.exponential, (large - twos) + small)
    half = nearest(twos * 0.5)  # in two steps, since one factor could be out of range
    result = result * power_of_two(f, half) * power_of_two(f, twos - half)
    return select(twos < most, select(twos > -most, result, 0), math.inf)


@compiled
def power_of_two(f: Format, whole: Lanes) -> Lanes:
    return reinterpret(f.floats, (convert(f.words, whole) + f.bias) * f.unit)


@compiled
def polynomial(terms: tuple[float, ...], x: Lanes) -> Lanes:
    total = full(x, 0)
    for term in terms:
        total = multiply_add(total, x, full(x, term))
    return total
