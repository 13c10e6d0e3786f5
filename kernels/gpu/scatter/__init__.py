"""The scatter and gather kernels of `cuda` and `opencl`.

A scatter goes by tiles where `tiling.py` says so. Otherwise it sorts its entries, or if it only
assigns, finds their winners. A plan knows no strides, so launches are made as those are met.
"""

import functools
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from phi.kernels.gpu.runtime.cuda import CUDA
from phi.kernels.gpu.runtime.device import GpuDevice, Room
from phi.kernels.gpu.runtime.opencl import OPENCL
from phi.kernels.gpu.scatter import links
from phi.kernels.gpu.scatter.links import Strides
from phi.kernels.gpu.scatter.rows import Rows
from phi.kernels.gpu.scatter.tiles import Layouts, Tiles
from phi.kernels.gpu.scatter.tiling import tiling_for
from phi.kernels.scatter import Backend, register_kernels
from phi.plans.dtypes import numpy_dtype
from phi.plans.scatter import ScatterPlan
from phi.registry.records import Run

ByteStrides = tuple[int, ...]
Locator = Callable[[Any, Any, bool], tuple[Any, AbstractContextManager[None]]]

# A call that waits for its last launch leaves the GPU idle. From MANY_TERMS terms on, it costs less
# to check the index first, if that has at most QUICK_INDEX bytes.
MANY_TERMS, QUICK_INDEX = 1 << 22, 64 << 20
LARGE_TABLE = 8 << 20  # bytes


class Watch:
    """The flag that a stray entry raises, if the plan checks."""

    def __init__(self, device: GpuDevice, plan: ScatterPlan) -> None:
        self.device, self.plan = device, plan
        is_quick = plan.index.size * numpy_dtype(plan.index.dtype).itemsize <= QUICK_INDEX
        self.checks_first = is_quick and plan.count * plan.width >= MANY_TERMS

    def flag(self, like: Any) -> Any:
        return self.device.zeros(1, "uint32", like) if self.plan.check_indices else None

    def _fault(self, index: Any) -> Exception:
        return self.plan.stray_entry(self.device.to_numpy(index))

    def guarded(self, flag: Any, index: Any, is_new: bool) -> AbstractContextManager[None]:
        fault = functools.partial(self._fault, index)
        return self.device.guarded(flag if self.plan.check_indices else None, fault, is_new)

    def wait(self, flag: Any, index: Any) -> None:
        if self.plan.check_indices and self.device.read_flag(flag):
            raise self._fault(index)

    @functools.cached_property
    def _locate(self) -> Any:
        return links.locate(self.plan)

    def _checked(self, index: Any) -> Any:
        self.device.run(self._locate, (index, None, flag := self.flag(index)))
        return flag

    def check(self, index: Any) -> None:
        """Checks the index in a pass of its own."""
        self.wait(self._checked(index), index)

    def around(self, work: Callable[[Any], None], index: Any, is_new: bool) -> None:
        """Runs `work(flag)`, which checks the index as it writes, and raises for a stray entry."""
        if self.plan.check_indices and (self.checks_first or not is_new):
            with self.guarded(flag := self._checked(index), index, is_new):
                work(flag)
        else:
            work(flag := self.flag(index))
            self.wait(flag, index)


def check(device: GpuDevice, plan: ScatterPlan) -> Run:
    return Watch(device, plan).check


def gather(device: GpuDevice, plan: ScatterPlan) -> Run:
    watch = Watch(device, plan)
    launch_for = functools.lru_cache(4)(lambda x: links.gather(plan, _in_cells(plan, x)))

    def work(x: Any, index: Any, y: Any, is_new: bool) -> None:
        x = _addressable(device, x)
        watch.around(
            lambda flag: device.run(launch_for(x.strides), (y, x, index, flag)), index, is_new
        )

    return work


def scatter(device: GpuDevice, plan: ScatterPlan) -> Run:
    @functools.lru_cache(maxsize=4)
    def method_for(room: Room, x: Any, updates: ByteStrides, y: ByteStrides, in_place: bool) -> Run:
        start = None if x is None else _in_cells(plan, x)
        layouts = Layouts(start, _in_cells(plan, updates), _in_cells(plan, y), in_place)
        if cut := tiling_for(plan, room):
            return _by_tiles(device, Tiles(plan, cut, room, layouts))
        rows = Rows(plan, layouts.y, layouts.updates)
        return (
            _assigner(device, rows) if plan.reduce == "assign" else _reducer(device, rows, layouts)
        )

    def work(x: Any, index: Any, updates: Any, y: Any, is_new: bool) -> None:
        start = None if x is None else _addressable(device, x)
        table: Any = start if x is y else y
        updates = _addressable(device, updates)
        strides = None if start is None else start.strides, updates.strides, table.strides
        method_for(device.room(y), *strides, x is y)(start, index, updates, table, is_new)
        if table is not y:
            device.copy(y, table)

    return work


def share(device: GpuDevice, plan: ScatterPlan) -> Run:
    @functools.lru_cache(maxsize=4)
    def method_for(table: ByteStrides, updates: ByteStrides | None) -> Run:
        rows = Rows(
            plan, _in_cells(plan, table), None if updates is None else _in_cells(plan, updates)
        )
        return _claimer(device, rows) if plan.reduce == "assign" else _sharer(device, rows)

    def work(x: Any, index: Any, updates: Any, dy: Any, dx: Any, dupdates: Any) -> None:
        table = dy if dx is None else dx  # with no dx, the kernels only read it
        method = method_for(table.strides, None if updates is None else updates.strides)
        method(x, index, updates, dy, table, dupdates)

    return work


