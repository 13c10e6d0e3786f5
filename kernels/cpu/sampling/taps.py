"""From the coordinates of eight points at a time to the cells that they read, and their weights.

Each axis has its own cells and weights, with the derivatives of those by the coordinate. A corner
takes one cell of each axis, and its weight is the product of theirs.
"""

import math
from typing import Any, NamedTuple

from phi.kernels.cpu.runtime.jit import compiled
from phi.kernels.cpu.simd.memory import Flat, gather, load, load_padded, store_padded
from phi.kernels.cpu.simd.vectors import (
    Lanes,
    convert,
    floor,
    full,
    lane_numbers,
    magnitude,
    nearest,
    select,
    taps_of,
    within,
)

Reals: Any = None
Places: Any = None
Longs: Any = None
Block: Any = None  # holds the coordinates of eight points
PITCH = 256  # the most points of a block
RANK = 2
TAPS = 2  # along an axis
CORNERS = 4
CLAMPS = REFLECTS = False  # REFLECTS goes with CLAMPS
ALIGNS = False
WEIGHTED = False
DIRECTED = False
KEEPS_AXES = False
ORDERS = 1  # how many of a weight and its two derivatives are needed

POINTS_AT_ONCE = 8
OUTSIDE, UNDEFINED = -1, -2  # in the place of a cell
FARTHEST = 2.0**60  # a finite coordinate gives a finite position
LAST_PLACE = 2.0**31 - 128  # that float32 and int32 both hold
CUBIC = -0.75


class Points(NamedTuple):
    """The arrays of a call, and tables for a block of queries, each PITCH long.

    `numbers` counts each of a block's points from its first, among all coordinates. `levels` has
    each point's sizes, last axis first, and then its first cell. The rest is one thread's room:
    the axes of eight points, and then a block's corners.
    """

    coordinates: Flat
    extra: Flat
    numbers: Flat
    levels: Flat
    axis_cells: Flat
    axis_weights: Flat
    cells: Flat
    weights: Flat


@compiled
def numbers_at(p: Points, point: int, count: int) -> Lanes:
    """Lanes past the block's `count` points repeat its first."""
    numbers = load_padded(Longs, p.numbers, point)
    return select(lane_numbers(Longs) < count - point, numbers, 0)


@compiled
def find_axes(p: Points, origin: int, point: int, numbers: Lanes) -> Lanes:
    """Fill in the axes of these points. Returns NaN for those that are undefined, and else 0."""
    if WEIGHTED:
        across = gather(Reals, p.coordinates, origin * RANK, numbers * RANK)
        given = across, gather(Reals, p.coordinates, origin * RANK + 1, numbers * RANK)
    else:
        given = taps_of(Reals, load(Block, p.coordinates, (origin + point) * RANK), RANK, RANK, 1)
    poison = find_axis(p, point, 0, given[0]) + find_axis(p, point, 1, given[1])
    return poison + find_axis(p, point, 2, given[RANK - 1]) if RANK == 3 else poison


@compiled
def weights_at(point: int, axis: int, tap: int, order: int) -> int:
    """Where they lie in `axis_weights`. Only slopes need those of a whole block."""
    own = point if KEEPS_AXES else 0
    return own * RANK * TAPS * ORDERS + ((axis * TAPS + tap) * ORDERS + order) * POINTS_AT_ONCE


