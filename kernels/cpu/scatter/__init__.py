"""The scatter and gather kernels of `cpu`. They import the compiler only when first built."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phi.kernels.cpu.runtime.device import CPU
from phi.kernels.cpu.runtime.threads import threads_for
from phi.kernels.cpu.scatter.orders import NamedRows, names_few, orders_of
from phi.kernels.scatter import Backend, register_kernels
from phi.plans.dtypes import numpy_dtype
from phi.plans.scatter import ScatterPlan
from phi.registry.records import Run

Array = NDArray[Any]


def check(plan: ScatterPlan) -> Run:
    from phi.kernels.cpu.scatter.walk import Walk

    walk = Walk(plan)
    return lambda index: walk.count_strays(np.asarray(index))  # type: ignore[return-value]


def gather(plan: ScatterPlan) -> Run:
    from phi.kernels.cpu.scatter import passes

    move, tables, named = _for_threads(passes.gatherer, plan), *orders_of(plan)

    def work(x: Array, index: Array, y: Array, is_new: bool) -> None:
        if names_few(plan) and not tables.is_dense(x):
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
    (tables, named), none = orders_of(plan), np.empty(0, numpy_dtype(plan.dtype))

    def work(x: Array | None, index: Array, updates: Array, y: Array, is_new: bool) -> None:
        if x is y and names_few(plan) and not tables.is_dense(y):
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
    tables, named = orders_of(plan)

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


register_kernels("cpu", Backend(CPU, check, gather, scatter, share))
