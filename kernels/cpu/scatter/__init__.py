"""The scatter and gather kernels of `cpu`. Each imports Numba only when it is first built.

The compiled code takes dense tables. Of any other array it gets a copy: of the rows that the index
names, if they are few, so that the cost still follows the updates.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phi.kernels.cpu.runtime.device import CPU
from phi.kernels.cpu.runtime.threads import threads_for
from phi.kernels.scatter import Backend, register_kernels
from phi.plans.dtypes import numpy_dtype
from phi.plans.scatter import Axes, ScatterPlan
from phi.registry import ArraySpec
from phi.registry.records import Run

Array = NDArray[Any]

# Finding the named rows costs about as much as copying this many cells for each entry.
CELLS_PER_ENTRY = 16


def check(plan: ScatterPlan) -> Run:
    from phi.kernels.cpu.scatter.walk import Walk

    walk = Walk(plan)
    return lambda index: walk.count_strays(np.asarray(index))  # type: ignore[return-value]


def gather(plan: ScatterPlan) -> Run:
    from phi.kernels.cpu.scatter import passes

    move, tables, named = _for_threads(passes.gatherer, plan), *_orders(plan)

    def work(x: Array, index: Array, y: Array, is_new: bool) -> None:
        if _names_few(plan) and not tables.is_dense(x):
            few = NamedRows(plan, index)
            CPU.copy(rows := few.empty_updates(y), None)
            if few.plan.rows:
                gather(few.plan)(few.take(x), few.index, rows, True)
            return few.give_updates(y, rows)
        cells = named.room_for(y)
        move(False)(tables.flat(x), np.asarray(index), cells, is_new)
        return named.give_back(y, cells)

    return work


def scatter(plan: ScatterPlan, splits: bool = True) -> Run:
    from phi.kernels.cpu.scatter import passes
    from phi.kernels.cpu.scatter.walk import Tables

    reducer = functools.partial(passes.reducer, splits=splits)
    combine = _for_threads(passes.assigner if plan.reduce == "assign" else reducer, plan)
    (tables, named), none = _orders(plan), np.empty(0, numpy_dtype(plan.dtype))

    def work(x: Array | None, index: Array, updates: Array, y: Array, is_new: bool) -> None:
        if x is y and _names_few(plan) and not tables.is_dense(y):
            few = NamedRows(plan, index)
            if (rows := few.take(y)).size:
                scatter(few.plan, False)(rows, few.index, few.updates(updates), rows, True)
            return few.give(y, rows)
        start = None if x is None else tables.flat(x)
        cells = start if start is not None and x is y else tables.room_for(y)
        given, steps = named.stepped(updates)
        combine(x is not y)(
            np.asarray(index), Tables(start, given, cells, none, none, steps), is_new
        )
        return tables.give_back(y, cells)

    return work


def share(plan: ScatterPlan) -> Run:
    from phi.kernels.cpu.scatter import passes
    from phi.kernels.cpu.scatter.walk import NO_STEPS, Tables

    build = passes.assigner if plan.reduce == "assign" else passes.reducer
    spread = _for_threads(functools.partial(build, gradient=True), plan)
    tables, named = _orders(plan)

    def work(x: Any, index: Array, updates: Any, dy: Array, dx: Any, dupdates: Any) -> None:
        start = tables.flat(dy)
        own = start[:0] if dx is None else tables.room_for(dx)
        shares = start[:0] if dupdates is None else named.room_for(dupdates)
        # A mean only counts its values, so any will do.
        given, steps = (start, NO_STEPS) if updates is None else named.stepped(updates)
        values = start if x is None else tables.flat(x)
        spread(dx is not None)(
            np.asarray(index), Tables(start, given, own, values, shares, steps), False
        )
        for order, result, cells in ((tables, dx, own), (named, dupdates, shares)):
            if result is not None:
                order.give_back(result, cells)

    return work


def _for_threads(build: Callable[..., Run], plan: ScatterPlan) -> Callable[[bool], Run]:
    """The pass for as many threads as are worth it at the time, for a call that `fills` or not."""
    from phi.kernels.cpu.scatter.method import cost_of

    built = functools.cache(functools.partial(build, plan))
    costs = {fills: cost_of(plan, fills) for fills in (False, True)}
    return lambda fills: built(threads_for(costs[fills]))


class Order:
    """Brings arrays of one shape to the order of batches, layers, rows and columns, and back."""

    def __init__(self, axes: Axes, shape: tuple[int, ...]) -> None:
        self.axes, self.extent = axes, axes.sizes(shape)
        self.order = [axis for group in axes for axis in group]
        long = [axis for axis in self.order if shape[axis] != 1]
        self.is_natural = long == sorted(long)

    def is_dense(self, array: Array) -> bool:
        flags = (array if self.is_natural else self._turned(array)).flags
        return flags.c_contiguous and flags.aligned and array.dtype.isnative

    def flat(self, array: Array) -> Array:
        """It is a copy only if the array is not dense in this order."""
        if not self.is_dense(array):
            return CPU.row_major(self._turned(array)).ravel()  # type: ignore[no-any-return]
        return np.asarray(array).ravel() if self.is_natural else self._turned(array).ravel()

    def room_for(self, result: Array) -> Array:
        return self.flat(result) if self.is_dense(result) else np.empty(result.size, result.dtype)

    def give_back(self, result: Array, cells: Any) -> None:
        if not self.is_dense(result):
            turned = self._turned(result)
            CPU.copy(turned, cells.reshape(turned.shape))

    def stepped(self, updates: Array) -> tuple[Array, tuple[int, int, int]]:
        """Flat, with the strides of batches, layers and rows. What only repeats is not copied."""
        _, layers, rows, columns = self.extent
        if self.is_dense(updates):
            return self.flat(updates), (layers * rows * columns, rows * columns, columns)
        repeats = [not any(updates.strides[axis] for axis in group) for group in self.axes[:3]]
        cut = [
            axis for group, cuts in zip(self.axes, repeats, strict=False) if cuts for axis in group
        ]
        kept = np.asarray(updates)[
            (*(slice(1 if a in cut else None) for a in range(updates.ndim)), ...)
        ]
        _, layers, rows, columns = self.axes.sizes(kept.shape)
        steps = layers * rows * columns, rows * columns, columns
        batch, layer, row = (0 if cuts else step for cuts, step in zip(repeats, steps, strict=True))
        return self.flat(kept), (batch, layer, row)

    def _turned(self, array: Array) -> Array:
        return np.asarray(array).transpose(self.order)


def _orders(plan: ScatterPlan) -> tuple[Order, Order]:
    return Order(plan.table_axes, plan.shape), Order(plan.named_axes, plan.named_shape)


def _names_few(plan: ScatterPlan) -> bool:
    return plan.rows * plan.width > plan.count * (plan.width + CELLS_PER_ENTRY)


class NamedRows:
    """The rows that an index names, as a table of their own, with its `plan` and `index`."""

    def __init__(self, plan: ScatterPlan, index: Array) -> None:
        from phi.kernels.cpu.scatter.walk import Walk

        walk = Walk(plan)
        targets = np.empty((plan.table.batches, plan.per_batch), walk.word)
        walk.count_strays(np.asarray(index), targets.ravel())
        firsts = np.arange(plan.table.batches)[:, None] * plan.table.rows
        numbers = np.where(targets < plan.table.rows, targets + firsts, plan.rows)
        named, renumbered = np.unique(numbers, return_inverse=True)
        named = named[named < plan.rows]  # a skipped entry keeps the number after the last
        lead = plan.table_axes.batches + plan.table_axes.rows
        self.where = np.unravel_index(named, [plan.shape[axis] for axis in lead])
        self.orders = [
            (*a.batches, *a.rows, *a.layers, *a.columns) for a in (plan.table_axes, plan.named_axes)
        ]
        self.index, shape = renumbered.reshape(-1, 1), (len(named), plan.width)
        self.plan = ScatterPlan(
            outputs=(ArraySpec(shape, plan.dtype),),
            shape=shape,
            index=ArraySpec(self.index.shape, self.index.dtype.name),
            reduce=plan.reduce,
            include_self=plan.include_self,
            check_indices=False,
        )

    def take(self, table: Array) -> Array:
        return np.asarray(table).transpose(self.orders[0])[self.where].reshape(self.plan.shape)

    def give(self, table: Array, rows: Array) -> None:
        turned = np.asarray(table).transpose(self.orders[0])
        turned[self.where] = rows.reshape(len(rows), *turned.shape[len(self.where) :])

    def updates(self, updates: Array) -> Array:
        return np.asarray(updates).transpose(self.orders[1]).reshape(self.plan.named_shape)

    def empty_updates(self, like: Array) -> Array:
        return np.empty(self.plan.named_shape, like.dtype)

    def give_updates(self, result: Array, rows: Array) -> None:
        turned = np.asarray(result).transpose(self.orders[1])
        turned[...] = rows.reshape(turned.shape)


register_kernels("cpu", Backend(CPU, check, gather, scatter, share))
