"""Scatter and gather: for each cell, the list of the values that reach it."""

import collections
import functools
import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Position = tuple[int, ...]

SCATTERS = ("scatter_nd", "scatter_nd_add", "index_add", "put_along_axis")
GATHERS = ("gather_nd", "index_select", "take_along_axis")


class Naming(NamedTuple):
    """The shape of the updates, and in their order, pairs of (cell of x, position in updates)."""

    shape: Position
    links: list[tuple[Position, Position]]


def _values(array: Any) -> Array:
    """Floats as float64. A shape stands for an array whose values do not matter."""
    if isinstance(array, tuple | list):
        return np.zeros(array)
    return np.array(array, None if array.dtype.kind in "iub" else np.float64)


def _by_coordinates(shape: Position, index: Array, batch_dims: int) -> Naming:
    sizes, links = shape[batch_dims : batch_dims + index.shape[-1]], []
    for entry in np.ndindex(index.shape[:-1]):
        named = index[entry].tolist()
        if all(-size <= place < size for place, size in zip(named, sizes, strict=True)):
            row = (*entry[:batch_dims], *(p % size for p, size in zip(named, sizes, strict=True)))
            links += [(row + column, entry + column) for column in np.ndindex(shape[len(row) :])]
    return Naming(index.shape[:-1] + shape[batch_dims + len(sizes) :], links)


def _along(shape: Position, index: Array, axis: int) -> Naming:
    axis %= len(shape)
    if index.ndim < len(shape):
        index = index.reshape([len(index) if other == axis else 1 for other in range(len(shape))])
    named, size, links = (*shape[:axis], index.shape[axis], *shape[axis + 1 :]), shape[axis], []
    for place, position in np.ndenumerate(np.broadcast_to(index, named)):
        if -size <= int(position) < size:
            links.append(((*place[:axis], int(position) % size, *place[axis + 1 :]), place))
    return Naming(named, links)


def _arrivals(naming: Naming) -> dict[Position, list[Position]]:
    arrivals = collections.defaultdict(list)
    for cell, update in naming.links:
        arrivals[cell].append(update)
    return arrivals


def _gather(x: Array, naming: Naming) -> Array:
    y = np.zeros(naming.shape, x.dtype)
    for cell, place in naming.links:
        y[place] = x[cell]
    return y


def _extreme(pick: Callable[..., Any], values: list[Any]) -> Any:
    return math.nan if any(value != value for value in values) else pick(values)


def _sum(values: list[Any]) -> Any:
    exact = isinstance(values[0], float) and all(map(math.isfinite, values))
    return math.fsum(values) if exact else sum(values)


def _mean(values: list[Any]) -> Any:
    if isinstance(values[0], int):
        return sum(values) // len(values)
    is_finite = all(map(math.isfinite, values))
    return float(sum(map(Fraction, values)) / len(values)) if is_finite else sum(values)


_REDUCE: dict[str, Callable[[list[Any]], Any]] = {
    "assign": lambda values: values[-1],
    "add": _sum,
    "mul": math.prod,
    "min": functools.partial(_extreme, min),
    "max": functools.partial(_extreme, max),
    "mean": _mean,
    "or": any,
    "and": all,
}


def _scatter(x: Array, naming: Naming, updates: Array, reduce: str, include_self: bool) -> Array:
    y, updates = x.copy(), np.broadcast_to(updates, naming.shape)
    for cell, places in _arrivals(naming).items():
        own = [x[cell].item()] * include_self
        result = _REDUCE[reduce](own + [updates[place].item() for place in places])
        y[cell] = np.uint64(result % 2**64).astype(y.dtype) if y.dtype.kind in "iu" else result
    return y


def _slopes(values: list[float], reduce: str) -> list[float]:
    """The derivative of the result by each of its values."""
    if reduce == "assign":
        return [0.0] * (len(values) - 1) + [1.0]
    if reduce == "mul":
        return [math.prod(values[:own] + values[own + 1 :]) for own in range(len(values))]
    if reduce in ("add", "mean"):
        return [1 if reduce == "add" else 1 / len(values)] * len(values)
    best = _REDUCE[reduce](values)
    ties = [value == best or value != value for value in values]
    return [tie / sum(ties) for tie in ties]


def _scatter_gradient(
    x: Array, naming: Naming, updates: Array, dy: Array, reduce: str, include_self: bool
) -> tuple[Array, Array]:
    dx, shares = dy.copy(), collections.defaultdict(list)
    numbers = np.broadcast_to(np.arange(updates.size).reshape(updates.shape), naming.shape)
    for cell, places in _arrivals(naming).items():
        own = [x[cell].item()] * include_self
        slopes = _slopes(own + [updates.flat[numbers[place]].item() for place in places], reduce)
        parts = [float(s * dy[cell]) if s or reduce == "mul" else 0.0 for s in slopes]
        dx[cell] = parts.pop(0) if include_self else 0
        for place, part in zip(places, parts, strict=True):
            shares[numbers[place]].append(part)
    sums = [(_sum(s) if s[1:] else s[0]) if (s := shares[n]) else 0.0 for n in range(updates.size)]
    return dx, np.array(sums).reshape(updates.shape)


def _call(
    op: str, *inputs: Any, reduce: str = "assign", include_self: bool = True, batch_dims: int = 0,
    axis: int = 0, **_: Any,
) -> Any:  # fmt: skip
    x, index, *others = (inputs[-1], *inputs) if op == "scatter_nd_add_grad" else inputs
    x, others = _values(x), list(map(_values, others))
    is_along = "_nd" not in op
    naming = (
        _along(x.shape, index, axis) if is_along else _by_coordinates(x.shape, index, batch_dims)
    )
    if op in GATHERS:
        return _gather(x, naming)
    if op.removesuffix("_grad") in GATHERS:
        return _scatter(np.zeros(x.shape), naming, others[0], "add", True)
    reduce = "add" if "add" in op else reduce.lower()
    if op in SCATTERS:
        return _scatter(x, naming, others[0], reduce, bool(include_self))
    return _scatter_gradient(x, naming, others[0], others[1], reduce, bool(include_self))


BY_OP = {
    op: functools.partial(_call, op)
    for forward in SCATTERS + GATHERS
    for op in (forward, f"{forward}_grad")
}
