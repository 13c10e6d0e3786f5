"""Pooling: for each window, the list of its cells."""

import itertools
import math
from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Window = tuple[list[int], int]  # the real cells, and how many cells lie inside the padded input


def axis_windows(n: int, axis: int, rank: int, given: dict[str, Any]) -> list[Window]:
    """The windows along one axis of `n` cells."""

    def setting(name: str, default: int) -> int:
        value = given.get(name)
        return default if value is None else int(np.broadcast_to(value, rank)[axis] or 0)

    kernel = setting("kernel_size", 1) or n
    if given.get("global_pooling") or given.get("adaptive"):
        m = 1 if given.get("global_pooling") else kernel
        spans = [range(i * n // m, -(-(i + 1) * n // m)) for i in range(m)]
        return [(list(cells), len(cells)) for cells in spans]

    stride, dilation = setting("strides", kernel), setting("dilations", 1)
    span = dilation * (kernel - 1) + 1
    paddings = np.ravel(given.get("paddings", 0)).tolist()
    if len(paddings) == 2 * rank:
        begin, end = paddings[2 * axis : 2 * axis + 2]
    else:
        begin = end = paddings[axis % len(paddings)]
    algorithm = given.get("padding_algorithm", "EXPLICIT").upper()
    if algorithm == "VALID":
        begin = end = 0
    if algorithm == "SAME":
        m = math.ceil(n / stride)
        total = max((m - 1) * stride + span - n, 0)
        begin, end = total // 2, total - total // 2
    else:
        slack = n + begin + end - span
        m = slack // stride + 1
        if given.get("ceil_mode") and slack % stride:
            m += bool(given.get("paddle_sizes") or m * stride - begin < n)
        if given.get("paddle_sizes"):
            m = max(m, 1)
    taps = [range(o * stride - begin, o * stride - begin + span, dilation) for o in range(m)]
    return [([i for i in t if 0 <= i < n], sum(i < n + end for i in t)) for t in taps]


def _windows(sizes: tuple[int, ...], given: dict[str, Any]) -> list[list[Window]]:
    return [axis_windows(n, axis, len(sizes), given) for axis, n in enumerate(sizes)]


def _each_window(sizes: tuple[int, ...], given: dict[str, Any]) -> Iterator[tuple[Any, Array, int]]:
    """For each window with a real cell: its index in y, its cells' offsets, and its divisor."""
    for picks in itertools.product(*map(enumerate, _windows(sizes, given))):
        cells = [cells for _, (cells, _) in picks]
        if all(cells):
            offsets = np.ravel_multi_index(np.ix_(*cells), sizes).ravel()
            padded = math.prod(padded for _, (_, padded) in picks)
            divisor = offsets.size if given.get("exclusive", True) else padded
            position = (..., *(output for output, _ in picks))
            yield position, offsets, given.get("divisor_override") or divisor


def _planes(array: Array) -> Array:
    return array.reshape(*array.shape[:2], math.prod(array.shape[2:]))


def _forward(x: Array, given: dict[str, Any]) -> tuple[Array, Array]:
    kind, p = given.get("pooling_type", "max").lower(), given.get("norm_type", 2.0)
    shape = (*x.shape[:2], *map(len, _windows(x.shape[2:], given)))
    is_float = x.dtype.kind not in "iub"
    x = x.astype(np.float64 if is_float else x.dtype.newbyteorder("="))
    lowest = -np.inf if is_float else x.dtype != bool and np.iinfo(x.dtype).min
    y = np.full(shape, lowest if kind == "max" else 0, x.dtype)
    mask = np.full(shape, -1, np.int32)
    planes = _planes(x)
    for position, offsets, divisor in _each_window(x.shape[2:], given):
        cells = planes.take(offsets, -1)  # side by side, so that NumPy sums them in pairs
        if kind == "avg":
            y[position] = (_mean if is_float else _exact_mean)(cells, divisor)
        elif kind == "lp":
            y[position] = _norm(cells, p)[0]
        else:
            last_nan = offsets.size - 1 - np.isnan(cells)[..., ::-1].argmax(-1)
            winner = np.where(np.isnan(cells).any(-1), last_nan, cells.argmax(-1))
            y[position] = np.take_along_axis(cells, winner[..., None], -1)[..., 0]
            mask[position] = offsets[winner]
    return y, mask


def _mean(cells: Array, divisor: int) -> Array:
    means = cells.sum(-1) / divisor
    return np.asarray(np.where(np.isfinite(means), means, (cells / divisor).sum(-1)))


def _norm(cells: Array, p: float) -> tuple[Array, Array]:
    """The norm, and its derivative by each cell. At p = inf, equal magnitudes share it evenly."""
    sizes = abs(cells)
    largest = sizes.max(-1, keepdims=True) if p != 1 else np.float64(1)
    ratios = np.where(sizes == largest, 1, sizes / largest)
    total = (ratios**p).sum(-1, keepdims=True)
    slopes = np.sign(cells) * ratios ** (p - 1) * total ** (1 / p - 1)
    return (largest * total ** (1 / p))[..., 0], np.where(cells == 0, 0, slopes)


def _exact_mean(cells: Array, divisor: int) -> Array:
    """The mean, in Python's unbounded integers. A half rounds to the even side."""
    limits, sums = np.iinfo(cells.dtype), cells.astype(object).sum(-1)
    means = [min(max(round(Fraction(s, divisor)), limits.min), limits.max) for s in sums.flat]
    return np.array(means, cells.dtype).reshape(sums.shape)


def _max_gradient(shape: tuple[int, ...], mask: Array, dy: Array) -> Array:
    dx = np.zeros(shape)
    where = np.nonzero(mask >= 0)
    np.add.at(_planes(dx), (*where[:2], mask[where]), dy[where].astype(np.float64))
    return dx


def _gradient(x: Any, dy: Array, given: dict[str, Any]) -> Array:
    shape = tuple(getattr(x, "shape", x))
    plain_size = tuple(map(len, _windows(shape[2:], given | {"paddle_sizes": False})))
    given = given | {"paddle_sizes": dy.shape[2:] != plain_size}
    kind, p = given.get("pooling_type", "max").lower(), given.get("norm_type", 2.0)
    if kind != "avg":
        x = np.ascontiguousarray(x, np.float64)
    if kind == "max":
        return _max_gradient(shape, _forward(x, given)[1], dy)
    dx = np.zeros(shape)
    for position, offsets, divisor in _each_window(shape[2:], given):
        gradient = dy[position][..., None]
        if kind == "avg":
            _planes(dx)[..., offsets] += gradient / divisor
        else:
            cells = _planes(x).take(offsets, -1)
            _planes(dx)[..., offsets] += np.where(cells == 0, 0, gradient * _norm(cells, p)[1])
    return dx


_BY_PATTERN: dict[str, Callable[..., Any]] = {
    "pool{}d": lambda x, **given: _forward(x, given)[0],
    "pool{}d_grad": lambda x, y, dy, **given: _gradient(x, dy.astype(np.float64), given),
    "max_pool{}d_with_index": lambda x, **given: _forward(x, given),
    "max_pool{}d_with_index_grad": lambda x, mask, dy, **given: _max_gradient(
        getattr(x, "shape", x), mask, dy
    ),
}
BY_OP = {name.format(rank): form for name, form in _BY_PATTERN.items() for rank in (1, 2, 3)}
