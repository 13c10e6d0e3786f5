"""The scatter and gather kernels of `cuda` and `opencl`.

Each first turns the index into targets, which is also the check, and only then writes.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from phi.kernels.gpu.runtime.cuda import CUDA
from phi.kernels.gpu.runtime.device import GpuDevice
from phi.kernels.gpu.runtime.opencl import OPENCL
from phi.kernels.gpu.scatter.launches import Launcher
from phi.plans.dtypes import ALL_DTYPES, FLOATS, NUMBERS, numpy_dtype
from phi.plans.scatter import ScatterPlan, exact_mean_limit
from phi.registry import ArraySpec, register_kernel
from phi.registry.records import Run

Worker = Callable[[GpuDevice, Launcher], Run]


class Steps(NamedTuple):
    """`work(targets, table, ...)` follows `locate(index)`. A reduction gets its targets sorted."""

    locate: Callable[..., Any]
    work: Run


def scatter(device: GpuDevice, plan: ScatterPlan, dtype: str, from_zero: bool = False) -> Run:
    if plan.reduce == "assign":
        steps_for = _steps(device, plan, _assigner)
    else:
        reducer = functools.partial(_reducer, from_zero=from_zero)
        steps_for = _steps(device, plan, reducer, sorts=True, carries=plan.width == 1)

    def run(x: Any, index: Any, updates: Any, y: Any) -> None:
        table = y if _is_addressable(device, y) else _row_major(device, y)
        locate, work = steps_for(table.strides)
        targets, start = locate(index, updates), None if from_zero else x
        if table.size and updates.size:
            work(targets, table, updates, start)
        else:
            _fill(device, table, start)
        if table is not y:
            device.copy(y, table)

    return run


def scatter_grad(device: GpuDevice, plan: ScatterPlan, dtype: str) -> Run:
    workers: dict[str, Worker] = {
        "add": _gatherer,
        "assign": functools.partial(_assigner, gradient=True),
    }
    worker = workers.get(plan.reduce, _sharer)
    steps_for = _steps(device, plan, worker, sorts=worker is _sharer)

    def run(*arrays: Any) -> None:
        *_, index, updates, dy, dx, dupdates = arrays
        table = dy if dx is None else dx  # with no dx, the kernels only read it
        locate, work = steps_for(table.strides)
        targets = locate(index) if plan.needs_targets else None
        _fill(device, table, dy)
        if not (table.size and plan.count):
            if dupdates is not None:
                device.copy(dupdates, None)
        elif worker is _sharer:
            values = (None, None) if plan.reduce == "mean" else (updates, arrays[0])
            work(targets, table, *values, dy, dupdates)
        elif dupdates is not None or plan.reduce == "assign":
            work(targets, table, dupdates)

    return run


def gather(device: GpuDevice, plan: ScatterPlan, dtype: str) -> Run:
    steps_for = _steps(device, plan, _gatherer)

    def run(x: Any, index: Any, y: Any) -> None:
        if not _is_addressable(device, x):
            device.copy(dense := _row_major(device, x), x)
            x = dense
        locate, work = steps_for(x.strides)
        targets = locate(index)
        if y.size:
            work(targets, x, y)

    return run


def _is_addressable(device: GpuDevice, array: Any) -> bool:
    """Whether all its cells lie on multiples of their size, in the native byte order."""
    offsets = device.address(array)[1], *array.strides
    return array.dtype.isnative and not any(offset % array.dtype.itemsize for offset in offsets)


def _fill(device: GpuDevice, table: Any, start: Any) -> None:
    """Make the table a copy of `start`, or zeros for None."""
    if table is not start:
        device.copy(table, start)


def _row_major(device: GpuDevice, like: Any) -> Any:
    return device.empty(ArraySpec(like.shape, like.dtype.name), like)


def _steps(
    device: GpuDevice, plan: ScatterPlan, worker: Worker,
    sorts: bool = False, carries: bool = False,
) -> Callable[[tuple[int, ...]], Steps]:  # fmt: skip
    """The steps for a table of given strides, which the plan does not know."""

    @functools.lru_cache(maxsize=4)
    def steps_for(strides: tuple[int, ...]) -> Steps:
        itemsize = numpy_dtype(plan.dtype).itemsize
        launcher = Launcher(plan, [stride // itemsize for stride in strides], carries)
        return Steps(functools.partial(_locate, device, launcher, sorts), worker(device, launcher))

    return steps_for


def _locate(
    device: GpuDevice, launcher: Launcher, sorts: bool, index: Any, updates: Any = None
) -> Any:
    if not launcher.padded:
        return None
    targets = device.scratch(launcher.padded, launcher.index, index)
    flag = device.zeros(1, "int32", index) if launcher.plan.check_indices else None
    device.run(launcher.locate, (targets, index, flag))
    if sorts:  # before the wait for the flag, so that the GPU has work meanwhile
        targets = launcher.sorter(device, targets, updates if launcher.carries else None)
    if flag is not None and device.read_flag(flag):
        raise launcher.plan.stray_entry(device.to_numpy(index))
    return targets


def _gatherer(device: GpuDevice, launcher: Launcher) -> Run:
    move = launcher.move(reads=True)
    return lambda *arrays: device.run(move, arrays)


def _assigner(device: GpuDevice, launcher: Launcher, gradient: bool = False) -> Run:
    """In the gradient, the winner takes its row of dy and leaves zeros."""
    plan = launcher.plan
    move = launcher.move(gradient and plan.wants_dupdates, clears=gradient and plan.wants_dx)

    def work(targets: Any, table: Any, dense: Any, x: Any = None) -> None:
        if not gradient:
            _fill(device, table, x)
        words = device.zeros(launcher.board.words, launcher.index, table)
        for launch in launcher.drop_losers:
            device.run(launch, (targets, words))
        device.run(move, (targets, table, dense))

    return work


def _reducer(device: GpuDevice, launcher: Launcher, from_zero: bool) -> Run:
    plan, reduction = launcher.plan, launcher.plan.reduction()
    copy_unnamed = launcher.copy_unnamed(from_zero)
    by_place = [launcher.segments(reduction, from_zero, in_place) for in_place in (False, True)]
    # To look for a row costs less than to copy it only if it is wide, and likely to be named.
    spares_copy = plan.width * numpy_dtype(plan.dtype).itemsize >= 128 and plan.count >= plan.rows

    def work(targets: Any, y: Any, updates: Any, x: Any) -> None:
        keys, cargo = targets
        is_alike = x is None or (x.strides == y.strides and _is_addressable(device, x))
        if spares_copy and is_alike and x is not y:
            device.run(copy_unnamed, (keys, y, x))
        else:
            _fill(device, y, x)
            x = None
        segments = by_place[x is None]
        fragments = device.scratch(*segments.scratch, y)
        order, updates = (None, cargo) if launcher.carries else (cargo, updates)
        for launch in segments.launches:
            device.run(launch, (keys, order, fragments, y, updates, x, None, None))

    return work


def _sharer(device: GpuDevice, launcher: Launcher) -> Run:
    """The gradient of a reduction other than a sum."""
    segments = launcher.segments(
        launcher.plan.reduction(gradient=True), from_zero=False, in_place=False
    )

    def work(targets: Any, dx: Any, updates: Any, x: Any, dy: Any, dupdates: Any) -> None:
        keys, order = targets
        fragments = device.scratch(*segments.scratch, dx)
        for launch in segments.launches:
            device.run(launch, (keys, order, fragments, dx, updates, x, dy, dupdates))

    return work


for _name, _device in (("cuda", CUDA), ("opencl", OPENCL)):
    for _op, _dtypes, _build in (
        ("scatter_nd", ALL_DTYPES, scatter),
        ("scatter_nd_add", NUMBERS, scatter),
        (["scatter_nd_grad", "scatter_nd_add_grad"], FLOATS, scatter_grad),
        ("gather_nd", ALL_DTYPES, gather),
        ("gather_nd_grad", FLOATS, functools.partial(scatter, from_zero=True)),
    ):
        _limits = exact_mean_limit if _op == "scatter_nd" else None
        _register = register_kernel(_op, _name, _dtypes, limits=_limits, skips_unwanted=True)
        _register(functools.partial(_build, _device))
