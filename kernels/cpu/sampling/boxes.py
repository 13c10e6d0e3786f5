"""`roi_align` and its gradient. A box is separable: each axis lists, for each bin, the cells that
its samples touch and what they weigh together.

A unit is a bundle of one sample's channels, and takes that sample's boxes in order. To read, it may
take only a part of them.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from phi.kernels.cpu.runtime.jit import compiled
from phi.kernels.cpu.sampling.channels import (
    Bundle,
    Layout,
    add_to,
    cell_at,
    get,
    pack,
    put,
    put_sums,
    width_of,
)
from phi.kernels.cpu.simd.memory import Flat, clear_items, item, set_item
from phi.kernels.cpu.simd.vectors import Lanes, convert, full

Channels: Any = None
Sums: Any = None
LANES = 1
real: Any = np.float32


class Job(NamedTuple):
    channels: int
    bundle: int
    parts: int
    height: int
    width: int
    rows: int  # of bins
    columns: int
    ratio: int
    aligned: int


class Arrays(NamedTuple):
    """`y` is `dy` in the gradient, and `x` is `dx`. `corners` are already scaled and shifted.

    `order` lists the boxes sample by sample, from each of the `firsts` on. The rest is one
    thread's: for the rows of bins and then the columns, where each one's taps end; and the taps.
    """

    x: Flat
    y: Flat
    corners: Flat
    order: Flat
    firsts: Flat
    packed: Flat
    sums: Flat
    ends: Flat
    cells: Flat
    weights: Flat


@compiled
def list_axis(a: Arrays, job: Job, low: Any, high: Any, size: int, first: int, bins: int) -> None:
    """List the taps of so many bins, from number `first` on. Only samples in reach are visited."""
    count, extent = item(a.ends, first), high - low
    length = (extent if job.aligned or extent > 1 else real(1)) / real(bins)
    samples = real(job.ratio) if job.ratio else np.ceil(length)
    for number in range(bins):
        start, begun, lowest, visits = low + real(number) * length, count, real(0), job.ratio
        if not job.ratio and samples > 0 and abs(start) + length < math.inf:
            lowest = max(np.floor((real(-2) - start) / length * samples), real(0))
            highest = min(np.ceil((real(size + 1) - start) / length * samples), samples)
            visits = int(min(max(highest - lowest, real(0)), real(2 * size + 8)))
        for visit in range(visits):
            position = start + (lowest + real(visit) + real(0.5)) * length / samples
            if -1 <= position <= size and count + 2 <= a.cells.size:
                position = min(max(position, real(0)), real(size - 1))
                cell = min(int(position), size - 1)
                share = position - real(cell)
                count = add_tap(a, begun, count, cell, (real(1) - share) / samples)
                count = add_tap(a, begun, count, min(cell + 1, size - 1), share / samples)
        set_item(a.ends, first + number + 1, count)


@compiled
def add_tap(a: Arrays, begun: int, count: int, cell: int, weight: Any) -> int:
    if weight == 0:  # which would turn an infinity into NaN
        return count
    for tap in range(max(count - 2, begun), count):
        if item(a.cells, tap) == cell:
            set_item(a.weights, tap, item(a.weights, tap) + weight)
            return count
    set_item(a.cells, count, cell)
    set_item(a.weights, count, weight)
    return count + 1


@compiled
def list_taps(a: Arrays, job: Job, box: int) -> bool:
    """Whether the box is defined."""
    left, top = item(a.corners, 4 * box), item(a.corners, 4 * box + 1)
    right, bottom = item(a.corners, 4 * box + 2), item(a.corners, 4 * box + 3)
    if left != left or top != top or right != right or bottom != bottom:
        clear_items(a.ends, 0, a.ends.size)
        return False
    set_item(a.ends, 0, 0)
    for axis in range(2):
        low, high, size = (left, right, job.width) if axis else (top, bottom, job.height)
        list_axis(a, job, low, high, size, axis * job.rows, job.columns if axis else job.rows)
    return True


@compiled
def unit_of(job: Job, x: Layout, y: Layout, unit: int) -> tuple[int, Bundle]:
    """Its sample, and its bundle, whose place in `y` is that in box 0."""
    sample, number = divmod(unit, (job.channels + job.bundle - 1) // job.bundle)
    first = number * job.bundle
    in_x, in_y = sample * x.batch + first * x.channel, first * y.channel
    return sample, Bundle(min(job.channels - first, job.bundle), in_x, in_y)


@compiled
def taps_of(a: Arrays, number: int) -> range:
    """Of a row of bins, or counting on from those, of a column."""
    return range(item(a.ends, number), item(a.ends, number + 1))


@compiled
def read(a: Arrays, job: Job, x: Layout, y: Layout, start: int, stop: int) -> None:
    for unit in range(start, stop):
        (sample, bundle), part = unit_of(job, x, y, unit // job.parts), unit % job.parts
        first, count = item(a.firsts, sample), item(a.firsts, sample + 1) - item(a.firsts, sample)
        pack(a.packed, a.x, x, bundle, job.height * job.width if count else 0)
        for turn in range(count * part // job.parts, count * (part + 1) // job.parts):
            box = item(a.order, first + turn)
            blank = full(Channels, 0 if list_taps(a, job, box) else math.nan)
            origin = box * y.batch + bundle.in_y
            for row in range(job.rows):
                for column in range(job.columns):
                    own = row * job.columns + column
                    for channel in range(0, width_of(bundle), LANES):
                        total = blank + read_bin(a, job, x, bundle, row, column, channel)
                        put(a.y, y, origin, own, channel, bundle.channels - channel, total, 0)


@compiled
def read_bin(
    a: Arrays, job: Job, x: Layout, bundle: Bundle, row: int, column: int, channel: int
) -> Lanes:
    total = full(Channels, 0)
    for down in taps_of(a, row):
        line, first = full(Channels, 0), item(a.cells, down) * job.width
        for across in taps_of(a, job.rows + column):
            cells = cell_at(a.x, a.packed, x, bundle, first + item(a.cells, across), channel)
            line += cells * item(a.weights, across)
        total += line * item(a.weights, down)
    return total


@compiled
def spread(a: Arrays, job: Job, x: Layout, y: Layout, start: int, stop: int) -> None:
    for unit in range(start, stop):
        sample, bundle = unit_of(job, x, y, unit)
        width = width_of(bundle)
        clear_items(a.sums, 0, job.height * job.width * width)
        for turn in range(item(a.firsts, sample), item(a.firsts, sample + 1)):
            box = item(a.order, turn)
            list_taps(a, job, box)
            origin = box * y.batch + bundle.in_y
            for row in range(job.rows):
                for column in range(job.columns):
                    own = row * job.columns + column
                    for channel in range(0, width, LANES):
                        dy = get(a.y, y, origin, own, channel, bundle.channels - channel)
                        spread_bin(a, job, convert(Sums, dy), row, column, width, channel)
        put_sums(a.x, a.sums, x, bundle, 0, job.height * job.width)


@compiled
def spread_bin(
    a: Arrays, job: Job, dy: Lanes, row: int, column: int, width: int, channel: int
) -> None:
    for down in taps_of(a, row):
        line, first = dy * item(a.weights, down), item(a.cells, down) * job.width
        for across in taps_of(a, job.rows + column):
            at = (first + item(a.cells, across)) * width + channel
            add_to(a.sums, at, line * item(a.weights, across))
