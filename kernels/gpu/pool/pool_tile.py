"""Launches of the kernels for small windows, and the tile that each thread takes.

The tile shapes are those that came out best for their kind of problem on Hopper GPUs. Tiles that
are larger run out of registers, and smaller ones have too few loads in flight.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from phi.kernels.gpu.pool.launches import Launcher, Steps
from phi.kernels.gpu.runtime.launch import Launch
from phi.plans.pool import PoolPlan
from phi.plans.windows import Pooling

TAP_TRACE = "uint8"
_MOST_STEPS = 2400  # in one thread, all unrolled: this bounds the compile time
_MOST_LP_TAPS, _LP_STEPS = 27, 8  # each tap of lp takes a division, which counts as _LP_STEPS
_PLAIN_NORMS = (1, 2, 3, math.inf)  # any other norm also calls pow


class Tile(NamedTuple):
    """What one thread writes, and how many columns it reads and writes in one access."""

    rows: int
    columns: int
    read_columns: int = 1
    write_columns: int = 1


def fits_tiles(plan: PoolPlan, pooling: Pooling) -> bool:
    """Whether the window is small enough to unroll, with its taps numbered in one byte."""
    taps = math.prod(axis.kernel for axis in pooling.axes)
    if plan.pooling_type == "lp" and (taps > _MOST_LP_TAPS or plan.norm_type not in _PLAIN_NORMS):
        return False
    return taps < 255 and all(
        not axis.adaptive and axis.stride <= 8 and max(axis.span, axis.begin) <= 16
        for axis in pooling.axes
    )


class TileLauncher(Launcher):
    def forward(self, write_y: bool) -> Steps:
        launcher, counts = self, [axis.count for axis in self.pooling.axes]
        if self.overlaps_much and self.pooling.rank == 2:  # more columns in place of channels
            launcher = replace(self, largest_pack=1 if self.is_max else 2)
        # A second sum for each output would cost too much here, so a sum that overflows is redone.
        constants = {"WRITE_Y": write_y, "MAY_OVERFLOW": self.plan.may_overflow, "KEEPS_SHRUNK": 0}
        return Steps([launcher._tiled("pool_tile", self.forward_tile(), counts, **constants)])

    def gradient(self) -> Steps:
        launcher, sizes = self, [axis.size for axis in self.pooling.axes]
        if self.is_crowded:  # more columns in place of channels
            launcher = replace(self, largest_pack=2 if self.is_max else 4)
        return Steps([launcher._tiled("pool_tile_grad", self.gradient_tile(), sizes)])

    @property
    def is_max(self) -> bool:
        return self.plan.pooling_type == "max"

    @property
    def overlap(self) -> float:
        """How many windows share each cell."""
        return math.prod(axis.kernel / axis.stride for axis in self.pooling.axes)

    @property
    def overlaps_much(self) -> bool:
        """Whether loads and sums cost more than memory."""
        return self.overlap > 27

    @property
    def is_crowded(self) -> bool:
        """Like `overlaps_much`, for a gradient whose windows start at every cell."""
        (_, height, width), rank = self.pooling.axes, self.pooling.rank
        slides = height.stride == width.stride == 1
        return slides and self.overlap > 16 and not (self.is_max and rank == 3)

    def forward_tile(self) -> Tile:
        (_, height, width), rank = self.pooling.axes, self.pooling.rank
        slides, is_max = height.stride == 1, self.is_max
        if self.channels_last:
            if rank > 1 and self.overlaps_much:
                return Tile(4, 2) if rank == 3 else Tile(8, 2) if is_max else Tile(4, 4)
            rows = 4 if slides or self.pack_size == 1 else 2
            rows //= 2 if self.pack_size == 8 or rank == 3 else 1
            return Tile(rows, 1) if rank > 1 else Tile(1, 2)
        read = math.gcd(width.size, self.widest)
        if read == 1:  # neighbouring threads take neighbouring columns, so that loads coalesce
            rows = 8 if slides or self.overlaps_much else 4
            return Tile(1 if rank == 1 else 2 if width.size < 8 else rows, 1)
        columns = read // math.gcd(read, width.stride)
        if width.stride <= 2:
            columns = max(columns, math.gcd(width.count, self.widest))
        rows = 4 if slides or self.overlaps_much else 2 if columns < 4 else 1
        rows *= 2 if self.overlaps_much and not is_max else 1
        return Tile(rows if rank > 1 else 1, columns, read, math.gcd(columns, width.count))

    def gradient_tile(self) -> Tile:
        (_, height, width), rank = self.pooling.axes, self.pooling.rank
        if self.channels_last and self.is_crowded:
            tile = Tile(4, 2 if self.is_max and self.overlaps_much else 4)
        elif self.channels_last:
            is_wide = self.packs > 4 or rank == 1 or self.overlaps_much
            columns = 2 if width.stride <= 2 and is_wide else 1
            rows = 2 if self.pack_size == 8 else 8 if self.pack_size * columns == 1 else 4
            tile = Tile(rows, columns)
        elif (columns := math.gcd(width.size, self.widest)) > 1:
            read = 1 if columns % width.stride else math.gcd(columns // width.stride, width.count)
            is_tall = self.is_crowded and self.overlaps_much and not self.is_max and columns < 8
            rows = 12 if is_tall else 2 if columns == 8 and height.stride > 1 else 4
            tile = Tile(rows, columns, read, columns)
        else:
            tile = Tile(4 if width.size < 8 and height.stride > 1 else 8, 1 if rank > 1 else 4)
        # Whole strides, so that which output covers which row is known at compile time.
        rows = height.stride * max(tile.rows // height.stride, 1)
        return tile._replace(rows=rows if rank > 1 else 1)

    def _steps(self, tile: Tile, compares: bool) -> int:
        """A thread's unrolled steps. Rows are reduced first, unless each tap `compares` a trace."""
        _, height, width = self.pooling.axes
        if compares:
            steps = tile.rows * -(-height.kernel // height.stride) * width.kernel
        else:
            rows_read = (tile.rows - 1) * height.stride + height.kernel
            steps = rows_read * width.kernel + tile.rows * height.kernel
        return steps * tile.columns * self.pack_size * (_LP_STEPS if self.plan.has_peaks else 1)

    def _tiled(self, name: str, tile: Tile, written: Sequence[int], **constants: int) -> Launch:
        compares = name == "pool_tile_grad" and self.plan.pooling_type != "avg"
        halves = 2 * self.pooling.height.stride
        while self._steps(tile, compares) > _MOST_STEPS and tile.rows % halves == 0:
            tile = tile._replace(rows=tile.rows // 2)
        for letter, axis in zip("DHW", self.pooling.axes, strict=True):
            window = (axis.kernel, axis.stride, axis.dilation, axis.begin)
            constants.update(zip((prefix + letter for prefix in "KSDP"), window, strict=True))
        constants.update(zip(("TH", "TW", "READ_COLUMNS", "WRITE_COLUMNS"), tile, strict=True))
        constants["TAP_TRACE"] = self.trace == TAP_TRACE
        slices, rows, columns = written
        grid = self.grid(
            [slices, -(-rows // tile.rows), -(-columns // tile.columns)],
            self.packs,
        )
        return self.launch(name, grid, constants, block_size=128)
