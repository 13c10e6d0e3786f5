"""The launch of pool_scatter_grad.cl, and the tile that a block takes.

A tile sets the order of its sums, so it follows from one plane's shape. Small planes share a block,
and each sums as it does alone.
"""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

from phi.kernels.gpu.pool.launches import Grid, Launcher, Steps
from phi.kernels.gpu.primitives.ahead import ANY_SHARE, ahead_for
from phi.kernels.gpu.runtime.launch import Launch
from phi.plans.dtypes import numpy_dtype
from phi.plans.windows import Pooling

SMALL_PLANE = 4096  # cells
RUN_COST = 8  # starting a run of memory costs as much as this many cells
OUTPUT_COST = 4  # in cells of dx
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
    if pooling.overlap < 4 and pooling.taps < 100:
        return Shape(128, 128, 4)
    if 1 < pooling.channels <= 4:
        return Shape(64, 256, 8)
    is_small = pooling.overlap >= 4 and 1000 < pooling.cells < SMALL_PLANE
    return Shape(256, 176, 8) if is_small else Shape(128, 352, 8)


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
    """Shorten the axis that costs least to shorten, until the tile fits a block."""
    counts = [pooling.planes, *(axis.count for axis in pooling.axes), pooling.channels]

    def cost(tile: Tile) -> float:
        moved = OUTPUT_COST * _cells_moved(tile.outputs, counts) + _cells_moved(tile.cells, sizes)
        return moved / math.prod(tile.cells)

    def shortened(cells: list[int], axis: int) -> Tile:
        unit = FEWEST_CHANNELS if axis == 4 and cells[4] > FEWEST_CHANNELS else 1
        units = -(-sizes[axis] // unit)
        tiles = -(-units // (-(-cells[axis] // unit) * 4 // 5))
        return _covered(
            pooling, [*cells[:axis], -(-units // tiles) * unit, *cells[axis + 1 :]], block
        )

    tile = _covered(pooling, [1, *sizes[1:]], block)
    while tile.cells[4] > block:
        tile = shortened(tile.cells, 4)
    while _strides(tile.cells, sizes, pack)[0] > room:
        tile = min((shortened(tile.cells, a) for a in range(5) if tile.cells[a] > 1), key=cost)
    return tile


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


def _cells_moved(box: Sequence[int], sizes: Sequence[int]) -> int:
    return math.prod(box) + RUN_COST * math.prod(box[: _run_axis(box, sizes)])


def _strides(box: Sequence[int], sizes: Sequence[int], pack: int) -> list[int]:
    """Those of a box, padded until they leave the same remainder by `pack` as the array's."""
    strides = [1]
    for axis in range(4, 0, -1):
        least = strides[0] * box[axis]
        strides.insert(0, least + (math.prod(sizes[axis:]) - least) % pack)
    return strides
