"""The scatter and gather kernels of `cuda` and `opencl`.

Each copies what it starts from into its result, and then changes the named rows in place.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from phi.kernels.gpu.cuda import CUDA
from phi.kernels.gpu.device import GpuDevice
from phi.kernels.gpu.opencl import OPENCL
from phi.kernels.gpu.scatter_launches import Launcher
from phi.plans.dtypes import ALL_DTYPES, FLOATS, NUMBERS, numpy_dtype
from phi.plans.scatter import ScatterPlan, exact_mean_limit
from phi.registry import ArraySpec, register_kernel
from phi.registry.records import Run


class Steps(NamedTuple):
    """`work(targets, table, ...)` follows `locate(index)`."""

    locate: Callable[[Any], Any]
    work: Run


def scatter(device: GpuDevice, plan: ScatterPlan, dtype: str, from_zero: bool = False) -> Run:
    if plan.reduce == "assign":
        steps_for = _steps(device, plan, _assigner)
    else:
        steps_for = _steps(device, plan, functools.partial(_reducer, from_zero=from_zero))

    def run(x: Any, index: Any, updates: Any, y: Any) -> None:
        table = y if _is_addressable(device, y) else _row_major(device, y)
        locate, work = steps_for(table.strides)
        targets = locate(index)
        if table is not x:
            device.copy(table, None if from_zero else x)
        if table.size and updates.size:
            work(targets, table, updates)
        if table is not y:
            device.copy(y, table)

    return run


def scatter_grad(device: GpuDevice, plan: ScatterPlan, dtype: str) -> Run:
    worker = {"add": _gatherer, "assign": _assigner}.get(plan.reduce, _reducer)
    steps_for = _steps(device, plan, functools.partial(worker, gradient=True))

    def run(*arrays: Any) -> None:
        *_, index, updates, dy, dx, dupdates = arrays
        locate, work = steps_for(dx.strides)
        targets = locate(index)
        device.copy(dx, dy)
        if not dx.size:
            device.copy(dupdates, None)
        elif dupdates.size and worker is _reducer:
            values = (None, None) if plan.reduce == "mean" else (updates, arrays[0])
            work(targets, dx, *values, dy, dupdates)
        elif dupdates.size:
            work(targets, dx, dupdates)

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


def _row_major(device: GpuDevice, like: Any) -> Any:
    return device.empty(ArraySpec(like.shape, like.dtype.name), like)


def _steps(
    device: GpuDevice, plan: ScatterPlan, worker: Callable[[GpuDevice, Launcher], Run]
) -> Callable[[tuple[int, ...]], Steps]:
    """The steps for a table of given strides, which the plan does not know."""

    @functools.lru_cache(maxsize=4)
    def steps_for(strides: tuple[int, ...]) -> Steps:
        itemsize = numpy_dtype(plan.dtype).itemsize
        launcher = Launcher(plan, [stride // itemsize for stride in strides])
        return Steps(functools.partial(_locate, device, launcher), worker(device, launcher))

    return steps_for


def _locate(device: GpuDevice, launcher: Launcher, index: Any) -> Any:
    if not launcher.padded:
        return None
    targets = device.scratch(launcher.padded, launcher.index, index)
    flag = device.zeros(1, "int32", index) if launcher.plan.check_indices else None
    device.run(launcher.locate, (targets, index, flag))
    if flag is not None and device.read_flag(flag):
        raise launcher.plan.stray_entry(device.to_numpy(index))
    return targets


def _gatherer(device: GpuDevice, launcher: Launcher, gradient: bool = False) -> Run:
    move = launcher.move(reads=True)
    return lambda *arrays: device.run(move, arrays)


def _assigner(device: GpuDevice, launcher: Launcher, gradient: bool = False) -> Run:
    """In the gradient, the winner takes its row of dy and leaves zeros."""
    move = launcher.move(reads=gradient, clears=gradient)

    def work(targets: Any, table: Any, dense: Any) -> None:
        words = device.zeros(launcher.board.words, launcher.index, table)
        for launch in launcher.drop_losers:
            device.run(launch, (targets, words))
        device.run(move, (targets, table, dense))

    return work


def _reducer(
    device: GpuDevice, launcher: Launcher, gradient: bool = False, from_zero: bool = False
) -> Run:
    plan = launcher.plan
    runs = launcher.runs(plan.reduction(gradient), device.order_dtype(launcher.index), from_zero)

    def work(
        targets: Any, y: Any, updates: Any, x: Any = None, dy: Any = None, dupdates: Any = None
    ) -> None:
        keys, order = device.sort(targets, plan.rows.bit_length())
        fragments = device.scratch(*runs.scratch, y)
        for launch in runs.launches:
            device.run(launch, (keys, order, fragments, y, updates, x, dy, dupdates))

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
        register_kernel(_op, _name, _dtypes, limits=_limits)(functools.partial(_build, _device))
