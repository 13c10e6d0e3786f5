"""Scatter and gather: for each cell, the list of the values that reach it."""

import collections
import functools
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Position = tuple[int, ...]


def _values(array: Any) -> Array:
    """Floats as float64. A shape stands for an array whose values do not matter."""
    if isinstance(array, tuple | list):
        return np.zeros(array)
    return np.array(array, None if array.dtype.kind in "iub" else np.float64)


def _links(shape: Position, index: Array, batch_dims: int) -> Iterator[tuple[Position, Position]]:
    """Each cell of x that the index names, with its place among the updates, in their order."""
    sizes = shape[batch_dims : batch_dims + index.shape[-1]]
    for entry in np.ndindex(index.shape[:-1]):
        named = index[entry].tolist()
        if all(-size <= place < size for place, size in zip(named, sizes, strict=True)):
            row = (*entry[:batch_dims], *(p % size for p, size in zip(named, sizes, strict=True)))
            for column in np.ndindex(shape[len(row) :]):
                yield row + column, entry + column


def _arrivals(shape: Position, index: Array, batch_dims: int = 0) -> dict[Position, list[Position]]:
    arrivals = collections.defaultdict(list)
    for cell, update in _links(shape, index, batch_dims):
        arrivals[cell].append(update)
    return arrivals


def _gather(x: Array, index: Array, batch_dims: int) -> Array:
    x = _values(x)
    y = np.zeros(index.shape[:-1] + x.shape[batch_dims + index.shape[-1] :], x.dtype)
    for cell, place in _links(x.shape, index, batch_dims):
        y[place] = x[cell]
    return y


def _extreme(pick: Callable[..., Any], values: list[Any]) -> Any:
    return math.nan if any(value != value for value in values) else pick(values)


def _sum(values: list[Any]) -> Any:
    exact = isinstance(values[0], float) and all(map(math.isfinite, values))
    return math.fsum(values) if exact else sum(values)


def _mean(values: list[Any]) -> Any:
    return _sum(values) // len(values) if isinstance(values[0], int) else _sum(values) / len(values)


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


def _scatter(x: Array, index: Array, updates: Array, reduce: str, batch_dims: int = 0) -> Array:
    y, updates = _values(x), _values(updates)
    for cell, places in _arrivals(y.shape, index, batch_dims).items():
        result = _REDUCE[reduce]([y[cell].item(), *(updates[place].item() for place in places)])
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
    x: Array, index: Array, updates: Array, dy: Array, reduce: str
) -> tuple[Array, Array]:
    dx, dupdates = dy.copy(), np.zeros(updates.shape)
    for cell, places in _arrivals(x.shape, index).items():
        slopes = _slopes([x[cell].item(), *(updates[place].item() for place in places)], reduce)
        dx[cell], *shares = (s * dy[cell] if s or reduce == "mul" else 0 for s in slopes)
        for place, share in zip(places, shares, strict=True):
            dupdates[place] = share
    return dx, dupdates


def _call(op: str, *inputs: Any, reduce: str = "assign", batch_dims: int = 0, **_: Any) -> Any:
    if op == "gather_nd":
        return _gather(inputs[0], inputs[1], batch_dims)
    if op == "gather_nd_grad":
        x, index, dy = inputs
        return _scatter(np.zeros(getattr(x, "shape", x)), index, dy, "add", batch_dims)
    reduce = "add" if "add" in op else reduce.lower()
    if not op.endswith("_grad"):
        return _scatter(inputs[0], inputs[1], inputs[2], reduce)
    x, index, updates, dy = (inputs[-1], *inputs)[-4:]
    return _scatter_gradient(_values(x), index, _values(updates), _values(dy), reduce)


BY_OP = {
    op: functools.partial(_call, op)
    for forward in ("scatter_nd", "scatter_nd_add", "gather_nd")
    for op in (forward, f"{forward}_grad")
}
