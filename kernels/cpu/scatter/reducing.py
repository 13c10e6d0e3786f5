"""Scatters that reduce, and their gradients. Both work in place, on one thread's rows.

`through_table` keeps a total for every row and streams the updates past them. It pays where the
rows are few or narrow. `through_segments` takes the updates sorted by target, one row's total at a
time. Either way a cell takes its updates in order of position, so both give the same bits.
"""

from typing import Any, NamedTuple

from phi.kernels.cpu.runtime.jit import compiled
from phi.kernels.cpu.scatter.locating import BLOCK_ENTRIES, pick_owned
from phi.kernels.cpu.scatter.moves import AHEAD, STREAM_AHEAD, Share, fetch_row, length_of, start_of
from phi.kernels.cpu.scatter.totals import (
    gradient_of,
    joined,
    load_total,
    result_of,
    store_total,
    total_of,
)
from phi.kernels.cpu.simd.memory import Flat, item, load, prefetch, store
from phi.kernels.cpu.simd.vectors import keep_loops_rolled, same_bits

Reals: Any = None
LANES = 1
PARTS = 1
NARROW = False  # whether a row fits in one vector
GRADIENT = False

WIDE_AHEAD = 6  # rows


class Arrays(NamedTuple):
    """`y` holds x at first, or for a gradient dy, which `dx` overwrites.

    Forward, the last two are unused. Either is empty where it is not wanted.
    """

    targets: Flat
    entries: Flat
    totals: Flat
    x: Flat
    updates: Flat
    y: Flat
    dx: Flat
    dupdates: Flat


@compiled
def through_table(a: Arrays, share: Share) -> None:
    keep_loops_rolled()
    pitch = padded_length(share)
    for row in range(share.first, share.last):
        begin_row(a, (row - share.first) * pitch, row, share)
    for start in range(0, a.targets.size, BLOCK_ENTRIES):
        stop = min(start + BLOCK_ENTRIES, a.targets.size)
        count = pick_owned(a.targets, start, stop, share.first, share.last, a.entries)
        for turn in range(count):
            entry = item(a.entries, turn)
            coming = item(a.entries, min(turn + (AHEAD if NARROW else WIDE_AHEAD), count - 1))
            prefetch(a.totals, (item(a.targets, coming) - share.first) * pitch * PARTS)
            coming = entry + STREAM_AHEAD if NARROW else coming
            add_row(a, (item(a.targets, entry) - share.first) * pitch, entry, coming, share)
    for row in range(share.first, share.last):
        finish_row(a, (row - share.first) * pitch, row, share, True)


@compiled
def through_segments(a: Arrays, share: Share) -> None:
    keep_loops_rolled()
    count, begun = a.entries.size, 0
    for turn in range(count):
        coming = item(a.entries, min(turn + (AHEAD if NARROW else WIDE_AHEAD), count - 1))
        entry = item(a.entries, turn)
        row = item(a.targets, entry)
        if turn == begun:
            fetch_row(a.x, item(a.targets, coming), share)
            begin_row(a, 0, row, share)
        add_row(a, 0, entry, coming, share)
        if turn + 1 < count and item(a.targets, item(a.entries, turn + 1)) == row:
            continue
        if GRADIENT:
            for member in range(begun, turn + 1 if a.dupdates.size else 0):
                share_row(a, row, a.updates, a.dupdates, item(a.entries, member), share)
            if a.dx.size:  # last, since it overwrites dy
                share_row(a, row, a.x, a.dx, row, share)
        else:
            finish_row(a, 0, row, share, False)
        begun = turn + 1


@compiled
def padded_length(share: Share) -> int:
    return LANES if NARROW else (length_of(share) + LANES - 1) & -LANES


@compiled
def begin_row(a: Arrays, at: int, row: int, share: Share) -> None:
    start = start_of(row, share)
    for column in range(0, padded_length(share), LANES):
        store_total(a.totals, at + column, total_of(load(Reals, a.x, start + column)))


@compiled
def add_row(a: Arrays, at: int, entry: int, coming: int, share: Share) -> None:
    """It fetches the `coming` row line by line, since a burst of fetches would stall the sums."""
    start, later = start_of(entry, share), start_of(coming, share)
    if not NARROW:
        prefetch(a.updates, later + length_of(share) - 1)
    for column in range(0, padded_length(share), LANES):
        prefetch(a.updates, later + column)
        cells = load(Reals, a.updates, start + column)
        total = joined(load_total(a.totals, at + column), cells)
        store_total(a.totals, at + column, total)


@compiled
def finish_row(a: Arrays, at: int, row: int, share: Share, if_changed: bool) -> None:
    """`if_changed` leaves alone the rows that no entry names."""
    start = start_of(row, share)
    end = start + length_of(share)
    for column in range(0, padded_length(share), LANES):
        result = result_of(load_total(a.totals, at + column))
        if not (if_changed and same_bits(result, load(Reals, a.x, start + column))):
            store(a.y, start + column, result, end)


@compiled
def share_row(a: Arrays, row: int, values: Flat, result: Flat, own: int, share: Share) -> None:
    """Row `own` of `result` gets the gradient of that row of `values`, which went into `row`."""
    start = start_of(own, share)
    end = start + length_of(share)
    for column in range(0, padded_length(share), LANES):
        dy = load(Reals, a.y, start_of(row, share) + column)
        cells = load(Reals, values, start + column)
        store(result, start + column, gradient_of(load_total(a.totals, column), cells, dy), end)
