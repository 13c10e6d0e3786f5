"""What the pooling kernels make of a window's cells.

Some cells of a window are reduced to a part: a value, and a note that goes with it.

- Under max, the note says where the value was found.
- Under lp, but for p = 1, the powers could overflow. So the note is the largest magnitude, the
  peak, and the value is the sum of (magnitude / peak) ** p.
- In a long sum of float64, the note is what rounding has lost.
"""

from typing import NamedTuple, TypeAlias

import numpy as np

from phi.kernels.cpu.pool.means import IN_HALVES, exact_mean, unsigned_low_halves
from phi.kernels.cpu.primitives.overflow import SHRINK, watch
from phi.kernels.cpu.primitives.sweep import LANES, Indices, Reals, Row, Tile, per_column
from phi.kernels.cpu.primitives.tables import Tables
from phi.kernels.cpu.runtime.jit import compiled
from phi.kernels.cpu.simd.memory import Flat, item, load, load_padded, store, store_padded
from phi.kernels.cpu.simd.powers import power
from phi.kernels.cpu.simd.sums import rounding_error
from phi.kernels.cpu.simd.vectors import Lanes, Vector, full, magnitude, select

Part: TypeAlias = tuple[Lanes, Lanes]

# Each specialisation gives these its own values.
IS_MAX = IS_AVG = IS_LP = False
NORM = 2.0
EXACT = False  # whether it is a mean of integers
PADDING_CELL = 0.0  # what a cell outside the input counts as
BACKWARD = False  # whether the parts are those of a gradient
HAS_PEAKS = KEEPS_LOST = False
HAS_NOTES = False  # whether anything reads them
Notes = Vector("int32", LANES)
WRITES_Y = True
WRITES_TRACE = False


class Arrays(NamedTuple):
    source: Flat
    target: Flat
    trace: Flat  # what a gradient needs of each window: the mask, or under lp a slope and a peak
    peaks: Flat
    extra: Flat  # one more array that is read, such as x in a gradient
    alarm: Flat  # see overflow.py
    values: Flat  # this and the next three are scratch
    notes: Flat
    line: Flat
    line_notes: Flat


@compiled
def ratio_power(low: Lanes, high: Lanes, exponent: float) -> Lanes:
    """`(low / high) ** exponent`, for magnitudes."""
    if exponent == np.inf:
        return select(low < high, full(low, 0), select(low == high, full(low, 1), np.nan))
    return select(low != high, power(low / high, exponent), 1)


@compiled
def term(cells: Lanes) -> Lanes:
    if IS_LP:
        return magnitude(cells)
    if IN_HALVES:
        return unsigned_low_halves(cells)
    return cells if SHRINK == 1 else cells * SHRINK


@compiled
def part_of(terms: Lanes, where: Lanes) -> Part:
    if IS_MAX:
        return terms, where
    if HAS_PEAKS:
        return full(Reals, 1), terms
    return terms, full(Notes, 0)


@compiled
def nothing(where: Lanes) -> Part:
    """The part of no cells."""
    if IS_MAX:
        return full(Reals, PADDING_CELL), where
    return full(Reals, 0), full(Notes, np.inf if HAS_PEAKS and BACKWARD else 0)


@compiled
def moved(part: Part, cells: int) -> Part:
    """The same part, with its place counted from so many cells earlier."""
    return (part[0], part[1] + cells) if IS_MAX else part


@compiled
def fold(part: Part, later: Part) -> Part:
    """Add cells that come later in row-major order: the first maximum stays, the last NaN wins."""
    (value, note), (more, later_note) = part, later
    if IS_MAX:
        wins = (more > value) | (more != more)
        return select(wins, more, value), select(wins, later_note, note)
    if HAS_PEAKS:
        return fold_scaled(part, later)
    total = value + more
    if KEEPS_LOST:
        return total, note + later_note + rounding_error(value, more, total)
    return total, note


