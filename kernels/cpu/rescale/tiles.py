"""Filters, means, minima and maxima along any axes, a tile at a time (see kernels/rescale.py).

A pass combines whole runs of cells, so that a weight serves a vector. Along the fastest axis there
are no such runs. There it transposes a group of rows, so that the lanes lie across them, and
transposes the results back. So one compiled form serves every size, ratio and count of channels.
"""

from typing import Any, NamedTuple

import numpy as np

from phi.kernels.cpu.primitives.overflow import watch
from phi.kernels.cpu.rescale.values import (
    ACROSS_LANES,
    AVERAGES,
    FILTERS,
    LINE_CELLS,
    RUN_LANES,
    combine,
    finish,
    read_across,
    read_run,
    read_source,
)
from phi.kernels.cpu.runtime.jit import compiled
from phi.kernels.cpu.simd.memory import Flat, item, prefetch, set_item, store, store_padded
from phi.kernels.cpu.simd.squares import SIDE, transpose
from phi.kernels.cpu.simd.vectors import keep_loops_rolled

LINES_AHEAD = 24  # of the cache

# Each specialisation gives these its own values.
PARTS = 1

# `begin` and `length` are the tile's. `extent` and `stride` are those of the box at hand, which
# starts at `origin` in the source.
AXIS = np.dtype([(name, np.int64) for name in (
    "size", "count", "factor", "spans", "weights", "taps", "tile", "tiles",
    "begin", "length", "origin", "extent", "stride",
)])  # fmt: skip


class Tables(NamedTuple):
    spans: Flat
    weights: Flat
    order: Flat
    places: Flat  # in the scratch: of the source's box, that after each pass, and the other part's
    across: int  # the axis along which rows are transposed, or -1
    chunk: int  # how many of its outputs are made at a time
    final: int  # the axis whose pass comes after those of `order`, and writes the result; or -1
    lines: int  # the places of the transposed cells, and of their results
    results: int


class Arrays(NamedTuple):
    source: Flat
    target: Flat
    alarm: Flat  # see overflow.py
    axes: Flat  # this and the next three are scratch
    values: Flat
    outers: Flat  # where runs start
    inners: Flat


@compiled
def span_of(t: Tables, axis: Any, output: int) -> tuple[int, int]:
    """An output's first tap, counted from the box's origin, and the count of its taps."""
    if FILTERS:
        row = axis.spans + 4 * output
        return item(t.spans, row) - axis.origin, item(t.spans, row + 1)
    return output * axis.factor - axis.origin, min(axis.factor, axis.size - output * axis.factor)


@compiled
def reach_of(t: Tables, axis: Any, begin: int, end: int) -> tuple[int, int]:
    """The range of cells that a range of outputs reads."""
    if axis.factor:
        return begin * axis.factor, min(end * axis.factor, axis.size)
    return item(t.spans, axis.spans + 4 * begin + 2), item(t.spans, axis.spans + 4 * end - 1)


@compiled
def whole_from(axes: Flat, least: int) -> int:
    """The slowest axis, from `least` on, from which the box is one run of cells."""
    keep_loops_rolled()
    number, run = len(axes), 1
    while number > least and axes[number - 1].stride == run:
        number -= 1
        run *= axes[number].extent
    return number


@compiled
def cells_in(axes: Flat, first: int, stop: int) -> int:
    keep_loops_rolled()
    cells = 1
    for number in range(first, stop):
        cells *= axes[number].extent
    return cells


@compiled
def list_starts(starts: Flat, axes: Flat, first: int, stop: int) -> int:
    """The offset of each position of the box along these axes, in order. It returns their count."""
    keep_loops_rolled()
    count = 1
    set_item(starts, 0, 0)
    for number in range(stop - 1, first - 1, -1):
        axis = axes[number]
        for position in range(count, count * axis.extent):
            set_item(starts, position, item(starts, position - count) + axis.stride)
        count *= axis.extent
    return count


@compiled
def lay_out(axes: Flat, padded: int) -> None:
    """The strides of a box in the scratch. Rows from the axis `padded` on end in a gap."""
    keep_loops_rolled()
    stride = 1
    for number in range(len(axes) - 1, -1, -1):
        axes[number].stride = stride
        stride = stride * axes[number].extent + (SIDE if number == padded else 0)


