"""Pooling forward, one output row at a time, in a single pass over the input.

Small windows keep a vector of outputs in registers: neighbouring channels where channels are last,
neighbouring columns otherwise. Each window row is reduced first, and where windows overlap much,
those results wait in a ring for the output rows that share them.

Large windows are read in memory order instead, with the lanes along the window's rows.
"""

from typing import NamedTuple

from phi.kernels.cpu.jit import compiled
from phi.kernels.cpu.memory import (
    gather,
    load,
    load_every,
    load_padded,
    prefetch,
    store,
    store_padded,
)
from phi.kernels.cpu.pool_tables import COUNT, EXTENT, FIRST, LENGTH, LONGEST, ORIGIN, START, TABLE, Tables
from phi.kernels.cpu.pool_values import (
    CHANNELS_LAST,
    IS_AVG,
    IS_LP,
    IS_MAX,
    LANES,
    NORM,
    Flat,
    Indices,
    Reals,
    fold,
    lp_slope,
    padding,
    power,
    term,
)
from phi.kernels.cpu.vectors import Lanes, first_lane, full, lane_numbers, select, swap, within

# Each specialisation gives these its own values.
WRITES_Y = True
WRITES_TRACE = False  # the mask, or under lp the slope
LARGE = False
SHARES_ROWS = False
STRIDE = 1  # along a row, where columns can be loaded as blocks; 0 where they must be gathered
TAPS = 0  # along a row, where they are few enough to unroll; else 0
AHEAD = 512  # how many elements ahead of its loads the kernel prefetches

TAPS_AT_ONCE = 8  # the streams that a large window reads side by side, with channels last


class Window(NamedTuple):
    """What the tables leave out."""

    taps: int  # along a row
    begin: int  # the padding before a row
    ring_rows: int  # for each slice of a window; a power of two
    ring_pitch: int


class Row(NamedTuple):
    """One tile of one output row."""

    source: int  # where in x the tile's origin lies, in the plane's first row
    target: int  # where in y the row starts
    limit: int  # where in y stores must stop
    length: int
    origin: int
    extent: int
    lead: int  # where the first window starts, padding included, counted from the origin
    table: int
    longest: int
    first_slice: int
    slices: int
    first_row: int
    rows: int
    divisor: float


