"""Pooling forward with a small window: a vector of outputs at a time, kept in registers.

Each row of the windows is reduced along the width, and the results are folded together. Where
windows overlap much, those results wait in the sweep's ring for all the output rows that share
them, so the work grows with the window's sides and not with its area.
"""

from numba import types

from phi.kernels.cpu.pool.values import (
    IS_MAX,
    PADDING_CELL,
    WRITES_TRACE,
    Arrays,
    first_cells,
    fold,
    term,
    write,
)
from phi.kernels.cpu.primitives.sweep import (
    BY_CHANNEL,
    COLUMNS,
    LANES,
    PIXEL,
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
from phi.kernels.cpu.runtime.jit import compiled
from phi.kernels.cpu.simd.memory import (
    Flat,
    gather,
    item,
    load,
    load_padded,
    prefetch,
    store_padded,
)
from phi.kernels.cpu.simd.vectors import (
    Lanes,
    Vector,
    full,
    keep_loops_rolled,
    lane_numbers,
    select,
    taps_of,
    within,
)

# Each specialisation gives these its own values.
STRIDE = 1  # along a row, where its taps are cut from one loaded block; else 0
TAPS = 3  # the taps in one block: all of a window's row, or else 1
Block = Vector(types.float32, 16)


@compiled
def prefetch_block(x: Flat, at: int) -> None:
    for line in range(0, LANES * STRIDE, 16):
        prefetch(x, at + line)


@compiled
def fold_block(block: Lanes, first: int, extent: int) -> tuple[Lanes, Lanes]:
    """Reduce the taps in a block that starts at column `first`, leaving out the padding."""
    taps = taps_of(Reals, block, STRIDE, TAPS, PIXEL)
    columns = lane_numbers(Indices) / PIXEL * STRIDE + first
    value, where = select(within(columns, extent), taps[0], PADDING_CELL), columns
    for tap in range(1, TAPS):
        cells = select(within(columns + tap, extent), taps[tap], PADDING_CELL)
        value, where = fold(value, where, cells, columns + tap)
    return value, where


@compiled
def fold_channels(x: Flat, at: int, t: Tables, first: int, count: int) -> tuple[Lanes, Lanes]:
    """Reduce `count` taps from column `first` of the row at `at`, for a vector of channels."""
    keep_loops_rolled()
    value, where = full(Reals, PADDING_CELL), full(Indices, 0)
    for tap in range(count):
        column = first + tap * t.width_gap
        prefetch(x, at + column * t.channels + t.ahead)
        cells = term(load(Reals, x, at + column * t.channels))
        value, where = fold(value, where, cells, full(Indices, column))
    return value, where


@compiled
def fold_all_channels(x: Flat, at: int, t: Tables, first: int) -> tuple[Lanes, Lanes]:
    """`fold_channels` for a window row with no padding in it, unrolled."""
    at += first * t.channels
    prefetch(x, at + t.ahead)
    value, where = term(load(Reals, x, at)), full(Indices, first)
    for tap in range(1, TAPS):
        at += t.width_gap * t.channels
        prefetch(x, at + t.ahead)
        value, where = fold(
            value, where, term(load(Reals, x, at)), full(Indices, first + tap * t.width_gap)
        )
    return value, where


@compiled
def fold_row(
    x: Flat, at: int, t: Tables, tile: Tile, column: int, ahead: int
) -> tuple[Lanes, Lanes]:
    """Reduce the row at `at` for the vector at `column`. `where` counts from the tile's origin."""
    keep_loops_rolled()
    if BY_CHANNEL:
        first, count = item(t.firsts, tile.table + column), item(t.counts, tile.table + column)
        if TAPS > 1 and count == TAPS:
            return fold_all_channels(x, at, t, first)
        return fold_channels(x, at, t, first, count)
    if STRIDE:
        first = (tile.start + column) * STRIDE - t.width_begin - tile.origin
        prefetch_block(x, at + first * PIXEL + ahead)
        value, where = fold_block(term(load(Block, x, at + first * PIXEL)), first, tile.extent)
        for _ in range(1, t.width_kernel if TAPS == 1 else 1):
            first += t.width_gap
            part, columns = fold_block(term(load(Block, x, at + first * PIXEL)), first, tile.extent)
            value, where = fold(value, where, part, columns)
        return value, where
    columns, counts = (
        per_column(Indices, t.firsts, tile, column),
        per_column(Indices, t.counts, tile, column),
    )
    value, where = full(Reals, PADDING_CELL), columns
    for tap in range(tile.longest):
        cells = term(
            gather(Reals, x, at, select(counts > tap, columns * PIXEL + lane_channels(), 0))
        )
        value, where = fold(value, where, select(counts > tap, cells, PADDING_CELL), columns)
        columns += t.width_gap
    return value, where


@compiled
def fill_ring(a: Arrays, t: Tables, tile: Tile, start: int, stop: int) -> None:
    """Column by column, so that what is known of a column serves the whole batch of rows."""
    keep_loops_rolled()
    channels = t.channels if BY_CHANNEL else PIXEL
    pitch = t.source_width * channels
    for column in range(0, tile.length, COLUMNS):
        for channel in range(0, channels if BY_CHANNEL else 1, LANES):
            at = start * pitch + tile.origin * channels + channel
            to = in_ring(t, start) + column * channels + channel
            for _ in range(start, stop):
                value, where = fold_row(a.source, at, t, tile, column, t.ring_batch * pitch)
                store_padded(a.values, to, value)
                if IS_MAX and WRITES_TRACE:
                    store_padded(a.wheres, to, where)
                at, to = at + pitch, to + t.ring_pitch


@compiled
def sum_rows_first(x: Flat, t: Tables, tile: Tile, row: Row, column: int) -> Lanes:
    """A sum may take its rows first, and then it cuts its taps from one block, not from each."""
    keep_loops_rolled()
    first = (tile.start + column) * STRIDE - t.width_begin
    block = full(Block, 0)
    for kd in range(row.slices):
        for kh in range(row.rows):
            at = ((row.plane_row + source_row(t, row, kd, kh)) * t.source_width + first) * PIXEL
            prefetch_block(x, at + t.ahead)
            block += term(load(Block, x, at))
    return fold_block(block, first - tile.origin, tile.extent)[0]


@compiled
def write_row(a: Arrays, t: Tables, tile: Tile, row: Row) -> None:
    keep_loops_rolled()
    channels = t.channels if BY_CHANNEL else PIXEL
    for column in range(0, tile.length, COLUMNS):
        fallback = first_cells(t, tile, row, column)
        for channel in range(0, channels if BY_CHANNEL else 1, LANES):
            position = column * channels + channel
            value, where = full(Reals, PADDING_CELL), fallback
            if not (IS_MAX or USES_RING or BY_CHANNEL) and TAPS > 1:
                value = sum_rows_first(a.source, t, tile, row, column)
            else:
                for kd in range(row.slices):
                    for kh in range(row.rows):
                        number = source_row(t, row, kd, kh)
                        if USES_RING:
                            at = in_ring(t, row.plane_row + number) + position
                            part, columns = load_padded(Reals, a.values, at), where
                            if IS_MAX and WRITES_TRACE:
                                columns = load_padded(Indices, a.wheres, at)
                        else:
                            at = (
                                (row.plane_row + number) * t.source_width + tile.origin
                            ) * channels
                            part, columns = fold_row(
                                a.source, at + channel, t, tile, column, t.ahead
                            )
                        cells = columns + (number * t.source_width + tile.origin)
                        value, where = fold(value, where, part, cells)
            write(a, t, tile, row, column, position, value, where)
