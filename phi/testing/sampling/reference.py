"""Sampling as matrices: along each axis, the weight of every cell for every position."""

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.polynomial import Polynomial
from numpy.typing import NDArray

Array = NDArray[Any]

_T = Polynomial([0, 1])
_NEAR, _FAR = Polynomial([1, 0, -2.25, 1.25]), Polynomial([3, -6, 3.75, -0.75])  # by distance
# For each mode, the weights of the cells near a position, as polynomials in its fractional part.
# The keys count cells from the one at or before the position.
_WEIGHTS = {
    "nearest": {0: Polynomial([1])},
    "bilinear": {0: 1 - _T, 1: _T},
    "bicubic": {-1: _FAR(1 + _T), 0: _NEAR(_T), 1: _NEAR(1 - _T), 2: _FAR(2 - _T)},
}


def _wide(array: Any) -> Array:
    """A shape stands for an array whose values do not matter."""
    return np.zeros(array) if isinstance(array, tuple | list) else np.asarray(array, np.float64)


def _padded(position: float, size: int, padding_mode: str, align: bool) -> tuple[float, float]:
    """The position after padding, and its derivative by the position before."""
    slope = 1.0
    if padding_mode == "reflection":
        low, span = (0, size - 1) if align else (-0.5, size)
        turns, rest = divmod(position - low, span) if span else (0, 0)
        position, slope = (low + span - rest, -1) if turns % 2 else (low + rest, 1)
    if padding_mode != "zeros" and not 0 < position < size - 1:
        return min(max(position, 0), size - 1), 0
    return position, slope


def _rows(coordinate: float, size: int, mode: str, padding_mode: str, align: bool) -> Array:
    """The weights of the cells, and their first and second derivatives by the coordinate."""
    rows, scale = np.zeros((3, size)), (size - align) / 2
    if math.isnan(coordinate) or (math.isinf(coordinate) and padding_mode == "reflection"):
        return rows + np.nan
    position = min(max((coordinate + 1) * scale - (not align) / 2, -1e300), 1e300)
    if math.isinf(coordinate):
        position = math.copysign(1e9, coordinate)
    if mode != "bicubic":  # which pads each of its cells instead
        position, slope = _padded(position, size, padding_mode, align)
        scale *= slope
    first = round(position) if mode == "nearest" else math.floor(position)
    for step, weight in _WEIGHTS[mode].items():
        cell = first + step
        if mode == "bicubic":
            cell = int(_padded(cell, size, padding_mode, align)[0])
        if 0 <= cell < size:
            rows[:, cell] += [weight.deriv(n)(position - first) * scale**n for n in range(3)]
    return rows


class _Point:
    """One position in a plane. `weights(*axes)` differentiates its weights by those axes."""

    def __init__(self, position: Array, sizes: Sequence[int], *how: Any) -> None:
        self.rows = [_rows(c, n, *how) for c, n in zip(position.tolist(), sizes[::-1], strict=True)]
        self.is_nan = any(np.isnan(rows).any() for rows in self.rows)

    def weights(self, *axes: int) -> Array:
        factors = [rows[axes.count(axis)] for axis, rows in enumerate(self.rows)]
        return np.asarray(functools.reduce(np.multiply.outer, factors[::-1]))

    def read(self, planes: Array, *axes: int) -> Array:
        return np.tensordot(planes, self.weights(*axes), len(self.rows))

    def spread(self, dy: Array, *axes: int) -> Array:
        weights = np.nan_to_num(self.weights(*axes)) * (not self.is_nan)
        return np.asarray(np.multiply.outer(dy, weights))


def _points(
    x: Array, grid: Any, mode: str = "bilinear", padding_mode: str = "zeros",
    align_corners: bool = False,
) -> Iterator[tuple[int, tuple[int, ...], tuple[Any, ...], _Point]]:  # fmt: skip
    """Each point, with its sample, its place in the grid, and that of its channels in `y`."""
    how = mode.lower(), padding_mode.lower(), bool(align_corners)
    for place in np.ndindex(grid.shape[:-1]):
        point = _Point(_wide(grid[place]), x.shape[2:], *how)
        yield place[0], place, (place[0], slice(None), *place[1:]), point


def grid_sample(x: Array, grid: Array, **given: Any) -> Array:
    is_float = x.dtype.kind not in "iub"
    x = _wide(x) if is_float else x
    y = np.zeros((*x.shape[:2], *grid.shape[1:-1]), x.dtype)
    for sample, _, channels, point in _points(x, grid, **given):
        if point.is_nan:
            y[channels] = np.nan if is_float else 0
        elif given.get("mode", "").lower() != "nearest":
            y[channels] = point.read(x[sample])
        elif point.weights().any():
            y[channels] = x[sample][:, point.weights() == 1][:, 0]
    return y


def grid_sample_grad(x: Any, grid: Array, dy: Array, **given: Any) -> tuple[Array, Array]:
    x, dy = _wide(x), _wide(dy)
    dx, dgrid = np.zeros(x.shape), np.zeros(grid.shape)
    for sample, place, channels, point in _points(x, grid, **given):
        dx[sample] += point.spread(dy[channels])
        dgrid[place] = [point.read(x[sample], a) @ dy[channels] for a in range(x.ndim - 2)]
    return dx, dgrid


