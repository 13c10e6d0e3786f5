"""Every kind of resizing, and every gradient of one: a table of taps along each axis, as a gather.

The width is the costly axis, since each lane has taps of its own, so it is done where the rows are
fewest. Growing resamples each source row once, into the sweep's ring, and then mixes rows from
there. Shrinking mixes the source rows into one line first, and resamples that.
"""

from typing import NamedTuple

from phi.kernels.cpu.primitives.sweep import (
    BY_CHANNEL,
    COLUMNS,
    LANES,
    PIXEL,
    RANK,
    USES_RING,
    Indices,
    Reals,
    Row,
    Tile,
    in_ring,
    lane_channels,
    per_column,
    source_row,
)
from phi.kernels.cpu.primitives.tables import Tables
from phi.kernels.cpu.primitives.tap_sums import sum_taps
from phi.kernels.cpu.runtime.jit import compiled
from phi.kernels.cpu.simd.memory import (
    Flat,
    gather,
    item,
    load,
    load_padded,
    prefetch,
    store,
    store_padded,
)
from phi.kernels.cpu.simd.vectors import Lanes, Vector, full, keep_loops_rolled, permute, select

ANY_SPREAD = -1  # it comes at run time

# Each specialisation gives these its own values.
SELECTS = False  # each output is a copy of one cell
SPREAD = 1  # how many vectors of the source one vector of columns picks from; 0 if more than 2
MIXED = 16  # the lanes in which rows are mixed
Mixed = Vector("float32", MIXED)


class Arrays(NamedTuple):
    source: Flat
    target: Flat
    values: Flat  # scratch: the ring, or the line
    starts: Flat  # scratch: where each row that is mixed starts, and its weight
    shares: Flat


@compiled
def load_row(array: Flat, at: int) -> Lanes:
    """The line is scratch, which needs no guard."""
    is_source = USES_RING or SELECTS or RANK == 1
    return load(Reals, array, at) if is_source else load_padded(Reals, array, at)


@compiled
def tap_at(array: Flat, at: int, t: Tables, tile: Tile, column: int, tap: int) -> Lanes:
    """What one tap gives to the vector at `column`, from the row at `at`."""
    first = item(t.firsts, tile.table + column * PIXEL)
    if BY_CHANNEL:
        cells = load(Reals, array, at + (first + tap) * t.channels)
    else:
        picks = per_column(Indices, t.firsts, tile, column) * PIXEL + lane_channels()
        spread = t.spread if SPREAD == ANY_SPREAD else SPREAD
        if spread:
            start, picks = at + (first + tap) * PIXEL, picks - first * PIXEL
            cells = permute(load_row(array, start), picks)
            if spread > 1:
                cells = select(picks < LANES, cells, permute(load_row(array, start + LANES), picks))
        else:
            cells = gather(Reals, array, at + tap * PIXEL, picks)
    if SELECTS:
        return cells
    weights = per_column(Reals, t.column_factors, tile, column + tap * t.tap_pitch)
    return select(weights != 0, cells * weights, 0)  # not even the NaN of 0 * inf


@compiled
def fill_ring(a: Arrays, t: Tables, tile: Tile, start: int, stop: int) -> None:
    """Column by column, so that a column's picks and weights serve the whole batch of rows."""
    keep_loops_rolled()
    channels = t.channels if BY_CHANNEL else PIXEL
    pitch = t.source_width * channels
    for column in range(0, tile.length, COLUMNS):
        ahead = (stop - start) * pitch + item(t.firsts, tile.table + column * PIXEL) * channels
        for channel in range(0, channels if BY_CHANNEL else 1, LANES):
            at = start * pitch + tile.origin * channels + channel
            to = in_ring(t, start) + column * channels + channel
            for _ in range(start, stop):
                prefetch(a.source, at + ahead)
                store_padded(a.values, to, sum_taps(a.source, at, t, tile, column, tile.longest))
                at, to = at + pitch, to + t.ring_pitch


@compiled
def list_rows(a: Arrays, t: Tables, tile: Tile, row: Row) -> int:
    """Put the rows that `row` mixes into `starts` and `shares`, and return how many they are."""
    keep_loops_rolled()
    count = 0
    for kd in range(row.slices):
        depth_weight = item(t.slice_factors, row.d * row.slices + kd)
        for kh in range(row.rows):
            number = row.plane_row + source_row(t, row, kd, kh)
            a.shares[count] = weight = depth_weight * item(t.row_factors, row.h * row.rows + kh)
            in_source = (number * t.source_width + tile.origin) * t.channels
            a.starts[count] = in_ring(t, number) if USES_RING else in_source
            count += weight != 0
    return count


@compiled
def mix(a: Arrays, t: Tables, count: int, position: int) -> Lanes:
    keep_loops_rolled()
    total = full(Mixed, 0)
    for k in range(1 if SELECTS else count):
        at = item(a.starts, k) + position
        if USES_RING:
            cells = load_padded(Mixed, a.values, at)
        else:
            prefetch(a.source, at + t.ahead)
            cells = load(Mixed, a.source, at)
        total = cells if SELECTS else total + cells * item(a.shares, k)
    return total


@compiled
def write_across(array: Flat, at: int, a: Arrays, t: Tables, tile: Tile, row: Row) -> None:
    keep_loops_rolled()
    channels = t.channels if BY_CHANNEL else PIXEL
    for column in range(0, tile.length, COLUMNS):
        for channel in range(0, channels if BY_CHANNEL else 1, LANES):
            to = row.target + column * channels + channel
            total = sum_taps(array, at + channel, t, tile, column, tile.longest)
            store(a.target, to, total, row.limit)


@compiled
def write_row(a: Arrays, t: Tables, tile: Tile, row: Row) -> None:
    keep_loops_rolled()
    if RANK == 1:
        at = (row.plane_row * t.source_width + tile.origin) * t.channels
        write_across(a.source, at, a, t, tile, row)
    elif USES_RING:
        count = list_rows(a, t, tile, row)
        for position in range(0, tile.length * t.channels, MIXED):
            store(a.target, row.target + position, mix(a, t, count, position), row.limit)
    elif SELECTS:  # one row is read, and much of it is skipped
        list_rows(a, t, tile, row)
        write_across(a.source, item(a.starts, 0), a, t, tile, row)
    else:
        count = list_rows(a, t, tile, row)
        for position in range(0, tile.extent * t.channels, MIXED):
            store_padded(a.values, position, mix(a, t, count, position))
        write_across(a.values, 0, a, t, tile, row)
