"""The pooling kernels of `cuda` and `opencl`."""

import functools
from collections.abc import Sequence
from typing import Any

from phi.kernels.gpu.pool.launches import Forward, Launcher
from phi.kernels.gpu.pool.pool_any import AnyLauncher
from phi.kernels.gpu.pool.pool_planes import PlaneLauncher, takes_whole_planes
from phi.kernels.gpu.pool.pool_tile import TAP_TRACE, TileLauncher, fits_tiles
from phi.kernels.gpu.primitives.resample import resampler
from phi.kernels.gpu.runtime.cuda import CUDA
from phi.kernels.gpu.runtime.device import GpuDevice
from phi.kernels.gpu.runtime.launch import index_dtype
from phi.kernels.gpu.runtime.opencl import OPENCL
from phi.plans.dtypes import ALL_DTYPES, FLOATS, numpy_dtype, sum_dtype
from phi.plans.pool import (
    INDEX_GRAD_OPS,
    INDEX_OPS,
    POOL_GRAD_OPS,
    POOL_OPS,
    PoolPlan,
    exact_sum_limit,
)
from phi.plans.windows import Pooling
from phi.registry import register_kernel
from phi.registry.records import Run


def launcher_for(plan: PoolPlan, pooling: Pooling, trace: str | None) -> Launcher:
    if takes_whole_planes(pooling):
        return PlaneLauncher(plan, pooling, trace)
    return (TileLauncher if fits_tiles(pooling) else AnyLauncher)(plan, pooling, trace)


def pool(device: GpuDevice, plan: PoolPlan, dtype: str) -> Run:
    forward = launcher_for(plan, plan.lower(), plan.mask_dtype).forward(write_y=True)
    if forward.scratch:
        return lambda x, y, mask=None: _run_forward(device, forward, (x, y, mask))
    (launch,) = forward.launches
    return lambda x, y, mask=None: device.run(launch, (x, y, mask))


def pool_grad(device: GpuDevice, plan: PoolPlan, dtype: str) -> Run:
    pooling = plan.lower()
    if plan.spreads_by_taps:
        spread = resampler(device, plan.lower_spreading(), dtype)
        return lambda x, y, dy, dx: spread(dy, dx)
    if plan.pooling_type == "avg":
        launch = launcher_for(plan, pooling, None).gradient()
        return lambda x, y, dy, dx: device.run(launch, (dy, dx, None, None))

    # Max and lp first run forward, for the trace that their gradient needs.
    if plan.pooling_type == "lp":
        trace_dtype = sum_dtype(dtype)
    else:
        in_tiles = isinstance(launcher_for(plan, pooling, None), TileLauncher)
        trace_dtype = TAP_TRACE if in_tiles else index_dtype(pooling.cells)
    batches = pooling.batches(numpy_dtype(trace_dtype).itemsize, numpy_dtype(dtype).itemsize)
    launches = {}
    for planes in {planes for _, planes in batches}:
        launcher = launcher_for(plan, pooling._replace(planes=planes), trace_dtype)
        launches[planes] = launcher.forward(write_y=False), launcher.gradient()
    inputs, outputs = pooling.cells * pooling.channels, pooling.windows * pooling.channels

    def run(x: Any, y: Any, dy: Any, dx: Any) -> None:
        trace = device.scratch(batches[0][1] * outputs, trace_dtype, x)
        for first, planes in batches:
            forward, gradient = launches[planes]
            _run_forward(device, forward, (x, None, trace), [first * inputs])
            skips = first * outputs, first * inputs, first * inputs
            device.run(gradient, (dy, dx, x, trace), skips)

    return run


def max_with_index_grad(device: GpuDevice, plan: PoolPlan, dtype: str) -> Run:
    launcher = launcher_for(plan, plan.lower(), plan.mask_dtype)
    gradient, check = launcher.gradient(), launcher.mask_check()

    def run(x: Any, mask: Any, dy: Any, dx: Any) -> None:
        if plan.check_indices:
            flag = device.zeros(1, "int32", mask)
            device.run(check, (mask, flag))
            if device.read_flag(flag):
                raise plan.stray_entry(device.to_numpy(mask))
        device.run(gradient, (dy, dx, None, mask))

    return run


def _run_forward(
    device: GpuDevice, forward: Forward, arrays: Sequence[Any], skips: Sequence[int] = ()
) -> None:
    for size, dtype in forward.scratch:
        arrays = (*arrays, device.scratch(size, dtype, arrays[0]) if size else None)
    for launch in forward.launches:
        device.run(launch, arrays, skips)


for _name, _device in (("cuda", CUDA), ("opencl", OPENCL)):
    _forward = functools.partial(pool, _device)
    register_kernel(POOL_OPS + INDEX_OPS, _name, ALL_DTYPES, limits=exact_sum_limit)(_forward)
    register_kernel(POOL_GRAD_OPS, _name, FLOATS)(functools.partial(pool_grad, _device))
    register_kernel(INDEX_GRAD_OPS, _name, FLOATS)(functools.partial(max_with_index_grad, _device))
