"""The sampling kernels of `cpu`. Each imports Numba only when it is first built."""

import functools
from typing import Any

from phi.kernels.cpu.runtime.device import CPU
from phi.kernels.sampling import Backend, register_kernels
from phi.plans.sampling import BoxesPlan, PointsPlan
from phi.registry.records import Run


def _pass(plan: PointsPlan, name: str, directed: bool) -> Run:
    """Compiled when first needed, since a gradient may want only some of its passes."""
    from phi.kernels.cpu.sampling import passes, points

    return passes.at_points(plan, getattr(points, name), directed)


def read(plan: PointsPlan, directed: bool) -> Run:
    built = functools.cache(functools.partial(_pass, plan, "read", directed))
    return lambda x, coordinates, extra, x2, y: built()(coordinates, extra, x, x2, y, None, None)


def gradient(plan: PointsPlan, directed: bool) -> Run:
    built = functools.cache(lambda name: _pass(plan, name, directed))

    def work(x: Any, coordinates: Any, extra: Any, x2: Any, dy: Any, dx: Any, *slopes: Any) -> None:
        if any(result is not None for result in slopes):
            built("slopes")(coordinates, extra, x, x2, dy, *slopes)
        if dx is not None:
            built("spread")(coordinates, extra, dx, None, dy, None, None)

    return work


def read_boxes(plan: BoxesPlan) -> Run:
    from phi.kernels.cpu.sampling import boxes, passes

    run = passes.over_boxes(plan, boxes.read)
    return lambda x, given, y, is_new: run(x, given, y)


def spread_boxes(plan: BoxesPlan) -> Run:
    from phi.kernels.cpu.sampling import boxes, passes

    run = passes.over_boxes(plan, boxes.spread)
    return lambda dy, given, dx, is_new: run(dx, given, dy)


register_kernels("cpu", Backend(CPU, read, gradient, read_boxes, spread_boxes))
