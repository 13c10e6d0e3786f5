"""The gradient of average and lp pooling, one input row at a time, as a gather.

Each row of dy is scaled and spread to the input's width once, and then waits in a ring. An input
row is the sum of the ring's rows that cover it. So dy is read once and dx is written once, and the
work per cell grows with the window's sides, not with its area.
"""

from typing import NamedTuple

from phi.kernels.cpu.jit import compiled
from phi.kernels.cpu.memory import gather, load, load_padded, prefetch, store, store_padded
from phi.kernels.cpu.pool_tables import COUNT, EXTENT, FIRST, LENGTH, LONGEST, ORIGIN, START, TABLE, Tables
from phi.kernels.cpu.pool_values import CHANNELS_LAST, IS_LP, LANES, Flat, Indices, Reals, lp_gradient
from phi.kernels.cpu.vectors import full, permute, select

# Each specialisation gives these their own values.
PERMUTES = True  # whether a vector of columns takes from at most one vector of outputs
AHEAD = 512


class Ring(NamedTuple):
    rows: int  # for each slice that covers an input; a power of two
    pitch: int


@compiled
def spread(
    dy: Flat, dx: Flat, x: Flat, slopes: Flat, line: Flat, values: Flat, held: Flat, covering: Flat,
    t: Tables, ring: Ring, start: int, stop: int,
) -> None:  # fmt: skip
    """Write rows `start` to `stop`, counted tile by tile. `line` to `covering` are scratch."""
    channels = t.channels if CHANNELS_LAST else 1
    slices, rows = len(t.slices), len(t.rows)
    per_tile = t.planes * slices * rows
    for tile in range(start // per_tile, (stop - 1) // per_tile + 1):
        first, end = max(start - tile * per_tile, 0), min(stop - tile * per_tile, per_tile)
        column, length, origin = t.tiles[tile, START], t.tiles[tile, LENGTH], t.tiles[tile, ORIGIN]
        extent, table, longest = t.tiles[tile, EXTENT], t.tiles[tile, TABLE], t.tiles[tile, LONGEST]
        plane, d, h = first // (slices * rows), first // rows % slices, first % rows
        for slot in range(len(held)):
            held[slot] = -1
        for number in range(first, end):
            count = 0
            for kd in range(t.slices[d, COUNT]):
                od = t.slices[d, FIRST] + kd * t.depth_gap
                for kh in range(t.rows[h, COUNT]):
                    oh = t.rows[h, FIRST] + kh * t.height_gap
                    slot = kd * ring.rows + (oh & (ring.rows - 1))
                    source = (plane * t.source_depth + od) * t.source_height + oh
                    if held[slot] != source:
                        held[slot] = source
                        at = (source * t.source_width + origin) * channels
                        divisor = t.slice_divisors[od] * t.row_divisors[oh]
                        scale(dy, slopes, at, line, t, table, extent, divisor)
                        widen(line, values, slot * ring.pitch, t, table, length, longest)
                    covering[count] = slot * ring.pitch
                    count += 1

            target = (number * t.target_width + column) * channels
            limit = end * length * channels if len(t.tiles) == 1 else target + length * channels
            for position in range(0, length * channels, LANES):
                total = full(Reals, 0)
                for k in range(count):
                    total += load_padded(Reals, values, covering[k] + position)
                if IS_LP:
                    total = lp_gradient(load(Reals, x, target + position), total)
                store(dx, target + position, total, limit)
            h += 1
            if h == rows:
                h, d = 0, d + 1
                if d == slices:
                    d, plane = 0, plane + 1


@compiled
def scale(dy: Flat, slopes: Flat, at: int, line: Flat, t: Tables, table: int, extent: int, divisor: float) -> None:
    """Fill `line` with what each output of a row gives to each of its cells."""
    channels, step = (t.channels, 1) if CHANNELS_LAST else (1, LANES)
    for column in range(0, extent, step):
        if CHANNELS_LAST:
            divisors = full(Reals, t.column_divisors[table + column]) * divisor
        else:
            divisors = load_padded(Reals, t.column_divisors, table + column) * divisor
        for channel in range(0, channels, LANES):
            position = column * channels + channel
            prefetch(dy, at + position + AHEAD)
            gradient = load(Reals, dy, at + position)
            if IS_LP:
                store_padded(line, position, gradient * load(Reals, slopes, at + position))
            else:
                store_padded(line, position, gradient / divisors)


@compiled
def widen(line: Flat, values: Flat, to: int, t: Tables, table: int, length: int, longest: int) -> None:
    """Give each input column the sum of the outputs in `line` that cover it."""
    if CHANNELS_LAST:
        for column in range(length):
            first, count = t.firsts[table + column], t.counts[table + column]
            for channel in range(0, t.channels, LANES):
                total = full(Reals, 0)
                for tap in range(count):
                    total += load_padded(Reals, line, (first + tap * t.width_gap) * t.channels + channel)
                store_padded(values, to + column * t.channels + channel, total)
    else:
        for column in range(0, length, LANES):
            first = t.firsts[table + column]
            firsts = load_padded(Indices, t.firsts, table + column)
            counts = load_padded(Indices, t.counts, table + column)
            total = full(Reals, 0)
            for tap in range(longest):
                if PERMUTES:
                    part = permute(load_padded(Reals, line, first + tap), firsts - first)
                else:
                    part = gather(Reals, line, 0, select(counts > tap, firsts + tap * t.width_gap, 0))
                total += select(counts > tap, part, 0)
            store_padded(values, to + column, total)
