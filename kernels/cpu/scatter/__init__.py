"""The scatter and gather kernels of `cpu`. Each imports Numba only when it is first built.

The compiled code takes dense tables. Of any other array, it gets a copy of the rows that the index
names, so that the cost still follows the updates.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phi.kernels.cpu.runtime.device import CPU
from phi.plans.dtypes import ALL_DTYPES, FLOATS, NUMBERS, numpy_dtype
from phi.plans.scatter import ScatterPlan, exact_mean_limit
from phi.registry import register_kernel
from phi.registry.records import Run

Array = NDArray[Any]

# Finding the named rows costs about as much as copying this many cells for each entry.
CELLS_PER_ENTRY = 16


@register_kernel("scatter_nd", "cpu", ALL_DTYPES, limits=exact_mean_limit)
@register_kernel("scatter_nd_add", "cpu", NUMBERS)
def scatter(plan: ScatterPlan, dtype: str) -> Run:
    from phi.kernels.cpu.scatter import passes

    locate = passes.locator(plan)
    combine = (passes.assigner if plan.reduce == "assign" else passes.reducer)(plan, gradient=False)

    def run(x: Array | None, index: Array, updates: Array, y: Array) -> None:
        updates = _table(updates, plan.count, plan)
        _update(plan, lambda *tables: combine(*tables, updates), locate(index), x, y)

    return run


@register_kernel(["scatter_nd_grad", "scatter_nd_add_grad"], "cpu", FLOATS, skips_unwanted=True)
def scatter_grad(plan: ScatterPlan, dtype: str) -> Run:
    from phi.kernels.cpu.scatter import passes

    locate = passes.locator(plan)
    # An update's gradient is then just its row of dy.
    gathers = plan.reduce == "add" or (plan.reduce == "assign" and not plan.wants_dx)
    if gathers:
        gather = passes.gatherer(plan)
    else:
        spread = (passes.assigner if plan.reduce == "assign" else passes.reducer)(plan, True)

    def run(*arrays: Any) -> None:
        *_, index, updates, dy, dx, dupdates = arrays
        targets = locate(index) if plan.needs_targets else index
        # A table with no rows tells the compiled code that it is not wanted.
        rows = plan.count if plan.wants_dupdates else 0
        dupdates = _table(dupdates if rows else np.empty(0), rows, plan)
        if gathers:
            if dx is not None:
                CPU.copy(dx, dy)
            targets = targets if plan.reduce == "add" else _winners(targets, plan.rows)
            _gather(plan, gather, targets, dy, dupdates)
            return
        if len(dupdates) and not plan.check_indices:
            dupdates[targets == plan.rows] = 0
        if plan.reduce == "assign":
            _update(plan, lambda *tables: spread(*tables, dupdates), targets, dy, dx)
            return
        x = arrays[0]
        if plan.reduce == "mean":  # which only counts its values, so any of their shape will do
            x, updates = dy, dupdates if rows else np.empty((plan.count, plan.width), dy.dtype)
        values = _table(updates, plan.count, plan)
        _update(plan, lambda *t: spread(*t[:-1], values, dupdates, t[-1]), targets, dy, dx, x)

    return run


@register_kernel("gather_nd", "cpu", ALL_DTYPES)
def gather(plan: ScatterPlan, dtype: str) -> Run:
    from phi.kernels.cpu.scatter import passes

    locate, move = passes.locator(plan), passes.gatherer(plan)
    return lambda x, index, y: _gather(plan, move, locate(index), x, _table(y, plan.count, plan))


@register_kernel("gather_nd_grad", "cpu", FLOATS)
def gather_grad(plan: ScatterPlan, dtype: str) -> Run:
    add = scatter(plan, dtype)
    return lambda x, index, dy, dx: add(None, index, dy, dx)


def _table(array: Array, rows: int, plan: ScatterPlan) -> Array:
    """The array as a dense table. It is a copy only if the array is not dense and row-major."""
    dense = np.asarray(array, numpy_dtype(plan.dtype), order="C")
    return (dense if dense.flags.aligned else dense.copy()).reshape(rows, plan.width)


def _is_table(array: Array) -> bool:
    return array.flags.c_contiguous and array.flags.aligned and array.dtype.isnative


def _gather(
    plan: ScatterPlan, move: Callable[..., None], targets: Array, x: Array, y: Array
) -> None:
    if y.size:
        where, rows, targets = _named_rows(plan, targets, _is_table(x))
        move(targets, _table(np.asarray(x)[where], rows, plan), y)


def _winners(targets: Array, rows: int) -> Array:
    """The targets, with all but the last of equal ones skipped. It touches only the named rows."""
    last, entries = np.empty(rows + 1, targets.dtype), np.arange(len(targets), dtype=targets.dtype)
    last[targets] = entries
    return np.where(last[targets] == entries, targets, rows)


def _update(
    plan: ScatterPlan, work: Callable[..., None], targets: Array, start: Any, y: Array | None,
    *others: Array,
) -> None:  # fmt: skip
    """Make `y` a copy of `start`, or zeros, and let `work` change its named rows.

    `work` gets the targets, and tables of `start`, `y` and `others`, which are laid out as `y` is.
    With no `y`, it gets `start` in its place, and must only read it.
    """
    is_wanted, y = y is not None, start if y is None else y
    if not y.size:
        return
    if start is not None and start is not y and not (_is_table(start) and _is_table(y)):
        CPU.copy(y, start)
        start = y
    if start is None and not _is_table(y):
        y[...], start = 0, y
    where, rows, targets = _named_rows(plan, targets, _is_table(y))
    table, *more = (_table(np.asarray(array)[where], rows, plan) for array in (y, *others))
    if rows:
        first = table if start is y else None if start is None else _table(start, rows, plan)
        work(targets, first, table, *more)
    if is_wanted and not _is_table(y):
        shape = y.shape if where is ... else (rows, *y.shape[plan.lead :])
        np.asarray(y)[where] = table.reshape(shape)


def _named_rows(plan: ScatterPlan, targets: Array, is_table: bool) -> tuple[Any, int, Array]:
    """Which rows to work on, as a NumPy index; how many they are; and the targets among them."""
    few = plan.rows * plan.width <= plan.count * (plan.width + CELLS_PER_ENTRY)
    if is_table or few or not plan.lead:
        return ..., plan.rows, targets
    named, renumbered = np.unique(targets, return_inverse=True)
    named = named[named < plan.rows]  # a skipped entry keeps the number after the last
    where = np.unravel_index(named, plan.shape[: plan.lead])
    return where, len(named), renumbered.astype(targets.dtype)
