"""The compiled code takes dense tables. Of any other array it gets a copy.

If the index names few rows, only those are copied, so that the cost still follows the updates.
"""

import math
import operator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phi.kernels.cpu.runtime.device import CPU
from phi.kernels.strided import dense_strides
from phi.plans.scatter import Axes, ScatterPlan, Shape
from phi.registry import ArraySpec

Array = NDArray[Any]

# Finding the named rows costs about as much as copying this many cells for each entry.
CELLS_PER_ENTRY = 16


def groups_of(axes: Axes) -> list[Shape]:
    """The layers outside the batches, the batches, the other layers, the rows and the columns."""
    outer = tuple(axis for axis in axes.layers if axis < min(axes.batches, default=0))
    return [outer, axes.batches, axes.layers[len(outer) :], axes.rows, axes.columns]


class Order:
    """Brings arrays of one shape to the order of `groups_of`, and back."""

    def __init__(self, axes: Axes, shape: Shape) -> None:
        self.groups = groups_of(axes)
        self.order = [axis for group in self.groups for axis in group]
        long = [axis for axis in self.order if shape[axis] != 1]
        self.is_natural, self.steps = long == sorted(long), self._steps(shape)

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

    def stepped(self, updates: Array) -> tuple[Array, Shape]:
        """Flat, with the strides of all groups but the columns. What only repeats is not copied."""
        if self.is_dense(updates):
            return self.flat(updates), self.steps
        shape, moves = list(updates.shape), []
        for group in self.groups[:-1]:
            moves.append(any(updates.strides[axis] for axis in group))
            for axis in () if moves[-1] else group:
                shape[axis] = 1
        kept = CPU.view(np.asarray(updates), tuple(shape), updates.strides)
        return self.flat(kept), tuple(map(operator.mul, self._steps(kept.shape), moves))

    def _steps(self, shape: Shape) -> Shape:
        sizes = [math.prod(shape[axis] for axis in group) for group in self.groups]
        return dense_strides(sizes, 1, range(len(sizes)))[:-1]

    def _turned(self, array: Array) -> Array:
        return np.asarray(array).transpose(self.order)


def orders_of(plan: ScatterPlan) -> tuple[Order, Order]:
    return Order(plan.table_axes, plan.shape), Order(plan.named_axes, plan.named_shape)


def names_few(plan: ScatterPlan) -> bool:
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
