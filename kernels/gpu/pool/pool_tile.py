"""Launches of the kernels for small windows."""

import math
from dataclasses import replace

from phi.kernels.gpu.pool.launches import Launcher, Steps
from phi.kernels.gpu.pool.pool_bands import banded_forward, bands_beat_tiles
from phi.kernels.gpu.pool.pool_keys import keyed_forward, uses_keys
from phi.kernels.gpu.pool.pool_sums import summed, uses_sums
from phi.kernels.gpu.pool.tiles import (
    is_stereo,
    reads_loose,
    sharing,
    slices_walked,
    tile_for,
    walks,
    writes_much,
)
from phi.kernels.gpu.primitives.ahead import ANY_SHARE, ahead_for
from phi.kernels.gpu.primitives.staging import BLOCK, block_for, splits_sectors, stage_for
from phi.kernels.gpu.runtime.launch import Launch
from phi.plans.dtypes import numpy_dtype
from phi.plans.pool import PoolPlan
from phi.plans.windows import Pooling

TAP_TRACE = "uint8"
FETCHED_BYTES = 64  # for a thread, at most, if it reads more than it writes
_MOST_LP_TAPS = 27
_PLAIN_NORMS = (1, 2, 3, math.inf)  # any other norm also calls pow


def fits_tiles(plan: PoolPlan, pooling: Pooling) -> bool:
    """Whether the window is small enough to unroll, with its taps numbered in one byte."""
    taps = math.prod(axis.kernel for axis in pooling.axes)
    if plan.pooling_type == "lp" and (taps > _MOST_LP_TAPS or plan.norm_type not in _PLAIN_NORMS):
        return False
    return taps < 255 and all(
        not axis.adaptive and max(axis.stride, axis.span, axis.begin) <= 16 for axis in pooling.axes
    )


class TileLauncher(Launcher):
    def forward(self, write_y: bool) -> Steps:
        if self.trace != TAP_TRACE and uses_keys(self):
            return keyed_forward(self, write_y)
        if self.trace != TAP_TRACE and bands_beat_tiles(self):
            return banded_forward(self, write_y)
        if uses_sums(self, backward=False):
            return summed(self, backward=False)
        # A second sum for each output would cost too much here, so a sum that overflows is redone.
        return Steps([self._tiled(backward=False, WRITE_Y=write_y, KEEPS_SHRUNK=False)])

    def gradient(self) -> Steps:
        if uses_sums(self, backward=True):
            return summed(self, backward=True)
        return Steps([self._tiled(backward=True)])

    def _fetched(self, backward: bool, itemsize: int) -> int:
        """The most cells for each thread that it pays to fetch ahead."""
        pooling, height = self.pooling, self.pooling.height
        skips_rows = not backward and math.gcd(height.stride, height.dilation) > 1
        if skips_rows or walks(self.plan, pooling, backward):  # it would fetch the wrong cells
            return 0
        of_y = pooling.windows * (itemsize + self.trace_bytes)
        if backward or pooling.cells * itemsize <= of_y:
            return ANY_SHARE
        return 0 if self.channels_last else FETCHED_BYTES // itemsize

    def _tiled(self, backward: bool, **constants: int) -> Launch:
        plan, pooling, width = self.plan, self.pooling, self.pooling.width
        itemsize = numpy_dtype(plan.cell_dtype).itemsize
        bytes_each = itemsize if backward else itemsize + self.trace_bytes
        tile = tile_for(plan, pooling, self.widest, backward, bytes_each)
        own = replace(self, pack=tile.pack)
        slices, rows, columns = (axis.size if backward else axis.count for axis in pooling.axes)
        if backward:
            strides, rest = divmod(tile.columns, width.stride)
            read = 1 if rest else math.gcd(strides, width.count)
        else:
            read = math.gcd(tile.columns * width.stride, width.size)
        widest = 1 if self.channels_last else self.widest
        write, is_walking = math.gcd(tile.columns, columns, widest), walks(plan, pooling, backward)
        walked = slices_walked(pooling, self.widest) if is_walking else 1
        for letter, axis in zip("DHW", pooling.axes, strict=True):
            window = (axis.kernel, axis.stride, axis.dilation, axis.begin)
            constants.update(zip((prefix + letter for prefix in "KSDP"), window, strict=True))
        constants |= {
            "TH": tile.rows, "TW": tile.columns, "TAP_TRACE": self.trace == TAP_TRACE,
            "READ_COLUMNS": math.gcd(read, widest), "WRITE_COLUMNS": write,
            "LOOSE": reads_loose(plan, pooling, tile, backward),
            "BACKWARD": backward, "WALKED": walked,
        }  # fmt: skip
        slices = -(-slices // walked)
        grid = own.grid([slices, -(-rows // tile.rows), -(-columns // tile.columns)], own.packs)
        shape = pooling.planes * slices, rows, columns, pooling.channels

        is_split = splits_sectors(columns * itemsize)
        pays = write < tile.columns or (is_split and writes_much(plan, pooling, write, backward))
        if self.channels_last:  # in a stereo signal, a thread's own stores lie a few cells apart
            pays = is_stereo(pooling) and plan.is_float and (backward or sharing(pooling) > 1)
        stages = tile.pack == 3 or (pays and not is_walking)
        read_cells = pooling.windows if backward else pooling.cells
        fetched = self._fetched(backward, itemsize)

        def in_blocks(block: int) -> Launch:
            threads, held, staging = stage_for(shape, tile, block, stages)
            cells = pooling.planes * read_cells * pooling.channels
            ahead = ahead_for(cells, -(-threads // block), block * fetched)
            return own.launch(
                "pool_tile_grad" if backward else "pool_tile", grid, constants | {"HELD": held},
                block_size=block, threads=threads, index=self.index(threads),
                more_sizes={"staging": staging, "ahead": ahead},
            )  # fmt: skip

        held_bytes = math.prod(tile) * bytes_each
        block = block_for(grid.columns * grid.packs, held_bytes) if stages else BLOCK
        return Launch.shrinkable(in_blocks, block)
