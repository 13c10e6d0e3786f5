"""What each reduction keeps for a cell, how it takes in one more value, and what comes of it.

A total is four vectors, of which the first PARTS matter:

    add, mean               the sum, the count
    the same of float64     the sum, what rounding lost of it, the count, and the sum times
                            SHRUNK for when the first overflows
    mean of integers        the sums of the high and of the low 32 bits, the count
    mul, min, max           the result so far
    gradient of min, max    the best, how many tie with it
    gradient of mul         the product of the ordinary factors, its exponent, zeros, infinities

Floats are added and multiplied in float64, and a sum of float64 is compensated, so that a million
updates to one cell are as exact as a few.
"""

import math
from typing import Any, TypeAlias

from phi.kernels.cpu.runtime.jit import compiled
from phi.kernels.cpu.simd.memory import Flat, load_padded, store_padded
from phi.kernels.cpu.simd.sums import rounding_error
from phi.kernels.cpu.simd.vectors import Lanes, full, magnitude, opaque, select
from phi.plans.dtypes import SHRUNK

Total: TypeAlias = tuple[Lanes, Lanes, Lanes, Lanes]

Reals: Any = None
LANES = 1
PARTS = 1
ADDS = MULTIPLIES = MAXIMISES = AVERAGES = False  # AVERAGES goes with ADDS; none means min
GRADIENT = False
COMPENSATES = False
HALVES_INTEGERS = False
SIGNED = True
NEUTRAL: Any = 0  # the value that changes no result

LOW_BITS = 2**32 - 1
# An exponent counts factors of UNIT. Keeping them apart keeps a product from over- or underflow.
UNIT = 2.0**256


@compiled
def load_total(totals: Flat, at: int) -> Total:
    first = second = third = fourth = load_padded(Reals, totals, at * PARTS)
    if PARTS > 1:
        second = load_padded(Reals, totals, at * PARTS + LANES)
    if PARTS > 2:
        third = load_padded(Reals, totals, at * PARTS + 2 * LANES)
    if PARTS > 3:
        fourth = load_padded(Reals, totals, at * PARTS + 3 * LANES)
    return first, second, third, fourth


@compiled
def store_total(totals: Flat, at: int, total: Total) -> None:
    for part in range(PARTS):
        store_padded(totals, at * PARTS + part * LANES, total[part])


@compiled
def total_of(cells: Lanes) -> Total:
    """The total of one value."""
    zeros, ones = full(Reals, 0), full(Reals, 1)
    if HALVES_INTEGERS:
        high = (cells - (cells & LOW_BITS)) / (LOW_BITS + 1)
        return high if SIGNED else high & LOW_BITS, cells & LOW_BITS, ones, zeros
    if ADDS:
        return cells, zeros if COMPENSATES else ones, ones, cells * SHRUNK if PARTS > 3 else zeros
    if GRADIENT and MULTIPLIES:
        return factor_of(cells)
    return cells, ones, zeros, zeros


@compiled
def empty_total() -> Total:
    zeros = full(Reals, 0)
    return full(Reals, NEUTRAL), zeros, zeros, zeros


@compiled
def joined(total: Total, cells: Lanes) -> Total:
    """The total with one more value."""
    return merged(total, total_of(cells))


@compiled
def merged(early: Total, late: Total) -> Total:
    """`early` is of the values before those of `late`, and wins a tie."""
    (first, second, third, fourth), cells = early, late[0]
    if COMPENSATES:
        added = first + cells
        lost = rounding_error(first, cells, added)
        return added, second + late[1] + lost, third + late[2], fourth + late[3]
    if ADDS:
        return first + cells, second + late[1], third + late[2], fourth
    if GRADIENT and MULTIPLIES:
        product, exponent = rescaled(first * cells, second + late[1])
        return product, exponent, third + late[2], fourth + late[3]
    if MULTIPLIES:
        return first * cells, second, third, fourth
    beats = cells > first if MAXIMISES else cells < first
    if not GRADIENT:
        best = opaque(select(beats, cells, first))
        return select(cells != cells, cells, best), second, third, fourth
    better = beats | (cells != cells) & (first == first)
    count = select(better, late[1], select(ties(cells, first), second + late[1], second))
    return select(better, cells, first), count, third, fourth


@compiled
def result_of(total: Total) -> Lanes:
    first, second, count, shrunk = total
    if HALVES_INTEGERS:  # a long division, which rounds down
        high = first + second / (LOW_BITS + 1)
        quotient = high / count
        quotient = select(quotient * count > high, quotient - 1, quotient)
        rest = (high - quotient * count) * (LOW_BITS + 1) + (second & LOW_BITS)
        return quotient * (LOW_BITS + 1) + rest / count
    if COMPENSATES:  # past an infinity the loss is NaN
        first = select(magnitude(second) > 0, first + second, first)
        if AVERAGES:
            return select(magnitude(first) < math.inf, first / count, shrunk / (count * SHRUNK))
    return first / second if AVERAGES else first


@compiled
def gradient_of(total: Total, cells: Lanes, dy: Lanes) -> Lanes:
    """The part of `dy` that goes to one of the values in the total."""
    if AVERAGES:
        return dy / total[1]
    if not MULTIPLIES:
        return select(ties(cells, total[0]), dy / total[1], 0)
    own = factor_of(cells)
    others, exponent = total[0] / own[0], total[1] - own[1]
    others = select(total[2] > own[2], others * 0, others)
    others = select(total[3] > own[3], others * math.inf, others)
    for _ in range(7):  # enough to take any product past the ends of float64
        others = select(exponent > 0, others * UNIT, select(exponent < 0, others / UNIT, others))
        exponent = select(exponent > 0, exponent - 1, select(exponent < 0, exponent + 1, exponent))
    return others * dy


@compiled
def ties(cells: Lanes, best: Lanes) -> Lanes:
    return (cells == best) | (cells != cells) & (best != best)


@compiled
def factor_of(cells: Lanes) -> Total:
    """Zeros and infinities are counted and leave only their signs. NaN counts as both."""
    ones, is_nan = full(Reals, 1), cells != cells
    is_zero, is_infinite = (cells == 0) | is_nan, (magnitude(cells) == math.inf) | is_nan
    sign = select((cells < 0) | (ones / cells < 0), full(Reals, -1), 1)
    factor, exponent = select(is_zero | is_infinite, sign, cells), full(Reals, 0)
    for _ in range(4):
        factor, exponent = rescaled(factor, exponent)
    return factor, exponent, select(is_zero, ones, 0), select(is_infinite, ones, 0)


@compiled
def rescaled(value: Lanes, exponent: Lanes) -> tuple[Lanes, Lanes]:
    large, small = magnitude(value) > UNIT, magnitude(value) < 1 / UNIT
    value = select(large, value / UNIT, select(small, value * UNIT, value))
    return value, select(large, exponent + 1, select(small, exponent - 1, exponent))
