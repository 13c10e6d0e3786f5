"""The sampling kernels of `cpu`. They import the compiler only when first built."""

import functools
from typing import Any

from phi.kernels.cpu.runtime.device import CPU
from phi.kernels.sampling import Backend, register_kernels
from phi.plans.sampling import BoxesPlan, PointsPlan
from phi.registry.records import Run


def _passes(plan: PointsPlan, directed: bool) -> Any:
    """By name. Each is compiled when first needed, since a gradient may want only some."""
    from phi.kernels.cpu.sampling import points
    from phi.kernels.cpu.sampling.point_passes import PointsPass

    return functools.cache(lambda name: PointsPass(plan, getattr(points, name), directed))


def read(plan: PointsPlan, directed: bool) -> Run:
    passes = _passes(plan, directed)
    return lambda x, points, extra, x2, y: passes("read")(points, extra, x, x2, y, None, None)


def gradient(plan: PointsPlan, directed: bool) -> Run:
    passes = _passes(plan, directed)

    def work(x: Any, points: Any, extra: Any, x2: Any, dy: Any, dx: Any, *slopes: Any) -> None:
        if any(result is not None for result in slopes):
            passes("slopes")(points, extra, x, x2, dy, *slopes)
        if dx is not None:
            passes("spread")(points, extra, dx, None, dy, None, None)

    return work


def read_boxes(plan: BoxesPlan) -> Run:
    from phi.kernels.cpu.sampling.box_passes import over_boxes

    run = over_boxes(plan, spreads=False)
    return lambda x, boxes, y, is_new: run(x, boxes, y)


def spread_boxes(plan: BoxesPlan) -> Run:
    from phi.kernels.cpu.sampling.box_passes import over_boxes

    run = over_boxes(plan, spreads=True)
    return lambda dy, boxes, dx, is_new: run(dx, boxes, dy)


register_kernels("cpu", Backend(CPU, read, gradient, read_boxes, spread_boxes))
