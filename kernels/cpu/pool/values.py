"""What the pooling kernels make of a window's cells."""

from typing import NamedTuple

from phi.kernels.cpu.pool.means import IN_HALVES, exact_mean, unsigned_low_halves
from phi.kernels.cpu.primitives.sweep import Indices, Reals, Row, Tile, per_column
from phi.kernels.cpu.primitives.tables import Tables
from phi.kernels.cpu.runtime.jit import compiled
from phi.kernels.cpu.simd.memory import Flat, item, store
from phi.kernels.cpu.simd.vectors import Lanes, full, library_power, magnitude, select, square_root

# Each specialisation gives these its own values.
IS_MAX = IS_AVG = IS_LP = False
NORM = 2.0
EXACT = False  # whether it is a mean of integers
PADDING_CELL = 0.0  # what a cell outside the input counts as
WRITES_Y = True
WRITES_TRACE = False


class Arrays(NamedTuple):
    source: Flat
    target: Flat
    trace: Flat  # what a gradient needs of each window: the mask, or under lp a slope
    cells: Flat  # x, where it is neither source nor target
    values: Flat  # this and the next two are scratch
    wheres: Flat
    line: Flat


@compiled
def power(base: Lanes, exponent: float) -> Lanes:
    """`base ** exponent`. The exponent is a constant, so only one of the branches is kept."""
    if exponent == 1:
        return base
    if exponent == 2:
        return base * base
    if exponent == 3:
        return base * base * base
    if exponent == 0.5:
        return square_root(base)
    if exponent == -1:
        return library_power(base, 0.0) / base
    return library_power(base, exponent)


@compiled
def term(cells: Lanes) -> Lanes:
    if IS_LP:
        return power(magnitude(cells), NORM)
    if IN_HALVES:
        return unsigned_low_halves(cells)
    return cells


@compiled
def fold(value: Lanes, where: Lanes, later: Lanes, later_where: Lanes) -> tuple[Lanes, Lanes]:
    """Add cells that come later in row-major order: the first maximum stays, the last NaN wins."""
    if IS_MAX:
        wins = (later > value) | (later != later)
        return select(wins, later, value), select(wins, later_where, where)
    return value + later, where


@compiled
def first_cells(t: Tables, tile: Tile, row: Row, column: int) -> Lanes:
    """The mask of windows with only the lowest value: their first cell, or -1 if they have none."""
    real = per_column(Indices, t.counts, tile, column) > (
        0 if row.slices * row.rows else tile.longest
    )
    firsts = per_column(Indices, t.firsts, tile, column)
    return select(real, firsts + (row.first * t.source_width + tile.origin), -1)


@compiled
def write(
    a: Arrays,
    t: Tables,
    tile: Tile,
    row: Row,
    column: int,
    position: int,
    value: Lanes,
    where: Lanes,
) -> None:
    """Finish a vector of windows, and store it at `position` in its row."""
    if IS_AVG:
        row_divisor = item(t.slice_factors, row.d) * item(t.row_factors, row.h)
        divisors = per_column(Reals, t.column_factors, tile, column) * row_divisor
        value = exact_mean(value, divisors) if EXACT else value / divisors
    if IS_LP:
        value = power(value, 1 / NORM)
    if WRITES_Y:
        store(a.target, row.target + position, value, row.limit)
    if WRITES_TRACE and IS_MAX:
        store(a.trace, row.target + position, where, row.limit)
    if WRITES_TRACE and IS_LP:
        store(
            a.trace, row.target + position, select(value != 0, power(value, 1 - NORM), 0), row.limit
        )


@compiled
def lp_gradient(x: Lanes, gathered: Lanes) -> Lanes:
    """A cell's gradient, from the sum of dy * slope over its windows."""
    sign = select(x > 0, full(Reals, 1), select(x < 0, full(Reals, -1), x))
    return select(x != 0, sign * power(magnitude(x), NORM - 1) * gathered, 0)
