"""Pooling forward with a large window: one window at a time, read in memory order.

With up to four channels the lanes lie along the window's rows, and are joined at the end in a fixed
tree. With more, the results so far for all channels wait in scratch.
"""

from phi.kernels.cpu.pool.forward import fold_channels
from phi.kernels.cpu.pool.values import (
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
from phi.kernels.cpu.primitives.sweep import LANES, Indices, Reals, Row, Tile, source_row
from phi.kernels.cpu.primitives.tables import Tables
from phi.kernels.cpu.runtime.jit import compiled
from phi.kernels.cpu.simd.memory import item, load, prefetch
from phi.kernels.cpu.simd.vectors import keep_loops_rolled, lane_numbers, rotate, select

WINDOW_LANES = 16  # on every processor, since it sets the order of a sum
TAPS_AT_ONCE = 8  # the streams that are read side by side

# Each specialisation gives this its own value.
CHANNELS = 1  # where the lanes lie along the rows


@compiled
def join(part: Part, other: Part) -> Part:
    """Join parts whose cells interleave."""
    if IS_MAX:
        ahead = part[1] < other[1]
        earlier = select(ahead, part[0], other[0]), select(ahead, part[1], other[1])
        return fold(earlier, (select(ahead, other[0], part[0]), select(ahead, other[1], part[1])))
    return fold(part, other)


@compiled
def join_pixels(part: Part) -> Part:
    """The first pixel's lanes get the parts of all the whole pixels in the vector."""
    for pixels in (8, 4, 2, 1):
        distance, filled = pixels * CHANNELS, LANES // CHANNELS * CHANNELS
        if distance < filled:
            both = join(part, (rotate(part[0], distance), rotate(part[1], distance)))
            has_partner = lane_numbers(Indices) < filled - distance
            part = select(has_partner, both[0], part[0]), select(has_partner, both[1], part[1])
    return part


@compiled
def write_row(a: Arrays, t: Tables, tile: Tile, row: Row) -> None:
    keep_loops_rolled()
    pixels = lane_numbers(Indices) / CHANNELS
    for column in range(tile.length):
        first, count = item(t.firsts, tile.table + column), item(t.counts, tile.table + column)
        part = nothing(first_cells(t, tile, row, column))
        for kd in range(row.slices):
            for kh in range(row.rows):
                cell = source_row(t, row, kd, kh) * t.source_width + tile.origin + first
                at = row.plane_row * t.source_width + cell
                for tap in range(0, count, LANES // CHANNELS):
                    prefetch(a.source, (at + tap) * CHANNELS + t.ahead)
                    cells = term(load(Reals, a.source, (at + tap) * CHANNELS))
                    cells = select(pixels < count - tap, cells, PADDING_CELL)
                    part = fold(part, part_of(cells, pixels + (cell + tap)))
        # The next column overwrites the other lanes.
        write(a, t, tile, row, column, column * CHANNELS, join_pixels(part))


@compiled
def write_row_of_channels(a: Arrays, t: Tables, tile: Tile, row: Row) -> None:
    keep_loops_rolled()
    for column in range(tile.length):
        first, count = item(t.firsts, tile.table + column), item(t.counts, tile.table + column)
        for channel in range(0, t.channels, LANES):
            keep(a.values, a.notes, channel, nothing(first_cells(t, tile, row, column)))
        for kd in range(row.slices):
            for kh in range(row.rows):
                cell = source_row(t, row, kd, kh) * t.source_width + tile.origin
                at = (row.plane_row * t.source_width + cell) * t.channels
                for tap in range(0, count, TAPS_AT_ONCE):
                    taps = min(count - tap, TAPS_AT_ONCE)
                    for channel in range(0, t.channels, LANES):
                        part = fold_channels(a.source, at + channel, t, first + tap, taps)
                        part = fold(kept(a.values, a.notes, channel), moved(part, cell))
                        keep(a.values, a.notes, channel, part)
        for channel in range(0, t.channels, LANES):
            whole = kept(a.values, a.notes, channel)
            write(a, t, tile, row, column, column * t.channels + channel, whole)
