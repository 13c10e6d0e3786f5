"""Unpooling: for each cell of the result, the last cell of x that names it."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Position = tuple[int, ...]


def _winners(indices: Array, sizes: Position) -> dict[Position, Position]:
    """For each cell of the result that is written, the last place in x that writes it."""
    return {
        (*place[:2], *map(int, np.unravel_index(int(indices[place]), sizes))): place
        for place in np.ndindex(indices.shape)
        if 0 <= int(indices[place]) < math.prod(sizes)
    }


def _unpool(x: Array, indices: Array, /, **given: Any) -> Array:
    rank, kernel = x.ndim - 2, np.asarray(given["kernel_size"])
    stride = kernel if given.get("strides") is None else np.asarray(given["strides"])
    paddings = np.ravel(given.get("paddings", 0))
    padding = paddings.reshape(rank, 2).sum(1) if len(paddings) == 2 * rank else 2 * paddings
    sizes = given.get("output_size")
    if sizes is None:
        sizes = (np.array(x.shape[2:]) - 1) * stride - padding + kernel
    dtype = x.dtype if x.dtype.kind in "iub" else np.float64
    y = np.zeros((*x.shape[:2], *np.broadcast_to(np.ravel(sizes)[-rank:], rank)), dtype)
    for cell, place in _winners(indices, y.shape[2:]).items():
        y[cell] = x[place]
    return y


def _gradient(x: Any, indices: Array, dy: Array, /, **given: Any) -> Array:
    dx = np.zeros(indices.shape)
    for cell, place in _winners(indices, dy.shape[2:]).items():
        dx[place] = dy[cell]
    return dx


_BY_PATTERN: dict[str, Callable[..., Any]] = {"unpool{}d": _unpool, "unpool{}d_grad": _gradient}
BY_OP = {name.format(rank): form for name, form in _BY_PATTERN.items() for rank in (1, 2, 3)}
