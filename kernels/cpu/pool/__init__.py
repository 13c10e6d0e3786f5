"""The pooling kernels of `cpu`. Each imports Numba only when it is first built."""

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
    from phi.kernels.cpu.pool import passes

    forward = passes.forward_pass(plan, plan.lower(), plan.mask_dtype, writes_y=True)
    if plan.in_halves:
        return lambda *arrays: forward(*[np.ravel(a, "K").view(plan.cell_dtype) for a in arrays])
    return forward


@register_kernel(POOL_GRAD_OPS, "cpu", FLOATS)
def pool_grad(plan: PoolPlan, dtype: str) -> Run:
    from phi.kernels.cpu.pool import passes

    pooling = plan.lower()
    if plan.pooling_type == "avg":
        spread = passes.spread_pass(plan, pooling)
        return lambda x, y, dy, dx: spread(dy, dx)

    # Max and lp first run forward, for the trace that their gradient needs.
    is_max = plan.pooling_type == "max"
    trace_dtype = passes.form_of(plan, pooling).index if is_max else sum_dtype(dtype)
    batches = pooling.batches(numpy_dtype(trace_dtype).itemsize, numpy_dtype(dtype).itemsize)
    steps = {}
    for planes in {planes for _, planes in batches}:
        part = pooling._replace(planes=planes)
        if is_max:
            backward = passes.scatter_pass(plan, part, trace_dtype)
        else:
            backward = passes.spread_pass(plan, part)
        steps[planes] = passes.forward_pass(plan, part, trace_dtype, writes_y=False), backward
    inputs, outputs = pooling.cells * pooling.channels, pooling.windows * pooling.channels

    def run(x: Array, y: Array | None, dy: Array, dx: Array) -> None:
        x, dy, dx = x.ravel("K"), dy.ravel("K"), dx.ravel("K")
        trace = np.empty(batches[0][1] * outputs, trace_dtype)
        for first, planes in batches:
            forward, backward = steps[planes]
            forward(x[first * inputs :], None, trace)
            if is_max:
                backward(trace, dy[first * outputs :], dx[first * inputs :])
            else:
                backward(dy[first * outputs :], dx[first * inputs :], trace, x[first * inputs :])

    return run


@register_kernel(INDEX_GRAD_OPS, "cpu", FLOATS)
def max_with_index_grad(plan: PoolPlan, dtype: str) -> Run:
    from phi.kernels.cpu.pool import passes

    problem = plan, plan.lower(), str(plan.mask_dtype)
    scatter = passes.scatter_pass(*problem)
    finds_stray = passes.scatter_pass(*problem, only_checks=True) if plan.check_indices else None

    def run(x: object, mask: Array, dy: Array, dx: Array) -> None:
        arrays = mask.ravel("K"), dy.ravel("K"), dx.ravel("K")
        if finds_stray and finds_stray(*arrays):
            raise plan.stray_entry(mask)
        scatter(*arrays)

    return run
