"""Which form of each pooling kernel serves a problem, and its tables, scratch and threads.

Each function returns one pass over flat arrays. The choices follow from the kind of window and not
from the array's shape, so that a new shape finds its kernel compiled.
"""

import math
from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from phi.kernels.cpu import pool_forward, pool_scatter, pool_spread, pool_tables
from phi.kernels.cpu.jit import specialise
from phi.kernels.cpu.memory import element_type, flat_array
from phi.kernels.cpu.pool_tables import COUNT, EXTENT, LENGTH, LONGEST, PADDING, Divisors, Tables
from phi.kernels.cpu.pool_values import Flat
from phi.kernels.cpu.threads import share_out
from phi.kernels.cpu.vectors import Vector, register_bytes
from phi.kernels.dtypes import numpy_dtype, sum_dtype
from phi.plans.pool import Pooling, PoolPlan

Pass = Callable[..., Any]

INT32_LIMIT = 2**30  # from here on indices have 64 bits, with room for the lanes past a row's end
TILE_ELEMENTS = 4096
LONG_SUM = 1024  # a sum of more terms than this is kept in float64
_RANGE = (numba.int64, numba.int64)


def index_dtype(pooling: Pooling) -> str:
    return "int32" if pooling.cells < INT32_LIMIT else "int64"


def forward(plan: PoolPlan, pooling: Pooling, trace: str | None, writes_y: bool) -> Pass:
    """`run(x, y, trace)`. The trace is the mask, or under lp the slopes."""
    depth, height, width = pooling.axes
    slides = not width.adaptive and width.stride <= 4 and width.span + width.begin <= 4096
    large = width.kernel >= 8 and width.dilation == 1 and (not slides or width.count == 1)
    taps = math.prod(axis.kernel for axis in pooling.axes)
    real = _real_dtype(plan, long=large or taps > LONG_SUM)
    by_column = not large and not plan.channels_last
    # A shared row is reduced once, but stored and loaded again.
    saved = (height.kernel - height.stride) * width.kernel - height.kernel
    shares = not large and not height.adaptive and saved > 1 and depth.kernel * height.span <= 256

    index = index_dtype(pooling)
    t = _tables(plan, pooling, False, index, real)
    ring_rows = _power_of_two(height.span) if shares else 0
    slots = ring_rows * int(t.slices[:, COUNT].max())
    pitch = int(t.tiles[:, LENGTH].max()) * pooling.channels + PADDING
    window = pool_forward.Window(width.kernel, width.begin, ring_rows, pitch)
    scratch = pooling.channels + PADDING if large else slots * pitch
    arrays = (plan.dtype, plan.dtype, trace or index, real, index, "int64")
    kernel = specialise(
        pool_forward.pool,
        (*map(flat_array, arrays), numba.typeof(t), numba.typeof(window), *_RANGE),
        **_constants(plan, real, index, 16 if large else _lanes(real, plan.channels_last)),
        WRITES_Y=writes_y,
        WRITES_TRACE=trace is not None,
        LARGE=large,
        SHARES_ROWS=shares,
        STRIDE=width.stride if by_column and slides else 0,
        TAPS=width.kernel if by_column and slides and width.kernel <= 3 else 0,
    )
    units, cost = t.units, _cost(plan, pooling)
    no_y, no_trace = _nothing(plan.dtype), _nothing(trace or index)

    def run(x: Flat, y: Flat = no_y, trace: Flat = no_trace) -> None:
        def work(start: int, stop: int) -> None:
            values, wheres = np.empty(scratch, real), np.empty(scratch, index)
            kernel(x, y, trace, values, wheres, np.empty(slots, np.int64), t, window, start, stop)

        share_out(work, units, cost)

    return run