@compiled
def pool(
    x: Flat, y: Flat, trace: Flat, values: Flat, wheres: Flat, held: Flat,
    t: Tables, window: Window, start: int, stop: int,
) -> None:  # fmt: skip
    """Write rows `start` to `stop`, counted tile by tile. `values` to `held` are scratch."""
    channels = t.channels if CHANNELS_LAST else 1
    slices, rows = len(t.slices), len(t.rows)
    per_tile = t.planes * slices * rows
    plane_size = t.source_depth * t.source_height * t.source_width * channels
    for tile in range(start // per_tile, (stop - 1) // per_tile + 1):
        first, end = max(start - tile * per_tile, 0), min(stop - tile * per_tile, per_tile)
        column, length, origin = t.tiles[tile, START], t.tiles[tile, LENGTH], t.tiles[tile, ORIGIN]
        extent, table, longest = t.tiles[tile, EXTENT], t.tiles[tile, TABLE], t.tiles[tile, LONGEST]
        plane, od, oh = first // (slices * rows), first // rows % slices, first % rows
        for slot in range(len(held)):
            held[slot] = -1
        for number in range(first, end):
            target = (number * t.target_width + column) * channels
            # Whole rows follow each other, so a store may run on into the next one of this call.
            limit = end * length * channels if len(t.tiles) == 1 else target + length * channels
            row = Row(
                plane * plane_size + origin * channels, target, limit,
                length, origin, extent, column * STRIDE - window.begin - origin, table, longest,
                t.slices[od, FIRST], t.slices[od, COUNT], t.rows[oh, FIRST], t.rows[oh, COUNT],
                t.slice_divisors[od] * t.row_divisors[oh],
            )  # fmt: skip
            if not LARGE:
                small_windows(x, y, trace, values, wheres, held, t, window, row)
            elif CHANNELS_LAST:
                large_windows_by_channel(x, y, trace, values, wheres, t, row)
            else:
                large_windows(x, y, trace, t, row)
            oh += 1
            if oh == rows:
                oh, od = 0, od + 1
                if od == slices:
                    od, plane = 0, plane + 1


@compiled
def row_start(t: Tables, row: Row, kd: int, kh: int) -> int:
    """The offset in its plane of the start of a window's row."""
    d, h = row.first_slice + kd * t.depth_gap, row.first_row + kh * t.height_gap
    return (d * t.source_height + h) * t.source_width


@compiled
def first_cells(t: Tables, row: Row, column: int) -> Lanes:
    """The mask of windows that hold only -inf: their first cell, or -1 if they have none."""
    if CHANNELS_LAST or LARGE:
        first = full(Indices, t.firsts[row.table + column])
        count = full(Indices, t.counts[row.table + column])
    else:
        first = load_padded(Indices, t.firsts, row.table + column)
        count = load_padded(Indices, t.counts, row.table + column)
    real = count * min(row.slices * row.rows, 1) > 0
    return select(real, first + (row_start(t, row, 0, 0) + row.origin), -1)


@compiled
def write(y: Flat, trace: Flat, at: int, limit: int, value: Lanes, where: Lanes, divisor: Lanes) -> None:
    if IS_AVG:
        value = value / divisor
    if IS_LP:
        value = power(value, 1 / NORM)
    if WRITES_Y:
        store(y, at, value, limit)
    if WRITES_TRACE:
        if IS_MAX:
            store(trace, at, where, limit)
        else:
            store(trace, at, lp_slope(value), limit)


@compiled
def across_channels(x: Flat, at: int, t: Tables, first: int, count: int) -> tuple[Lanes, Lanes]:
    """Reduce `count` taps from column `first` of the row at `at`, for a vector of channels."""
    value, where = full(Reals, padding()), full(Indices, 0)
    for tap in range(count):
        column = first + tap * t.width_gap
        prefetch(x, at + column * t.channels + AHEAD)
        cells = term(load(Reals, x, at + column * t.channels))
        value, where = fold(value, where, cells, full(Indices, column))
    return value, where


@compiled
def tap_of_columns(x: Flat, at: int, t: Tables, row: Row, column: int, tap: int) -> tuple[Lanes, Lanes]:
    """One tap of a vector of neighbouring windows, and the columns that it comes from."""
    if STRIDE:
        first = row.lead + column * STRIDE + tap * t.width_gap
        columns = lane_numbers(Indices) * STRIDE + first
        real = within(columns, row.extent)
        cells = load_every(Reals, x, at + first, STRIDE)
    else:
        columns = load_padded(Indices, t.firsts, row.table + column) + tap * t.width_gap
        real = load_padded(Indices, t.counts, row.table + column) > tap
        cells = gather(Reals, x, at, select(real, columns, 0))
    return select(real, term(cells), padding()), columns


@compiled
def across(x: Flat, at: int, t: Tables, window: Window, row: Row, column: int) -> tuple[Lanes, Lanes]:
    """Reduce one row of a vector of windows. `where` is counted from the tile's origin."""
    if CHANNELS_LAST:
        return across_channels(x, at, t, t.firsts[row.table + column], t.counts[row.table + column])
    prefetch(x, at + column * STRIDE + AHEAD)
    value, where = tap_of_columns(x, at, t, row, column, 0)
    for tap in range(1, TAPS if TAPS else window.taps if STRIDE else row.longest):
        cells, columns = tap_of_columns(x, at, t, row, column, tap)
        value, where = fold(value, where, cells, columns)
    return value, where


@compiled
def ring_slot(t: Tables, window: Window, row: Row, kd: int, kh: int) -> int:
    return kd * window.ring_rows + ((row.first_row + kh * t.height_gap) & (window.ring_rows - 1))


@compiled
def small_windows(
    x: Flat, y: Flat, trace: Flat, values: Flat, wheres: Flat, held: Flat,
    t: Tables, window: Window, row: Row,
) -> None:  # fmt: skip
    channels, step = (t.channels, 1) if CHANNELS_LAST else (1, LANES)
    if SHARES_ROWS:
        for kd in range(row.slices):
            for kh in range(row.rows):
                slot, cell = ring_slot(t, window, row, kd, kh), row_start(t, row, kd, kh)
                at = row.source + cell * channels
                if held[slot] == at:
                    continue
                held[slot] = at
                for column in range(0, row.length, step):
                    for channel in range(0, channels, LANES):
                        value, where = across(x, at + channel, t, window, row, column)
                        to = slot * window.ring_pitch + column * channels + channel
                        store_padded(values, to, value)
                        if IS_MAX and WRITES_TRACE:
                            store_padded(wheres, to, where + (cell + row.origin))

    for column in range(0, row.length, step):
        fallback = first_cells(t, row, column)
        if CHANNELS_LAST:
            divisor = full(Reals, t.column_divisors[row.table + column]) * row.divisor
        else:
            divisor = load_padded(Reals, t.column_divisors, row.table + column) * row.divisor
        for channel in range(0, channels, LANES):
            position = column * channels + channel
            value, where = full(Reals, padding()), fallback
            for kd in range(row.slices):
                for kh in range(row.rows):
                    if SHARES_ROWS:
                        at = ring_slot(t, window, row, kd, kh) * window.ring_pitch + position
                        part, part_where = load_padded(Reals, values, at), where
                        if IS_MAX and WRITES_TRACE:
                            part_where = load_padded(Indices, wheres, at)
                    else:
                        cell = row_start(t, row, kd, kh)
                        at = row.source + cell * channels + channel
                        part, part_where = across(x, at, t, window, row, column)
                        part_where += cell + row.origin
                    value, where = fold(value, where, part, part_where)
            write(y, trace, row.target + position, row.limit, value, where, divisor)


@compiled
def join(value: Lanes, where: Lanes, other: Lanes, other_where: Lanes) -> tuple[Lanes, Lanes]:
    """Join parts whose cells interleave."""
    if IS_MAX:
        ahead = where < other_where
        return fold(
            select(ahead, value, other), select(ahead, where, other_where),
            select(ahead, other, value), select(ahead, other_where, where),
        )  # fmt: skip
    return value + other, where


@compiled
def large_windows(x: Flat, y: Flat, trace: Flat, t: Tables, row: Row) -> None:
    """Windows one at a time, in 16 lanes along their rows, whatever the processor."""
    for column in range(row.length):
        first, count = t.firsts[row.table + column], t.counts[row.table + column]
        value, where = full(Reals, padding()), first_cells(t, row, column)
        for kd in range(row.slices):
            for kh in range(row.rows):
                cell = row_start(t, row, kd, kh) + first
                for tap in range(0, count, LANES):
                    prefetch(x, row.source + cell + tap + AHEAD)
                    cells = term(load(Reals, x, row.source + cell + tap))
                    if count - tap < LANES:
                        cells = select(lane_numbers(Indices) < count - tap, cells, padding())
                    columns = lane_numbers(Indices) + (row.origin + cell + tap)
                    value, where = fold(value, where, cells, columns)
        value, where = join(value, where, swap(value, 8), swap(where, 8))
        value, where = join(value, where, swap(value, 4), swap(where, 4))
        value, where = join(value, where, swap(value, 2), swap(where, 2))
        value, where = join(value, where, swap(value, 1), swap(where, 1))
        divisor = first_lane(full(Reals, t.column_divisors[row.table + column] * row.divisor))
        at = row.target + column
        write(y, trace, at, at + 1, first_lane(value), first_lane(where), divisor)


@compiled
def large_windows_by_channel(
    x: Flat, y: Flat, trace: Flat, values: Flat, wheres: Flat, t: Tables, row: Row
) -> None:
    """Windows one at a time, with the results so far for all their channels in scratch."""
    for column in range(row.length):
        first, count = t.firsts[row.table + column], t.counts[row.table + column]
        for channel in range(0, t.channels, LANES):
            store_padded(values, channel, full(Reals, padding()))
            store_padded(wheres, channel, first_cells(t, row, column))
        for kd in range(row.slices):
            for kh in range(row.rows):
                cell = row_start(t, row, kd, kh)
                for tap in range(0, count, TAPS_AT_ONCE):
                    taps = min(count - tap, TAPS_AT_ONCE)
                    for channel in range(0, t.channels, LANES):
                        at = row.source + cell * t.channels + channel
                        part, part_where = across_channels(x, at, t, first + tap, taps)
                        value, where = fold(
                            load_padded(Reals, values, channel), load_padded(Indices, wheres, channel),
                            part, part_where + (cell + row.origin),
                        )  # fmt: skip
                        store_padded(values, channel, value)
                        if IS_MAX and WRITES_TRACE:
                            store_padded(wheres, channel, where)
        divisor = full(Reals, t.column_divisors[row.table + column] * row.divisor)
        for channel in range(0, t.channels, LANES):
            value, where = load_padded(Reals, values, channel), load_padded(Indices, wheres, channel)
            write(y, trace, row.target + column * t.channels + channel, row.limit, value, where, divisor)
