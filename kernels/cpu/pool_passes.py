"""Which form of each pooling kernel serves a problem, and its tables, scratch and threads.

Each function returns one pass over flat arrays. The choices follow from the kind of window and not
from the array's size, so that a new shape finds its kernel compiled.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numba
import numpy as np

from phi.kernels.cpu import pool_forward, pool_large, pool_scatter, pool_spread, tables
from phi.kernels.cpu.jit import specialise
from phi.kernels.cpu.memory import element_type, flat_array
from phi.kernels.cpu.sweep import Arrays, Flat, sweep
from phi.kernels.cpu.tables import PADDING, Direction, Tables
from phi.kernels.cpu.threads import share_out
from phi.kernels.cpu.vectors import Vector, register_bytes
from phi.kernels.dtypes import numpy_dtype, sum_dtype
from phi.plans.pool import Pooling, PoolPlan

Pass = Callable[..., Any]

INT32_LIMIT = 2**30  # from here on indices have 64 bits, with room for the lanes past a row's end
TILE_ELEMENTS = 4096
LONG_SUM = 1024  # a sum of more terms than this is kept in float64
_RANGE = (numba.int64, numba.int64)


@dataclass(frozen=True)
class _Form:
    """The types in which a kernel works, and what its lanes lie along."""

    real: str
    index: str
    by_channel: bool
    pixel: int
    lanes: int

    @classmethod
    def of(cls, plan: PoolPlan, pooling: Pooling, terms: int = 0, reach: int = 0) -> "_Form":
        """The usual form, for sums of `terms` terms and numbers up to `reach`."""
        long = terms > LONG_SUM and plan.pooling_type != "max"
        real = "float64" if long else sum_dtype(plan.dtype)
        by_channel = pooling.channels > 4
        # Rows are often short, so they take one register. Channels take a cache line.
        lanes = (64 if by_channel else register_bytes()) // numpy_dtype(real).itemsize
        pixel = 1 if by_channel else pooling.channels
        return cls(real, index_dtype(pooling, reach), by_channel, pixel, lanes)

    def vector(self, dtype: str, lanes: int = 0) -> Vector:
        return Vector(element_type(dtype), lanes or self.lanes)

    def constants(self, plan: PoolPlan, pooling: Pooling) -> dict[str, Any]:
        """Those of sweep.py and pool_values.py."""
        return {
            "RANK": pooling.rank,
            "BY_CHANNEL": self.by_channel,
            "PIXEL": self.pixel,
            "LANES": self.lanes,
            "COLUMNS": 1 if self.by_channel else self.lanes // self.pixel,
            "Reals": self.vector(self.real),
            "Indices": self.vector(self.index),
            "IS_MAX": plan.pooling_type == "max",
            "IS_AVG": plan.pooling_type == "avg",
            "IS_LP": plan.pooling_type == "lp",
            "NORM": plan.norm_type,
        }

    def tables(self, plan: PoolPlan, pooling: Pooling, backward: bool) -> Tables:
        direction = Direction(backward, plan.exclusive, plan.divisor_override)
        tile = max(TILE_ELEMENTS // pooling.channels, 64)
        return tables.build(
            pooling, direction, tile=tile, pixel=self.pixel, index=self.index, real=self.real
        )


def index_dtype(pooling: Pooling, reach: int = 0) -> str:
    row = pooling.width.size * pooling.channels
    return "int32" if max(pooling.cells, row, reach) < INT32_LIMIT else "int64"


def forward(plan: PoolPlan, pooling: Pooling, trace: str | None, writes_y: bool) -> Pass:
    """`run(source=x, target=y, trace=...)`. The trace is the mask, or under lp the slopes."""
    _, height, width = pooling.axes
    form = _Form.of(plan, pooling, terms=math.prod(axis.kernel for axis in pooling.axes))
    slides = not width.adaptive and width.stride <= 8 and width.span + width.begin <= 4096
    constants = {"WRITES_Y": writes_y, "WRITES_TRACE": trace is not None}

    if (
        width.kernel >= 8
        and width.dilation == 1
        and (not slides or width.count == 1 or (form.by_channel and width.stride > 4))
    ):
        # One column at a time, so the tables are read as they are for a vector of channels.
        form = replace(form, by_channel=True, pixel=1, lanes=pool_large.WINDOW_LANES)
        write_row = (
            pool_large.write_row_of_channels if pooling.channels > 1 else pool_large.write_row
        )
        t, scratch = form.tables(plan, pooling, backward=False), pooling.channels + PADDING
        return _sweep(
            plan, pooling, form, t, trace, (scratch, scratch, 0), write_row=write_row, **constants
        )

    t = form.tables(plan, pooling, backward=False)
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
        write_row=pool_forward.write_row, fill_ring=pool_forward.fill_ring, USES_RING=uses_ring,
        STRIDE=stride, TAPS=taps, Block=form.vector(form.real, tables.power_of_two(block)),
    )  # fmt: skip


def spread(plan: PoolPlan, pooling: Pooling) -> Pass:
    """`run(source=dy, target=dx)`, and under lp also `trace=slopes, cells=x`."""
    width = pooling.width
    covering = [-(-axis.span // axis.step) for axis in pooling.axes]
    form = _Form.of(plan, pooling, terms=math.prod(covering))
    t = form.tables(plan, pooling, backward=True)
    permutes = not form.by_channel and width.dilation == 1 and width.scale <= width.step
    taps = covering[2] if permutes and not width.adaptive and covering[2] <= 16 else 0
    line = (t.ring_batch * int(t.tiles["extent"].max()) + covering[2]) * pooling.channels + PADDING
    return _sweep(
        plan, pooling, form, t, sum_dtype(plan.dtype), (t.ring_rows * t.ring_pitch, 0, line),
        write_row=pool_spread.write_row, fill_ring=pool_spread.fill_ring, USES_RING=True,
        PERMUTES=permutes, TAPS=taps,
    )  # fmt: skip


def _sweep(
    plan: PoolPlan, pooling: Pooling, form: _Form, t: Tables, trace: str | None,
    scratch: tuple[int, int, int], **constants: Any,
) -> Pass:  # fmt: skip
    """A pass of `sweep`, with this much scratch for values, wheres and a line."""
    dtypes = (
        plan.dtype,
        plan.dtype,
        trace or form.index,
        plan.dtype,
        form.real,
        form.index,
        form.real,
    )
    arrays = numba.types.NamedTuple([flat_array(dtype) for dtype in dtypes], Arrays)
    kernel = specialise(
        sweep, (arrays, numba.typeof(t), *_RANGE), **form.constants(plan, pooling), **constants
    )
    unused = [np.empty(0, numpy_dtype(dtype)) for dtype in dtypes]
    wanted = list(zip(scratch, unused[4:], strict=True))
    units, cost = t.units, _cost(plan, pooling)

    def run(
        source: Flat, target: Flat = unused[1], trace: Flat = unused[2], cells: Flat = unused[3]
    ) -> None:
        def work(start: int, stop: int) -> None:
            own = [np.empty(size, none.dtype) if size else none for size, none in wanted]
            kernel((source, target, trace, cells, *own), t, start, stop)

        share_out(work, units, cost)

    return run


def scatter(plan: PoolPlan, pooling: Pooling, mask: str, only_checks: bool = False) -> Pass:
    """`run(mask, dy, dx)`. With `only_checks` it writes nothing, and says if an entry is stray."""
    real = sum_dtype(plan.dtype)
    slabs = tables.slabs(pooling, pooling.channels * numpy_dtype(real).itemsize)
    slab_size = int((slabs["high"] - slabs["low"]).max()) * pooling.channels
    form = _Form.of(plan, pooling, reach=max(slab_size, *(axis.reach for axis in pooling.axes)))
    depth, height, width = (
        pool_scatter.Rule(a.size, a.count, a.scale, a.shift, a.step, a.span, a.dilation)
        for a in pooling.axes
    )
    geometry = pool_scatter.Scatter(depth, height, width, pooling.channels, slabs)
    arrays = map(flat_array, (mask, plan.dtype, plan.dtype, real, form.index, real))
    in_dx = real == plan.dtype
    kernel = specialise(
        pool_scatter.scatter,
        (*arrays, numba.typeof(geometry), *_RANGE),
        **form.constants(plan, pooling),
        Masks=form.vector(max(mask, form.index)),
        Doubles=form.vector("float64"),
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
            queue = (np.empty(pool_scatter.QUEUE + PADDING, dtype) for dtype in (form.index, real))
            strays.append(kernel(mask, dy, dx, sums, *queue, geometry, start, stop))

        share_out(work, units, cost)
        return any(strays)

    return run


def _cost(plan: PoolPlan, pooling: Pooling) -> int:
    """About the bytes that a pass moves, counting a cell again for each window row that has it."""
    touched = pooling.cells + pooling.windows * (1 + math.isqrt(pooling.taps))
    return pooling.planes * pooling.channels * touched * numpy_dtype(plan.dtype).itemsize
