"""The tile that one thread takes in the kernels for small windows.

The shapes are those that came out best for their kind of problem on an H100. A larger tile shares
more loads and sums among its windows, but leaves room for fewer threads.
"""

import math
from typing import NamedTuple

from phi.plans.pool import PoolPlan
from phi.plans.windows import Pooling

MOST_STEPS = 2400  # in one thread, all unrolled: this bounds the compile time
LP_STEPS = 8  # what the division in each tap of lp counts as
MOST_RESULTS, MOST_BYTES = 64, 240  # that a thread writes, so that its block can stage them


class Tile(NamedTuple):
    """`pack` is its channels. A pack of three is always staged."""

    rows: int
    columns: int
    pack: int = 1


def sharing(pooling: Pooling) -> int:
    """How many windows of a row hold one cell, were there no dilation."""
    return -(-pooling.width.kernel // pooling.width.stride)


def walks(plan: PoolPlan, pooling: Pooling, backward: bool) -> bool:
    """Whether a thread goes through several slices. See pool_tile.h."""
    depth, is_summed = pooling.depth, plan.pooling_type == "avg" or not (backward or plan.has_peaks)
    return is_summed and depth.stride == 1 and depth.kernel > 2 and depth.span < 6


def reads_loose(plan: PoolPlan, pooling: Pooling, tile: Tile, backward: bool) -> bool:
    return False


def tile_for(
    plan: PoolPlan, pooling: Pooling, widest: int, backward: bool, bytes_each: int
) -> Tile:
    """`widest` is the cells in the widest access, and `bytes_each` what is written for a result."""
    is_max, height = plan.pooling_type == "max", pooling.height
    if pooling.channels == 1:
        rule = _back_row_major if backward else _forward_row_major
    else:
        rule = _back_across_channels if backward else _forward_across_channels
    rows, columns, pack = rule(pooling, is_max, widest)
    if walks(plan, pooling, backward):  # it keeps several tiles, and cannot stage them
        pack = math.gcd(pooling.channels, widest, 4 if widest == 8 and not is_max else 2)
        if pack == 1 or pooling.width.stride > 2:
            rows, columns = widest // pack, 1
        else:
            rows, columns = 2, 2 if backward or pack == 4 else 4
    # Going backward it has whole strides, so that which output covers which row is a constant.
    unit = height.stride if backward else 1
    rows = unit * max(rows // unit, 1) if pooling.rank > 1 else 1
    tile = Tile(rows, columns, max(pack, 1 + plan.in_halves))

    def is_too_large(tile: Tile) -> bool:
        results = math.prod(tile)
        is_slow_to_compile = _steps(plan, pooling, tile, backward) > MOST_STEPS
        return is_slow_to_compile or results > MOST_RESULTS or results * bytes_each > MOST_BYTES

    while is_too_large(tile) and (tile.rows > unit or tile.columns > 1):
        if tile.rows > unit and tile.rows >= tile.columns:
            tile = tile._replace(rows=tile.rows // unit // 2 * unit)
        else:
            tile = tile._replace(columns=tile.columns // 2)
    return tile


def _forward_row_major(pooling: Pooling, is_max: bool, widest: int) -> Tile:
    width, shares, is_half = pooling.width, sharing(pooling), widest == 8
    is_aligned = math.gcd(width.size, widest) > widest // 4
    if pooling.rank == 1:
        return Tile(1, 8 if width.stride == 1 else 4 if width.stride <= 3 else 1)
    if width.stride > 3 or (width.stride == 3 and (shares > 1 or pooling.rank == 3 or not is_half)):
        return Tile(1, 1)
    if width.stride == 1:
        if width.count <= 8 or (is_max and is_aligned):
            return Tile(4, 4)
        return Tile(8, 2) if is_max else Tile(8, 4) if shares < 7 or is_half else Tile(12, 2)
    if width.dilation > 1:
        return Tile(4 if is_half else 1, 4)
    if shares <= 2 and is_aligned:
        return Tile(
            1, max(math.gcd(width.count, widest), widest // 2) if shares == 1 else widest // 2
        )
    if shares == 1 or (shares == 2 and width.count <= 16):
        return Tile(1, 4)
    if is_max and shares > 4:
        return Tile(shares, 2)
    if shares == 2 or (width.count > 64 and not (is_half or is_aligned)):
        return Tile(4, 1)
    return Tile(4, 4 if is_half or not is_aligned else 2)


def _forward_across_channels(pooling: Pooling, is_max: bool, widest: int) -> Tile:
    width, shares, channels = pooling.width, sharing(pooling), pooling.channels
    two, four = (math.gcd(channels, widest, most) for most in (2, 4))
    if shares == 1:
        return Tile(1, 1, four if width.kernel < 4 else two)
    if width.stride > 2:
        return Tile(2, 1, two)
    if pooling.rank == 1:
        if channels <= 4:
            return Tile(1, 2 if shares > 2 or widest == 8 else 1, four)
        return Tile(1, 8, two) if shares > 2 else Tile(1, 2, four)
    if channels == 3 and shares <= 3 and width.stride == 1:
        return Tile(8, 1, 3) if width.dilation > 1 else Tile(4, 1 if is_max else 2, 3)
    if channels <= 4:  # with more columns, neighbouring threads would read far apart
        return Tile(12 if shares > 7 and widest < 8 else 8, 1 if shares <= 3 else 2, two)
    if is_max and shares > (5 if width.stride == 1 else 3):
        return Tile(4, 4)
    if is_max and shares > 3:
        return Tile(4, 2, four if widest == 8 else two)
    if width.stride == 1:
        return Tile(8, 4 if shares > 3 else 2, two)
    if shares > 2:
        return Tile(8 if shares > 4 else 4, 2, two)
    if pooling.rank == 3:
        return Tile(2, 1, math.gcd(channels, 8) if widest == 8 else two)
    return Tile(1, 2, four)


def _back_row_major(pooling: Pooling, is_max: bool, widest: int) -> Tile:
    width, stride, shares = pooling.width, pooling.width.stride, sharing(pooling)
    if pooling.rank == 1:
        return Tile(1, 8 if stride <= 2 else (4 if stride == 3 else 2) * stride)
    if stride > 3:
        return Tile(8, stride if stride <= 7 or width.size <= 16 else 4)
    if stride == 1 and width.size <= 8:
        return Tile(2 if is_max else 4, 8)
    if stride == 1 and not is_max and shares > 6 and widest < 8:
        return Tile(12, 2)
    if stride == 2 and widest == 8 and width.size % 16 == 0:
        return Tile(4, 8)
    return Tile(8, 2 * stride if stride > 1 or (is_max and shares <= 4) else 4)


def _back_across_channels(pooling: Pooling, is_max: bool, widest: int) -> Tile:
    stride, channels, shares = pooling.width.stride, pooling.channels, sharing(pooling)
    two, four = (math.gcd(channels, widest, most) for most in (2, 4))
    if pooling.rank == 1:
        return Tile(1, 4 if widest == 8 and channels > 4 else 2, four)
    if channels == 3:
        return Tile(12, 2) if stride == 1 else Tile(8, stride if stride <= 3 else 1, 3)
    if channels <= 4:
        return Tile(12, 2, two) if shares > 4 else Tile(8, 1, four if stride <= 2 else two)
    if shares == 1:
        return Tile(4, 1, four) if stride <= 5 else Tile(12, 1, two)
    if is_max:
        return Tile(8, 2, two) if shares <= 3 else Tile(4, 2, four)
    if shares <= 3:
        return Tile(4, 2, math.gcd(channels, widest) if stride > 1 else four)
    return Tile(4, 4, four) if shares == 4 else Tile(8, 4, two)


def _steps(plan: PoolPlan, pooling: Pooling, tile: Tile, backward: bool) -> int:
    """A thread's unrolled steps. Rows are reduced first, unless each tap has to look at a trace."""
    _, height, width = pooling.axes
    if backward and plan.pooling_type != "avg":
        steps = tile.rows * -(-height.kernel // height.stride) * sharing(pooling) * tile.columns
    elif backward:
        rows_read = (tile.rows + height.kernel) // height.stride
        steps = rows_read * ((tile.columns + width.kernel) // width.stride + tile.columns)
    else:
        rows_read = (tile.rows - 1) * height.stride + height.kernel
        steps = rows_read * ((tile.columns - 1) * width.stride + width.kernel + tile.columns)
    return steps * tile.pack * (LP_STEPS if plan.has_peaks else 1)
