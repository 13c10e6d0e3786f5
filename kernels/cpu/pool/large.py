"""Pooling forward with a large window: one window at a time, read in memory order.

With one channel the lanes lie along the window's rows, and are joined at the end in a fixed tree.
With more, the results so far for all channels wait in scratch.
"""

from phi.kernels.cpu.pool.forward import fold_channels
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
from phi.kernels.cpu.primitives.sweep import LANES, Indices, Reals, Row, Tile, source_row
from phi.kernels.cpu.primitives.tables import Tables
from phi.kernels.cpu.runtime.jit import compiled
from phi.kernels.cpu.simd.memory import item, load, load_padded, prefetch, store_padded
from phi.kernels.cpu.simd.vectors import Lanes, full, keep_loops_rolled, lane_numbers, select, swap

WINDOW_LANES = 16  # on every processor, since it sets the order of a sum
TAPS_AT_ONCE = 8  # the streams that are read side by side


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
def write_row(a: Arrays, t: Tables, tile: Tile, row: Row) -> None:
    keep_loops_rolled()
    lanes = lane_numbers(Indices)
    for column in range(tile.length):
        first, count = item(t.firsts, tile.table + column), item(t.counts, tile.table + column)
        value, where = full(Reals, PADDING_CELL), first_cells(t, tile, row, column)
        for kd in range(row.slices):
            for kh in range(row.rows):
                cell = source_row(t, row, kd, kh) * t.source_width + tile.origin + first
                at = row.plane_row * t.source_width + cell
                for tap in range(0, count, LANES):
                    prefetch(a.source, at + tap + t.ahead)
                    cells = term(load(Reals, a.source, at + tap))
                    cells = select(lanes < count - tap, cells, PADDING_CELL)
                    value, where = fold(value, where, cells, lanes + (cell + tap))
        value, where = join(value, where, swap(value, 8), swap(where, 8))
        value, where = join(value, where, swap(value, 4), swap(where, 4))
        value, where = join(value, where, swap(value, 2), swap(where, 2))
        value, where = join(value, where, swap(value, 1), swap(where, 1))
        write(a, t, tile, row, column, column, value, where)  # the next column overwrites the rest


@compiled
def write_row_of_channels(a: Arrays, t: Tables, tile: Tile, row: Row) -> None:
    keep_loops_rolled()
    for column in range(tile.length):
        first, count = item(t.firsts, tile.table + column), item(t.counts, tile.table + column)
        for channel in range(0, t.channels, LANES):
            store_padded(a.values, channel, full(Reals, PADDING_CELL))
            store_padded(a.wheres, channel, first_cells(t, tile, row, column))
        for kd in range(row.slices):
            for kh in range(row.rows):
                cell = source_row(t, row, kd, kh) * t.source_width + tile.origin
                at = (row.plane_row * t.source_width + cell) * t.channels
                for tap in range(0, count, TAPS_AT_ONCE):
                    taps = min(count - tap, TAPS_AT_ONCE)
                    for channel in range(0, t.channels, LANES):
                        part, columns = fold_channels(a.source, at + channel, t, first + tap, taps)
                        value, where = so_far(a, channel)
                        value, where = fold(value, where, part, columns + cell)
                        store_padded(a.values, channel, value)
                        if IS_MAX and WRITES_TRACE:
                            store_padded(a.wheres, channel, where)
        for channel in range(0, t.channels, LANES):
            value, where = so_far(a, channel)
            write(a, t, tile, row, column, column * t.channels + channel, value, where)


@compiled
def so_far(a: Arrays, channel: int) -> tuple[Lanes, Lanes]:
    return load_padded(Reals, a.values, channel), load_padded(Indices, a.wheres, channel)
