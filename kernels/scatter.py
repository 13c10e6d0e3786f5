"""Builds all of a device's scatter and gather ops from the functions in its `Backend`.

What is the same on every device is done here: empty calls, broadcasting, and the gradient of a sum.
So a backend gets a dense index, and updates of the plan's `named_shape` (whose strides may be 0).

If `plan.check_indices` is set, a backend raises for an index out of range. `runs.py` explains the
argument `is_new`.
"""

import functools
import math
from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any, NamedTuple

from phi.kernels.runs import with_new
from phi.kernels.strided import StridedDevice
from phi.plans.dtypes import ALL_DTYPES, FLOATS, NUMBERS
from phi.plans.scatter import ScatterPlan, exact_mean_limit
from phi.registry import ArraySpec, Layout, register_kernel
from phi.registry.records import Run

Builder = Callable[[ScatterPlan], Run]


class Backend(NamedTuple):
    """A device and its builders. Each returns a function that takes the arrays listed by it."""

    device: StridedDevice
    check: Builder  # (index)
    gather: Builder  # (x, index, y, is_new)
    scatter: Builder  # (x, index, updates, y, is_new); x is None for zeros, and may be y
    share: Builder  # (x, index, updates, dy, dx, dupdates); the gradient, unless of a sum


def register_kernels(name: str, backend: Backend) -> None:
    for ops, dtypes, make in (
        (["scatter_nd", "put_along_axis"], ALL_DTYPES, _scatter),
        (["scatter_nd_add", "index_add"], NUMBERS, _scatter),
        (["scatter_nd_grad", "put_along_axis_grad", "index_add_grad"], FLOATS, _scatter_grad),
        (["scatter_nd_add_grad"], FLOATS, _scatter_add_grad),
        (["gather_nd", "take_along_axis", "index_select"], ALL_DTYPES, _gather),
        (["gather_nd_grad", "take_along_axis_grad", "index_select_grad"], FLOATS, _gather_grad),
    ):
        limits = exact_mean_limit if "scatter_nd" in ops else None
        register = register_kernel(ops, name, dtypes, limits=limits, skips_unwanted=True)
        register(functools.partial(_build, make, backend))


def _build(make: Callable[..., Run], backend: Backend, plan: ScatterPlan, dtype: str) -> Run:
    is_raw = "index" in plan.as_given
    return with_new(_narrowing(make, backend, plan) if is_raw else make(backend, plan))


def _narrowing(make: Callable[..., Run], backend: Backend, plan: ScatterPlan) -> Run:
    """Shrink the index to length 1 along each axis where it is broadcast (has a stride of 0)."""
    device = backend.device
    known: dict[Hashable, tuple[Run, tuple[int, ...], bool]] = {}

    def work(x: Any, index: Any, *arrays: Any, is_new: bool) -> None:
        if (found := known.get(key := device.fingerprint(index))) is None:
            narrow = plan.for_index(index.strides)
            layout = device.layout(device.view(index, narrow.index.shape, index.strides))
            found = make(backend, narrow), narrow.index.shape, Layout.ROW_MAJOR in layout
            known[key] = found
        inner, shape, is_dense = found
        index = index if shape == index.shape else device.view(index, shape, index.strides)
        inner(x, index if is_dense else device.row_major(index), *arrays, is_new=is_new)

    return work


def _gather(backend: Backend, plan: ScatterPlan) -> Run:
    if _moves_cells(plan):
        return backend.gather(plan)
    fill = _filler(backend, plan)
    return lambda x, index, y, is_new: fill(None, index, y)


def _scatter(backend: Backend, plan: ScatterPlan) -> Run:
    if not _moves_cells(plan):
        fill = _filler(backend, plan)
        return lambda x, index, updates, y, is_new: fill(x, index, y)
    scatter, shape = backend.scatter(plan), plan.named_shape

    def work(x: Any, index: Any, updates: Any, y: Any, is_new: bool) -> None:
        scatter(x, index, _broadcast(backend.device, updates, shape), y, is_new)

    return work


def _gather_grad(backend: Backend, plan: ScatterPlan) -> Run:
    add = _scatter(backend, plan)
    return lambda x, index, dy, dx, is_new: add(None, index, dy, dx, is_new)


def _scatter_add_grad(backend: Backend, plan: ScatterPlan) -> Run:
    return functools.partial(_scatter_grad(backend, plan), None)


