"""Gathering and assigning, which move rows as bytes and so serve every dtype.

Each kernel takes a range of units, and returns how many stray entries it met.
"""

from typing import Any

from phi.kernels.cpu.runtime.jit import compiled
from phi.kernels.cpu.scatter.locating import (
    KEEP,
    Job,
    Source,
    Unit,
    begin_rows,
    copy_bytes,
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
from phi.kernels.cpu.simd.memory import Flat, item, load_padded, prefetch, set_item, store_padded
from phi.kernels.cpu.simd.vectors import full, keep_loops_rolled

Bytes: Any = None
STEP = 64  # the lanes of Bytes
WIDTH = 0  # of a row, if it is one vector
LINE = 64  # the cells in a cache line
FETCHES = True  # whether rows are asked for ahead, since the cache does not hold them
GRADIENT = False

FETCHED_LINES = 8  # of each row; the processor's own prefetcher has caught on by then
AHEAD = 32  # rows


@compiled
def fetch_row(table: Flat, start: int, unit: Unit) -> None:
    length = min(length_of(unit), FETCHED_LINES * LINE)
    for column in range(0, length - 1 if length > LINE // 4 else 0, LINE):
        prefetch(table, start + column)
    prefetch(table, start + length - 1)


@compiled
def copy_or_clear(target: Flat, to: int, source: Flat, start: int, unit: Unit, copies: int) -> None:
    """A short row is masked, since a branch would be mispredicted."""
    last = length_of(unit) - STEP
    if last >= STEP and not copies:
        for column in range(0, last + STEP, STEP):
            store_padded(target, to + min(column, last), full(Bytes, 0))
        return
    for column in range(0, last + STEP, STEP):
        cells = load_padded(Bytes, source, start + min(column, last))
        store_padded(target, to + min(column, last), cells & -copies)


@compiled
def gather(s: Source, x: Flat, y: Flat, job: Job, start: int, stop: int) -> int:
    if not WIDTH:
        keep_loops_rolled()
    strays = 0
    for number in range(start, stop):
        unit = unit_of(job, number)
        for run in range(*runs_of(s, job, unit)):
            first, last = open_run(s, job, unit, run)
            for place in range(first, last):
                if FETCHES:
                    coming = target_at(s, job, min(place + AHEAD, last - 1))
                    fetch_row(x, row_start(job, unit, coming), unit)
                row, to = (
                    target_at(s, job, place),
                    share_start(job, unit, entry_at(s, job, unit, place)),
                )
                if is_stray(job, row):
                    copy_or_clear(y, to, x, 0, unit, 0)
                    strays += 1
                else:
                    copy_bytes(y, to, x, row_start(job, unit, row), length_of(unit))
    return strays


@compiled
def overwrite(s: Source, x: Flat, updates: Flat, y: Flat, job: Job, start: int, stop: int) -> int:
    """Write every update in order, so that the last stays. It suits short rows."""
    keep_loops_rolled()
    strays = 0
    for number in range(start, stop):
        unit = unit_of(job, number)
        begin_rows(y, x, job, unit, unit.first, unit.last)
        for run in range(*runs_of(s, job, unit)):
            first, last = open_run(s, job, unit, run)
            for place in range(first, last):
                if FETCHES:
                    coming = min(place + AHEAD, last - 1)
                    fetch_row(y, row_start(job, unit, target_at(s, job, coming)), unit)
                    fetch_row(
                        updates, update_start(job, unit, entry_at(s, job, unit, coming)), unit
                    )
                row = target_at(s, job, place)
                if is_stray(job, row):
                    strays += 1
                else:
                    own = update_start(job, unit, entry_at(s, job, unit, place))
                    copy_bytes(y, row_start(job, unit, row), updates, own, length_of(unit))
    return strays


@compiled
def claim(
    s: Source, x: Flat, updates: Flat, y: Flat, seen: Flat, job: Job, start: int, stop: int
) -> int:
    """From the last entry to the first, so that only a winner's row moves. `seen` stays zeros.

    The gradient has `dy` for `x` and `dx` for `y`, and fills `updates` unless that is empty.
    """
    keep_loops_rolled()
    strays = 0
    for number in range(start, stop):
        unit = unit_of(job, number)
        first_run, last_run = runs_of(s, job, unit)
        for run in range(last_run - 1, first_run - 1, -1):
            first, last = open_run(s, job, unit, run)
            for place in range(last - 1, first - 1, -1):
                coming = max(place - AHEAD // 4, first)
                if FETCHES and not item(seen, target_at(s, job, coming) - unit.first):
                    if GRADIENT:
                        fetch_row(x, row_start(job, unit, target_at(s, job, coming)), unit)
                    else:
                        fetch_row(
                            updates, update_start(job, unit, entry_at(s, job, unit, coming)), unit
                        )
                row = target_at(s, job, place)
                if is_stray(job, row):
                    strays += 1
                    continue
                entry, wins = entry_at(s, job, unit, place), 1 - item(seen, row - unit.first)
                set_item(seen, row - unit.first, 1)
                if GRADIENT and updates.size:
                    to = share_start(job, unit, entry)
                    copy_or_clear(updates, to, x, row_start(job, unit, row), unit, wins)
                elif not GRADIENT and wins:
                    own = update_start(job, unit, entry)
                    copy_bytes(y, row_start(job, unit, row), updates, own, length_of(unit))
        finish_claims(s, x, y, seen, job, unit)
    return strays


@compiled
def finish_claims(s: Source, x: Flat, y: Flat, seen: Flat, job: Job, unit: Unit) -> None:
    """Write the rows that no winner has written, and forget the claims."""
    if job.begins == KEEP:  # so the cost must follow the entries
        for run in range(*runs_of(s, job, unit)):
            first, last = open_run(s, job, unit, run)
            for place in range(first, last):
                set_item(seen, target_at(s, job, place) - unit.first, 0)
        return
    for row in range(unit.first, unit.last):
        is_unnamed, at = 1 - item(seen, row - unit.first), row_start(job, unit, row)
        set_item(seen, row - unit.first, 0)
        if GRADIENT:
            copy_or_clear(y, at, x, at, unit, is_unnamed)
        elif is_unnamed:
            copy_bytes(y, at, x, at, length_of(unit))
