"""The launch of pool_scatter_grad.cl, and the tile that a block takes.

A tile sets the order of its sums, so it follows from one plane's shape. Small planes share a block,
and each sums as it does alone.
"""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from phi.kernels.gpu.pool.launches import FEW_CHANNELS, Grid, Launcher, Steps
from phi.kernels.gpu.primitives.ahead import ANY_SHARE, ahead_for
from phi.kernels.gpu.runtime.launch import Launch, even_part
from phi.plans.dtypes import numpy_dtype
from phi.plans.windows import Pooling

TINY_PLANE, SMALL_PLANE = 64, 4096  # cells
# In turns of one thread: its own start, a run of dx, and reading only some channels of an output.
START_COST, RUN_COST, PIXEL_COST = 8, 8, 3
FEWEST_CHANNELS = 8  # of a tile, so that it has whole sectors


class Tile(NamedTuple):
    """Each is a list over planes, depth, height, width and channels."""

    cells: list[int]
    outputs: list[int]  # the most whose windows span its cells
    turns: list[int]

    @property
    def groups(self) -> list[int]:
        return [-(-count // turns) for count, turns in zip(self.outputs, self.turns, strict=True)]


class Shape(NamedTuple):
    """A block's threads, and for each its bytes of sums and the turns that it loads at once."""

    threads: int
    held_bytes: int
    at_once: int


def shape_for(pooling: Pooling) -> Shape:
    """Where windows overlap, a large tile has less of a border that its neighbours read too."""
    overlap, is_row_major = pooling.overlap, pooling.channels == 1
    is_tiny = pooling.cells < TINY_PLANE
    if overlap < 4 and (pooling.rank < 3 or pooling.taps < 100):
        return Shape(128, 128, 4) if is_tiny and is_row_major else Shape(256, 176, 4)
    if pooling.rank == 3:
        return Shape(128, 352, 8) if overlap < 27 else Shape(256, 176, 8)
    if overlap <= 16 or (is_tiny and not is_row_major):
        return Shape(128, 176, 8)
    if pooling.channels <= FEW_CHANNELS:
        return _along_rows(pooling)
    is_wide = overlap <= 100 and pooling.cells > SMALL_PLANE
    return Shape(256, 176, 8) if is_wide else Shape(128, 352, 16)


def _along_rows(pooling: Pooling) -> Shape:
    """Each thread reads lines of its own, so it takes much of one before the cache drops it."""
    is_dense, has_few_groups = pooling.width.stride == 1, pooling.cells <= 512
    if pooling.width.kernel > 10:
        return Shape(32, 352, 32) if is_dense and has_few_groups else Shape(128, 352, 16)
    is_light = is_dense and (has_few_groups or pooling.overlap <= 36)
    return Shape(64, 128 if is_light else 256, 16)


def scatter_gradient(launcher: Launcher) -> Steps:
    shape = shape_for(launcher.pooling)
    make = functools.partial(_launch, launcher, shape)
    return Steps([Launch.shrinkable(make, shape.threads, least=16)])


def _launch(launcher: Launcher, shape: Shape, block: int) -> Launch:
    pooling, pack = launcher.pooling, launcher.widest
    room = block * shape.held_bytes // numpy_dtype(launcher.plan.sum_dtype).itemsize
    sizes = [pooling.planes, *(axis.size for axis in pooling.axes), pooling.channels]
    tile = _tile_for(pooling, sizes, block, room, pack)
    if tile.cells[1:] == sizes[1:]:
        fitting = room // math.prod(tile.cells), block // math.prod(tile.groups)
        tile.cells[0] = tile.outputs[0] = min(*fitting, pooling.planes)
    run_axis, strides = _run_axis(tile.cells, sizes), _strides(sizes, sizes, 1)
    held_strides = _strides(tile.cells, sizes, pack)
    starts = math.gcd(pack, *strides[:run_axis], run := tile.cells[run_axis] * strides[run_axis])
    run_packs = -(-(run + pack - starts) // pack)
    tiles = [-(-size // cells) for size, cells in zip(sizes, tile.cells, strict=True)]
    names = "tiles", "tile", "groups", "turns", "size", "stride", "held_stride"
    columns = tiles, tile.cells, tile.groups, tile.turns, sizes, strides, held_strides
    more_sizes = {
        "cuts": [dict(zip(names, cut, strict=True)) for cut in zip(*columns, strict=True)],
        "width": pooling.width.size, "height": pooling.height.size, "run_packs": run_packs,
        "turns": math.prod(tile.turns), "held": tile.cells[0] * held_strides[0] + pack,
        "items": math.prod(tile.cells[:run_axis]) * run_packs,
    }  # fmt: skip
    outputs = pooling.planes * pooling.windows * pooling.channels
    fetched = ANY_SHARE if pooling.windows < pooling.cells else 0
    more_sizes["ahead"] = ahead_for(outputs, math.prod(tiles), fetched)
    constants = {"HELD": room + 2 * pack + 4, "STORED": pack, "RUN_AXIS": run_axis}
    constants |= {"PACK_SIZE": 1, "AT_ONCE": shape.at_once}
    return launcher.launch(
        "pool_scatter_grad", Grid(math.prod(tiles) * block, 1, 1, 1, 1), constants,
        block_size=block, more_sizes=more_sizes,
    )  # fmt: skip


def _tile_for(pooling: Pooling, sizes: list[int], block: int, room: int, pack: int) -> Tile:
    """The one that costs least, of those that fit a block."""
    _, depth, height, width, channels = sizes
    unit = FEWEST_CHANNELS if channels > FEWEST_CHANNELS else channels
    widths_of_channels = {min(n * unit, channels) for n in _lengths(-(-channels // unit))}

    def fits(cells: list[int]) -> bool:
        return _strides(cells, sizes, pack)[0] <= room

    def cost(tile: Tile) -> int:
        count = math.prod(-(-size // cells) for size, cells in zip(sizes, tile.cells, strict=True))
        runs = math.prod(tile.cells[: _run_axis(tile.cells, sizes)])
        scattered = math.prod(tile.outputs[:4]) if tile.cells[4] < channels else 0
        turns = block * (math.prod(tile.turns) + START_COST)
        return count * (turns + RUN_COST * runs + PIXEL_COST * scattered)

    tiles = []
    for d, h, c in itertools.product(_lengths(depth), _lengths(height), sorted(widths_of_channels)):
        most = room // (d * h * c) if c <= block else 0
        while most and not fits(cells := [1, d, h, even_part(width, most), c]):
            most = cells[3] - 1
        if most:
            tiles.append(_covered(pooling, cells, block))
    return min(tiles, key=cost)


def _lengths(size: int) -> list[int]:
    """Lengths that cut an axis into nearly equal parts, each at most 4/5 of the one before."""
    lengths = [size]
    while lengths[-1] > 1:
        lengths.append(even_part(size, max(lengths[-1] * 4 // 5, 1)))
    return lengths


def _covered(pooling: Pooling, cells: list[int], block: int) -> Tile:
    """Groups are a window wide, and larger where there would be more of them than threads."""
    outputs, turns = cells.copy(), [1] * 5
    for number, axis in enumerate(pooling.axes, start=1):
        spanning = ((cells[number] - 1) * axis.scale + axis.span - 1) // axis.step + 1
        outputs[number] = min(spanning, axis.count)
        turns[number] = min(-(-axis.span // axis.step), outputs[number])
    tile = Tile(cells, outputs, turns)
    for number in (1, 2, 3):
        others = math.prod(tile.groups) // tile.groups[number]
        turns[number] = max(turns[number], -(-outputs[number] // max(block // others, 1)))
    return tile


def _run_axis(box: Sequence[int], sizes: Sequence[int]) -> int:
    return max((axis for axis in range(5) if box[axis] < sizes[axis]), default=0)


def _strides(box: Sequence[int], sizes: Sequence[int], pack: int) -> list[int]:
    """Those of a box, padded until they leave the same remainder by `pack` as the array's."""
    strides = [1]
    for axis in range(4, 0, -1):
        least = strides[0] * box[axis]
        strides.insert(0, least + (math.prod(sizes[axis:]) - least) % pack)
    return strides