@compiled
def fold_scaled(part: Part, later: Part) -> Part:
    """One value is brought to the other's peak.

    A cell's gradient is the sum of `dy * slope * (magnitude / peak) ** (p - 1)` over its windows.
    So a gradient's parts go to the lowest peak, which none of their cells is above.
    """
    (value, peak), (more, later_peak) = part, later
    rises = later_peak > peak
    low, high = select(rises, peak, later_peak), select(rises, later_peak, peak)
    at_low, at_high = select(rises, value, more), select(rises, more, value)
    if BACKWARD:
        scaled = at_high * ratio_power(low, high, NORM - 1)
        return at_low + (scaled if NORM > 1 else select(at_high != 0, scaled, 0)), low  # no 0 * inf
    return at_high + at_low * ratio_power(low, high, NORM), high


@compiled
def total_of(part: Part) -> Lanes:
    value, lost = part
    return value + select(magnitude(lost) < np.inf, lost, 0) if KEEPS_LOST else value


@compiled
def keep(values: Flat, notes: Flat, at: int, part: Part) -> None:
    """Put a part into scratch."""
    store_padded(values, at, part[0])
    if HAS_NOTES:
        store_padded(notes, at, part[1])


@compiled
def kept(values: Flat, notes: Flat, at: int) -> Part:
    value = load_padded(Reals, values, at)
    return value, load_padded(Notes, notes, at) if HAS_NOTES else full(Notes, 0)


@compiled
def first_cells(t: Tables, tile: Tile, row: Row, column: int) -> Lanes:
    """The mask of windows with only the lowest value: their first cell, or -1 if they have none."""
    real = per_column(Indices, t.counts, tile, column) > (
        0 if row.slices * row.rows else tile.longest
    )
    firsts = per_column(Indices, t.firsts, tile, column)
    return select(real, firsts + (row.first * t.source_width + tile.origin), -1)


@compiled
def divisors_of(t: Tables, tile: Tile, d: int, h: int, column: int) -> Lanes:
    row_divisor = item(t.slice_factors, d) * item(t.row_factors, h)
    return per_column(Reals, t.column_factors, tile, column) * row_divisor


@compiled
def write(a: Arrays, t: Tables, tile: Tile, row: Row, column: int, at: int, whole: Part) -> None:
    """Finish a vector of windows, and store it `at` this position in its row."""
    total, note, to = total_of(whole), whole[1], row.target + at
    result = total
    if IS_AVG:
        divisors = divisors_of(t, tile, row.d, row.h, column)
        watch(a.alarm, total)
        result = exact_mean(total, divisors) if EXACT else total / (divisors * SHRINK)
    if HAS_PEAKS:
        root = power(total, 1 / NORM) if 1 / NORM else select(total != total, total, 1)
        result = root * note
    if WRITES_Y:
        store(a.target, to, result, row.limit)
    if WRITES_TRACE and IS_MAX:
        store(a.trace, to, note, row.limit)
    if WRITES_TRACE and HAS_PEAKS:  # a window of zeros passes no gradient, and is no cell's lowest
        store(a.trace, to, select(note != 0, root / total, 0), row.limit)
        store(a.peaks, to, select(note != 0, note, np.inf), row.limit)


@compiled
def share_of(a: Arrays, at: int, divisors: Lanes) -> Part:
    """What the windows `at` this place in dy give to each of their cells."""
    dy = load(Reals, a.source, at)
    if HAS_PEAKS:
        return dy * load(Reals, a.trace, at), load(Notes, a.peaks, at)
    return dy / divisors if IS_AVG else dy, full(Notes, 0)


@compiled
def gradient_of(shares: Part, cells: Flat, at: int) -> Lanes:
    """The gradient of the cells `at` this place in x, from the shares of all their windows."""
    if not IS_LP:
        return total_of(shares)
    x = load(Reals, cells, at)
    size = ratio_power(magnitude(x), shares[1], NORM - 1) if HAS_PEAKS else 1
    sign, total = select(x > 0, full(x, 1), select(x < 0, full(x, -1), x)), total_of(shares)
    return select((x != 0) & (total != 0), sign * size * total, 0)  # an unread cell may be NaN
