"""Judges a gradient by its forward op, with no reference of its own.

If the inputs change along `v`, and the results then change along `J v`, a right gradient `dx` of
any `dy` has `sum(dx * v) == sum(dy * J v)`. A linear op gives `J v` itself. Of any other it is a
finite difference, with a `v` that is a function of each cell's value: so cells that tie stay tied,
zeros stay zeros, and no maximum changes hands.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np

import phi
from phi.autodiff import gradient_of
from phi.registry import NotFoundError, has_kernel
from phi.registry.lookup import get_op
from phi.resolve import as_tuple
from phi.testing import reference
from phi.testing.case import Array, Case, tolerances
from phi.testing.data import is_float
from phi.testing.kit import kit_of
from phi.testing.sample import gradient_case


class TooCoarse(Exception):
    """A wrong gradient would have passed too, so the trial shows nothing."""


class Transpose(NamedTuple):
    """A gradient's call. Its results times `directions` must sum to `total`, within `slack`."""

    case: Case
    directions: Sequence[Array]
    total: float
    slack: float

    def judge(self, results: Sequence[Array]) -> None:
        found, slack = 0.0, self.slack
        for result, direction in zip(results, self.directions, strict=True):
            dx = result.astype(np.float64)
            relative, absolute = tolerances(result.dtype, dx)
            found += np.vdot(dx, direction)
            slack += np.vdot(relative * abs(dx) + absolute, abs(direction))
        if not (np.isfinite(found) and abs(found - self.total) <= slack):
            raise AssertionError(
                f"not the gradient of its forward op for {self.case.title!r}\n"
                f"A change of the inputs moves sum(y * dy) by {self.total:.7g}, "
                f"but the gradient says {found:.7g}"
            )
        if 2 * slack > self.total > 0 or not any(map(np.any, self.directions)):
            raise TooCoarse


def transpose_of(forward: Case, device: str) -> Transpose:
    op, rng = get_op(forward.op), np.random.default_rng(0)
    places = [op.inputs.index(name.removeprefix("d")) for name in gradient_of(op).outputs]
    inputs = list(forward.inputs)
    for place in places:
        inputs[place] = _coarse(inputs[place])
    forward = forward._replace(inputs=tuple(inputs), expected=None)
    evaluate, dtype = _evaluator(forward, device)
    eps = float(ml_dtypes.finfo(dtype).eps)

    def results_at(points: Sequence[Array]) -> list[Array]:
        moved = dict(zip(places, points, strict=True))
        arrays = [moved.get(place, value) for place, value in enumerate(inputs)]
        return list(map(_wide, evaluate([_cast(array, dtype) for array in arrays])))

    middle = [_wide(inputs[place]) for place in places]
    results = results_at(middle)
    if op.linear:
        directions = [_wide(rng.standard_normal(x.shape).astype(dtype)) for x in middle]
        changes = results_at(directions)
        doubts = [eps * abs(change) for change in changes]
    else:
        step = eps**0.4
        ahead, behind = (
            [_wide((x + h * x * np.cos(1e3 * x)).astype(dtype)) for x in middle]
            for h in (step, -step)
        )
        directions = [(a - b) / (2 * step) for a, b in zip(ahead, behind, strict=True)]
        sides = list(zip(results_at(ahead), results, results_at(behind), strict=True))
        with np.errstate(invalid="ignore"):  # the -inf of an empty window
            changes = [(a - b) / (2 * step) for a, _, b in sides]
            doubts = [(abs(a + b - 2 * y) / 2 + eps * abs(y)) / step for a, y, b in sides]

    dys, total, slack = {}, 0.0, 0.0
    for name, y, change, doubt in zip(op.outputs, results, changes, doubts, strict=True):
        if is_float(y.dtype):
            change, doubt = (np.where(np.isfinite(a), a, 0) for a in (change, doubt))
            # With the signs of the change, so that no terms cancel and hide a wrong factor.
            dy = np.copysign(0.5 + rng.random(y.shape), change)
            dys[f"d{name}"] = dy = np.asarray(dy, forward.dtype)
            total += np.vdot(_wide(dy), change)
            slack += 4 * np.vdot(abs(_wide(dy)), doubt)
    case = gradient_case(forward, results, dys, forward.plan().channels_last)
    return Transpose(case, directions, total, slack)


def _evaluator(forward: Case, device: str) -> tuple[Callable[..., Sequence[Array]], Any]:
    """The most exact form of the forward op that there is, and the dtype in which it works."""

    def on(place: str | None, inputs: Sequence[Any]) -> Sequence[Array]:
        if place is None:
            return as_tuple(reference.call(forward.op, *inputs, **forward.attributes))
        return list(map(phi.to_numpy, as_tuple(forward._replace(inputs=tuple(inputs)).run(place))))

    if forward.op in kit_of(forward.op).references:
        return functools.partial(on, None), np.float64
    for dtype in (np.float64, np.float32, forward.dtype):
        for place in (device, "cpu"):
            if has_kernel(forward.op, place, dtype):
                return functools.partial(on, place), dtype
    raise NotFoundError(f"{forward.op} has no reference or kernel by which to judge its gradient")


def _coarse(array: Array) -> Array:
    """Finite values that are equal or far apart, in the array's own dtype and memory order."""
    finite = np.nan_to_num(_wide(array), nan=1.5, posinf=3, neginf=-3)
    return np.asarray(finite.astype(ml_dtypes.bfloat16).astype(array.dtype))


def _cast(value: Any, dtype: Any) -> Any:
    is_real = isinstance(value, np.ndarray) and is_float(value.dtype)
    return value.astype(dtype) if is_real else value


def _wide(array: Any) -> Array:
    return np.asarray(_cast(np.asarray(array), np.float64))
