"""The sampling kernels of `cuda` and `opencl`."""

import functools
from typing import Any

from phi.kernels.gpu.runtime.cuda import CUDA
from phi.kernels.gpu.runtime.device import GpuDevice
from phi.kernels.gpu.runtime.opencl import OPENCL
from phi.kernels.gpu.sampling import boxes, points, runs, tiles
from phi.kernels.sampling import Backend, register_kernels
from phi.plans.sampling import BoxesPlan, PointsPlan
from phi.registry import ArraySpec
from phi.registry.records import Run


def _regrouped(device: GpuDevice, plan: PointsPlan, x: Any) -> Any:
    if x is None or not points.regroups(plan):
        return x
    device.copy(copy := device.empty(ArraySpec(x.shape, plan.dtype, channels_last=True), x), x)
    return copy


def read(device: GpuDevice, plan: PointsPlan, directed: bool) -> Run:
    launch, regrouped = points.reading(plan, directed), functools.partial(_regrouped, device, plan)

    def work(x: Any, coordinates: Any, extra: Any, x2: Any, y: Any) -> None:
        device.run(launch, (y, regrouped(x), coordinates, extra, regrouped(x2)))

    return work


def gradient(device: GpuDevice, plan: PointsPlan, directed: bool) -> Run:
    sloping = functools.cache(functools.partial(points.sloping, plan, directed))
    spreading = functools.cache(functools.partial(tiles.Spreading, plan, directed))
    gathering = functools.cache(functools.partial(runs.Gathering, plan))
    is_sorted = runs.is_sorted(plan, directed)

    def work(x: Any, coordinates: Any, extra: Any, x2: Any, dy: Any, dx: Any, *slopes: Any) -> None:
        wanted = tuple(each is not None for each in slopes)
        spreads = dx is not None and not is_sorted
        scales = device.zeros(2 * plan.batch, "uint32", dy) if spreads else None
        if spreads or any(wanted):
            x, x2 = (_regrouped(device, plan, each) if any(wanted) else None for each in (x, x2))
            device.run(sloping(spreads, wanted), (dy, x, coordinates, extra, x2, *slopes, scales))
        if spreads:
            spreading(device.room(dy))(device, dx, dy, coordinates, extra, scales)
        elif dx is not None:
            gathering()(device, dx, dy, coordinates, extra)

    return work


def _over_boxes(device: GpuDevice, plan: BoxesPlan, spreads: bool) -> Run:
    finding, index = boxes.finding(plan), boxes.index_of(plan)
    launch = boxes.spreading(plan) if spreads else boxes.reading(plan)

    def work(source: Any, given: Any, result: Any, is_new: bool) -> None:
        ranges = None
        if spreads or plan.check_indices:
            device.run(finding, (ranges := device.zeros(1 + 2 * plan.batch, index, source), given))
        flag = ranges if plan.check_indices else None
        with device.guarded(flag, lambda: plan.stray_entry(device.to_numpy(given)), is_new):
            device.run(launch, (result, source, given, ranges)[: 3 + spreads])

    return work


for _name, _device in (("cuda", CUDA), ("opencl", OPENCL)):
    _points = (functools.partial(build, _device) for build in (read, gradient))
    _boxes = (functools.partial(_over_boxes, _device, spreads=each) for each in (False, True))
    register_kernels(_name, Backend(_device, *_points, *_boxes), tiles.spread_limit)
