"""Which form of each pooling kernel serves a problem, and its tables, scratch and threads.

Each function returns one pass over flat arrays. The choices follow from the kind of window and not
from the array's size, so that a new shape finds its kernel compiled.
"""

import math
from dataclasses import replace
from typing import Any

import numba
import numpy as np

from phi.kernels.cpu.pool import forward, large, scatter, spread, tables
from phi.kernels.cpu.pool.values import Arrays
from phi.kernels.cpu.primitives.passes import RANGE, Form, Pass, sweeper
from phi.kernels.cpu.primitives.tables import PADDING, Tables, power_of_two
from phi.kernels.cpu.runtime.jit import specialise
from phi.kernels.cpu.runtime.threads import share_out
from phi.kernels.cpu.simd.memory import Flat, flat_array
from phi.plans.dtypes import numpy_dtype, sum_dtype, value_range
from phi.plans.pool import PoolPlan
from phi.plans.windows import Pooling

LONG_SUM = 1024  # a sum of more terms than this is kept in float64
FEWEST_GATHERED, MOST_GATHERED = 4, 8  # lanes


def form_of(plan: PoolPlan, pooling: Pooling, terms: int = 0, reach: int = 0) -> Form:
    """The usual form, for sums of `terms` terms and numbers up to `reach`."""
    is_long = terms > LONG_SUM and plan.pooling_type != "max" and not plan.is_exact_mean
    real = "float64" if is_long else plan.sum_dtype
    row = pooling.width.size * pooling.channels
    return Form.of(real, pooling.channels, max(pooling.cells, row, reach))


