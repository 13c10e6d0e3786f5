"""The pooling kernels of `cuda` and `opencl`."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from phi.kernels.gpu.pool.launches import Launcher, Steps
from phi.kernels.gpu.pool.pool_any import AnyLauncher
from phi.kernels.gpu.pool.pool_planes import PlaneLauncher, takes_whole_planes
from phi.kernels.gpu.pool.pool_scatter import SMALL_PLANE, TINY_PLANE, scatter_gradient
from phi.kernels.gpu.pool.pool_slide import SlideLauncher, overlaps_much
from phi.kernels.gpu.pool.pool_tile import TAP_TRACE, TileLauncher, fits_tiles
from phi.kernels.gpu.primitives.resample import resampler
from phi.kernels.gpu.runtime.cuda import CUDA
from phi.kernels.gpu.runtime.device import GpuDevice
from phi.kernels.gpu.runtime.launch import index_dtype
from phi.kernels.gpu.runtime.opencl import OPENCL
from phi.plans.dtypes import ALL_DTYPES, FLOATS, numpy_dtype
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

MadeT = TypeVar("MadeT")


def launcher_for(plan: PoolPlan, trace: str | None) -> Launcher:
    pooling = plan.lower()
    if takes_whole_planes(pooling):
        return PlaneLauncher(plan, pooling, trace)
    if fits_tiles(plan, pooling):
        return TileLauncher(plan, pooling, trace)
    return (SlideLauncher if overlaps_much(pooling) else AnyLauncher)(plan, pooling, trace)


def scatters(launcher: Launcher) -> bool:
    """Whether a gradient is that of a max, and pool_scatter_grad.cl would beat a gather."""
    pooling, width = launcher.pooling, launcher.pooling.width
    if launcher.plan.pooling_type != "max" or isinstance(launcher, PlaneLauncher | SlideLauncher):
        return False
    if pooling.dilated:  # threads would have to be a whole span apart
        return False
    if isinstance(launcher, AnyLauncher):
        return True
    is_row_major, is_tiny = pooling.channels == 1, pooling.cells < TINY_PLANE
    has_wide_packs = launcher.pack_size >= 4 and pooling.channels > 4
    if pooling.overlap <= 1:  # a thread of the gather would idle in a long signal or a small plane
        is_awkward = pooling.rank == 1 or pooling.cells < SMALL_PLANE
        return width.stride > 4 and is_awkward and not has_wide_packs
    if pooling.rank == 1:  # threads would read far apart
        return False
    if is_tiny and is_row_major:  # the same, which only the gather's longest loops outweigh
        return pooling.overlap >= 49
    if has_wide_packs and pooling.cells > SMALL_PLANE:  # a block's tile would be mostly border
        return pooling.overlap > (36 if width.stride == 1 or pooling.rank == 3 else 16)
    if width.stride == 1:
        if is_row_major:  # a gather loads odd rows cell by cell
            return pooling.overlap > (24 if width.size % 2 else 26)
        return pooling.overlap > (15 if is_tiny else 27)
    if is_row_major and pooling.rank == 3:
        return pooling.overlap > 3
    return pooling.overlap >= (12 if has_wide_packs and not is_tiny else 8)


def spreads_by_taps(plan: PoolPlan) -> bool:
    """Whether a gradient is that of an average, and resample.cl would beat pool_any_grad.cl."""
    launcher = launcher_for(plan, None)
    has_several = isinstance(launcher, AnyLauncher) and launcher.pooling.windows > 1
    return plan.has_small_spreading and (plan.adaptive or has_several)


def _steps_back(launcher: Launcher) -> Steps:
    return scatter_gradient(launcher) if scatters(launcher) else launcher.gradient()


def pool(device: GpuDevice, plan: PoolPlan, dtype: str) -> Run:
    launcher = launcher_for(plan, plan.mask_dtype)
    batches = _batched(launcher, launcher.batches(), lambda each: each.forward(write_y=True))
    if not (steps := batches[0][2]).scratch:
        (launch,) = steps.launches
        return lambda x, y, mask=None: device.run(launch, (x, y, mask))

    def run(x: Any, y: Any, mask: Any = None) -> None:
        for cells, outputs, forward in batches:
            forward.run(device, (x, y, mask), (cells, outputs, outputs))

    return run


def pool_grad(device: GpuDevice, plan: PoolPlan, dtype: str) -> Run:
    if spreads_by_taps(plan):
        spread = resampler(device, plan.lower_spreading(), dtype)
    elif plan.pooling_type == "avg":
        spread = _gradient(device, launcher_for(plan, None))
    else:
        return _traced_gradient(device, plan)
    return lambda x, y, dy, dx: spread(dy, dx)


def _traced_gradient(device: GpuDevice, plan: PoolPlan) -> Run:
    """Max and lp first run forward, for the trace that their gradient needs."""
    launcher = launcher_for(plan, None)
    pooling, is_lp = launcher.pooling, plan.pooling_type == "lp"
    is_tiled = isinstance(launcher, TileLauncher) and not scatters(launcher)
    where = TAP_TRACE if is_tiled else index_dtype(pooling.cells)
    trace_dtype = plan.sum_dtype if is_lp else where
    traced = replace(launcher, trace=trace_dtype)
    itemsizes = traced.trace_bytes, numpy_dtype(plan.dtype).itemsize
    planes = max(pooling.batches(*itemsizes), launcher.batches(), key=len)
    batches = _batched(traced, planes, lambda each: (each.forward(False), _steps_back(each)))
    size = traced.trace_words * planes[0][1] * pooling.windows * pooling.channels

    def run(x: Any, y: Any, dy: Any, dx: Any) -> None:
        trace = device.scratch(size, trace_dtype, x)
        for cells, outputs, (forward, gradient) in batches:
            forward.run(device, (x, None, trace), (cells,))
            gradient.run(device, (dy, dx, trace, x), (outputs, cells, 0, cells))

    return run


def max_with_index_grad(device: GpuDevice, plan: PoolPlan, dtype: str) -> Run:
    launcher = launcher_for(plan, plan.mask_dtype)
    gradient, check = _gradient(device, launcher), launcher.mask_check()

    def run(x: Any, mask: Any, dy: Any, dx: Any) -> None:
        if plan.check_indices:
            flag = device.zeros(1, "int32", mask)
            device.run(check, (mask, flag))
            if device.read_flag(flag):
                raise plan.stray_entry(device.to_numpy(mask))
        gradient(dy, dx, mask)

    return run


def _gradient(device: GpuDevice, launcher: Launcher) -> Run:
    """`run(dy, dx)`, or `run(dy, dx, mask)`."""
    batches = _batched(launcher, launcher.batches(), _steps_back)
    if not (steps := batches[0][2]).scratch:
        (launch,) = steps.launches
        return lambda dy, dx, mask=None: device.run(launch, (dy, dx, mask, None))

    def run(dy: Any, dx: Any, mask: Any = None) -> None:
        for cells, outputs, gradient in batches:
            gradient.run(device, (dy, dx, mask, None), (outputs, cells, outputs))

    return run


def _batched(
    launcher: Launcher, batches: Sequence[tuple[int, int]], make: Callable[[Launcher], MadeT]
) -> list[tuple[int, int, MadeT]]:
    """For each batch of planes: its offsets in x and in y, and `make` of its launcher."""
    pooling = launcher.pooling
    made = {
        planes: make(replace(launcher, pooling=pooling._replace(planes=planes)))
        for planes in {planes for _, planes in batches}
    }
    channels = pooling.channels // (1 + launcher.plan.in_halves)
    cells, outputs = pooling.cells * channels, pooling.windows * channels
    return [(first * cells, first * outputs, made[planes]) for first, planes in batches]


for _name, _device in (("cuda", CUDA), ("opencl", OPENCL)):
    _forward = functools.partial(pool, _device)
    register_kernel(POOL_OPS + INDEX_OPS, _name, ALL_DTYPES, limits=exact_sum_limit)(_forward)
    register_kernel(POOL_GRAD_OPS, _name, FLOATS)(functools.partial(pool_grad, _device))
    register_kernel(INDEX_GRAD_OPS, _name, FLOATS)(functools.partial(max_with_index_grad, _device))
