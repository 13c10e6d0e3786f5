"""Resizing and downsampling along any axes: one output at a time, from exact fractions."""

import math
from collections import Counter
from fractions import Fraction
from typing import Any

import numpy as np

HALF = Fraction(1, 2)
RADII = {"linear": 1, "cubic": 2, "lanczos": 3}


def resize(x: Any, **given: Any) -> Any:
    y = unrounded(x, **given)
    if x.dtype.kind not in "iub":
        return y
    limits = (0, 1) if x.dtype == bool else (np.iinfo(x.dtype).min, np.iinfo(x.dtype).max)
    cells = [min(max(round(value), limits[0]), limits[1]) for value in y.ravel().tolist()]
    return np.array(cells, x.dtype.newbyteorder("=")).reshape(y.shape)


def unrounded(
    x: Any, size: Any = None, scale_factor: Any = None, method: str = "linear",
    antialias: bool = True, axes: Any = None,
) -> Any:  # fmt: skip
    """Integers as fractions, and floats in float64."""
    is_float = x.dtype.kind not in "iub"
    array = x.astype(np.float64 if is_float else object)
    for axis, wanted in _by_axis(x, axes, scale_factor if size is None else size):
        n = x.shape[axis]
        exact = Fraction(wanted).limit_denominator(max(10**6, n))
        m = math.floor(n * exact) if size is None else wanted
        source, rows = np.moveaxis(array, axis, 0), []
        for j in range(m):
            weights = _weights(j, n, Fraction(n, m), method.lower(), antialias)
            terms = [source[i] * (float(w) if is_float else w) for i, w in weights.items()]
            rows.append(_sum(terms))
        array = np.moveaxis(np.array(rows, array.dtype), 0, axis)
    return array


def _sum(terms: list[Any]) -> Any:
    """Add the two halves recursively, which keeps the error of a long sum small."""
    half = len(terms) // 2
    return _sum(terms[:half]) + _sum(terms[half:]) if half else terms[0]


def _weights(j: int, n: int, ratio: Fraction, method: str, antialias: bool) -> dict[int, Fraction]:
    """The nonzero weights of output j, by input cell. Cell i lies between i and i + 1."""
    centre = (j + HALF) * ratio
    if method == "nearest":
        return {math.floor(centre): Fraction(1)}
    width = max(ratio, Fraction(1)) if antialias else Fraction(1)
    support = ratio / 2 if method == "area" else RADII[method] * width
    weights = {}
    for i in range(max(math.floor(centre - support), 0), min(math.ceil(centre + support), n)):
        if method == "area":
            weights[i] = min(Fraction(i + 1), centre + support) - max(Fraction(i), centre - support)
        else:
            weights[i] = _filter(abs(i + HALF - centre) / width, method)
    total = sum(weights.values())
    return {i: Fraction(weight) / total for i, weight in weights.items() if weight}


def _filter(t: Fraction, method: str) -> Any:
    if t >= RADII[method] or t.denominator == 1:
        return int(t == 0)
    if method == "linear":
        return 1 - t
    if method == "cubic":
        return (3 * t**3 - 5 * t**2 + 2) / 2 if t < 1 else (-(t**3) + 5 * t**2 - 8 * t + 4) / 2
    angle = math.pi * t
    return Fraction(3 * math.sin(angle) * math.sin(angle / 3) / angle**2)


def downsample(
    x: Any, factors: Any, method: str = "avg", skipna: bool = False, axes: Any = None
) -> Any:
    steps = [dict(_by_axis(x, axes, factors)).get(axis, 1) for axis in range(x.ndim)]
    shape = [-(-size // step) for size, step in zip(x.shape, steps, strict=True)]
    y = np.empty(shape, x.dtype.newbyteorder("=") if x.dtype.kind in "iub" else np.float64)
    for at in np.ndindex(*shape):
        block = x[tuple(slice(i * step, (i + 1) * step) for i, step in zip(at, steps, strict=True))]
        cells = np.ravel(block).astype(y.dtype).tolist()
        numbers = [cell for cell in cells if not math.isnan(cell)]
        is_nan = not numbers or (len(numbers) < len(cells) and not skipna)
        y[at] = math.nan if is_nan else _reduced(numbers, method.lower())
    return y


def _reduced(cells: list[Any], method: str) -> Any:
    if method == "mode":
        return min((-count, value) for value, count in Counter(cells).items())[1]
    if method != "avg":
        return max(cells) if method == "max" else min(cells)
    if not all(map(math.isfinite, cells)):
        return sum(cells)
    mean = sum(map(Fraction, cells)) / len(cells)
    return mean if isinstance(cells[0], float) else round(mean)


def _by_axis(x: Any, axes: Any, values: Any) -> list[tuple[int, Any]]:
    named = range(x.ndim) if axes is None else [axis % x.ndim for axis in np.ravel(axes).tolist()]
    return list(zip(named, np.broadcast_to(values, len(named)).tolist(), strict=True))


BY_OP: dict[str, Any] = {"resize_nd": resize, "downsample_nd": downsample}
