"""The pooling kernels of `cpu`. They import the compiler only when first built."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from phi.plans.dtypes import ALL_DTYPES, FLOATS, numpy_dtype, sum_dtype
from phi.plans.pool import (
    INDEX_GRAD_OPS,
    INDEX_OPS,
    POOL_GRAD_OPS,
    POOL_OPS,
    PoolPlan,
    exact_sum_limit,
)
from phi.registry import register_kernel
from phi.registry.records import Run

Array = NDArray[Any]


@register_kernel(POOL_OPS + INDEX_OPS, "cpu", ALL_DTYPES, limits=exact_sum_limit)
def pool(plan: PoolPlan, dtype: str) -> Run:
    from phi.kernels.cpu.pool.forms import Problem
    from phi.kernels.cpu.pool.passes import forward_pass
    from phi.kernels.cpu.primitives.overflow import without_overflow

    def watched(constants: dict[str, Any]) -> Run:
        forward = forward_pass(Problem(plan, plan.lower(), extras=constants))
        return lambda x, y, alarm: forward(x, y, None, None, None, alarm)

    if plan.may_overflow:
        return without_overflow(watched)
    forward = forward_pass(Problem(plan, plan.lower(), trace=plan.mask_dtype))
    if plan.in_halves:
        return lambda *arrays: forward(*[np.ravel(a, "K").view(plan.cell_dtype) for a in arrays])
    return forward


@register_kernel(POOL_GRAD_OPS, "cpu", FLOATS)
def pool_grad(plan: PoolPlan, dtype: str) -> Run:
    from phi.kernels.cpu.pool.forms import Problem
    from phi.kernels.cpu.pool.passes import forward_pass, scatter_pass, spread_pass

    pooling = plan.lower()
    is_max = plan.pooling_type == "max"
    if not (is_max or plan.has_peaks):
        spread = spread_pass(Problem(plan, pooling, backward=True))
        if plan.pooling_type == "avg":
            return lambda x, y, dy, dx: spread(dy, dx)
        return lambda x, y, dy, dx: spread(dy, dx, None, None, x)

    # The others first run forward, for the trace that their gradient needs.
    trace_dtype = Problem(plan, pooling).form().index if is_max else sum_dtype(dtype)
    trace_bytes = numpy_dtype(trace_dtype).itemsize * (1 + plan.has_peaks)
    batches = pooling.batches(trace_bytes, numpy_dtype(dtype).itemsize)
    steps = {}
    for planes in {planes for _, planes in batches}:
        part = pooling._replace(planes=planes)
        steps[planes] = (
            forward_pass(Problem(plan, part, trace=trace_dtype, extras={"WRITES_Y": False})),
            (scatter_pass if is_max else spread_pass)(Problem(plan, part, True, trace_dtype)),
        )
    inputs, outputs = pooling.cells * pooling.channels, pooling.windows * pooling.channels

    def run(x: Array, y: Array | None, dy: Array, dx: Array) -> None:
        x, dy, dx = x.ravel("K"), dy.ravel("K"), dx.ravel("K")
        trace = np.empty(batches[0][1] * outputs, trace_dtype)
        peaks = np.empty_like(trace) if plan.has_peaks else None
        for first, planes in batches:
            (forward, backward), cells = steps[planes], x[first * inputs :]
            forward(cells, None, trace, peaks)
            if is_max:
                backward(trace, dy[first * outputs :], dx[first * inputs :])
            else:
                backward(dy[first * outputs :], dx[first * inputs :], trace, peaks, cells)

    return run


@register_kernel(INDEX_GRAD_OPS, "cpu", FLOATS)
def max_with_index_grad(plan: PoolPlan, dtype: str) -> Run:
    from phi.kernels.cpu.pool.forms import Problem
    from phi.kernels.cpu.pool.passes import scatter_pass

    problem = Problem(plan, plan.lower(), backward=True, trace=plan.mask_dtype)
    scatter = scatter_pass(problem)
    finds_stray = scatter_pass(problem, only_checks=True) if plan.check_indices else None

    def run(x: object, mask: Array, dy: Array, dx: Array) -> None:
        arrays = mask.ravel("K"), dy.ravel("K"), dx.ravel("K")
        if finds_stray and finds_stray(*arrays):
            raise plan.stray_entry(mask)
        scatter(*arrays)

    return run
