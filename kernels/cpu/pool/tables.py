"""The tables of a pooling problem, and the slabs of its scatter.

All tiles away from a row's edges share their entries, so a long signal needs no long table.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from phi.kernels.cpu.primitives.passes import Form, tile_columns
from phi.kernels.cpu.primitives.tables import PADDING, TILE, Side, Tables, assemble
from phi.plans.axis import Axis, Indices, Ranges
from phi.plans.windows import Pooling

SLAB = np.dtype([(name, np.int64) for name in ("low", "high", "first", "end")])
MOST_RING = 1 << 20  # elements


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

    def ranges(self, axis: Axis, targets: Indices) -> Ranges:
        return axis.covering(targets) if self.backward else axis.windows(targets)

    def divisors(self, axis: Axis, outputs: Indices) -> Indices:
        if self.divisor_override:
            return np.ones_like(outputs)
        return axis.divisors(outputs, self.exclusive)


def build(pooling: Pooling, direction: Direction, form: Form, tile: int = 0) -> Tables:
    """The factors are those of an average's divisor, and run over the outputs.

    `tile` is the columns of a tile, in place of the usual number.
    """
    planes, depth, height, width, channels = pooling

    def side(axis: Axis, override: int = 1) -> Side:
        firsts, counts = direction.ranges(axis, np.arange(direction.target_size(axis)))
        divisors = direction.divisors(axis, np.arange(axis.count)) * override
        return Side(direction.source_size(axis), direction.gap(axis), firsts, counts, divisors)

    # A ring holds all the rows that one row reads, so where those are very many, tiles are narrow.
    rows = side(height)
    reach = int(rows.counts.max()) * rows.gap + 1
    tile = tile or min(tile_columns(channels), max(MOST_RING // (reach * channels), PADDING))
    tiles, (firsts, counts, divisors) = _tiles(width, direction, tile)
    tiles["table"] *= form.pixel
    return assemble(
        planes, channels, side(depth, direction.divisor_override or 1), rows,
        Side(direction.source_size(width), direction.gap(width), firsts, counts, divisors), tiles,
        rank=pooling.rank, pixel=form.pixel, index=form.index, real=form.real,
        rows_per_step=1 if direction.backward else height.stride,
    )._replace(width_kernel=width.kernel, width_begin=width.begin)  # fmt: skip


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
        tables.append(table.astype(np.int32 if max(axis.kernel, extent) < 2**31 else np.int64))
        table_at += table.shape[1]
    return np.array(tiles, TILE), np.concatenate(tables, axis=1)


def _column_table(axis: Axis, direction: Direction, columns: Indices) -> tuple[int, int, Indices]:
    """A tile's origin and extent, and its firsts, counts and divisors."""
    first, count = direction.ranges(axis, columns)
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


def slabs(pooling: Pooling, cell_bytes: int) -> NDArray[Any]:
    """A plane cut across its slowest axis into slabs that stay in the cache.

    A slab has the cells from `low` to `high`, which the outputs from `first` to `end` may cover.
    """
    axis, *inner = pooling.axes[-pooling.rank :]
    cells, outputs = math.prod(a.size for a in inner), math.prod(a.count for a in inner)
    # Outputs that cover two slabs may be read twice, so a slab is several overlaps thick.
    thickness = max((64 << 10) // (cells * cell_bytes), 4 * (axis.span - 1) // axis.step, 1)
    if thickness > axis.stride:
        thickness -= thickness % axis.stride
    starts = np.arange(0, axis.size, thickness)
    ends = np.minimum(starts + thickness, axis.size)
    first = np.clip((starts * axis.scale + axis.shift - axis.span) // axis.step + 1, 0, axis.count)
    end = np.clip(((ends - 1) * axis.scale + axis.shift) // axis.step + 1, first, axis.count)
    fields = starts * cells, ends * cells, first * outputs, end * outputs
    return np.stack(fields, axis=1).view(SLAB)[:, 0]
