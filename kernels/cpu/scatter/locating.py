"""From an index to targets, and from all the targets of a batch to those of one thread.

A target is the number of a row in its batch. No thread reads more of the index than its share:

- Where a plane is small, a thread takes a whole one, or a slab of its entries.
- Otherwise the rows are cut into buckets that fit in the cache. The threads first group the index:
  each takes a chunk, and adds a record of every entry to a page of its bucket. A thread then takes
  a bucket, and reads its pages.

Either way a row meets its entries in order of position.
"""

from typing import Any, NamedTuple

import numpy as np

from phi.kernels.cpu.runtime.jit import compiled
from phi.kernels.cpu.simd.memory import (
    Flat,
    clear_items,
    copy_items,
    is_below,
    item,
    load,
    load_padded,
    prefetch,
    set_item,
    store_padded,
)
from phi.kernels.cpu.simd.vectors import convert, select, unlikely, within

DEPTH = 1  # the coordinates in an entry
FROM_END = True  # whether a negative coordinate counts
INNER = False  # whether a coordinate has several rows, each with entries of its own
GROUPED = False
RECORD = 1  # the words of a record: a target, and then its entry or its row of the updates
CARRIED = 0  # the bytes of that row, if a record holds it
WORD_BYTES = 4
Longs: Any = None  # vectors of eight
Words: Any = None
Bytes: Any = None
STEP = 64  # the lanes of Bytes
WIDTH = 0  # of a row, if it is compiled in

BLOCK_ENTRIES = 1024
LINE_BYTES = 64
FETCHED_BYTES = 1024  # of a coming run; the processor's own prefetcher has caught on by then
KEEP, COPY, CLEAR = range(3)  # how the result begins


class Job(NamedTuple):
    """A table of (more layers, `batches`, `layers`, `rows`, `width`), with `entries` a batch.

    A plane, one layer of a batch, is cut into `parts`, which are buckets of 2 ** `shift` rows or
    slabs of entries, and into `tiles` of columns. The steps are the strides of the updates.
    """

    batches: int
    layers: int
    rows: int
    width: int
    entries: int
    inner: int
    parts: int
    shift: int
    tiles: int
    outer_step: int
    batch_step: int
    layer_step: int
    entry_step: int
    begins: int


class Source(NamedTuple):
    """The index and its axes' sizes, and once it is grouped, its records. Until then, those are
    one thread's room for a block of targets.

    `runs` has the start and stop of each page, bucket by bucket, and `buckets` their firsts.
    """

    positions: Flat
    sizes: Flat
    records: Flat
    runs: Flat
    buckets: Flat


class Pages(NamedTuple):
    """A batch has so many `chunks`. Each has room for `each` pages of `size` records.

    A page gets the number of the bucket that owns it, and the place at which its records stop.
    `cursors` is one thread's: each bucket's next place and the end of its page; the next page.
    """

    owners: Flat
    stops: Flat
    cursors: Flat
    chunks: int
    each: int
    size: int


class Unit(NamedTuple):
    """One part of one tile of a plane: rows `first:last`, and `length` columns from `left` on."""

    plane: int
    batch: int
    part: int
    first: int
    last: int
    left: int
    length: int
    origin: int  # of row 0 in the table
    source: int  # of entry 0 in the updates


@compiled
def locate(s: Source, job: Job, place: int, beside: int) -> int:
    """The target of the entry at this place among those of all batches, or `job.rows` if stray.

    `beside` is `place % job.inner`. Callers count it up, since a division would take longest.
    """
    target = 0
    for axis in range(DEPTH):
        size = job.rows if DEPTH == 1 and not INNER else item(s.sizes, axis)
        given = int(np.int64(item(s.positions, place * DEPTH + axis)))
        if unlikely(not is_below(given, size)):
            given += size
            if not (FROM_END and is_below(given, size)):
                return job.rows
        target = target * size + given
    return target * job.inner + beside if INNER else target


@compiled
def next_beside(job: Job, beside: int) -> int:
    return beside + 1 if INNER and beside + 1 < job.inner else 0


@compiled
def locate_block(s: Source, job: Job, start: int, stop: int) -> None:
    """`locate` for eight entries at a time, each of one coordinate, into the room for a block."""
    size, step = item(s.sizes, 0), 8 % job.inner
    for lane in range(8):
        set_item(s.records, lane, (start + lane) % job.inner)
    beside = load_padded(Words, s.records, 0)
    for place in range(start, stop, 8):
        given = load(Longs, s.positions, place)
        if FROM_END:
            given = select(given < 0, given + size, given)
        targets = convert(Words, given) * job.inner + beside
        targets = select(within(given, size), targets, job.rows)
        store_padded(s.records, place & BLOCK_ENTRIES - 1, targets)
        beside = select(beside + step < job.inner, beside + step, beside + (step - job.inner))


