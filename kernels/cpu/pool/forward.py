"""Pooling forward with a small window: a vector of outputs at a time, kept in registers.

Each row of the windows is reduced along the width, and the results are folded together. Where
windows overlap much, those results wait in the sweep's ring for all the output rows that share
them, so the work grows with the window's sides and not with its area.
"""

from phi.kernels.cpu.pool.values import (
    HAS_NOTES,
    IS_MAX,
    PADDING_CELL,
    Arrays,
    Part,
    first_cells,
    fold,
    keep,
    kept,
    moved,
    nothing,
    part_of,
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
from phi.kernels.cpu.simd.memory import Flat, gather, item, load, prefetch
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
Block = Vector("float32", 16)


@compiled
def prefetch_block(x: Flat, at: int) -> None:
    for line in range(0, LANES * STRIDE, 16):
        prefetch(x, at + line)


@compiled
def fold_block(block: Lanes, first: int, extent: int) -> Part:
    """Reduce the taps in a block that starts at column `first`, leaving out the padding."""
    taps = taps_of(Reals, block, STRIDE, TAPS, PIXEL)
    columns = lane_numbers(Indices) / PIXEL * STRIDE + first
    part = part_of(select(within(columns, extent), taps[0], PADDING_CELL), columns)
    for tap in range(1, TAPS):
        cells = select(within(columns + tap, extent), taps[tap], PADDING_CELL)
        part = fold(part, part_of(cells, columns + tap))
    return part


@compiled
def channels_at(x: Flat, at: int, t: Tables, column: int) -> Part:
    prefetch(x, at + t.ahead)
    return part_of(term(load(Reals, x, at)), full(Indices, column))


@compiled
def fold_channels(x: Flat, at: int, t: Tables, first: int, count: int) -> Part:
    """Reduce `count` taps from column `first` of the row at `at`, for a vector of channels."""
    keep_loops_rolled()
    part = nothing(full(Indices, 0))
    for tap in range(count):
        column = first + tap * t.width_gap
        part = fold(part, channels_at(x, at + column * t.channels, t, column))
    return part


@compiled
def fold_all_channels(x: Flat, at: int, t: Tables, first: int) -> Part:
    """`fold_channels` for a window row with no padding in it, unrolled."""
    at += first * t.channels
    part = channels_at(x, at, t, first)
    for tap in range(1, TAPS):
        at += t.width_gap * t.channels
        part = fold(part, channels_at(x, at, t, first + tap * t.width_gap))
    return part


@compiled
def fold_row(x: Flat, at: int, t: Tables, tile: Tile, column: int, ahead: int) -> Part:
    """Reduce the row at `at` for the vector at `column`. Places count from the tile's origin."""
    keep_loops_rolled()
    if BY_CHANNEL:
        first, count = item(t.firsts, tile.table + column), item(t.counts, tile.table + column)
        if TAPS > 1 and count == TAPS:
            return fold_all_channels(x, at, t, first)
        return fold_channels(x, at, t, first, count)
    if STRIDE:
        first = (tile.start + column) * STRIDE - t.width_begin - tile.origin
        prefetch_block(x, at + first * PIXEL + ahead)
        part = fold_block(term(load(Block, x, at + first * PIXEL)), first, tile.extent)
        for _ in range(1, t.width_kernel if TAPS == 1 else 1):
            first += t.width_gap
            block = term(load(Block, x, at + first * PIXEL))
            part = fold(part, fold_block(block, first, tile.extent))
        return part
    columns = per_column(Indices, t.firsts, tile, column)
    counts = per_column(Indices, t.counts, tile, column)
    part = nothing(columns)
    for tap in range(tile.longest):
        picks = select(counts > tap, columns * PIXEL + lane_channels(), 0)
        cells = select(counts > tap, term(gather(Reals, x, at, picks)), PADDING_CELL)
        part = fold(part, part_of(cells, columns))
        columns += t.width_gap
    return part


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
                part = fold_row(a.source, at, t, tile, column, t.ring_batch * pitch)
                keep(a.values, a.notes, to, part)
                at, to = at + pitch, to + t.ring_pitch


@compiled
def sum_rows_first(x: Flat, t: Tables, tile: Tile, row: Row, column: int) -> Part:
    """A sum may take its rows first, and then it cuts its taps from one block, not from each."""
    keep_loops_rolled()
    first = (tile.start + column) * STRIDE - t.width_begin
    block = full(Block, 0)
    for kd in range(row.slices):
        for kh in range(row.rows):
            at = ((row.plane_row + source_row(t, row, kd, kh)) * t.source_width + first) * PIXEL
            prefetch_block(x, at + t.ahead)
            block += term(load(Block, x, at))
    return fold_block(block, first - tile.origin, tile.extent)


@compiled
def write_row(a: Arrays, t: Tables, tile: Tile, row: Row) -> None:
    keep_loops_rolled()
    channels = t.channels if BY_CHANNEL else PIXEL
    for column in range(0, tile.length, COLUMNS):
        fallback = first_cells(t, tile, row, column)
        for channel in range(0, channels if BY_CHANNEL else 1, LANES):
            position, whole = column * channels + channel, nothing(fallback)
            if not (IS_MAX or HAS_NOTES or USES_RING or BY_CHANNEL) and TAPS > 1:
                whole = sum_rows_first(a.source, t, tile, row, column)
            else:
                for kd in range(row.slices):
                    for kh in range(row.rows):
                        number = source_row(t, row, kd, kh)
                        cell = number * t.source_width + tile.origin
                        if USES_RING:
                            at = in_ring(t, row.plane_row + number) + position
                            part = kept(a.values, a.notes, at)
                        else:
                            at = (row.plane_row * t.source_width + cell) * channels + channel
                            part = fold_row(a.source, at, t, tile, column, t.ahead)
                        whole = fold(whole, moved(part, cell))
            write(a, t, tile, row, column, position, whole)
