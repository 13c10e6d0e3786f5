"""What a pass makes of the cells along its axis, and what is stored after the last pass."""

from typing import Any

import numpy as np

from phi.kernels.cpu.primitives.overflow import SHRINK
from phi.kernels.cpu.runtime.jit import compiled
from phi.kernels.cpu.simd.memory import Flat, item, load, load_padded, prefetch
from phi.kernels.cpu.simd.vectors import (
    Lanes,
    Vector,
    convert,
    differing_bits,
    floor,
    full,
    keep_loops_rolled,
    magnitude,
    multiply_add,
    nearest,
    select,
    unlikely,
)

HALF = 2**32

# Each specialisation gives these its own values.
SECTION = 16
FILTERS = AVERAGES = MINIMISES = False  # with none of them, it takes a maximum
SKIPS_NAN = False
OF_FLOATS = True  # whether the array has floats, which may be infinite and are not rounded
IN_HALVES = False
LOWEST, HIGHEST = 0, 255  # of an integer result, or of its high half
IS_LONG = False  # whether a sum may have several sections
LINE_CELLS = 64  # of the source, in a line of the cache
RUN_LANES, ACROSS_LANES = 64, 32
Run, Across = Vector("float32", RUN_LANES), Vector("float32", ACROSS_LANES)
Wholes = Vector("int32", RUN_LANES)  # integers that hold any rounded result


@compiled
def read_source(source: Flat, at: int, part: int, ahead: int) -> Lanes:
    for line in range(0, RUN_LANES, LINE_CELLS):
        prefetch(source, at + ahead + line)
    if IN_HALVES:
        words = load(Wholes, source, at)
        high = (words - (words & (HALF - 1))) / HALF & (-1 if LOWEST else HALF - 1)
        return convert(Run, words & (HALF - 1) if part else high)
    cells = load(Run, source, at) if SHRINK == 1 else load(Run, source, at) * SHRINK
    if AVERAGES and SKIPS_NAN:
        return select(cells == cells, full(Run, 1) if part else cells, 0)
    return cells


@compiled
def read_run(values: Flat, at: int, part: int, ahead: int) -> Lanes:
    return load_padded(Run, values, at)


@compiled
def read_across(values: Flat, at: int, part: int, ahead: int) -> Lanes:
    return load_padded(Across, values, at)


@compiled
def combine(read: Any, array: Flat, at: int, taps: tuple[Any, ...], part: int) -> Lanes:
    """Some vectors as one. `taps` has their count, stride and weights, and how far to prefetch."""
    keep_loops_rolled()
    count, stride, weights, row, ahead = taps
    first = read(array, at, part, ahead)
    changes, value = differing_bits(first, first), first * item(weights, row) if FILTERS else first
    total = lost = full(first, 0)
    for tap in range(1, count):
        at += stride
        cells = read(array, at, part, ahead)
        if IS_LONG and unlikely(tap % SECTION == 0):
            total, lost = add_section(total, lost, value)
            value = full(first, 0)
        if AVERAGES:
            value += cells
        elif not FILTERS:
            wins = cells < value if MINIMISES else cells > value
            value = select(wins | (value != value if SKIPS_NAN else cells != cells), cells, value)
        elif not OF_FLOATS or item(weights, row + tap) != 0:  # not even the NaN of 0 * inf
            value = multiply_add(cells, item(weights, row + tap), value)
            changes = changes | differing_bits(cells, first)
    if IS_LONG and count > SECTION:
        total, lost = add_section(total, lost, value)
        value = total + lost
    # Rounded weights do not add up to 1. Short integers have digits to spare, and round to flat.
    return select(changes == 0, first, value) if FILTERS and (OF_FLOATS or IN_HALVES) else value


@compiled
def add_section(total: Lanes, lost: Lanes, section: Lanes) -> tuple[Lanes, Lanes]:
    later = total + section
    return later, lost + select(magnitude(later) < np.inf, (total - later) + section, 0)


@compiled
def finish(value: Lanes, values: Flat, other_at: int) -> Lanes:
    """The result, from a value and what goes with it: its low half, or the count of its terms."""
    if AVERAGES:
        return value / (load_padded(Run, values, other_at) * SHRINK)
    if IN_HALVES:
        return joined(value, load_padded(Run, values, other_at))
    if FILTERS and not OF_FLOATS:
        return clipped(convert(Wholes, nearest(value)))
    return value


@compiled
def clipped(wholes: Lanes) -> Lanes:
    wholes = select(wholes > LOWEST, wholes, LOWEST)
    return select(wholes < HIGHEST, wholes, HIGHEST)


@compiled
def joined(high: Lanes, low: Lanes) -> Lanes:
    low = nearest(low + (high - floor(high)) * HALF)
    carry = floor(low / HALF)
    exact = convert(Wholes, floor(high) + carry)
    kept = clipped(exact)
    saturated = select(exact > kept, full(Wholes, HALF - 1), 0)
    return kept * HALF + select(exact == kept, convert(Wholes, low - carry * HALF), saturated)
