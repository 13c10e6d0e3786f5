"""The gradient of average and lp pooling, one input row at a time, as a gather.

Each row of dy is scaled and spread to the input's width once, into the sweep's ring. An input row
is the sum of the ring's rows that cover it. So dy is read once and dx is written once, and the
work per cell grows with the window's sides, not with its area.
"""

from phi.kernels.cpu.pool.values import (
    HAS_NOTES,
    Arrays,
    Part,
    divisors_of,
    fold,
    gradient_of,
    keep,
    kept,
    nothing,
    share_of,
)
from phi.kernels.cpu.primitives.sweep import (
    BY_CHANNEL,
    COLUMNS,
    LANES,
    PIXEL,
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
    load_padded,
    prefetch,
    store,
    store_padded,
)
from phi.kernels.cpu.simd.vectors import Lanes, full, keep_loops_rolled, permute, select

# Each specialisation gives this its own value.
PERMUTES = True  # whether a vector of columns takes its taps from one vector of outputs


@compiled
def scale(a: Arrays, t: Tables, tile: Tile, start: int, stop: int) -> None:
    """Fill `line` with what each output in these rows gives to each of its cells."""
    keep_loops_rolled()
    channels = t.channels if BY_CHANNEL else PIXEL
    od, oh = start // t.source_height % t.source_depth, start % t.source_height
    for number in range(start, stop):
        at = (number * t.source_width + tile.origin) * channels
        to = (number - start) * tile.extent * channels
        for column in range(0, tile.extent, COLUMNS):
            divisors = divisors_of(t, tile, od, oh, column)
            for channel in range(0, channels if BY_CHANNEL else 1, LANES):
                position = column * channels + channel
                prefetch(a.source, at + position + t.ahead)
                keep(a.line, a.line_notes, to + position, share_of(a, at + position, divisors))
        oh += 1
        if oh == t.source_height:
            oh, od = 0, od + 1 if od + 1 < t.source_depth else 0


@compiled
def tap_at(line: Flat, at: int, t: Tables, tile: Tile, column: int, tap: int) -> Lanes:
    """For each lane, the share of the `tap`th output that covers it, from the row at `at`."""
    first = item(t.firsts, tile.table + column * PIXEL)
    if BY_CHANNEL:
        return load_padded(Reals, line, at + (first + tap * t.width_gap) * t.channels)
    picks = per_column(Indices, t.firsts, tile, column) * PIXEL + lane_channels()
    real = per_column(Indices, t.counts, tile, column) > tap
    if PERMUTES:
        shares = permute(
            load_padded(Reals, line, at + (first + tap) * PIXEL), picks - first * PIXEL
        )
    else:
        shares = gather(Reals, line, at, select(real, picks + tap * t.width_gap * PIXEL, 0))
    return select(real, shares, 0)


@compiled
def fold_taps(a: Arrays, at: int, t: Tables, tile: Tile, column: int, taps: int) -> Part:
    """`sum_taps`, for shares that have notes."""
    keep_loops_rolled()
    part = none = nothing(full(Indices, 0))
    for tap in range(taps):
        note = tap_at(a.line_notes, at, t, tile, column, tap)
        share = tap_at(a.line, at, t, tile, column, tap)
        part = fold(part, (share, select(note != 0, note, none[1])))
    return part


@compiled
def fill_ring(a: Arrays, t: Tables, tile: Tile, start: int, stop: int) -> None:
    """Give each input column the sum of the outputs that cover it, in each of these rows."""
    keep_loops_rolled()
    scale(a, t, tile, start, stop)
    channels = t.channels if BY_CHANNEL else PIXEL
    for column in range(0, tile.length, COLUMNS):
        taps = item(t.counts, tile.table + column) if BY_CHANNEL else tile.longest
        for channel in range(0, channels if BY_CHANNEL else 1, LANES):
            at, to = channel, in_ring(t, start) + column * channels + channel
            for _ in range(start, stop):
                if HAS_NOTES:
                    keep(a.values, a.notes, to, fold_taps(a, at, t, tile, column, taps))
                else:
                    store_padded(a.values, to, sum_taps(a.line, at, t, tile, column, taps))
                at, to = at + tile.extent * channels, to + t.ring_pitch


@compiled
def write_row(a: Arrays, t: Tables, tile: Tile, row: Row) -> None:
    keep_loops_rolled()
    for position in range(0, tile.length * (t.channels if BY_CHANNEL else PIXEL), LANES):
        shares = nothing(full(Indices, 0))
        for kd in range(row.slices):
            for kh in range(row.rows):
                at = in_ring(t, row.plane_row + source_row(t, row, kd, kh))
                shares = fold(shares, kept(a.values, a.notes, at + position))
        to = row.target + position
        store(a.target, to, gradient_of(shares, a.extra, to), row.limit)
