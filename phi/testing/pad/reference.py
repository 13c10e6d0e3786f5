"""Padding: for each output along an axis, the cell that is found by walking to its position."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def pad(x: Array, /, paddings: Any, mode: str = "constant", value: Any = 0) -> Array:
    y = x.astype(x.dtype.newbyteorder("=") if x.dtype.kind in "iub" else np.float64)
    for axis, cells in enumerate(_sources(x.shape[2:], paddings, mode), start=2):
        y = y.take([cell or 0 for cell in cells], axis)
        np.moveaxis(y, axis, 0)[[cell is None for cell in cells]] = np.array(value, x.dtype)
    return y


def pad_grad(x: Any, dy: Array, /, paddings: Any, mode: str = "constant", value: Any = 0) -> Array:
    sizes, dx = getattr(x, "shape", x)[2:], dy.astype(np.longdouble)
    for axis, cells in enumerate(_sources(sizes, paddings, mode), start=2):
        terms = np.moveaxis(dx, axis, 0)
        sums = np.zeros((sizes[axis - 2], *terms.shape[1:]), dx.dtype)
        for cell, term in zip(cells, terms, strict=True):
            if cell is not None:
                sums[cell] += term
        dx = np.moveaxis(sums, 0, axis)
    return dx.astype(np.float64)


def _sources(sizes: tuple[int, ...], paddings: Any, mode: str) -> list[list[int | None]]:
    amounts = np.ravel(paddings)
    pairs = amounts.reshape(-1, 2 if amounts.size == 2 * len(sizes) else 1)
    return [
        [_cell_at(position, size, mode.lower()) for position in range(-begin, size + end)]
        for size, (begin, end) in zip(sizes, np.broadcast_to(pairs, (len(sizes), 2)), strict=True)
    ]


def _cell_at(position: int, size: int, mode: str) -> int | None:
    while not 0 <= position < size:
        if mode == "constant":
            return None
        if mode == "replicate" or size == 1:
            return 0 if position < 0 else size - 1
        if mode == "circular":
            position += size if position < 0 else -size
        else:
            position = -position if position < 0 else 2 * (size - 1) - position
    return position
