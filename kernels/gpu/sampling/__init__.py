"""The sampling kernels of `cuda` and `opencl`."""

import functools
from typing import Any

from phi.kernels.gpu.runtime.cuda import CUDA
from phi.kernels.gpu.runtime.device import GpuDevice
from phi.kernels.gpu.runtime.opencl import OPENCL
from phi.kernels.gpu.sampling import boxes, points
from phi.kernels.sampling import Backend, register_kernels
from phi.plans.sampling import BoxesPlan, PointsPlan
from phi.registry.records import Run


def read(device: GpuDevice, plan: PointsPlan, directed: bool) -> Run:
    launch = points.reading(plan, directed)
    return lambda x, coordinates, extra, x2, y: device.run(launch, (y, x, coordinates, extra, x2))


def gradient(device: GpuDevice, plan: PointsPlan, directed: bool) -> Run:
    sloping = functools.cache(functools.partial(points.sloping, plan, directed))
    spreading = functools.cache(functools.partial(points.Spreading, plan, directed))

    def work(x: Any, coordinates: Any, extra: Any, x2: Any, dy: Any, dx: Any, *slopes: Any) -> None:
        wanted = tuple(result is not None for result in slopes)
        scales = None if dx is None else device.zeros(2 * plan.batch, "uint32", dy)
        if dx is not None or any(wanted):
            arrays = dy, x, coordinates, extra, x2, *slopes, scales
            device.run(sloping(dx is not None, wanted), arrays)
        if dx is not None:
            spreading(device.room(dy))(device, dx, dy, coordinates, extra, scales)

    return work


def _over_boxes(device: GpuDevice, plan: BoxesPlan, spreads: bool) -> Run:
    finding, index = boxes.finding(plan), boxes.index_of(plan)
    launch = boxes.spreading(plan) if spreads else boxes.reading(plan)

    def check(ranges: Any, given: Any) -> None:
        if plan.check_indices and device.read_flag(ranges):
            raise plan.stray_entry(device.to_numpy(given))

    def work(source: Any, given: Any, result: Any, is_new: bool) -> None:
        ranges = None
        if spreads or plan.check_indices:
            device.run(finding, (ranges := device.zeros(1 + 2 * plan.batch, index, source), given))
        if not is_new:
            check(ranges, given)
        device.run(launch, (result, source, given, ranges)[: 3 + spreads])
        if is_new:
            check(ranges, given)

    return work


for _name, _device in (("cuda", CUDA), ("opencl", OPENCL)):
    _points = (functools.partial(build, _device) for build in (read, gradient))
    _boxes = (functools.partial(_over_boxes, _device, spreads=each) for each in (False, True))
    register_kernels(_name, Backend(_device, *_points, *_boxes), points.spread_limit)
