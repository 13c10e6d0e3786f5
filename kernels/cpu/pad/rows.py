"""Padding and its gradient, as one gather: a cell is the sum of those that the tables list for it.

Most of a row is plain, with one term a cell, and moves in whole vectors. Only the columns at its
edges are looked up. Stores may hang over, since what follows them is written later.
"""

from typing import Any, NamedTuple

from phi.kernels.cpu.primitives.frozen import thaw
from phi.kernels.cpu.runtime.jit import compiled
from phi.kernels.cpu.simd.memory import Flat, item, load, prefetch, set_item, store
from phi.kernels.cpu.simd.vectors import compile_for_size, full, keep_loops_rolled, unlikely

AHEAD = 1024  # cells

SELECTS = False  # whether no cell has more than one term, so that bits are only moved
FILLS_EDGES = False  # whether no column at an edge has a term
LANES = 8
EDGE_LANES = 1  # for the channels of one column; 1 if there is only one
Reals: Any = None
Edge: Any = None
TablesType: Any = None


class Tables(NamedTuple):
    """One pass from a source to a target, both (planes, depth, height, width, channels).

    The terms of slice `d` are `slices[slice_starts[d] : slice_starts[d + 1]]`, and so for rows.
    The columns' tables leave out the plain ones, from `plain_start` to `plain_stop`. Each edge
    has entries for at most `period` columns, after which it repeats.
    """

    planes: int
    depth: int
    height: int
    width: int
    channels: int
    source_depth: int
    source_height: int
    source_width: int
    plain_start: int
    plain_stop: int
    period: int
    shift: int  # from a plain column to its term
    tile: int  # the columns in one unit of work
    tiles: int
    fill: int  # for a cell with no terms
    slice_starts: Flat
    slices: Flat
    row_starts: Flat
    rows: Flat
    column_starts: Flat
    columns: Flat

    @property
    def units(self) -> int:
        """The tiles of all rows: what threads share out."""
        return self.planes * self.depth * self.height * self.tiles


class Arrays(NamedTuple):
    source: Flat
    target: Flat
    origins: Flat  # scratch: see `Row`


class Row(NamedTuple):
    """A row of the target, and its `terms` source rows, which start at `origins`."""

    source: Flat
    target: Flat
    origins: Flat
    terms: int
    start: int
    limit: int  # where stores must stop


@compiled
def gather_rows(a: Arrays, frozen_tables: Flat, start: int, stop: int) -> None:
    """Write the tiles from `start` to `stop`, which are counted along each row in turn."""
    compile_for_size()
    keep_loops_rolled()
    t = thaw(TablesType, frozen_tables)
    channels, number, tile = channels_of(t), start // t.tiles, start % t.tiles
    h, d, plane = number % t.height, number // t.height % t.depth, number // (t.height * t.depth)
    limit = (stop // t.tiles * t.width + stop % t.tiles * t.tile) * channels
    for _ in range(start, stop):
        count = list_rows(t, a.origins, plane, d, h)
        row = Row(a.source, a.target, a.origins, count, number * t.width * channels, limit)
        first, last = tile * t.tile, min((tile + 1) * t.tile, t.width)
        if count:
            write_edge(t, row, first, min(last, t.plain_start), 0, 0)
            plain = max(first, t.plain_start), min(last, t.plain_stop)
            if count == 1:  # as for most rows, which so get a loop with no sum in it
                write_plain(t, row, 1, *plain)
            elif not SELECTS:
                write_plain(t, row, count, *plain)
            listed = min(t.plain_start, t.period)
            write_edge(t, row, max(first, t.plain_stop), last, t.plain_stop, listed)
        else:
            write_fill(t, row, first, last)
        tile += 1
        if tile == t.tiles:
            tile, number, h = 0, number + 1, h + 1
            if h == t.height:
                h, d = 0, d + 1
                if d == t.depth:
                    d, plane = 0, plane + 1


@compiled
def channels_of(t: Tables) -> int:
    return 1 if EDGE_LANES == 1 else t.channels


# The loops below are short, and `while` takes fewer steps to enter than `range`.


@compiled
def list_rows(t: Tables, origins: Flat, plane: int, d: int, h: int) -> int:
    count, deep = 0, item(t.slice_starts, d)
    while deep < item(t.slice_starts, d + 1):
        first = (plane * t.source_depth + item(t.slices, deep)) * t.source_height
        tall = item(t.row_starts, h)
        while tall < item(t.row_starts, h + 1):
            set_item(origins, count, (first + item(t.rows, tall)) * t.source_width * channels_of(t))
            count, tall = count + 1, tall + 1
            if SELECTS:
                return count
        deep += 1
    return count


@compiled
def write_plain(t: Tables, row: Row, terms: int, first: int, last: int) -> None:
    at, end, shift = first * channels_of(t), last * channels_of(t), t.shift * channels_of(t)
    origin = item(row.origins, 0) + shift
    while at < end:
        prefetch(row.source, origin + at + AHEAD)
        prefetch(row.target, row.start + at + AHEAD)
        total, other = load(Reals, row.source, origin + at), 1
        while other < terms:
            total += load(Reals, row.source, item(row.origins, other) + shift + at)
            other += 1
        store(row.target, row.start + at, total, row.limit)
        at += LANES


@compiled
def write_fill(t: Tables, row: Row, first: int, last: int) -> None:
    at = first * channels_of(t)
    while at < last * channels_of(t):
        store(row.target, row.start + at, full(Reals, t.fill), row.limit)
        at += LANES


@compiled
def write_edge(t: Tables, row: Row, column: int, last: int, edge: int, listed: int) -> None:
    """The edge starts at the column `edge`, and its entries at `listed`."""
    if FILLS_EDGES:
        write_fill(t, row, column, last)
        return
    channels, entry = channels_of(t), column - edge
    while column < last:
        if unlikely(entry >= t.period):
            entry %= t.period
        begin, end = (
            item(t.column_starts, listed + entry),
            item(t.column_starts, listed + entry + 1),
        )
        for channel in range(0, channels, EDGE_LANES):
            total = row_sum(t, row, item(row.origins, 0) + channel, begin, end)
            other = 1
            while not SELECTS and other < row.terms:
                total += row_sum(t, row, item(row.origins, other) + channel, begin, end)
                other += 1
            store(row.target, row.start + column * channels + channel, total, row.limit)
        column, entry = column + 1, entry + 1


@compiled
def row_sum(t: Tables, row: Row, origin: int, term: int, end: int) -> Any:
    """Of one column's terms in one source row."""
    if term == end:
        return full(Edge, t.fill)
    total = load(Edge, row.source, origin + item(t.columns, term) * channels_of(t))
    while not SELECTS and term + 1 < end:
        term += 1
        total += load(Edge, row.source, origin + item(t.columns, term) * channels_of(t))
    return total
