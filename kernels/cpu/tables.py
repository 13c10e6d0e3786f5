"""The tables that tell a sweep where each window lies, so that kernels do no geometry.

For each slice, row and column that is written, a table gives the run of positions that it reads.
Long rows are cut into tiles, and all tiles away from the edges share their entries, so a long
signal needs no long table.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from phi.plans.axis import Axis, Indices, Runs
from phi.plans.pool import Pooling

PADDING = 16  # elements after a table or a scratch row, for the vector that hangs over its end
RING_BATCH_ELEMENTS = 1024
AHEAD = 512  # elements

# A slice or row reads `count` others from `first` on. None up to it reads at or past `end`.
RUN = np.dtype([(name, np.int64) for name in ("first", "count", "end")])
# A tile writes `length` columns from `start` and reads `extent` columns from `origin`. Its entries
# in the column tables begin at `table`, and the largest of their counts is `longest`.
TILE = np.dtype(
    [(name, np.int64) for name in ("start", "length", "origin", "extent", "table", "longest")]
)
SLAB = np.dtype([(name, np.int64) for name in ("low", "high", "first", "end")])


class Tables(NamedTuple):
    """One direction of a pooling problem: from inputs to outputs, or back."""

    planes: int
    channels: int
    source_depth: int
    source_height: int
    source_width: int
    target_width: int
    depth_gap: int  # between the positions of a run
    height_gap: int
    width_gap: int
    width_kernel: int
    width_begin: int
    ring_rows: int  # a power of two
    ring_batch: int  # the rows that are filled at once; a power of two
    ring_pitch: int
    reach: int  # how many source rows before a run's `end` may still be read
    ahead: int  # how many elements ahead of its loads a kernel prefetches
    slices: NDArray[Any]
    rows: NDArray[Any]
    tiles: NDArray[Any]
    firsts: NDArray[Any]  # for each column, counted from its tile's origin
    counts: NDArray[Any]
    # An average's divisor is the product of these three. They run over the outputs.
    slice_divisors: NDArray[Any]
    row_divisors: NDArray[Any]
    column_divisors: NDArray[Any]

    @property
    def units(self) -> int:
        """The rows of all tiles: what threads share out."""
        return len(self.tiles) * self.planes * len(self.slices) * len(self.rows)


class Direction(NamedTuple):
    """What is tabled: windows, or `backward` the outputs that cover each input."""

    backward: bool
    exclusive: bool
    divisor_override: int | None

    def source_size(self, axis: Axis) -> int:
        return axis.count if self.backward else axis.size

    def target_size(self, axis: Axis) -> int:
        return axis.size if self.backward else axis.count

    def gap(self, axis: Axis) -> int:
        return axis.cover_gap if self.backward else axis.dilation

    def runs(self, axis: Axis, targets: Indices) -> Runs:
        return axis.covering(targets) if self.backward else axis.windows(targets)

    def divisors(self, axis: Axis, outputs: Indices) -> Indices:
        if self.divisor_override:
            return np.ones_like(outputs)
        return axis.divisors(outputs, self.exclusive)


def build(
    pooling: Pooling, direction: Direction, *, tile: int, pixel: int, index: str, real: str
) -> Tables:
    """Tables for tiles of about `tile` columns, with each column's entry `pixel` times over."""
    axes = depth, height, width = pooling.axes
    (slices, slice_reach), (rows, row_reach) = (_run_table(a, direction) for a in (depth, height))
    slice_divisors, row_divisors = (
        direction.divisors(axis, np.arange(axis.count)).astype(real) for axis in (depth, height)
    )
    slice_divisors *= direction.divisor_override or 1
    tiles, columns = _tiles(width, direction, tile)
    tiles["table"] *= pixel
    firsts, counts, column_divisors = columns.repeat(pixel, axis=1)
    reach = slice_reach * direction.source_size(height) if pooling.rank == 3 else row_reach
    pitch = -(-int(tiles["length"].max()) * pooling.channels // 8) * 8 + PADDING
    batch = max(power_of_two(RING_BATCH_ELEMENTS // pitch), 4 if pooling.channels <= pixel else 1)
    # Short rows are read several at a time, so what comes next is the following band of them.
    row = direction.source_size(width) * pooling.channels
    band = row * (1 if direction.backward else height.stride)
    ahead = (
        -(-AHEAD // band) * band
        if row < 2 * AHEAD and pooling.rank > 1 and band < 32 * AHEAD
        else AHEAD
    )
    source_depth, source_height, source_width = map(direction.source_size, axes)
    depth_gap, height_gap, width_gap = map(direction.gap, axes)
    return Tables(
        pooling.planes, pooling.channels, source_depth, source_height, source_width,
        direction.target_size(width), depth_gap, height_gap, width_gap, width.kernel, width.begin,
        power_of_two(reach + batch - 1), batch, pitch, reach, ahead,
        slices, rows, tiles, firsts.astype(index), counts.astype(index),
        slice_divisors, row_divisors, column_divisors.astype(real),
    )  # fmt: skip


def _run_table(axis: Axis, direction: Direction) -> tuple[NDArray[Any], int]:
    first, count = direction.runs(axis, np.arange(direction.target_size(axis)))
    table = np.zeros(len(first), RUN)
    table["first"], table["count"] = first, count
    ends = np.where(count > 0, first + (count - 1) * direction.gap(axis) + 1, 0)
    table["end"] = np.maximum.accumulate(ends)
    return table, int((table["end"] - first)[count > 0].max(initial=1))


def _tiles(axis: Axis, direction: Direction, tile: int) -> tuple[NDArray[Any], Indices]:
    written = direction.target_size(axis)
    if direction.backward and axis.stride <= tile:
        tile -= tile % axis.stride  # so that every tile starts at the same place in a stride
    tiles: list[tuple[int, ...]] = []
    tables: list[Indices] = []
    table_at, after_plain = 0, False
    for start in range(0, written, tile):
        length = min(tile, written - start)
        plain = length == tile and _is_plain(axis, direction.backward, start, length)
        if plain and after_plain:
            _, _, origin, *same = tiles[-1]
            moved = tile // axis.stride if direction.backward else tile * axis.stride
            tiles.append((start, length, origin + moved, *same))
            continue
        after_plain = plain
        origin, extent, table = _column_table(axis, direction, np.arange(start, start + length))
        tiles.append((start, length, origin, extent, table_at, int(table[1].max())))
        tables.append(table)
        table_at += table.shape[1]
    return np.array(tiles, TILE), np.concatenate(tables, axis=1)


def _column_table(axis: Axis, direction: Direction, columns: Indices) -> tuple[int, int, Indices]:
    """A tile's origin and extent, and its firsts, counts and divisors."""
    first, count = direction.runs(axis, columns)
    real = count > 0
    origin = int(first[real].min()) if real.any() else 0
    extent = int((first + (count - 1) * direction.gap(axis))[real].max(initial=-1)) + 1 - origin
    outputs = np.arange(origin, origin + extent) if direction.backward else columns
    table = np.zeros((3, max(len(columns), len(outputs)) + PADDING), np.int64)
    # A column that reads nothing points beside its neighbour, which keeps a vector's picks close.
    first = (first - origin) * real
    table[0, : len(columns)] = np.where(real, first, np.maximum.accumulate(first))
    table[1, : len(columns)] = count
    table[2] = 1
    table[2, : len(outputs)] = direction.divisors(axis, outputs)
    return origin, extent, table


def _is_plain(axis: Axis, backward: bool, start: int, length: int) -> bool:
    """Whether a tile is so far from both edges that it is like any other such tile."""
    if axis.adaptive or (backward and length % axis.stride):
        return False
    if backward:
        low, high = start - axis.span, start + length + axis.span
    else:
        low = start * axis.stride - axis.begin
        high = low + (length - 1) * axis.stride + axis.span
    last_window_end = (axis.count - 1) * axis.stride - axis.begin + axis.span
    return low >= 0 and high <= min(axis.size, last_window_end)


def power_of_two(at_least: int) -> int:
    return 1 << (max(at_least, 1) - 1).bit_length()


def slabs(pooling: Pooling, cell_bytes: int) -> NDArray[Any]:
    """A plane cut across its slowest axis into slabs that stay in the cache.

    A slab has the cells from `low` to `high`, which the outputs from `first` to `end` may cover.
    """
    axis, *inner = pooling.axes[-pooling.rank :]
    cells, outputs = math.prod(a.size for a in inner), math.prod(a.count for a in inner)
    # Outputs that cover two slabs are read twice, so a slab is several overlaps thick.
    thickness = max((64 << 10) // (cells * cell_bytes), 4 * (axis.kernel - 1) // axis.stride, 1)
    if thickness > axis.stride:
        thickness -= thickness % axis.stride
    starts = np.arange(0, axis.size, thickness)
    ends = np.minimum(starts + thickness, axis.size)
    first = np.clip((starts * axis.scale + axis.shift - axis.span) // axis.step + 1, 0, axis.count)
    end = np.clip(((ends - 1) * axis.scale + axis.shift) // axis.step + 1, first, axis.count)
    fields = starts * cells, ends * cells, first * outputs, end * outputs
    return np.stack(fields, axis=1).view(SLAB)[:, 0]
