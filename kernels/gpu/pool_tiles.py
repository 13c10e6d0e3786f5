"""Launches of the kernels for small windows, and the tile that each thread takes.

The tile shapes are those that came out best for their kind of problem on Hopper GPUs. Tiles that
are larger run out of registers, and smaller ones have too few loads in flight.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from phi.kernels.gpu.launch import TUNE, Launch
from phi.kernels.gpu.pool_launches import Forward, Launcher
from phi.plans.pool import Pooling

TAP_TRACE = "uint8"
_MOST_STEPS = 1400  # in one thread, all unrolled: this bounds the compile time


class Tile(NamedTuple):
    """What one thread writes, and how many columns it reads and writes in one access."""

    rows: int
    columns: int
    read_columns: int = 1
    write_columns: int = 1


def fits_tiles(pooling: Pooling) -> bool:
    """Whether the window is small enough to unroll, with its taps numbered in one byte."""
    return math.prod(axis.kernel for axis in pooling.axes) < 255 and all(
        not axis.adaptive and axis.stride <= 8 and max(axis.span, axis.begin) <= 16
        for axis in pooling.axes
    )


class TileLauncher(Launcher):
    def forward(self, write_y: bool) -> Forward:
        counts = [axis.count for axis in self.pooling.axes]
        return Forward([self._tiled("pool_tile", self.forward_tile(), counts, WRITE_Y=write_y)])

    def gradient(self) -> Launch:
        sizes = [axis.size for axis in self.pooling.axes]
        return self._tiled("pool_tile_grad", self.gradient_tile(), sizes)

    def forward_tile(self) -> Tile:
        _, height, width = self.pooling.axes
        slides = height.stride == 1
        if self.channels_last:
            rows = 4 if slides or self.lanes == 1 else 2
            rows //= 2 if self.lanes == 8 or self.pooling.rank == 3 else 1
            return Tile(rows, 1) if self.pooling.rank > 1 else Tile(1, 2)
        read = math.gcd(width.size, self.widest)
        if read == 1:  # neighbouring threads take neighbouring columns, so that loads coalesce
            return Tile(8 if slides else 4, 1) if self.pooling.rank > 1 else self._run(width.stride)
        columns = read // math.gcd(read, width.stride)
        if width.stride <= 2:
            columns = max(columns, math.gcd(width.count, self.widest))
        rows = 1 if self.pooling.rank == 1 else 4 if slides else 2 if columns < 4 else 1
        return Tile(rows, columns, read, math.gcd(columns, width.count))

    def gradient_tile(self) -> Tile:
        _, height, width = self.pooling.axes
        if self.channels_last:
            columns = 2 if width.stride <= 2 and (self.packs > 4 or self.pooling.rank == 1) else 1
            tile = Tile(2 if self.lanes == 8 else 8 if self.lanes * columns == 1 else 4, columns)
        elif (columns := math.gcd(width.size, self.widest)) > 1:
            read = 1 if columns % width.stride else math.gcd(columns // width.stride, width.count)
            tile = Tile(2 if columns == 8 and height.stride > 1 else 4, columns, read, columns)
        else:
            tile = Tile(8, 1) if self.pooling.rank > 1 else self._run(1)
        # Whole strides, so that which output covers which row is known at compile time.
        rows = height.stride * max(tile.rows // height.stride, 1)
        return tile._replace(rows=rows if self.pooling.rank > 1 else 1)

    @staticmethod
    def _run(stride: int) -> Tile:
        """For a signal of odd length: about four cells a thread, one at a time."""
        return Tile(1, max(4 // stride, 1))

    def _tiled(self, name: str, tile: Tile, written: Sequence[int], **constants: int) -> Launch:
        _, height, width = self.pooling.axes
        steps = self.lanes * -(-height.kernel // height.stride) * width.kernel
        while (
            tile.rows * tile.columns * steps > _MOST_STEPS and tile.rows % (2 * height.stride) == 0
        ):
            tile = tile._replace(rows=tile.rows // 2)
        if "tile" in TUNE:
            r, c = TUNE["tile"]
            if name == "pool_tile_grad":
                r = height.stride * max(r // height.stride, 1)
            tile = tile._replace(
                rows=r if self.pooling.rank > 1 else 1,
                columns=c
                if self.channels_last or tile.read_columns * tile.write_columns == 1
                else tile.columns,
            )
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
        return self.launch(name, grid, constants, block_size=128, headers=["pool_tile.h"])
