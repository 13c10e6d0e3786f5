"""Builds all of a device's sampling ops from the four functions in its `Backend`.

Empty arrays are handled here, so those functions never see one.

`read` and `gradient` take an array `extra`: an attention's weights, or None. Their builders take a
flag, *directed*. If it is set, the function returns the derivative of its usual result, for a
change `extra` of the coordinates and a change `x2` of the data. That gives the second derivative of
`grid_sample`.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from phi.kernels.runs import with_new
from phi.kernels.strided import StridedDevice
from phi.plans.dtypes import ALL_DTYPES, FLOATS
from phi.plans.sampling import BoxesPlan, PointsPlan
from phi.registry import register_kernel
from phi.registry.records import Limits, Run


class Backend(NamedTuple):
    """A device and its builders. Each returns a function that takes the arrays listed by it.

    A result that is not wanted is passed as None.
    """

    device: StridedDevice
    read: Callable[[PointsPlan, bool], Run]  # (x, coordinates, extra, x2, y)
    # (x, coordinates, extra, x2, dy, dx, dcoordinates, dweights)
    gradient: Callable[[PointsPlan, bool], Run]
    read_boxes: Callable[[BoxesPlan], Run]  # (x, boxes, y, is_new)
    spread_boxes: Callable[[BoxesPlan], Run]  # (dy, boxes, dx, is_new)


def register_kernels(name: str, backend: Backend, spread_limit: Limits | None = None) -> None:
    for op, dtypes, build in (
        ("grid_sample", ALL_DTYPES, _grid),
        ("grid_sample_grad", FLOATS, _grid_grad),
        ("grid_sample_grad_grad", FLOATS, _grid_grad_grad),
        ("deformable_attention", FLOATS, _attention),
        ("deformable_attention_grad", FLOATS, _attention_grad),
        ("roi_align", FLOATS, _boxes),
        ("roi_align_grad", FLOATS, _boxes_grad),
    ):
        limits = spread_limit if build in (_grid_grad, _grid_grad_grad, _attention_grad) else None
        register = register_kernel(op, name, dtypes, limits=limits, skips_unwanted=True)
        register(functools.partial(build, backend))


def _grid(backend: Backend, plan: PointsPlan, dtype: str) -> Run:
    read = backend.read(plan, False)
    return lambda x, grid, y: read(x, grid, None, None, y)


def _grid_grad(backend: Backend, plan: PointsPlan, dtype: str) -> Run:
    if not (plan.count and plan.channels):
        return _zeros(backend, plan)
    gradient, reads_x = backend.gradient(plan, False), plan.mode != "nearest"

    def run(x: Any, grid: Any, dy: Any, dx: Any, dgrid: Any) -> None:
        gradient(x if reads_x else None, grid, None, None, dy, dx, dgrid, None)

    return run


def _grid_grad_grad(backend: Backend, plan: PointsPlan, dtype: str) -> Run:
    if not (plan.count and plan.channels):
        return _zeros(backend, plan)
    is_flat = plan.mode == "nearest"  # the derivative by the coordinates is then zero
    read, gradient = (build(plan, not is_flat) for build in (backend.read, backend.gradient))

    def run(x: Any, grid: Any, dy: Any, ddx: Any, ddgrid: Any, *results: Any) -> None:
        dx, dgrid, ddy = results
        inputs = (ddx, grid, None, None) if is_flat else (x, grid, ddgrid, ddx)
        if ddy is not None:
            read(*inputs, ddy)
        if is_flat and dx is not None:
            backend.device.copy(dx, None)
        gradient(*inputs, dy, None if is_flat else dx, dgrid, None)

    return run


def _attention(backend: Backend, plan: PointsPlan, dtype: str) -> Run:
    if not plan.count:
        return _zeros(backend, plan)
    read = backend.read(plan, False)
    return lambda value, locations, weights, y: read(value, locations, weights, None, y)


def _attention_grad(backend: Backend, plan: PointsPlan, dtype: str) -> Run:
    if not (plan.count and plan.channels):
        return _zeros(backend, plan)
    gradient = backend.gradient(plan, False)
    return lambda value, locations, weights, *rest: gradient(value, locations, weights, None, *rest)


def _boxes(backend: Backend, plan: BoxesPlan, dtype: str) -> Run:
    if not (plan.boxes and plan.batch and plan.channels):
        return _checked_zeros(backend, plan)
    return with_new(backend.read_boxes(plan))


def _boxes_grad(backend: Backend, plan: BoxesPlan, dtype: str) -> Run:
    if not (plan.boxes and plan.batch and plan.channels):
        return _checked_zeros(backend, plan)
    spread = backend.spread_boxes(plan)
    return with_new(lambda x, boxes, dy, dx, is_new: spread(dy, boxes, dx, is_new))


def _zeros(backend: Backend, plan: PointsPlan | BoxesPlan) -> Run:
    def run(*arrays: Any) -> None:
        for result in arrays[-len(plan.outputs) :]:
            if result is not None:
                backend.device.copy(result, None)

    return run


def _checked_zeros(backend: Backend, plan: BoxesPlan) -> Run:
    clear = _zeros(backend, plan)

    def run(x: Any, boxes: Any, *others: Any) -> None:
        if plan.check_indices and plan.boxes:
            plan.check(backend.device.to_numpy(boxes))
        clear(*others)

    return run