@compiled
def locate_all(s: Source, job: Job, start: int, stop: int) -> int:
    """Count the strays among these entries. Unless it is empty, `records` gets their targets."""
    strays, beside = 0, start % job.inner
    for place in range(start, stop):
        target, beside = locate(s, job, place, beside), next_beside(job, beside)
        strays += target == job.rows
        if s.records.size:
            set_item(s.records, place, target)
    return strays


@compiled
def group(
    s: Source, pages: Pages, updates: Flat, cargo: Flat, job: Job, start: int, stop: int
) -> int:
    """Deal these chunks' entries out to their buckets, and count the strays, which are dropped.

    `cargo` is the records as bytes. A load may wait for every store whose address is not yet
    known, so each step is taken for four entries before the next.
    """
    strays = 0
    for chunk in range(start, stop):
        batch, part = divmod(chunk, pages.chunks)
        first, source = batch * job.entries, batch * job.batch_step
        begin, end = job.entries * part // pages.chunks, job.entries * (part + 1) // pages.chunks
        clear_items(pages.cursors, 0, 2 * job.parts)
        set_item(pages.cursors, 2 * job.parts, chunk * pages.each)
        beside = (first + begin) % job.inner
        for entry in range(begin, end - 3, 4):
            rows, beside = locate_two(s, job, first + entry, beside)
            more, beside = locate_two(s, job, first + entry + 2, beside)
            places = place_for(pages, job, batch, rows[0]), place_for(pages, job, batch, rows[1])
            others = place_for(pages, job, batch, more[0]), place_for(pages, job, batch, more[1])
            for turn in range(4):
                place, row = (places + others)[turn], (rows + more)[turn]
                strays += write_record(s, updates, cargo, source, job, place, row, entry + turn)
        for entry in range(end - (end - begin) % 4, end):
            row, beside = locate(s, job, first + entry, beside), next_beside(job, beside)
            place = place_for(pages, job, batch, row)
            strays += write_record(s, updates, cargo, source, job, place, row, entry)
        for cursor in range(0, 2 * job.parts, 2):
            place = item(pages.cursors, cursor)
            if place:
                set_item(pages.stops, (place - 1) // pages.size, place)
    return strays


@compiled
def locate_two(s: Source, job: Job, place: int, beside: int) -> tuple[tuple[int, int], int]:
    """The targets of two entries, and `beside` for the one after them."""
    second = next_beside(job, beside)
    targets = locate(s, job, place, beside), locate(s, job, place + 1, second)
    return targets, next_beside(job, second)


@compiled
def place_for(pages: Pages, job: Job, batch: int, row: int) -> int:
    """The next place in the page of the row's bucket, which may be a new page."""
    if unlikely(not is_below(row, job.rows)):
        return 0
    cursor = 2 * (row >> job.shift)
    place = int(item(pages.cursors, cursor))
    if unlikely(place == item(pages.cursors, cursor + 1)):
        page = item(pages.cursors, 2 * job.parts)
        place = page * pages.size
        set_item(pages.cursors, 2 * job.parts, page + 1)
        set_item(pages.cursors, cursor + 1, place + pages.size)
        set_item(pages.owners, page, batch * job.parts + cursor // 2)
        set_item(pages.stops, page, place + pages.size)
    set_item(pages.cursors, cursor, place + 1)
    return place


@compiled
def write_record(
    s: Source, updates: Flat, cargo: Flat, source: int, job: Job, place: int, row: int, entry: int
) -> int:
    """Returns 1 for a stray entry."""
    if unlikely(not is_below(row, job.rows)):
        return 1
    prefetch(s.records, place * RECORD + 2 * LINE_BYTES // WORD_BYTES)
    set_item(s.records, place * RECORD, row)
    if CARRIED:
        to = (place * RECORD + 1) * WORD_BYTES
        copy_bytes(cargo, to, updates, source + entry * job.entry_step, CARRIED)
    else:
        set_item(s.records, place * RECORD + 1, entry)
    return 0


@compiled
def copy_bytes(target: Flat, to: int, source: Flat, start: int, length: int) -> None:
    """In the widest vectors that fit. The last one overlaps the one before."""
    last = length - STEP
    for offset in range(0, last, STEP):
        store_padded(target, to + offset, load_padded(Bytes, source, start + offset))
    store_padded(target, to + last, load_padded(Bytes, source, start + last))


@compiled
def unit_of(job: Job, number: int) -> Unit:
    plane, part, tile, left, length = number, 0, 0, 0, job.width
    if job.parts * job.tiles > 1:  # a division takes as long as a tiny plane
        rest, tile = divmod(number, job.tiles)
        plane, part = divmod(rest, job.parts)
        left = job.width * tile // job.tiles
        length = job.width * (tile + 1) // job.tiles - left
    batch, layer = divmod(plane, job.layers) if job.layers > 1 else (plane, 0)
    outer, batch = divmod(batch, job.batches) if batch >= job.batches else (0, batch)
    first = part << job.shift if GROUPED else 0
    last = min((part + 1) << job.shift, job.rows) if GROUPED else job.rows
    origin = plane * job.rows * job.width + left
    source = outer * job.outer_step + batch * job.batch_step + layer * job.layer_step + left
    return Unit(plane, batch, part, first, last, left, length, origin, source)


@compiled
def slab_of(job: Job, unit: Unit) -> tuple[int, int]:
    """Its places in the index."""
    first = unit.batch * job.entries
    if job.parts == 1:
        return first, first + job.entries
    start, stop = job.entries * unit.part // job.parts, job.entries * (unit.part + 1) // job.parts
    return first + start, first + stop


@compiled
def runs_of(s: Source, job: Job, unit: Unit) -> tuple[int, int]:
    """The range of the unit's runs: the pages of its bucket, or its slab, whole or in blocks."""
    if GROUPED:
        bucket = unit.batch * job.parts + unit.part
        return int(item(s.buckets, bucket)), int(item(s.buckets, bucket + 1))
    start, stop = slab_of(job, unit)
    return (start // BLOCK_ENTRIES, (stop - 1) // BLOCK_ENTRIES + 1) if INNER else (0, 1)


@compiled
def open_run(s: Source, job: Job, unit: Unit, run: int) -> tuple[int, int]:
    """The range of a run's places, which are among the records or else in the index."""
    if not GROUPED:
        start, stop = slab_of(job, unit)
        if INNER:  # these targets take longer to find, and would hold up the loop that uses them
            start, stop = max(start, run * BLOCK_ENTRIES), min(stop, (run + 1) * BLOCK_ENTRIES)
            locate_block(s, job, start & -8, stop)
        return start, stop
    coming = min(2 * run + 2, s.runs.size - 2)
    start, stop = item(s.runs, coming) * RECORD, item(s.runs, coming + 1) * RECORD
    for word in range(start, min(stop, start + FETCHED_BYTES // WORD_BYTES), 64 // WORD_BYTES):
        prefetch(s.records, word)
    return int(item(s.runs, 2 * run)), int(item(s.runs, 2 * run + 1))


@compiled
def target_at(s: Source, job: Job, place: int) -> int:
    if GROUPED:
        return int(item(s.records, place * RECORD))
    return int(item(s.records, place & BLOCK_ENTRIES - 1)) if INNER else locate(s, job, place, 0)


@compiled
def is_stray(job: Job, target: int) -> bool:
    return not GROUPED and unlikely(not is_below(target, job.rows))


@compiled
def entry_at(s: Source, job: Job, unit: Unit, place: int) -> int:
    """Carried rows lie in the records, which then stand for the updates."""
    if not GROUPED:
        return place - unit.batch * job.entries
    return place if CARRIED else int(item(s.records, place * RECORD + 1))


@compiled
def length_of(unit: Unit) -> int:
    return WIDTH if WIDTH else unit.length


@compiled
def row_start(job: Job, unit: Unit, row: int) -> int:
    return unit.origin + row * (WIDTH if WIDTH else job.width)


@compiled
def update_start(job: Job, unit: Unit, entry: int) -> int:
    return unit.source + entry * job.entry_step


@compiled
def share_start(job: Job, unit: Unit, entry: int) -> int:
    """In an array that has a dense row for each entry."""
    return (unit.plane * job.entries + entry) * (WIDTH if WIDTH else job.width) + unit.left


@compiled
def begin_rows(y: Flat, x: Flat, job: Job, unit: Unit, first: int, last: int) -> None:
    """Make these rows of the result a copy of `x`, or zeros, as the job says."""
    rows, length = (last - first, unit.length) if job.tiles > 1 else (1, (last - first) * job.width)
    for row in range(first, first + rows if job.begins != KEEP else first):
        if job.begins == COPY:
            copy_items(y, x, row_start(job, unit, row), length)
        else:
            clear_items(y, row_start(job, unit, row), length)
