"""The launch of pool_bands.cl, and the part of the input that a block takes."""

import bisect
import math
from typing import NamedTuple

from phi.kernels.gpu.pool.launches import FEW_CHANNELS, Launcher, Steps
from phi.kernels.gpu.primitives.ahead import ANY_SHARE, ahead_for
from phi.kernels.gpu.primitives.staging import BLOCK
from phi.kernels.gpu.runtime.launch import WARP, Launch
from phi.plans.windows import Pooling

MOST_ROWS = 256  # down a band
MOST_LOADED = 8  # cells of a row, by one thread
MOST_FETCHED_ROWS = 24


class Load(NamedTuple):
    """The cells of a row that a thread takes, and the rows that it loads at once."""

    cells: int
    batch: int


def _band_rows(pooling: Pooling) -> int:
    return math.prod(min(axis.kernel, axis.size) for axis in pooling.axes[:2])


def _least_loaded(pooling: Pooling) -> int:
    """The cells that a thread must take for one warp to read a whole window, wherever it begins."""
    cells = min(pooling.width.kernel, pooling.width.size) * pooling.channels
    return 1 << ((cells - 1) // (WARP - 1)).bit_length()


def fits_bands(launcher: Launcher) -> bool:
    """Whether the kernel can serve these windows. It then beats pool_any.cl."""
    plan, pooling = launcher.plan, launcher.pooling
    if plan.pooling_type == "lp" or not plan.is_float or pooling.dilated:
        return False
    is_dense = all(axis.stride <= axis.kernel for axis in pooling.axes)
    is_narrow = pooling.channels <= FEW_CHANNELS and _least_loaded(pooling) <= MOST_LOADED
    return is_dense and is_narrow and 1 < _band_rows(pooling) <= MOST_ROWS


def bands_beat_tiles(launcher: Launcher) -> bool:
    """Halves have few instructions to spare: too few for a max, or for many short rows."""
    pooling = launcher.pooling
    is_light = launcher.plan.pooling_type == "avg" and pooling.width.size >= 48
    is_tall = pooling.height.kernel >= 7 or _band_rows(pooling) >= 16
    pays = is_tall and pooling.overlap <= 1 and (is_light or launcher.widest < 8)
    return pays and fits_bands(launcher)


def load_for(launcher: Launcher) -> Load:
    """The one that came out best for its kind of problem on an H100."""
    rows, is_max = _band_rows(launcher.pooling), launcher.plan.pooling_type == "max"
    if (least := _least_loaded(launcher.pooling)) > 2:
        return Load(least, 4)
    if launcher.widest == 8:
        return Load(8, 2) if rows <= 5 else Load(4, 4) if is_max or rows <= 12 else Load(2, 8)
    return Load(4, 4) if rows <= (12 if is_max else 5) else Load(2, 8)


def banded_forward(launcher: Launcher, write_y: bool) -> Steps:
    pooling, load = launcher.pooling, load_for(launcher)
    planes, depth, height, width, channels = pooling
    row_cells = width.size * channels
    read = math.gcd(row_cells, load.cells, launcher.widest)
    grid = launcher.grid([depth.count, height.count, 1], 1)._replace(packs=channels)
    constants = {
        "TW": load.cells, "BATCH": load.batch, "READ_CELLS": read, "PACK_SIZE": 1,
        "WRITE_Y": write_y, "KEEPS_SHRUNK": False,
    }  # fmt: skip

    def readers_for(windows: int) -> int:
        """The threads that read the cells under so many windows, wherever those begin."""
        columns = -(-(windows - 1) * width.step // width.scale) + width.kernel
        return -(-min(columns * channels + read - 1, row_cells) // load.cells)

    def written_by(block: int) -> int:
        """The windows in a piece of a row. A few more pieces may leave fewer threads idle."""
        counts = range(1, min(width.count, MOST_LOADED * block) + 1)
        most = bisect.bisect(counts, block, key=readers_for)
        fewest = -(-width.count // most)
        choices = (-(-width.count // (fewest + more)) for more in range(4 if fewest > 1 else 1))
        return min(choices, key=lambda each: -(-width.count // each) / (block // readers_for(each)))

    def in_blocks(block: int) -> Launch:
        written = written_by(block)
        pieces, readers = -(-width.count // written), readers_for(written)
        together = block // readers
        blocks = -(-grid.threads // together) * pieces
        fetches = pieces == 1 and _band_rows(pooling) <= MOST_FETCHED_ROWS
        sizes = {
            "together": together, "pieces": pieces, "written": written, "readers": readers,
            "ahead": ahead_for(planes * pooling.cells * channels, blocks, ANY_SHARE * fetches),
        }  # fmt: skip
        return launcher.launch(
            "pool_bands", grid, constants, block_size=block, threads=blocks * block,
            index=launcher.index(blocks * block), more_sizes=sizes,
        )  # fmt: skip

    return Steps([Launch.shrinkable(in_blocks, BLOCK, WARP)])
