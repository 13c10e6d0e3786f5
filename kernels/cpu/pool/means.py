"""The exact mean of integers, rounded half to even. `PoolPlan.sum_dtype` keeps a sum in range.

Cells of 64 bits come as two channels: an even lane has the low half, and the next lane the high.
"""

from typing import Any

from phi.kernels.cpu.primitives.sweep import Reals
from phi.kernels.cpu.runtime.jit import compiled
from phi.kernels.cpu.simd.vectors import Lanes, convert, full, lane_numbers, nearest, select, swap

# Each specialisation gives these its own values.
IN_HALVES = False
SHORT_SUMS = False  # whether sums have 32 bits
LOWEST, HIGHEST = 0, 255  # of a cell, or of its high half
Doubles: Any = None

LOW_BITS = 2**32 - 1


@compiled
def unsigned_low_halves(cells: Lanes) -> Lanes:
    return select((lane_numbers(cells) & 1) == 0, cells & LOW_BITS, cells)


@compiled
def floor_quotient(total: Lanes, count: Lanes) -> Lanes:
    quotient = total / count
    return select(quotient * count > total, quotient - 1, quotient)


@compiled
def rounded_quotient(total: Lanes, count: Lanes) -> Lanes:
    if SHORT_SUMS:  # exact in float64, which processors divide as vectors
        return convert(Reals, nearest(convert(Doubles, total) / convert(Doubles, count)))
    quotient = floor_quotient(total, count)
    rest = total - quotient * count
    return select(rest + (quotient & 1) > count - rest, quotient + 1, quotient)


@compiled
def mean_of_halves(total: Lanes, count: Lanes) -> Lanes:
    """A long division, which both lanes of a cell carry out."""
    is_low = (lane_numbers(Reals) & 1) == 0
    low, high = select(is_low, total, swap(total, 1)), select(is_low, swap(total, 1), total)
    high += low / (LOW_BITS + 1)
    upper = floor_quotient(high, count)
    lower = rounded_quotient((high - upper * count) * (LOW_BITS + 1) + (low & LOW_BITS), count)
    upper += lower / (LOW_BITS + 1)
    lower = select(upper > HIGHEST, full(Reals, -1), select(upper < LOWEST, full(Reals, 0), lower))
    return select(is_low, lower, saturated(upper))


@compiled
def saturated(value: Lanes) -> Lanes:
    """Only a divisor that is under the count of cells can take a mean out of range."""
    value = select(value > HIGHEST, full(Reals, HIGHEST), value)
    return select(value < LOWEST, full(Reals, LOWEST), value)


@compiled
def exact_mean(total: Lanes, count: Lanes) -> Lanes:
    if IN_HALVES:
        return mean_of_halves(total, count)
    return saturated(rounded_quotient(total, count))