@compiled
def pass_along(
    read: Any, array: Flat, at: int, a: Arrays, t: Tables, number: int, to: int, part: int
) -> None:  # fmt: skip
    """It writes in order, so what a vector hangs over a run's end is overwritten by the next."""
    keep_loops_rolled()
    axis, edge = a.axes[number], whole_from(a.axes, number + 1)
    run, stride = cells_in(a.axes, edge, len(a.axes)), axis.stride
    inners = list_starts(a.inners, a.axes, number + 1, edge)
    # What is read soon lies further on in a long run, or in the next run, or is the next output's.
    ahead = item(a.inners, 1) if inners > 1 else -(-axis.size // axis.count) * stride
    ahead = LINES_AHEAD * LINE_CELLS if run > 4 * LINES_AHEAD * LINE_CELLS else ahead
    for outer in range(list_starts(a.outers, a.axes, 0, number)):
        for output in range(axis.begin, axis.begin + axis.length):
            first, count = span_of(t, axis, output)
            taps = count, stride, t.weights, axis.weights + output * axis.taps, ahead
            for inner in range(inners):
                start = at + item(a.outers, outer) + first * stride + item(a.inners, inner)
                for cell in range(0, run, RUN_LANES):
                    store_padded(
                        a.values, to + cell, combine(read, array, start + cell, taps, part)
                    )
                to += run
    axis.extent = axis.length
    lay_out(a.axes, -1)


@compiled
def copy_in(a: Arrays, at: int, to: int, part: int) -> None:
    keep_loops_rolled()
    edge = whole_from(a.axes, 0)
    run = cells_in(a.axes, edge, len(a.axes))
    ahead = a.axes[max(edge - 1, 0)].stride
    for outer in range(list_starts(a.outers, a.axes, 0, edge)):
        start = at + item(a.outers, outer)
        for cell in range(0, run, RUN_LANES):
            store_padded(a.values, to + cell, read_source(a.source, start + cell, part, ahead))
        to += run
    lay_out(a.axes, -1)


@compiled
def pass_across(at: int, a: Arrays, t: Tables, to: int) -> None:
    keep_loops_rolled()
    axis, values = a.axes[t.across], a.values
    rows, pixel = cells_in(a.axes, 0, t.across), axis.stride
    pitch, to_pitch, end = axis.extent * pixel, axis.length * pixel + SIDE, axis.begin + axis.length
    for group in range(0, rows, ACROSS_LANES):
        lanes = min(rows - group, ACROSS_LANES)
        for begin in range(axis.begin, end, t.chunk):
            stop = min(begin + t.chunk, end)
            low, high = reach_of(t, axis, begin, stop)
            for lane in range(0, lanes, SIDE):
                start = at + (group + lane) * pitch + (low - axis.origin) * pixel
                for cell in range(0, (high - low) * pixel, SIDE):
                    line = t.lines + cell * ACROSS_LANES + lane
                    transpose(values, start + cell, pitch, values, line, ACROSS_LANES)
            place, stride = t.results, pixel * ACROSS_LANES
            for output in range(begin, stop):
                first, count = span_of(t, axis, output)
                line = t.lines + (first + axis.origin - low) * stride
                taps = count, stride, t.weights, axis.weights + output * axis.taps, 0
                for cell in range(line, line + stride, ACROSS_LANES):
                    store_padded(values, place, combine(read_across, values, cell, taps, 0))
                    place += ACROSS_LANES
            for lane in range(0, lanes, SIDE):
                start = to + (group + lane) * to_pitch + (begin - axis.begin) * pixel
                for cell in range(0, (stop - begin) * pixel, SIDE):
                    line = t.results + cell * ACROSS_LANES + lane
                    transpose(values, line, ACROSS_LANES, values, start + cell, to_pitch)
    axis.extent = axis.length
    lay_out(a.axes, t.across)


@compiled
def run_passes(a: Arrays, t: Tables, part: int) -> None:
    keep_loops_rolled()
    at, stride = 0, 1
    for number in range(len(a.axes) - 1, -1, -1):
        axis = a.axes[number]
        low, high = reach_of(t, axis, axis.begin, axis.begin + axis.length)
        axis.origin, axis.extent, axis.stride = low, high - low, stride
        at, stride = at + low * stride, stride * axis.size
    for step in range(len(t.order)):
        number = item(t.order, step)
        to = item(t.places, step + 1 + (part if step + 1 == len(t.order) else 0))
        if number == t.across:
            if step == 0:
                copy_in(a, at, item(t.places, 0), part)
            pass_across(item(t.places, step), a, t, to)
        elif step == 0:
            pass_along(read_source, a.source, at, a, t, number, to, part)
        else:
            pass_along(read_run, a.values, item(t.places, step), a, t, number, to, part)


@compiled
def count_terms(a: Arrays, t: Tables, to: int) -> None:
    """For each output, the cells in its block, laid out as the sums are."""
    keep_loops_rolled()
    a.values[to] = 1
    for number in range(len(a.axes) - 1, -1, -1):
        axis = a.axes[number]
        for position in range(axis.length - 1, -1, -1):
            count = np.float32(span_of(t, axis, axis.begin + position)[1])
            start = to + position * axis.stride
            if axis.stride < SIDE:
                for cell in range(axis.stride):
                    set_item(a.values, start + cell, item(a.values, to + cell) * count)
                continue
            for cell in range(0, axis.stride, RUN_LANES):
                counts = read_run(a.values, to + cell, 0, 0) * count
                store(a.values, start + cell, counts, start + axis.stride)


@compiled
def write_tile(a: Arrays, t: Tables) -> None:
    keep_loops_rolled()
    values, others = item(t.places, len(t.order)), item(t.places, len(t.order) + 1)
    rank, edge, final = len(a.axes), whole_from(a.axes, t.final + 1), a.axes[t.final]
    for number in range(edge + 1, rank):  # a run goes on only through the axes that a tile spans
        edge = number if a.axes[number].tiles > 1 else edge
    stride, repeats = final.stride, cells_in(a.axes, t.final + 1, edge)
    if t.final >= 0:
        final.extent, final.stride = final.length, 0
    run, runs = cells_in(a.axes, edge, rank), list_starts(a.inners, a.axes, 0, edge)
    at, pitch = 0, 1
    for number in range(rank - 1, -1, -1):
        axis = a.axes[number]
        axis.stride = pitch
        at, pitch = at + axis.begin * pitch, pitch * axis.count
    list_starts(a.outers, a.axes, 0, edge)
    for number in range(runs):
        start, to = values + item(a.inners, number), at + item(a.outers, number)
        following = at + item(a.outers, min(number + 1, runs - 1))
        taps = 0, stride, t.weights, 0, 0
        if FILTERS and t.final >= 0:
            output = final.begin + number // repeats % final.length
            first, count = span_of(t, final, output)
            start += first * stride
            taps = count, stride, t.weights, final.weights + output * final.taps, 0
        for unaligned in range(0, run, RUN_LANES):
            cell = max(
                min(unaligned, run - RUN_LANES), 0
            )  # the last vector steps back, to be whole
            for line in range(0, RUN_LANES, LINE_CELLS):
                prefetch(a.target, following + cell + line)
            if taps[0]:
                value = combine(read_run, a.values, start + cell, taps, 0)
            else:
                value = read_run(a.values, start + cell, 0, 0)
            watch(a.alarm, value)
            result = finish(value, a.values, others - values + start + cell)
            store(a.target, to + cell, result, to + run)


@compiled
def rescale(a: Arrays, t: Tables, start: int, stop: int) -> None:
    keep_loops_rolled()
    is_whole = False
    for tile in range(start, stop):
        rest, was_whole, is_whole = tile, is_whole, True
        for number in range(len(a.axes) - 1, -1, -1):
            axis = a.axes[number]
            rest, axis.begin = rest // axis.tiles, rest % axis.tiles * axis.tile
            axis.length = min(axis.tile, axis.count - axis.begin)
            is_whole &= (axis.begin + axis.tile) * axis.factor <= axis.size
        for part in range(PARTS):
            run_passes(a, t, part)
        if AVERAGES and PARTS == 1 and not (is_whole and was_whole):  # else the counts are there
            count_terms(a, t, item(t.places, len(t.order) + 1))
        write_tile(a, t)