def forward_pass(plan: PoolPlan, pooling: Pooling, trace: str | None, writes_y: bool) -> Pass:
    """`run(x, y, trace)`. The trace is the mask, or under lp the slopes."""
    _, height, width = pooling.axes
    form = form_of(plan, pooling, terms=math.prod(axis.kernel for axis in pooling.axes))
    slides = not width.adaptive and width.stride <= 8 and width.span + width.begin <= 4096
    constants = {"WRITES_Y": writes_y, "WRITES_TRACE": trace is not None}

    # Long rows of a window are best read in order, unless neighbouring windows can share them.
    shares_loads = slides and width.count > 1 and not (form.by_channel and width.stride > 4)
    is_long = width.kernel >= (7 if pooling.channels == 1 else 8)
    if is_long and width.dilation == 1 and not shares_loads:
        return _large_forward(plan, pooling, form, trace, constants)

    if width.adaptive and not form.by_channel:  # a gather pays for each lane, used or not
        lanes = FEWEST_GATHERED if width.count * form.pixel <= FEWEST_GATHERED else MOST_GATHERED
        form = replace(form, lanes=min(form.lanes, lanes))
    t = _tables(plan, pooling, form, backward=False)
    stride = width.stride if slides and not form.by_channel else 0
    unrolls = width.kernel <= (5 if form.by_channel else 16) and not width.adaptive
    taps = width.kernel if unrolls and (form.by_channel or (stride and width.dilation == 1)) else 1
    block = ((form.lanes - 1) // form.pixel * stride + taps) * form.pixel
    # A row in the ring is reduced only once, but it has to be stored and loaded again.
    saved = (height.kernel - height.stride) * width.kernel - height.kernel
    uses_ring = not height.adaptive and saved > 1
    ring = t.ring_rows * t.ring_pitch if uses_ring else 0
    return _sweep(
        plan, pooling, form, t, trace, (ring, ring if trace else 0, 0), **constants,
        write_row=forward.write_row, fill_ring=forward.fill_ring, USES_RING=uses_ring,
        STRIDE=stride, TAPS=taps, Block=form.vector(form.real, power_of_two(block)),
    )  # fmt: skip


def _large_forward(
    plan: PoolPlan, pooling: Pooling, form: Form, trace: str | None, constants: dict[str, bool]
) -> Pass:
    # One column at a time, so the tables are read as they are for a vector of channels.
    form = replace(form, by_channel=True, pixel=1, lanes=large.WINDOW_LANES)
    write_row = large.write_row_of_channels if pooling.channels > 1 else large.write_row
    t, size = _tables(plan, pooling, form, backward=False), pooling.channels + PADDING
    return _sweep(plan, pooling, form, t, trace, (size, size, 0), write_row=write_row, **constants)


def spread_pass(plan: PoolPlan, pooling: Pooling) -> Pass:
    """`run(dy, dx)`, or under lp `run(dy, dx, slopes, x)`."""
    width = pooling.width
    covering = [-(-axis.span // axis.step) for axis in pooling.axes]
    form = form_of(plan, pooling, terms=math.prod(covering))
    t = _tables(plan, pooling, form, backward=True)
    permutes = not form.by_channel and width.dilation == 1 and width.scale <= width.step
    taps = covering[2] if permutes and not width.adaptive and covering[2] <= 16 else 0
    overhang = max(taps, int(t.tiles["longest"].max()))
    line = (t.ring_batch * int(t.tiles["extent"].max()) + overhang) * pooling.channels + PADDING
    return _sweep(
        plan, pooling, form, t, sum_dtype(plan.dtype), (t.ring_rows * t.ring_pitch, 0, line),
        write_row=spread.write_row, fill_ring=spread.fill_ring, USES_RING=True,
        tap_at=spread.tap_at, PERMUTES=permutes, TAPS=taps,
    )  # fmt: skip


def _sweep(
    plan: PoolPlan, pooling: Pooling, form: Form, t: Tables, trace: str | None,
    sizes: tuple[int, int, int], **constants: Any,
) -> Pass:  # fmt: skip
    """A pass of `sweep`, with this much scratch for values, wheres and a line."""
    dtypes = plan.cell_dtype, plan.cell_dtype, trace or form.index, plan.cell_dtype
    scratch = list(zip(sizes, (form.real, form.index, form.real), strict=True))
    constants |= _constants(plan, pooling, form)
    return sweeper(Arrays, dtypes, scratch, t, _cost(plan, pooling), **constants)


def scatter_pass(plan: PoolPlan, pooling: Pooling, mask: str, only_checks: bool = False) -> Pass:
    """`run(mask, dy, dx)`. With `only_checks` it writes nothing, and says if an entry is stray."""
    real = sum_dtype(plan.dtype)
    slabs = tables.slabs(pooling, pooling.channels * numpy_dtype(real).itemsize)
    slab_size = int((slabs["high"] - slabs["low"]).max()) * pooling.channels
    form = form_of(plan, pooling, reach=max(slab_size, *(axis.reach for axis in pooling.axes)))
    depth, height, width = (
        scatter.Rule(a.size, a.count, a.scale, a.shift, a.step, a.span, a.dilation)
        for a in pooling.axes
    )
    geometry = scatter.Scatter(depth, height, width, pooling.channels, slabs)
    arrays = map(flat_array, (mask, plan.dtype, plan.dtype, real, form.index, real))
    in_dx = real == plan.dtype
    kernel = specialise(
        scatter.scatter,
        (*arrays, numba.typeof(geometry), *RANGE),
        **_constants(plan, pooling, form),
        Masks=form.vector(max(mask, form.index)),
        ADAPTIVE=plan.adaptive,
        DILATED=pooling.dilated,
        SUMS_IN_DX=in_dx,
        ONLY_CHECKS=only_checks,
    )
    units, cost = pooling.planes * len(slabs), _cost(plan, pooling)

    def run(mask: Flat, dy: Flat, dx: Flat) -> bool:
        strays = []

        def work(start: int, stop: int) -> None:
            sums = dx if in_dx else np.empty(slab_size + PADDING, real)
            queue = (np.empty(scatter.QUEUE + PADDING, dtype) for dtype in (form.index, real))
            strays.append(kernel(mask, dy, dx, sums, *queue, geometry, start, stop))

        share_out(work, units, cost)
        return any(strays)

    return run


def _constants(plan: PoolPlan, pooling: Pooling, form: Form) -> dict[str, Any]:
    """Those of sweep.py, values.py and means.py."""
    kinds = {f"IS_{kind.upper()}": plan.pooling_type == kind for kind in ("max", "avg", "lp")}
    lowest, highest = value_range(plan.cell_dtype)
    return {
        **form.constants(pooling.rank),
        **kinds,
        "NORM": plan.norm_type,
        "PADDING_CELL": lowest if plan.pooling_type == "max" else 0,
        "EXACT": plan.is_exact_mean,
        "IN_HALVES": plan.in_halves,
        "SHORT_SUMS": form.real == "int32",
        "LOWEST": lowest,
        "HIGHEST": highest,
        "Doubles": form.vector("float64"),
    }


def _tables(plan: PoolPlan, pooling: Pooling, form: Form, backward: bool) -> Tables:
    direction = tables.Direction(backward, plan.exclusive, plan.divisor_override)
    return tables.build(pooling, direction, form)


def _cost(plan: PoolPlan, pooling: Pooling) -> int:
    """About the bytes that a pass moves, counting a cell again for each window row that has it."""
    touched = pooling.cells + pooling.windows * (1 + math.isqrt(pooling.taps))
    return pooling.planes * pooling.channels * touched * numpy_dtype(plan.cell_dtype).itemsize