def grid_sample_grad_grad(x: Any, grid: Array, *others: Array, **given: Any) -> tuple[Array, ...]:
    x, dy, ddx, ddgrid = map(_wide, (x, *others))
    dx, dgrid, ddy = np.zeros(x.shape), np.zeros(grid.shape), np.zeros(dy.shape)
    for sample, place, channels, point in _points(x, grid, **given):
        moves = list(enumerate(ddgrid[place]))

        def change(*axes: int, at: Any = (point, sample, moves)) -> Any:
            point, sample, moves = at
            moved = sum(step * point.read(x[sample], axis, *axes) for axis, step in moves)
            return point.read(ddx[sample], *axes) + moved

        dx[sample] += sum(step * point.spread(dy[channels], axis) for axis, step in moves)
        dgrid[place] = [change(axis) @ dy[channels] for axis, _ in moves]
        ddy[channels] = change()
    return dx, dgrid, ddy


def _attended(
    value: Array, locations: Array, spatial_shapes: Any, points: Any = None
) -> Iterator[tuple[tuple[int, ...], tuple[Any, ...], _Point]]:
    """Each point, with its place among the weights, and its level's cells in `value`."""
    starts = [0, *itertools.accumulate(math.prod(shape) for shape in spatial_shapes)]
    levels = None if points is None else np.arange(len(spatial_shapes)).repeat(points)
    for place in np.ndindex(locations.shape[:-1]):
        level = place[3] if levels is None else levels[place[3]]
        position = 2 * _wide(locations[place]) - 1
        point = _Point(position, spatial_shapes[level], "bilinear", "zeros", False)
        yield place, (place[0], slice(*starts[level : level + 2]), place[2]), point


def deformable_attention(value: Array, locations: Array, weights: Array, **given: Any) -> Array:
    value, weights = _wide(value), _wide(weights)
    y = np.zeros((*weights.shape[:3], value.shape[-1]))
    for place, cells, point in _attended(value, locations, **given):
        y[place[:3]] += weights[place] * point.weights().ravel() @ value[cells]
    return y.reshape(*y.shape[:2], math.prod(y.shape[2:]))


def deformable_attention_grad(
    value: Array, locations: Array, weights: Array, dy: Array, **given: Any
) -> tuple[Array, ...]:
    value, weights = _wide(value), _wide(weights)
    dy = _wide(dy).reshape(*weights.shape[:3], value.shape[-1])
    dvalue, dlocations, dweights = (np.zeros(a.shape) for a in (value, locations, weights))
    for place, cells, point in _attended(value, locations, **given):
        own, dots = dy[place[:3]], value[cells] @ dy[place[:3]]
        dvalue[cells] += weights[place] * point.spread(own).reshape(len(own), len(dots)).T
        dlocations[place] = [2 * weights[place] * point.weights(a).ravel() @ dots for a in (0, 1)]
        dweights[place] = point.weights().ravel() @ dots
    return dvalue, dlocations, dweights


def _bins(low: float, high: float, bins: int, size: int, ratio: int, aligned: bool) -> Array:
    """The weight of each cell in each bin, along one axis."""
    extent = high - low if aligned else max(high - low, 1)
    matrix = np.zeros((bins, size))
    if not math.isfinite(extent + low):
        return matrix
    samples = ratio if ratio > 0 else math.ceil(extent / bins)
    for number, sample in itertools.product(range(bins), range(samples)):
        position = low + (number + (sample + 0.5) / samples) * extent / bins
        if -1 <= position <= size:
            distances = abs(np.arange(size) - min(max(position, 0), size - 1))
            matrix[number] += np.maximum(1 - distances, 0) / samples
    return matrix


def _boxes(
    shape: Sequence[int], boxes: Array, output_size: Any, spatial_scale: float = 1,
    sampling_ratio: int = 0, aligned: bool = True, **_: Any,
) -> Iterator[tuple[int, int, Array | None, Array | None]]:  # fmt: skip
    """Each box with a valid batch index: its number, that index, and a matrix for each axis.

    The matrices are None if a corner is NaN.
    """
    bins = np.broadcast_to(output_size, 2)
    for number, (sample, *corners) in enumerate(_wide(boxes).tolist()):
        left, top, right, bottom = (corner * spatial_scale - aligned / 2 for corner in corners)
        if sample in range(shape[0]) and np.isnan(corners).any():
            yield number, int(sample), None, None
        elif sample in range(shape[0]):
            rows = _bins(top, bottom, bins[0], shape[2], sampling_ratio, aligned)
            yield (
                number,
                int(sample),
                rows,
                _bins(left, right, bins[1], shape[3], sampling_ratio, aligned),
            )


def roi_align(x: Array, boxes: Array, **given: Any) -> Array:
    y = np.zeros((len(boxes), x.shape[1], *np.broadcast_to(given["output_size"], 2)))
    for number, sample, rows, columns in _boxes(x.shape, boxes, **given):
        y[number] = (
            np.nan if rows is None or columns is None else rows @ _wide(x[sample]) @ columns.T
        )
    return y


def roi_align_grad(x: Any, boxes: Array, dy: Array, **given: Any) -> Array:
    dx = np.zeros(getattr(x, "shape", x))
    for number, sample, rows, columns in _boxes(dx.shape, boxes, **given):
        if rows is not None and columns is not None:
            dx[sample] += rows.T @ _wide(dy[number]) @ columns
    return dx


BY_OP: dict[str, Any] = {
    function.__name__: function
    for function in (
        *(grid_sample, grid_sample_grad, grid_sample_grad_grad, roi_align, roi_align_grad),
        *(deformable_attention, deformable_attention_grad),
    )
}
