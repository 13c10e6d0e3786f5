"""Resizing: for each axis, the list of each output's cells and weights, from exact fractions."""

import functools
import math
from collections import defaultdict
from fractions import Fraction
from typing import Any

import numpy as np

HALF = Fraction(1, 2)


def _resize(op: str, *inputs: Any, **given: Any) -> Any:
    sizes = getattr(inputs[0], "shape", inputs[0])[2:]
    dtype = inputs[-1].dtype
    array = inputs[-1].astype(dtype.newbyteorder("=") if dtype.kind in "iub" else np.float64)
    for axis, n in enumerate(sizes):
        rows = axis_weights(op, n, axis, len(sizes), given)
        if op == "nearest_interp":
            array = array.take([cell for (cell,) in rows], axis + 2)
            continue
        source = np.moveaxis(array, axis + 2, 0)
        # A sum starts at -0, which leaves a lone cell as it is, whatever its sign.
        target = np.full((n if op.endswith("_grad") else len(rows), *source.shape[1:]), -0.0)
        # What rounding loses; a long plain sum would be worse than a kernel's.
        lost = np.zeros_like(target)
        for j, row in enumerate(rows):
            for i, weight in row.items():
                to, origin = (i, j) if op.endswith("_grad") else (j, i)
                term = weight * source[origin]
                total = target[to] + term
                taken = total - target[to]
                lost[to] += (target[to] - (total - taken)) + (term - taken)
                target[to] = total
        target = np.where(abs(lost) > 0, target + lost, target)  # past an infinity it is NaN
        array = np.moveaxis(target, 0, axis + 2)
    return array


def axis_weights(
    op: str, n: int, axis: int, rank: int, given: dict[str, Any]
) -> list[dict[int, float]]:
    """For each output along one axis of `n` cells, its weights that are not 0, by cell."""
    if given.get("size") is not None:
        m = int(np.broadcast_to(given["size"], rank)[axis])
        r, r32 = Fraction(n, m), np.float32(n) / np.float32(m)
    else:
        scale = float(np.broadcast_to(given["scale_factor"], rank)[axis])
        r, r32 = 1 / Fraction(scale).limit_denominator(max(10**6, n)), np.float32(1 / scale)
        m = math.floor(n / r)
    corners = [Fraction(j * (n - 1), max(m - 1, 1)) for j in range(m)]

    if op.startswith("nearest"):
        start = HALF if given.get("nearest_mode", "floor").lower() == "exact" else Fraction(0)
        if given.get("align_corners"):
            cells = [math.floor(position + HALF) for position in corners]
        elif given.get("float32_coords"):
            cells = [min(int(np.float32(float(j + start)) * r32), n - 1) for j in range(m)]
        else:
            cells = [math.floor((j + start) * r) for j in range(m)]
        return [{cell: 1.0} for cell in cells]

    shift = Fraction(0) if given.get("align_mode") else HALF
    centres = corners if given.get("align_corners") else [(j + shift) * r - shift for j in range(m)]
    return [
        _filter(centre, n, r, "cubic" in op, bool(given.get("antialias"))) for centre in centres
    ]


def _filter(
    centre: Fraction, n: int, r: Fraction, cubic: bool, antialias: bool
) -> dict[int, float]:
    width = max(r, Fraction(1)) if antialias else Fraction(1)
    a = Fraction(-1, 2) if antialias else Fraction(-3, 4)
    support = width * (2 if cubic else 1)
    weights: dict[int, Fraction] = defaultdict(Fraction)
    for i in range(math.ceil(centre - support), math.floor(centre + support) + 1):
        t = abs(i - centre) / width
        if not cubic:
            weight = 1 - t
        elif t <= 1:
            weight = (a + 2) * t**3 - (a + 3) * t**2 + 1
        else:
            weight = a * t**3 - 5 * a * t**2 + 8 * a * t - 4 * a
        if not antialias or 0 <= i < n:
            weights[min(max(i, 0), n - 1)] += weight
    total = sum(weights.values())
    return {i: float(weight / total) for i, weight in weights.items() if weight}


BY_OP = {
    op: functools.partial(_resize, op)
    for mode in ("nearest", "linear", "bilinear", "trilinear", "bicubic")
    for op in (f"{mode}_interp", f"{mode}_interp_grad")
}