def _scatter_grad(backend: Backend, plan: ScatterPlan) -> Run:
    device, shape = backend.device, plan.named_shape
    is_sum = plan.reduce == "add" or not _moves_cells(plan)
    share = _sum_sharer(backend, plan) if is_sum else backend.share(plan)
    is_broadcast = plan.wants_dupdates and plan.outputs[1].shape != shape
    sum_into = _summer(backend, plan) if is_broadcast else None
    reads_updates = plan.reduce in ("mul", "min", "max")

    def work(*arrays: Any, is_new: bool) -> None:
        x, index, updates, dy, dx, dupdates = arrays
        shares = device.empty(ArraySpec(shape, plan.dtype), dy) if sum_into else dupdates
        if is_sum:
            share(index, dy, dx, shares, is_new)
        elif reads_updates:
            share(x, index, _broadcast(device, updates, shape), dy, dx, shares)
        else:
            share(None, index, None, dy, dx, shares)
        if sum_into:
            sum_into(shares, dupdates)

    return work


def _sum_sharer(backend: Backend, plan: ScatterPlan) -> Run:
    """The gradient of a sum. Each update gets the row of `dy` that it was added to.

    `dx` is a copy of `dy`, but with zeros in the rows where `include_self=False` left `x` out.
    """
    device = backend.device
    gather = _gather(backend, plan) if plan.wants_dupdates else None
    rest = replace(plan, check_indices=plan.check_indices and not gather, unwanted=())
    clears = plan.wants_dx and not plan.include_self
    clear = _scatter(backend, replace(rest, reduce="assign", include_self=True)) if clears else None
    fill = _filler(backend, rest)

    def share(index: Any, dy: Any, dx: Any, dupdates: Any, is_new: bool) -> None:
        if gather:
            gather(dy, index, dupdates, is_new)
        if clear:
            device.copy(zero := device.empty(ArraySpec((), plan.dtype), dy), None)
            clear(dy, index, zero, dx, is_new)
        elif dx is not None:
            fill(dy, index, dx)

    return share


def _summer(backend: Backend, plan: ScatterPlan) -> Run:
    """Sums over the axes along which the updates are broadcast: a scatter into one row."""
    device, named, own = backend.device, plan.named_shape, plan.outputs[1].shape
    own = (1,) * (len(named) - len(own)) + own
    summed = [axis for axis, size in enumerate(named) if own[axis] != size]
    kept = [axis for axis, size in enumerate(named) if own[axis] == size]
    row = ArraySpec(tuple(named[axis] for axis in kept), plan.dtype)
    index = ArraySpec((*(named[axis] for axis in summed), 0), "int32")
    one_row = ScatterPlan(
        outputs=(row,), shape=row.shape, index=index, reduce="add", check_indices=False
    )
    add = _scatter(backend, one_row)

    def sum_into(shares: Any, dupdates: Any) -> None:
        strides = (0,) * (len(named) - dupdates.ndim) + dupdates.strides
        terms = device.view(shares, one_row.named_shape, _picked(shares.strides, summed + kept))
        sums = device.view(dupdates, row.shape, _picked(strides, kept))
        add(None, device.empty(index, shares), terms, sums, True)

    return sum_into


def _filler(backend: Backend, plan: ScatterPlan) -> Run:
    """For a call that moves no cells: copy `start` to the result, or zeros if `start` is None."""
    check = backend.check(plan) if plan.check_indices and plan.index.size else None

    def fill(start: Any, index: Any, result: Any) -> None:
        if check:
            check(index)
        if result is not start:
            backend.device.copy(result, start)

    return fill


def _moves_cells(plan: ScatterPlan) -> bool:
    return bool(math.prod(plan.shape) and math.prod(plan.named_shape))


def _broadcast(device: StridedDevice, array: Any, shape: tuple[int, ...]) -> Any:
    if array.shape == shape:
        return array
    pairs = zip(array.shape, array.strides, strict=True)
    strides = [0] * (len(shape) - array.ndim) + [stride * (size > 1) for size, stride in pairs]
    return device.view(array, shape, tuple(strides))


def _picked(strides: tuple[int, ...], axes: list[int]) -> tuple[int, ...]:
    return tuple(strides[axis] for axis in axes)
