"""Scatters that reduce, and their gradients. Each kernel returns how many stray entries it met.

`through_table` keeps a total for every row of a unit and streams the updates past them. It pays
where the rows are short or often named. `through_segments` sorts a unit's entries by target, and
keeps one row's total at a time. Either way a cell takes its updates in order of position, so both
give the same bits. Slabs have totals of their own, which `join_slabs` then joins in order.
"""

from typing import Any, NamedTuple

from phi.kernels.cpu.runtime.jit import compiled
from phi.kernels.cpu.scatter.locating import (
    Job,
    Source,
    Unit,
    begin_rows,
    entry_at,
    is_stray,
    length_of,
    open_run,
    row_start,
    runs_of,
    share_start,
    target_at,
    unit_of,
    update_start,
)
from phi.kernels.cpu.scatter.moves import AHEAD, fetch_row
from phi.kernels.cpu.scatter.sorting import sort_pairs
from phi.kernels.cpu.scatter.totals import (
    empty_total,
    gradient_of,
    joined,
    load_total,
    merged,
    result_of,
    store_total,
    total_of,
)
from phi.kernels.cpu.simd.memory import (
    Flat,
    clear_items,
    item,
    load,
    load_padded,
    prefetch,
    set_item,
    store,
    store_padded,
)
from phi.kernels.cpu.simd.vectors import (
    Lanes,
    any_lane,
    full,
    keep_loops_rolled,
    same_bits,
    unlikely,
)

Reals: Any = None
LANES = 1
Scalars: Any = None  # a vector of neighbouring rows, if a row and its total are each one number
NARROW = False  # whether a row fits in one vector
GROUPED = False
CARRIED = 0
EXCLUDES = False  # whether the cell of x is left out
GRADIENT = False

WIDE_AHEAD = 12  # rows
SCALARS_AT_ONCE = 8


class Arrays(NamedTuple):
    """Forward, `y` is the result. For a gradient it is `dx`, and `x` is `dy`.

    A gradient reads the forward call's arrays in `values` and `updates`, and a result that is not
    wanted is empty. `marks` is which rows were named, for a table, and room to sort, for segments.
    """

    x: Flat
    updates: Flat
    y: Flat
    values: Flat
    dupdates: Flat
    totals: Flat
    marks: Flat


@compiled
def through_table(s: Source, a: Arrays, job: Job, start: int, stop: int) -> int:
    if not NARROW:
        keep_loops_rolled()
    strays, has_slabs = 0, not GROUPED and job.parts > 1
    for number in range(start, stop):
        unit = unit_of(job, number)
        pitch, rows = padded_length(unit), unit.last - unit.first
        own = number * rows if has_slabs else 0
        if GROUPED or unit.part == 0:
            begin_rows(a.y, a.x, job, unit, unit.first, unit.last)
        if EXCLUDES:
            clear_items(a.marks, own, rows)
        begin_table(a, own, job, unit, EXCLUDES or (has_slabs and unit.part > 0))
        for run in range(*runs_of(s, job, unit)):
            first, last = open_run(s, job, unit, run)
            for place in range(first, last):
                row = target_at(s, job, place)
                if is_stray(job, row):
                    strays += 1
                    continue
                row += own - unit.first
                at = later = update_start(job, unit, entry_at(s, job, unit, place))
                if GROUPED and not CARRIED:
                    coming = min(place + (AHEAD if NARROW else WIDE_AHEAD), last - 1)
                    later = update_start(job, unit, entry_at(s, job, unit, coming))
                elif not NARROW:
                    later = at + WIDE_AHEAD * job.entry_step
                add_row(a, row * pitch, at, later, unit)
                if EXCLUDES:
                    set_item(a.marks, row, 1)
        if not has_slabs:
            finish_table(a, 0, job, unit)
    return strays


@compiled
def join_slabs(s: Source, a: Arrays, job: Job, start: int, stop: int) -> int:
    """Here the range is of planes."""
    for plane in range(start, stop):
        unit = unit_of(job, plane * job.parts)
        pitch, own = padded_length(unit), plane * job.parts * job.rows
        for slab in range(1, job.parts):
            other = own + slab * job.rows
            for at in range(0, job.rows * pitch, LANES):
                early = load_total(a.totals, own * pitch + at)
                total = merged(early, load_total(a.totals, other * pitch + at))
                store_total(a.totals, own * pitch + at, total)
            for row in range(job.rows if EXCLUDES else 0):
                set_item(a.marks, own + row, item(a.marks, own + row) | item(a.marks, other + row))
        finish_table(a, own, job, unit)
    return 0


@compiled
def begin_table(a: Arrays, own: int, job: Job, unit: Unit, is_empty: bool) -> None:
    """The unit's totals start at the row `own`."""
    rows, done = unit.last - unit.first, 0
    while Scalars and not is_empty and done + SCALARS_AT_ONCE <= rows:
        cells = load_padded(Scalars, a.y, row_start(job, unit, unit.first + done))
        store_padded(a.totals, own + done, cells)
        done += SCALARS_AT_ONCE
    for row in range(done, rows):
        at = row_start(job, unit, unit.first + row)
        begin_total(a, (own + row) * padded_length(unit), a.y, at, unit, is_empty)