@compiled
def tap_of(corner: int, axis: int) -> int:
    return corner >> axis * (TAPS // 2) & TAPS - 1


@compiled
def find_axis(p: Points, point: int, axis: int, given: Lanes) -> Lanes:
    size = load_padded(Places, p.levels, axis * PITCH + point)
    cells = convert(Reals, size)
    scale = cells if WEIGHTED else (cells - 1 if ALIGNS else cells) * 0.5
    position = clamped(given, full(Reals, -FARTHEST), full(Reals, FARTHEST))
    position = (position if WEIGHTED else position + 1) * scale - (0 if ALIGNS else 0.5)
    position = select(magnitude(given) == math.inf, given, position)
    if TAPS == 4 and REFLECTS:  # a cubic pads each of its cells, so only whole periods come off
        period = period_of(cells)
        position = position - period * nearest(position * inverse(period))
    elif TAPS < 4 and CLAMPS:
        position, scale = padded(position, scale, cells)
    is_undefined = position != position
    reach = cells * 2 + 4 if REFLECTS else cells + 4
    inside = clamped(select(is_undefined, reach, position), reach * -1, reach)
    first = nearest(inside) if TAPS == 1 else floor(inside)
    for tap in range(TAPS):
        place = first + (tap - 1 if TAPS == 4 else tap)
        if TAPS == 4 and CLAMPS:
            place = padded(place, scale, cells)[0]
        cell = convert(Places, clamped(place, full(Reals, -1), full(Reals, LAST_PLACE)))
        if CLAMPS and (TAPS == 4 or tap == 0):  # a very long axis's last place may be rounded up
            cell = select(cell < size, cell, size - 1)
        at = (axis * TAPS + tap) * POINTS_AT_ONCE
        store_padded(p.axis_cells, at, select(within(cell, size), cell, OUTSIDE))
        for order in range(ORDERS):
            weight = weight_of(inside - first, tap, order)
            weight = (
                weight if order == 0 else weight * scale if order == 1 else weight * scale * scale
            )
            store_padded(p.axis_weights, weights_at(point, axis, tap, order), weight)
    return select(is_undefined, position, 0)


@compiled
def clamped(value: Lanes, low: Lanes, high: Lanes) -> Lanes:
    """NaN stays."""
    value = select(value < low, low, value)
    return select(value > high, high, value)


@compiled
def period_of(cells: Lanes) -> Lanes:
    return (cells - 1 if ALIGNS else cells) * 2


@compiled
def inverse(period: Lanes) -> Lanes:
    return select(period > 0, full(Reals, 1) / period, 0)


@compiled
def padded(position: Lanes, slope: Lanes, cells: Lanes) -> tuple[Lanes, Lanes]:
    """Where a position ends up, and how fast that moves with its coordinate."""
    if REFLECTS:
        period, low = period_of(cells), 0 if ALIGNS else -0.5
        slope, distance = select(position < low, slope * -1, slope), magnitude(position - low)
        distance = distance - period * floor(distance * inverse(period))
        turns = distance > period * 0.5
        slope = select(turns, slope * -1, slope)
        position = select(turns, period - distance, distance) + low
    slope = select((position > 0) & (position < cells - 1), slope, 0)
    return clamped(position, full(Reals, 0), cells - 1), slope


@compiled
def weight_of(fraction: Lanes, tap: int, order: int) -> Lanes:
    """A tap's weight, or its derivative of this order by the position."""
    if TAPS == 1:
        return full(Reals, order == 0)
    mirrors = tap >= TAPS // 2
    u, sign = full(Reals, 1) - fraction if mirrors else fraction, -1 if mirrors else 1
    if TAPS == 2:
        value = fraction if mirrors else full(Reals, 1) - fraction
        return value if order == 0 else full(Reals, -sign if order == 1 else 0)
    if tap == 0 or tap == 3:
        forms = (u - 1) * (u - 1) * u * CUBIC, ((u * 3 - 4) * u + 1) * CUBIC, (u * 6 - 4) * CUBIC
    else:
        cube, square = CUBIC + 2, CUBIC + 3
        forms = (
            (u * cube - square) * u * u + 1,
            (u * (3 * cube) - 2 * square) * u,
            u * (6 * cube) - 2 * square,
        )
    return forms[0] if order == 0 else forms[1] * sign if order == 1 else forms[2]


@compiled
def corner_cell(p: Points, point: int, corner: int, poison: Lanes) -> Lanes:
    cell, signs = full(Places, 0), full(Places, 0)
    for axis in range(RANK - 1, -1, -1):
        at = axis * TAPS + tap_of(corner, axis)
        own = load_padded(Places, p.axis_cells, at * POINTS_AT_ONCE)
        cell, signs = cell * load_padded(Places, p.levels, axis * PITCH + point) + own, signs | own
    if WEIGHTED:
        cell += load_padded(Places, p.levels, RANK * PITCH + point)
    return select(poison == 0, select(signs < 0, signs, cell), UNDEFINED)


@compiled
def corner_weight(p: Points, point: int, corner: int, first: int, second: int) -> Lanes:
    """Its derivative by the coordinates of these two axes, of which either may be -1 for none."""
    weight = full(Reals, 1)
    for axis in range(RANK):
        at = weights_at(point, axis, tap_of(corner, axis), (first == axis) + (second == axis))
        weight = weight * load_padded(Reals, p.axis_weights, at)
    return weight


@compiled
def directed_weight(
    p: Points, origin: int, point: int, numbers: Lanes, corner: int, axis: int
) -> Lanes:
    """How that weight, or its derivative by an axis, changes along the change in `extra`."""
    change = full(Reals, 0)
    for moved in range(RANK):
        step = gather(Reals, p.extra, origin * RANK + moved, numbers * RANK)
        change += step * corner_weight(p, point, corner, moved, axis)
    return change


@compiled
def find_corners(p: Points, origin: int, count: int) -> None:
    """Fill in the cells and the weights of a block's corners, or if it KEEPS_AXES, only the cells.

    If DIRECTED the weights are their changes, and the plain ones follow them.
    """
    for point in range(0, count, POINTS_AT_ONCE):
        numbers = numbers_at(p, point, count)
        poison = find_axes(p, origin, point, numbers)
        own = gather(Reals, p.extra, origin, numbers) if WEIGHTED else poison
        for corner in range(CORNERS):
            at = corner * PITCH + point
            store_padded(p.cells, at, corner_cell(p, point, corner, poison))
            if KEEPS_AXES:
                continue
            weight = corner_weight(p, point, corner, -1, -1)
            if DIRECTED:
                store_padded(p.weights, CORNERS * PITCH + at, weight)
                weight = directed_weight(p, origin, point, numbers, corner, -1)
            store_padded(p.weights, at, weight * own if WEIGHTED else weight)
