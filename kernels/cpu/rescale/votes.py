"""The most frequent value of each block, and the smallest of a tie.

For small blocks the lanes are neighbouring blocks, and each cell is compared with those after it.
The first of equal cells then has their full count. A large block is counted in a hash table.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from phi.kernels.cpu.primitives.passes import RANGE
from phi.kernels.cpu.primitives.tables import power_of_two
from phi.kernels.cpu.runtime.jit import compiled, specialise
from phi.kernels.cpu.runtime.threads import share_out
from phi.kernels.cpu.simd.memory import (
    Flat,
    flat_array,
    item,
    load,
    load_padded,
    load_spaced,
    prefetch,
    set_item,
    store,
    store_padded,
)
from phi.kernels.cpu.simd.vectors import Lanes, Vector, any_lane, full, select, taps_of
from phi.plans.dtypes import numpy_dtype
from phi.plans.rescale import RescalePlan
from phi.registry.records import Run

FEW = 32  # the most cells that are compared in pairs
UNROLLED = 8
WIDEST_SHUFFLE = 4
STRETCH = 1 << 14  # the blocks of a row that a thread takes at a time
GOLDEN = 0x9E3779B97F4A7C15  # a product with it spreads values evenly over its high bits

# Each specialisation gives these its own values.
IN_LANES = True
ROWS = 0  # of a whole block, where its cells are so few that they stay in registers
WIDTH = 0  # of a block, where shuffles take a row's blocks apart
LANES = 8
Cells = Vector("uint32", LANES)
Blocks = Vector("uint32", LANES)


class Arrays(NamedTuple):
    x: Flat
    y: Flat
    axes: Flat  # the size and the factor of each; the last is that of the rows
    starts: Flat  # this and the others are scratch: where each row of a block starts
    cells: Flat  # a vector for each cell of a block; or the table's values
    counts: Flat
    taken: Flat  # the slots of the table that are in use


@compiled
def list_rows(a: Arrays, row: int) -> int:
    """Fill `starts` for the blocks of a row of the result, and return how many they are."""
    count, stride = 1, a.axes[-2]
    a.starts[0] = 0
    for number in range(len(a.axes) - 4, -1, -2):
        size, factor = a.axes[number], a.axes[number + 1]
        row, place = divmod(row, -(-size // factor))
        for position in range(count):
            a.starts[position] += place * factor * stride
        total = count * min(factor, size - place * factor)
        for position in range(count, total):
            a.starts[position] = a.starts[position - count] + stride
        count, stride = total, stride * size
    return count


@compiled
def most_frequent(cells: Flat, count: int) -> Lanes:
    best, votes = load_padded(Cells, cells, 0), full(Cells, 0)
    for first in range(count):
        candidate, own = load_padded(Cells, cells, first * LANES), full(Cells, 1)
        for other in range(first + 1, count):
            own += select(load_padded(Cells, cells, other * LANES) == candidate, full(Cells, 1), 0)
        wins = own + select(candidate < best, full(Cells, 1), 0) > votes
        best, votes = select(wins, candidate, best), select(wins, own, votes)
        if count > UNROLLED and not any_lane(votes < count - first):  # none can catch up
            break
    return best


@compiled
def vote_in_lanes(a: Arrays, rows: int, to: int, first: int, stop: int, width: int) -> None:
    """Blocks `first` to `stop` of a row, which have `width` columns."""
    factor = a.axes[-1]
    ahead = a.axes[-2] * (a.axes[-3] if len(a.axes) > 2 else 0)  # to the next row of blocks
    for block in range(first, stop, LANES):
        for row in range(rows):
            at = item(a.starts, row) + block * factor
            prefetch(a.x, at + ahead)
            if WIDTH and width == WIDTH:
                columns = taps_of(Cells, load(Blocks, a.x, at), WIDTH, WIDTH, 1)
                for column in range(WIDTH):
                    store_padded(a.cells, (row * WIDTH + column) * LANES, columns[column])
            else:
                for column in range(width):
                    spaced = load_spaced(Cells, a.x, at + column, factor, min(stop - block, LANES))
                    store_padded(a.cells, (row * width + column) * LANES, spaced)
        store(a.y, to + block, most_frequent(a.cells, rows * width), to + stop)


@compiled
def vote_in_table(a: Arrays, rows: int, to: int, first: int, stop: int, width: int) -> None:
    """Labels come in runs, so a value is looked up only where it changes."""
    for block in range(first, stop):
        start = block * a.axes[-1]
        value, run, used = item(a.x, item(a.starts, 0) + start), 0, 0
        for row in range(rows):
            at = item(a.starts, row) + start
            for place in range(at, at + width):
                if item(a.x, place) != value:
                    used = tally(a, value, run, used)
                    value, run = item(a.x, place), 0
                run += 1
        votes = 0
        for number in range(tally(a, value, run, used) if used else 0):
            slot = item(a.taken, number)
            candidate, own = item(a.cells, slot), item(a.counts, slot)
            if own + (candidate < value) > votes:
                value, votes = candidate, own
            set_item(a.counts, slot, 0)
        set_item(a.y, to + block, value)


@compiled
def tally(a: Arrays, value: int, run: int, used: int) -> int:
    """Count `run` more of this value, and return how many slots are then in use."""
    last = len(a.counts) - 1
    slot = np.int64(np.uint64(value) * np.uint64(GOLDEN) >> np.uint64(32)) & last
    while item(a.counts, slot) and item(a.cells, slot) != value:
        slot = (slot + 1) & last
    is_new = item(a.counts, slot) == 0
    set_item(a.cells, slot, value)
    set_item(a.counts, slot, item(a.counts, slot) + run)
    set_item(a.taken, used, slot)
    return used + int(is_new)


@compiled
def vote(a: Arrays, start: int, stop: int) -> None:
    """A unit is a stretch of a row of the result."""
    size, factor = a.axes[-2], a.axes[-1]
    blocks = -(-size // factor)
    for unit in range(start, stop):
        row, stretch = divmod(unit, -(-blocks // STRETCH))
        rows, first = list_rows(a, row), stretch * STRETCH
        while first < min((stretch + 1) * STRETCH, blocks):  # the whole blocks, then a short one
            width = min(factor, size - first * factor)
            end = min((stretch + 1) * STRETCH, size // factor) if width == factor else blocks
            if ROWS and rows == ROWS and width == WIDTH:  # the constants unroll its loops
                vote_in_lanes(a, ROWS, row * blocks, first, end, WIDTH)
            elif IN_LANES:
                vote_in_lanes(a, rows, row * blocks, first, end, width)
            else:
                vote_in_table(a, rows, row * blocks, first, end, width)
            first = end


def by_votes(plan: RescalePlan) -> Run:
    lowered, cell, cells = plan.lower(), numpy_dtype(plan.cell_dtype), plan.block_cells
    axes = np.array([(axis.size, int(axis.step)) for axis in lowered.axes]).ravel()
    *slow, last = lowered.axes
    rows = math.prod(min(int(axis.step), axis.size) for axis in slow)
    factor, in_lanes = int(axes[-1]), cells <= FEW
    lanes, element = 32 // cell.itemsize, plan.cell_dtype
    width = factor if in_lanes and factor <= WIDEST_SHUFFLE else 0
    kinds = [plan.cell_dtype] * 2 + ["int64", "int64", plan.cell_dtype, "int64", "int64"]
    kernel = specialise(
        vote, (Arrays(*map(flat_array, kinds)), *RANGE),
        IN_LANES=in_lanes, ROWS=rows if cells <= UNROLLED and width else 0, WIDTH=width,
        LANES=lanes,
        Cells=Vector(element, lanes), Blocks=Vector(element, power_of_two(lanes * max(width, 1))),
    )  # fmt: skip
    values = min(cells, 1 << 8 * cell.itemsize)
    slots = power_of_two(2 * values)
    units = math.prod(axis.count for axis in slow) * -(-last.count // STRETCH)

    def run(x: Flat, y: Flat) -> None:
        arrays = x.ravel("K").view(cell), y.ravel("K").view(cell), axes

        def arguments() -> tuple[Any, ...]:
            table = np.empty(cells * lanes if in_lanes else slots, cell), np.zeros(slots, np.int64)
            starts, taken = np.empty(rows, np.int64), np.empty(values + 1, np.int64)
            return ((*arrays, starts, *table, taken),)

        share_out(kernel, arguments, units, 2 * x.nbytes)

    return run
