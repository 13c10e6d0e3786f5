"""The tables that tell the pooling kernels where each window lies, so that they do no geometry.

A kernel writes rows. For each row and each column of it, a table gives the run of positions that
it reads. Long rows are cut into tiles, and all tiles away from the edges share one table, so a
long signal needs no long table.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from phi.plans.axis import Axis, Indices, Runs
from phi.plans.pool import Pooling

PADDING = 32  # elements after a table or a scratch row, for the vectors that hang over its end

# The fields of a row of `Tables.slices` or `Tables.rows`, and of `Tables.tiles`.
FIRST, COUNT = 0, 1
START, LENGTH, ORIGIN, EXTENT, TABLE, LONGEST = range(6)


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
    slices: Indices  # FIRST and COUNT for each slice written
    rows: Indices  # and for each row written
    slice_divisors: NDArray[np.float64]  # for each slice of outputs
    row_divisors: NDArray[np.float64]
    # A tile writes LENGTH columns from START, and reads EXTENT columns from ORIGIN. Its entries in
    # the three tables below begin at TABLE, and the largest of its counts is LONGEST.
    tiles: Indices
    firsts: NDArray[Any]  # counted from ORIGIN
    counts: NDArray[Any]
    column_divisors: NDArray[Any]  # for each output that the tile writes, or reads

    @property
    def units(self) -> int:
        """The rows of all tiles: what threads share out."""
        return len(self.tiles) * self.planes * len(self.slices) * len(self.rows)


class Divisors(NamedTuple):
    """How an average is divided. The divisor is the product of one factor for each axis."""

    exclusive: bool
    override: int | None

    def along(self, axis: Axis, outputs: Indices) -> Indices:
        return np.ones_like(outputs) if self.override else axis.divisors(outputs, self.exclusive)


def build(
    pooling: Pooling, divisors: Divisors, *, backward: bool, tile: int, index: str, real: str
) -> Tables:
    """The tables for rows cut into tiles of about `tile` columns."""
    axes = depth, height, width = pooling.axes
    runs: Callable[[Axis, Indices], Runs] = Axis.covering if backward else Axis.windows
    sources = [axis.count if backward else axis.size for axis in axes]
    targets = [axis.size if backward else axis.count for axis in axes]
    gaps = [axis.cover_gap if backward else axis.dilation for axis in axes]
    slices, rows = (np.stack(runs(axes[i], np.arange(targets[i])), axis=1) for i in (0, 1))
    slice_divisors, row_divisors = (
        divisors.along(axis, np.arange(axis.count)).astype(np.float64) for axis in (depth, height)
    )
    tiles, (firsts, counts, column_divisors) = _tiles(width, divisors, backward, tile)
    return Tables(
        pooling.planes, pooling.channels, *sources, targets[2], *gaps,
        slices, rows, slice_divisors * (divisors.override or 1), row_divisors,
        tiles, firsts.astype(index), counts.astype(index), column_divisors.astype(real),
    )  # fmt: skip


def _tiles(axis: Axis, divisors: Divisors, backward: bool, tile: int) -> tuple[Indices, Indices]:
    written, gap = (axis.size, axis.cover_gap) if backward else (axis.count, axis.dilation)
    if backward and axis.stride <= tile:
        tile -= tile % axis.stride  # so that every tile starts at the same place in a stride
    tiles: list[tuple[int, ...]] = []
    tables: list[Indices] = []
    table_at, after_plain = 0, False
    for start in range(0, written, tile):
        length = min(tile, written - start)
        plain = length == tile and _is_plain(axis, backward, start, length)
        if plain and after_plain:
            moved = tile // axis.stride if backward else tile * axis.stride
            tiles.append((start, length, tiles[-1][ORIGIN] + moved, *tiles[-1][EXTENT:]))
            continue
        after_plain = plain
        columns = np.arange(start, start + length)
        first, count = axis.covering(columns) if backward else axis.windows(columns)
        real = count > 0
        origin = int(first[real].min()) if real.any() else 0
        extent = int((first + (count - 1) * gap)[real].max(initial=-1)) + 1 - origin
        outputs = np.arange(origin, origin + extent) if backward else columns
        table = np.zeros((3, max(length, len(outputs)) + PADDING), np.int64)
        # A column that reads nothing takes its neighbour's place, which keeps a vector's picks close.
        table[0, :length] = np.where(real, first - origin, np.maximum.accumulate((first - origin) * real))
        table[1, :length] = count
        table[2] = 1
        table[2, : len(outputs)] = divisors.along(axis, outputs)
        tiles.append((start, length, origin, extent, table_at, int(count.max())))
        tables.append(table)
        table_at += table.shape[1]
    return np.array(tiles, np.int64), np.concatenate(tables, axis=1)


def _is_plain(axis: Axis, backward: bool, start: int, length: int) -> bool:
    """Whether a tile is so far from both edges that it is like any other such tile."""
    if axis.adaptive or (backward and length % axis.stride):
        return False
    if backward:
        low, high = start - axis.span, start + length + axis.span
    else:
        low = start * axis.stride - axis.begin
        high = low + (length - 1) * axis.stride + axis.span
    return low >= 0 and high <= min(axis.size, axis.count * axis.stride - axis.begin + axis.span - axis.stride)


def slabs(pooling: Pooling, cell_bytes: int) -> Indices:
    """A plane cut across its slowest axis into slabs that stay in the cache.

    Each row is a slab's first and end cell, then the first and end output that may cover it.
    """
    axis, *inner = pooling.axes[-pooling.rank :]
    cells, outputs = math.prod(a.size for a in inner), math.prod(a.count for a in inner)
    # Outputs that cover two slabs are read twice, so a slab is several overlaps thick.
    thickness = max((128 << 10) // (cells * cell_bytes), 4 * (axis.kernel - 1) // axis.stride, 1)
    if thickness > axis.stride:
        thickness -= thickness % axis.stride
    starts = np.arange(0, axis.size, thickness)
    ends = np.minimum(starts + thickness, axis.size)
    first = np.clip((starts * axis.scale + axis.shift - axis.span) // axis.step + 1, 0, axis.count)
    end = np.clip(((ends - 1) * axis.scale + axis.shift) // axis.step + 1, first, axis.count)
    return np.stack([starts * cells, ends * cells, first * outputs, end * outputs], axis=1)