@compiled
def finish_table(a: Arrays, own: int, job: Job, unit: Unit) -> None:
    rows, done = unit.last - unit.first, 0
    while Scalars and not EXCLUDES and done + SCALARS_AT_ONCE <= rows:
        results = load_padded(Scalars, a.totals, own + done)
        if any_lane(results != results):  # see `finish_row`
            break
        store_padded(a.y, row_start(job, unit, unit.first + done), results)
        done += SCALARS_AT_ONCE
    for row in range(done, rows):
        if not EXCLUDES or item(a.marks, own + row):
            at = row_start(job, unit, unit.first + row)
            finish_row(a, (own + row) * padded_length(unit), at, unit, True)


@compiled
def through_segments(s: Source, a: Arrays, job: Job, start: int, stop: int) -> int:
    keep_loops_rolled()
    strays = 0
    for number in range(start, stop):
        unit, count = unit_of(job, number), 0
        for run in range(*runs_of(s, job, unit)):
            first, last = open_run(s, job, unit, run)
            for place in range(first, last):
                row = target_at(s, job, place)
                if is_stray(job, row):
                    strays += 1
                    continue
                set_item(a.marks, 2 * count, row - unit.first)
                set_item(a.marks, 2 * count + 1, entry_at(s, job, unit, place))
                count += 1
        reduce_segments(a, sort_pairs(a.marks, count, unit.last - unit.first), count, job, unit)
    return strays


@compiled
def reduce_segments(a: Arrays, pairs: int, count: int, job: Job, unit: Unit) -> None:
    """`marks` holds `count` sorted pairs of a row and an entry, from `pairs` on."""
    begun, stop, values = pairs, pairs + 2 * count, a.values if GRADIENT else a.y
    begin_rows(a.y, a.x, job, unit, unit.first, unit.last)
    for pair in range(pairs, stop, 2):
        coming = min(pair + 2 * (AHEAD if NARROW else WIDE_AHEAD), stop - 2)
        at = row_start(job, unit, unit.first + item(a.marks, pair))
        if pair == begun:
            fetch_row(values, row_start(job, unit, unit.first + item(a.marks, coming)), unit)
            begin_total(a, 0, values, at, unit, EXCLUDES)
        own = update_start(job, unit, item(a.marks, pair + 1))
        add_row(a, 0, own, update_start(job, unit, item(a.marks, coming + 1)), unit)
        if pair + 2 < stop and item(a.marks, pair + 2) == item(a.marks, pair):
            continue
        if GRADIENT:
            for member in range(begun, pair + 2 if a.dupdates.size else 0, 2):
                entry = item(a.marks, member + 1)
                own, to = update_start(job, unit, entry), share_start(job, unit, entry)
                share_row(a, at, a.updates, own, a.dupdates, to, unit, False)
            if a.y.size:
                share_row(a, at, a.values, at, a.y, at, unit, EXCLUDES)
        else:
            finish_row(a, 0, at, unit, False)
        begun = pair + 2


@compiled
def padded_length(unit: Unit) -> int:
    return LANES if NARROW else (length_of(unit) + LANES - 1) & -LANES


@compiled
def load_cells(array: Flat, at: int) -> Lanes:
    """Only a vector can hang over the end of its array."""
    return load_padded(Reals, array, at) if LANES == 1 else load(Reals, array, at)


@compiled
def begin_total(a: Arrays, total: int, x: Flat, at: int, unit: Unit, is_empty: bool) -> None:
    for column in range(0, padded_length(unit), LANES):
        first = empty_total() if is_empty else total_of(load_cells(x, at + column))
        store_total(a.totals, total + column, first)


@compiled
def add_row(a: Arrays, total: int, at: int, later: int, unit: Unit) -> None:
    """It fetches the `later` row line by line, since a burst of fetches would stall the sums."""
    if not NARROW:
        prefetch(a.updates, later + length_of(unit) - 1)
    for column in range(0, padded_length(unit), LANES):
        if not NARROW or (GROUPED and not CARRIED):
            prefetch(a.updates, later + column)
        cells = load_cells(a.updates, at + column)
        store_total(a.totals, total + column, joined(load_total(a.totals, total + column), cells))


@compiled
def finish_row(a: Arrays, total: int, at: int, unit: Unit, if_changed: bool) -> None:
    """`if_changed` leaves the very bits of a NaN that no entry names, which widening changes."""
    for column in range(0, padded_length(unit), LANES):
        result = result_of(load_total(a.totals, total + column))
        may_differ = if_changed and unlikely(any_lane(result != result))
        if not (may_differ and same_bits(result, load_cells(a.y, at + column))):
            store(a.y, at + column, result, at + length_of(unit))


@compiled
def share_row(
    a: Arrays, at: int, values: Flat, own: int, result: Flat, to: int, unit: Unit, is_out: bool
) -> None:
    """`result` gets, at `to`, the gradient of the values at `own`, which went into the row `at`."""
    for column in range(0, padded_length(unit), LANES):
        dy, cells = load_cells(a.x, at + column), load_cells(values, own + column)
        share = full(Reals, 0) if is_out else gradient_of(load_total(a.totals, column), cells, dy)
        store(result, to + column, share, to + length_of(unit))