def _by_tiles(device: GpuDevice, tiles: Tiles) -> Run:
    watch = Watch(device, tiles.plan)

    def scanning(x: Any, index: Any, updates: Any, y: Any, is_new: bool) -> None:
        reduce = functools.partial(tiles.reduce, device, x, index, updates, y)
        watch.around(lambda flag: reduce(flag, None, None), index, is_new)

    def listing(x: Any, index: Any, updates: Any, y: Any, is_new: bool) -> None:
        lists = tiles.group(device, index, updates)
        with watch.guarded(lists[0], index, is_new):
            tiles.reduce(device, x, index, updates, y, *lists)

    return listing if tiles.cut.listed else scanning


def _locator(device: GpuDevice, rows: Rows) -> Locator:
    """A function that gives an index's targets, and the guard for the launches that then write."""
    watch = Watch(device, rows.plan)

    def locate(index: Any, like: Any, is_new: bool) -> tuple[Any, AbstractContextManager[None]]:
        targets, flag = device.scratch(rows.padded, rows.index, like), watch.flag(like)
        device.run(rows.locate, (index, targets, flag))
        return targets, watch.guarded(flag, index, is_new)

    return locate


def _winners(device: GpuDevice, rows: Rows, targets: Any) -> Any:
    words = device.zeros(rows.board.words, rows.index, targets)
    for launch in rows.drop_losers:
        device.run(launch, (targets, words))
    return targets


def _assigner(device: GpuDevice, rows: Rows) -> Run:
    locate, move = _locator(device, rows), rows.move(reads=False)

    def work(x: Any, index: Any, updates: Any, y: Any, is_new: bool) -> None:
        targets, guard = locate(index, y, is_new)
        _winners(device, rows, targets)  # before any wait, so that the GPU has work meanwhile
        with guard:
            _fill(device, y, x)
            device.run(move, (targets, y, updates))

    return work


def _claimer(device: GpuDevice, rows: Rows) -> Run:
    """The gradient of assigning: a winner takes its row of dy, and leaves zeros."""
    locate, move = _locator(device, rows), rows.move(rows.plan.wants_dupdates, rows.plan.wants_dx)

    def work(x: None, index: Any, updates: None, dy: Any, dx: Any, dupdates: Any) -> None:
        targets, guard = locate(index, dy, False)
        _winners(device, rows, targets)
        with guard:
            _fill(device, dx, dy)
            device.run(move, (targets, dx, dupdates))

    return work


def _reducer(device: GpuDevice, rows: Rows, layouts: Layouts) -> Run:
    plan, carries, from_zero = rows.plan, rows.may_carry, layouts.x is None
    # To look for a row costs less than to copy it only if it is wide, one of many, and often named.
    row_bytes = plan.table.columns * numpy_dtype(plan.dtype).itemsize
    looks = row_bytes >= 128 and plan.rows * row_bytes >= LARGE_TABLE and plan.count >= plan.rows
    is_alike = (from_zero or layouts.x == layouts.y) and not layouts.in_place
    copy_unnamed = rows.copy_unnamed(from_zero) if looks and is_alike else None
    segments = rows.segments(plan.reduction(), carries, from_zero, in_place=not copy_unnamed)
    locate, sorter = _locator(device, rows), rows.sorter(carries)

    def work(x: Any, index: Any, updates: Any, y: Any, is_new: bool) -> None:
        targets, guard = locate(index, y, is_new)
        keys, cargo = sorter(device, targets, updates if carries else None)
        order, values = (None, cargo) if carries else (cargo, updates)
        fragments, start = device.scratch(*segments.scratch, y), x if copy_unnamed else None
        with guard:
            if copy_unnamed:
                device.run(copy_unnamed, (keys, y, x))
            else:
                _fill(device, y, x)
            for launch in segments.launches:
                device.run(launch, (keys, order, fragments, y, values, start, None, None))

    return work


def _sharer(device: GpuDevice, rows: Rows) -> Run:
    """The gradient of a reduction other than a sum."""
    segments = rows.segments(rows.plan.reduction(gradient=True), carries=False)
    locate, sorter = _locator(device, rows), rows.sorter(carries=False)

    def work(x: Any, index: Any, updates: Any, dy: Any, dx: Any, dupdates: Any) -> None:
        targets, guard = locate(index, dy, False)
        keys, order = sorter(device, targets)
        fragments = device.scratch(*segments.scratch, dx)
        with guard:
            _fill(device, dx, dy)
            for launch in segments.launches:
                device.run(launch, (keys, order, fragments, dx, updates, x, dy, dupdates))

    return work


def _in_cells(plan: ScatterPlan, strides: ByteStrides) -> Strides:
    itemsize = numpy_dtype(plan.dtype).itemsize
    return tuple(stride // itemsize for stride in strides)


def _addressable(device: GpuDevice, array: Any) -> Any:
    """A copy, unless all its cells lie on multiples of their size, in the native byte order."""
    offsets, itemsize = (device.alignment(array), *array.strides), array.dtype.itemsize
    is_fine = array.dtype.isnative and not any(offset % itemsize for offset in offsets)
    return array if is_fine else device.row_major(array)


def _fill(device: GpuDevice, table: Any, start: Any) -> None:
    """Make the table a copy of `start`, or zeros for None."""
    if table is not start:
        device.copy(table, start)


for _name, _device in (("cuda", CUDA), ("opencl", OPENCL)):
    _builders = (functools.partial(build, _device) for build in (check, gather, scatter, share))
    register_kernels(_name, Backend(_device, *_builders))