def spread(plan: PoolPlan, pooling: Pooling) -> Pass:
    """`run(dy, dx, x, slopes)`. Only lp reads the last two."""
    width, index = pooling.width, index_dtype(pooling)
    real = _real_dtype(plan, long=math.prod(-(-a.span // a.step) for a in pooling.axes) > LONG_SUM)
    t = _tables(plan, pooling, True, index, real)
    covering_slices, covering_rows = int(t.slices[:, COUNT].max()), int(t.rows[:, COUNT].max())
    pitch = int(t.tiles[:, LENGTH].max()) * pooling.channels + PADDING
    ring = pool_spread.Ring(_power_of_two((covering_rows - 1) * t.height_gap + 1), pitch)
    slots = covering_slices * ring.rows
    line_size = int((t.tiles[:, EXTENT] + t.tiles[:, LONGEST]).max()) * pooling.channels + PADDING
    arrays = (*[plan.dtype] * 3, sum_dtype(plan.dtype), real, real, "int64", "int64")
    kernel = specialise(
        pool_spread.spread,
        (*map(flat_array, arrays), numba.typeof(t), numba.typeof(ring), *_RANGE),
        **_constants(plan, real, index, _lanes(real, plan.channels_last)),
        PERMUTES=plan.channels_last or (width.dilation == 1 and width.scale <= width.step),
    )
    units, cost = t.units, _cost(plan, pooling)
    no_x, no_slopes = _nothing(plan.dtype), _nothing(sum_dtype(plan.dtype))

    def run(dy: Flat, dx: Flat, x: Flat = no_x, slopes: Flat = no_slopes) -> None:
        def work(start: int, stop: int) -> None:
            line, values = np.zeros(line_size, real), np.empty(slots * pitch, real)
            held, covering = np.empty(slots, np.int64), np.empty(slots, np.int64)
            kernel(dy, dx, x, slopes, line, values, held, covering, t, ring, start, stop)

        share_out(work, units, cost)

    return run


def scatter(plan: PoolPlan, pooling: Pooling, mask: str, only_checks: bool = False) -> Pass:
    """`run(mask, dy, dx)`. With `only_checks` it writes nothing, and says if an entry is stray."""
    real = sum_dtype(plan.dtype)
    slabs = pool_tables.slabs(pooling, pooling.channels * numpy_dtype(real).itemsize)
    slab_size = int((slabs[:, 1] - slabs[:, 0]).max()) * pooling.channels
    reach = max(pooling.cells, slab_size, *(axis.reach for axis in pooling.axes))
    index = "int32" if reach < INT32_LIMIT else "int64"
    depth, height, width = (
        pool_scatter.Rule(a.size, a.count, a.scale, a.shift, a.step, a.span, a.dilation)
        for a in pooling.axes
    )
    geometry = pool_scatter.Scatter(depth, height, width, pooling.channels, slabs)
    lanes, in_dx = _lanes(real, False), real == plan.dtype
    kernel = specialise(
        pool_scatter.scatter,
        (*map(flat_array, (mask, plan.dtype, plan.dtype, real, index, real)), numba.typeof(geometry), *_RANGE),
        **_constants(plan, real, index, lanes),
        Masks=Vector(element_type(max(mask, index)), lanes),
        Doubles=Vector(numba.float64, lanes),
        RANK=pooling.rank,
        DILATED=pooling.dilated,
        SUMS_IN_DX=in_dx,
        ONLY_CHECKS=only_checks,
    )
    units, cost = pooling.planes * len(slabs), _cost(plan, pooling)

    def run(mask: Flat, dy: Flat, dx: Flat) -> bool:
        strays = []

        def work(start: int, stop: int) -> None:
            sums = dx if in_dx else np.empty(slab_size + PADDING, real)
            targets, amounts = (np.empty(pool_scatter.QUEUE + PADDING, d) for d in (index, real))
            strays.append(kernel(mask, dy, dx, sums, targets, amounts, geometry, start, stop))

        share_out(work, units, cost)
        return any(strays)

    return run


def _nothing(dtype: str) -> Flat:
    """Stands for an array that this form of a kernel does not use."""
    return np.empty(0, numpy_dtype(dtype))


def _real_dtype(plan: PoolPlan, long: bool) -> str:
    return "float64" if long and plan.pooling_type != "max" else sum_dtype(plan.dtype)


def _lanes(real: str, channels_last: bool) -> int:
    # Rows are often short, so they take one register. Channels take a cache line.
    return (64 if channels_last else register_bytes()) // numpy_dtype(real).itemsize


def _constants(plan: PoolPlan, real: str, index: str, lanes: int) -> dict[str, Any]:
    """The constants of pool_values.py."""
    return {
        "IS_MAX": plan.pooling_type == "max",
        "IS_AVG": plan.pooling_type == "avg",
        "IS_LP": plan.pooling_type == "lp",
        "NORM": plan.norm_type if plan.pooling_type == "lp" else 2.0,
        "CHANNELS_LAST": plan.channels_last,
        "LANES": lanes,
        "Reals": Vector(element_type(real), lanes),
        "Indices": Vector(element_type(index), lanes),
    }


def _tables(plan: PoolPlan, pooling: Pooling, backward: bool, index: str, real: str) -> Tables:
    tile = max(TILE_ELEMENTS // pooling.channels, 64)
    divisors = Divisors(plan.exclusive, plan.divisor_override)
    return pool_tables.build(pooling, divisors, backward=backward, tile=tile, index=index, real=real)


def _cost(plan: PoolPlan, pooling: Pooling) -> int:
    """The bytes that a pass reads and writes, counting a cell once for each window that has it."""
    touched = pooling.cells + pooling.windows * (1 + math.isqrt(pooling.taps))
    return pooling.planes * pooling.channels * touched * numpy_dtype(plan.dtype).itemsize


def _power_of_two(at_least: int) -> int:
    return 1 << (max(at_least, 1) - 1).bit_length()
