"""The tile that one thread takes in the kernels for small windows.

The shapes are those that came out best for their kind of problem on an H100. A larger tile shares
more loads and sums among its windows, but leaves room for fewer threads. Short integers take
the tiles of halves.
"""

import math
from typing import NamedTuple

from phi.kernels.gpu.runtime.launch import even_part
from phi.plans.dtypes import numpy_dtype
from phi.plans.pool import PoolPlan
from phi.plans.windows import Pooling

MOST_STEPS = 2400  # in one thread, all unrolled: this bounds the compile time
LP_STEPS = 8  # what the division in each tap of lp counts as
MOST_RESULTS, MOST_BYTES = 64, 256  # that a thread writes, so that its block can stage them


class Tile(NamedTuple):
    """`pack` is its channels. A pack of three is always staged."""

    rows: int
    columns: int
    pack: int = 1


def sharing(pooling: Pooling) -> int:
    """How many windows of a row hold one cell, were there no dilation."""
    return -(-pooling.width.kernel // pooling.width.stride)


def is_stereo(pooling: Pooling) -> bool:
    return pooling.rank == 1 and pooling.channels == 2


def walks(plan: PoolPlan, pooling: Pooling, backward: bool) -> bool:
    """Whether a thread goes through several slices. See pool_tile.h."""
    depth, is_summed = pooling.depth, plan.pooling_type == "avg" or not (backward or plan.has_peaks)
    return is_summed and depth.stride == 1 and depth.kernel > 2 and depth.span < 6


def slices_walked(pooling: Pooling, widest: int) -> int:
    """A long walk shares more slices. A short one keeps the memory being written close together."""
    is_light = widest < 8 and pooling.channels == 1 and pooling.depth.kernel <= 3
    return 4 if is_light else 12


def reads_loose(plan: PoolPlan, pooling: Pooling, tile: Tile, backward: bool) -> bool:
    """Whether `read_loose` pays. It eases the cache, at the price of more instructions."""
    width, is_half = pooling.width, plan.is_float and numpy_dtype(plan.dtype).itemsize == 2
    if not is_half or pooling.channels > 1 or walks(plan, pooling, backward):
        return False
    if math.prod(tile) > 32 or (pooling.rank > 1 and width.size <= 8):  # too few registers or cells
        return False
    if backward:
        return plan.pooling_type == "avg" and sharing(pooling) > 2
    is_light = plan.pooling_type == "avg" or sharing(pooling) == 1 or pooling.rank == 1
    return is_light and width.dilation == 1 and width.kernel > 1


def writes_much(plan: PoolPlan, pooling: Pooling, write: int, backward: bool) -> bool:
    """Whether stores of `write` columns that split sectors cost more than staging them would."""
    shares, stride = sharing(pooling), pooling.width.stride
    has_rows = pooling.rank > 1  # along a signal, neighbouring threads fill each other's sectors
    if backward:
        return write < 4 or shares == 1 or (has_rows and (stride > 1 or shares <= 3))
    is_light = has_rows and stride == 1 and shares <= (5 if plan.pooling_type == "max" else 3)
    return shares > 1 and (is_light or (write < 4 and stride <= 2))


def tile_for(
    plan: PoolPlan, pooling: Pooling, widest: int, backward: bool, bytes_each: int
) -> Tile:
    """`widest` is the cells in the widest access, and `bytes_each` what is written for a result."""
    is_max, height = plan.pooling_type == "max", pooling.height
    if walks(plan, pooling, backward):
        rule = _back_through_slices if backward else _forward_through_slices
    elif pooling.channels == 1:
        rule = _back_row_major if backward else _forward_row_major
    else:
        rule = _back_across_channels if backward else _forward_across_channels
    rows, columns, pack = rule(pooling, is_max, widest)
    # Going backward it has whole strides, so that which output covers which row is a constant.
    unit = height.stride if backward else 1
    rows = unit * max(rows // unit, 1) if pooling.rank > 1 else 1
    tile = Tile(rows, columns, max(pack, 1 + plan.in_halves))

    def is_too_large(tile: Tile) -> bool:
        results = math.prod(tile)
        is_slow_to_compile = _steps(plan, pooling, tile, backward) > MOST_STEPS
        written = results * bytes_each
        # A max stays below the limit, since it also keeps a place for each result.
        is_full = written >= MOST_BYTES if is_max else written > MOST_BYTES
        return is_slow_to_compile or results > MOST_RESULTS or is_full

    while is_too_large(tile) and (tile.rows > unit or tile.columns > 1):
        if tile.rows > unit and tile.rows >= tile.columns:
            tile = tile._replace(rows=tile.rows // unit // 2 * unit)
        else:
            tile = tile._replace(columns=tile.columns // 2)
    return tile


def _forward_through_slices(pooling: Pooling, is_max: bool, widest: int) -> Tile:
    """A thread that walks keeps several tiles, and cannot stage them."""
    width, channels = pooling.width, pooling.channels
    pack = math.gcd(channels, widest, 4 if widest == 8 and not is_max else 2)
    if width.dilation > 1 and pack > 1:  # neighbouring windows share no cells
        return Tile(1, 1, math.gcd(channels, widest))
    if width.stride > 2 or (pack == 1 and (channels > 1 or width.count % 2)):
        has_pairs = widest == 8 and channels == 1 and width.size % 2 == 0 and width.stride == 1
        return Tile(min(widest // pack, 4), 1 + has_pairs, pack)
    if pack == 1 and width.kernel > 3:
        return Tile(4, 2)
    return Tile(2, 2 if (widest == 8 or is_max) and pack > 1 else 4, pack)


def _back_through_slices(pooling: Pooling, is_max: bool, widest: int) -> Tile:
    width, channels = pooling.width, pooling.channels
    pack = math.gcd(channels, widest)
    if width.stride > 2 or (pack == 1 and (channels > 1 or width.size % 2)):
        return Tile(widest // pack, 1, pack)
    return Tile(4, 4) if pack == 1 else Tile(2, 2, pack)


def _forward_row_major(pooling: Pooling, is_max: bool, widest: int) -> Tile:
    width, shares, is_half = pooling.width, sharing(pooling), widest == 8
    is_aligned = math.gcd(width.size, widest) > widest // 4
    if pooling.rank == 1:
        most = 8 if width.stride <= 1 + is_half else 4 if width.stride <= 3 + 2 * is_half else 1
        return Tile(1, most)
    if width.stride == 1:
        if is_max:
            if is_half and shares > 6:
                return Tile(8, 4)
            if width.count <= 8 and width.dilation == 1:
                return Tile(4, 4)
            return Tile(8 if is_half and shares > 3 else 4, 4) if is_aligned else Tile(8, 2)
        if width.count <= 8:
            return Tile(4, 4) if not is_half else Tile(8, 4) if width.count % 2 else Tile(4, 8)
        if shares < 7 or (is_half and width.size % 2 and width.size < 256):
            return Tile(8, 4)
        return Tile(12, 4 if is_half else 2)
    if width.stride == 2:
        return _forward_by_twos(pooling, is_max, widest, is_aligned)
    if width.stride == 3 and shares == 1 and pooling.rank == 2 and is_half and width.count > 4:
        return Tile(1, 4 if width.count > 16 else 2)
    return Tile(1, 1)


def _forward_by_twos(pooling: Pooling, is_max: bool, widest: int, is_aligned: bool) -> Tile:
    """Row-major, with a stride of 2."""
    width, shares, is_half = pooling.width, sharing(pooling), widest == 8
    if shares == 1:
        is_whole = is_aligned and width.dilation == 1
        return Tile(1, max(math.gcd(width.count, widest), widest // 2) if is_whole else 4)
    if width.dilation > 1:
        return Tile(4, 4) if is_half else Tile(4, 2) if pooling.rank == 3 else Tile(1, 4)
    if shares == 2:
        if pooling.rank == 3 and width.kernel == 4:
            return Tile(3, 4) if is_half else Tile(4, 2)
        if is_aligned and width.count % 2 == 0 and (width.kernel == 3 or pooling.rank == 2):
            return Tile(1, widest // 2)
        if width.count <= 16 and pooling.rank == 2 and not (is_half and width.kernel == 4):
            return Tile(1, 4)
        return Tile(4, 1) if not is_half else Tile(2, 4) if width.kernel == 3 else Tile(4, 2)
    if is_max and shares > 4:
        return Tile(shares, 2)
    if is_half and width.count <= 4 and shares > 3:
        return Tile(4, 4)
    if shares > 4 and width.count <= 16:
        return Tile(12, 2)
    if is_half:
        return Tile(4 if width.count <= 8 or (is_aligned and shares == 3 and not is_max) else 8, 2)
    return Tile(4, 2 if is_aligned else 1 if width.count > 64 else 4)


def _forward_across_channels(pooling: Pooling, is_max: bool, widest: int) -> Tile:
    *_, width, channels = pooling
    shares, is_half = sharing(pooling), widest == 8
    two, four = (math.gcd(channels, widest, most) for most in (2, 4))
    if shares == 1:
        is_light = is_half and channels <= 3 and width.kernel < 4
        return Tile(1, 1 + is_light, four if width.kernel < 4 else two)
    if width.stride > 2:
        return Tile(2, 1, two)
    if pooling.rank == 1:
        if channels <= 4:
            is_wide = shares > 2 and not (is_half and width.stride > 1)
            return Tile(1, (1 + is_wide) * (1 + is_half), four)
        return Tile(1, 8, two) if shares > 2 else Tile(1, 2, four)
    if channels == 3 and width.stride == 2 and width.dilation == 1 and width.kernel > 3:
        return Tile(4 if shares <= 3 else 8, 2)
    if channels == 3 and shares <= 3 and width.stride == 1:
        return Tile(8, 1, 3) if width.dilation > 1 else Tile(4, 1 if is_max else 2, 3)
    if channels <= 4:  # with more columns, neighbouring threads would read far apart
        rows = 8 if shares <= 7 or channels == 4 else 12 if shares <= 9 else 16
        return Tile(rows, 1 if shares <= 3 else 2, two)
    if is_max and shares > (5 if width.stride == 1 else 3):
        return Tile(4, 4)
    if is_max and shares > 3:
        return Tile(4, 2, four if is_half else two)
    if width.stride == 1:
        is_tall = shares > 9 and not is_half
        return Tile(12, 2, two) if is_tall else Tile(8, 4 if shares > 3 else 2, two)
    if shares > 2:
        return Tile(4, 4 if shares > 4 else 2, two)
    if pooling.rank == 3:
        if not is_half:
            return Tile(2, 1 + (width.kernel > 3), two)
        return Tile(4, 2, two) if is_max and width.kernel > 3 else Tile(2, 1, math.gcd(channels, 8))
    return Tile(1, 2, four)


def _back_row_major(pooling: Pooling, is_max: bool, widest: int) -> Tile:
    width, shares, is_half = pooling.width, sharing(pooling), widest == 8
    stride = width.stride
    if pooling.rank == 1:
        return Tile(1, 8 if stride <= 2 else (4 if stride == 3 else 2) * stride)
    if stride > 2 and is_half and (width.size <= 8 or stride == 3):
        return Tile(12 if width.size <= 64 else 6, 4)
    if stride > 3:
        return Tile(8, stride if stride <= 7 or width.size <= 16 else 4)
    if stride == 1 and width.size <= 8:
        if is_half and (shares > 4 or width.dilation > 1):
            return Tile(8, 4)
        return Tile(2 if is_max else 4, 8)
    if stride == 1 and pooling.rank == 3 and width.dilation > 1 and shares > 2 and width.size % 2:
        return Tile(8, 1)
    if stride == 1 and not is_max and shares > 6 and not is_half:
        return Tile(12, 2)
    if stride == 2 and is_half and width.size % 16 == 0:
        return Tile(4, 8)
    if stride == 2 and is_half and pooling.rank == 2:
        is_shared_sum, rows = not is_max and shares > 1, pooling.height.size
        if is_shared_sum and width.size <= 8:
            return Tile(8, 8)
        if rows <= 14 or (is_shared_sum and width.size % 2):  # tall tiles that waste few rows
            return Tile(2 * even_part(-(-rows // 2), 7), 4)
    columns = 2 * stride if stride > 1 or (is_max and shares <= 4) else 4
    is_tall = is_half and width.size % 2 and width.size > 24 and not is_max and shares < 9
    return Tile(12 if is_tall else 8, columns)


def _back_across_channels(pooling: Pooling, is_max: bool, widest: int) -> Tile:
    *_, width, channels = pooling
    shares, is_half = sharing(pooling), widest == 8
    stride, (two, four) = width.stride, (math.gcd(channels, widest, most) for most in (2, 4))
    if pooling.rank == 1:
        is_wide = is_half and (channels > 4 or (shares > 1 and stride == 1))
        return Tile(1, 4 if is_wide or is_stereo(pooling) else 2, four)
    if channels == 3:
        if stride == 1:
            if is_max and shares <= 3:
                return Tile(8, 1, 3)
            return Tile(12, 4 if is_half and shares > 7 else 2)
        if is_half and stride <= 8:
            return Tile(3, 4, 3) if stride == 3 else Tile(8, 2, 3)
        return Tile(8, stride if stride <= 3 else 1, 3)
    if channels <= 4:
        is_wide = shares > 4 and not is_max
        return Tile(12, 2, two) if is_wide else Tile(8, 1, four if stride <= 2 else two)
    if shares == 1:
        return Tile(4, 1, four) if stride <= 5 else Tile(12, 1, two)
    if is_max:
        if width.dilation > 1 and stride == 1 and is_half:
            return Tile(8, 1, four)
        if is_half and pooling.rank == 2 and stride == 2 and shares > 2:
            return Tile(8, 4, two)
        if pooling.rank == 3 and stride == 1 and not is_half:
            return Tile(4, 1, four)
        return Tile(8, 2, two) if shares <= 3 and pooling.rank == 2 else Tile(4, 2, four)
    if shares <= 3:
        if stride > 1 and is_half and pooling.rank == 2 and shares == 2:
            return Tile(4, 1, math.gcd(channels, widest))
        return Tile(4, 2, math.gcd(channels, widest) if stride > 1 else four)
    return Tile(8, 4, two)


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
