"""The walk over the rows of a result, which the kernels share, and how lanes map to a row.

A kernel supplies `write_row`. If each source row serves several result rows it also supplies
`fill_ring`, which reduces source rows along their width, once, into a ring that stays in the cache.

Lanes lie along the channels where there are many. Otherwise they lie along the row, over whole
pixels of one to four channels.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from phi.kernels.cpu.primitives.frozen import thaw
from phi.kernels.cpu.primitives.tables import Tables
from phi.kernels.cpu.runtime.jit import compiled
from phi.kernels.cpu.simd.memory import Flat, item, load_padded
from phi.kernels.cpu.simd.vectors import (
    Lanes,
    Vector,
    compile_for_size,
    full,
    keep_loops_rolled,
    lane_numbers,
)

# Each specialisation gives these its own values.
RANK = 2
BY_CHANNEL = False
PIXEL = 1  # the channels of a pixel, where lanes lie along the row; else 1
LANES = 8
COLUMNS = 8  # the columns in one vector
Reals = Vector("float32", LANES)
Indices = Vector("int32", LANES)
USES_RING = False
TablesType: Any = None
fill_ring: Callable[..., None]
write_row: Callable[..., None]


class Tile(NamedTuple):
    """A record of `tables.TILE`, held in registers."""

    start: int
    length: int
    origin: int
    extent: int
    table: int
    longest: int


class Row(NamedTuple):
    """One tile of one row of the result."""

    target: int  # where it starts
    limit: int  # where stores must stop
    plane_row: int  # the number of its plane's first source row
    first: int  # the first source row that it reads, counted in its plane
    slices: int
    rows: int  # in each of those slices
    d: int
    h: int


@compiled
def sweep(a: Any, frozen_tables: Flat, start: int, stop: int) -> None:
    """Write the rows from `start` to `stop`, counted tile by tile. `a` is the kernel's arrays."""
    compile_for_size()
    keep_loops_rolled()
    t = thaw(TablesType, frozen_tables)
    channels = t.channels if BY_CHANNEL else PIXEL
    slices, rows = len(t.slices) if RANK > 2 else 1, len(t.rows) if RANK > 1 else 1
    plane_rows = t.source_depth * t.source_height
    per_tile = t.planes * slices * rows
    for number in range(start // per_tile, (stop - 1) // per_tile + 1):
        record = t.tiles[number]
        tile = Tile(
            record.start, record.length, record.origin, record.extent, record.table, record.longest
        )
        first, end = max(start - number * per_tile, 0), min(stop - number * per_tile, per_tile)
        plane_row, d, h = (
            first // (slices * rows) * plane_rows,
            first // rows % slices,
            first % rows,
        )
        target, filled = (first * t.target_width + tile.start) * channels, 0
        for _ in range(first, end):
            deep, tall = item(t.slices, d), item(t.rows, h)
            if USES_RING:
                needed = plane_row + (deep.end * t.source_height if RANK > 2 else tall.end)
                while filled < needed:
                    filled = max(filled, needed - t.reach)
                    until = min((filled | (t.ring_batch - 1)) + 1, t.planes * plane_rows)
                    fill_ring(a, t, tile, filled, until)  # noqa: F821
                    filled = until
            # Whole rows follow each other, so a store may run on into the next one of this call.
            limit = (
                end * tile.length * channels
                if len(t.tiles) == 1
                else target + tile.length * channels
            )
            row = Row(
                target, limit, plane_row,
                (deep.first * t.source_height if RANK > 2 else 0) + (tall.first if RANK > 1 else 0),
                deep.count if RANK > 2 else 1, tall.count if RANK > 1 else 1, d, h,
            )  # fmt: skip
            write_row(a, t, tile, row)  # noqa: F821
            target, h = target + t.target_width * channels, h + 1
            if h == rows:
                h, d = 0, d + 1
                if d == slices:
                    d, plane_row = 0, plane_row + plane_rows


@compiled
def source_row(t: Tables, row: Row, kd: int, kh: int) -> int:
    """The number in its plane of one of the source rows that `row` reads."""
    return row.first + kd * t.depth_gap * t.source_height + kh * t.height_gap


@compiled
def in_ring(t: Tables, number: int) -> int:
    """Where in the ring a source row lies."""
    return (number & (t.ring_rows - 1)) * t.ring_pitch


@compiled
def lane_channels() -> Lanes:
    """Each lane's channel in its pixel, where lanes lie along the row."""
    return lane_numbers(Indices) - lane_numbers(Indices) / PIXEL * PIXEL


@compiled
def per_column(kind: Vector, table: Flat, tile: Tile, column: int) -> Lanes:
    """A column table's entry for each lane of the vector at `column`."""
    if BY_CHANNEL:
        return full(kind, item(table, tile.table + column))
    return load_padded(kind, table, tile.table + column * PIXEL)
