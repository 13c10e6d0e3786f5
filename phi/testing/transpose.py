"""Checks a gradient against its forward op, so that it needs no reference of its own.

Move the inputs in a direction `v`. The results then move by `J v`, where `J` is the op's Jacobian.
For any `dy`, a right gradient `dx` has `sum(dx * v) == sum(dy * J v)`. A linear op gives `J v`
directly. For any other op it is estimated by finite differences.

Each direction that is tried is a *probe*. The first moves all cells, each by a function of its
value, so that equal cells stay equal. A fault in a few cells would be lost in that sum, so each
further probe moves one cell: at an edge, at a zero, or at random.
"""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np

import phi
from phi.autodiff import differentiated, gradient_of, read_by
from phi.plans.dtypes import numpy_dtype
from phi.registry import NotFoundError, UnimplementedError
from phi.registry.lookup import get_op
from phi.resolve import as_tuple
from phi.testing import reference
from phi.testing.case import Array, Case, tolerances
from phi.testing.data import is_float
from phi.testing.kit import kit_of
from phi.testing.sample import gradient_case

COARSEST = 0.1  # a trial counts only if it would notice a gradient that is off by this share
RANDOM_CELLS = 8
ALL_CELLS = "all cells"


class TooCoarse(Exception):
    """A wrong gradient would have passed too, so the trial shows nothing."""


class Change(NamedTuple):
    """How the inputs were moved, and how each float result changed.

    `slopes` is `J v`. `bends` and `roundings` bound its error, from curvature and from rounding.
    """

    directions: Sequence[Array]
    slopes: Sequence[Array]
    bends: Sequence[Array]
    roundings: Sequence[Array]


class Probe(NamedTuple):
    """The gradients times these `directions` must sum to `total`, within `slack`."""

    title: str
    directions: Sequence[Array]
    total: float
    slack: float


class Transpose(NamedTuple):
    """A call of a gradient, with the probes that judge it.

    `has_nan` says that the forward results hold NaN, so the gradient may too. `reads_results` says
    that the gradient reads the forward results. Those are rounded, so it gets more tolerance.
    """

    case: Case
    probes: Sequence[Probe]
    has_nan: bool
    reads_results: bool

    def judge(self, results: Sequence[Array]) -> None:
        is_sharp = False
        for title, directions, total, slack in self.probes:
            found = 0.0
            for result, direction in zip(results, directions, strict=True):
                dx, moved = _wide(result), direction != 0
                relative, absolute = tolerances(result.dtype, dx)
                if self.reads_results:
                    absolute += 4 * relative * np.abs(dx[np.isfinite(dx)]).max(initial=0)
                found += np.vdot(dx[moved], direction[moved])
                slack += np.vdot(relative * abs(dx[moved]) + absolute, abs(direction[moved]))
            if self.has_nan and not np.isfinite(found):
                continue
            if not (np.isfinite(found) and abs(found - total) <= slack):
                raise AssertionError(
                    f"not the gradient of its forward op for {self.case.title!r}\n"
                    f"A change of {title} moves sum(y * dy) by {total:.7g}, "
                    f"but the gradient says {found:.7g}"
                )
            is_flat = title == ALL_CELLS and total == found == 0 and any(map(np.any, directions))
            is_sharp |= slack < COARSEST * abs(total) or is_flat
        if not is_sharp:
            raise TooCoarse


class _Forward:
    """A forward call as a function of some of its float inputs, computed as exactly as possible.

    That is by the reference, or else by the kernel with the widest dtype.
    """

    def __init__(self, case: Case, places: Sequence[int], device: str) -> None:
        self.case, self.places, self.op = case, places, get_op(case.op)
        self.middle = [_wide(case.inputs[place]) for place in places]
        forms: list[tuple[str | None, Any]] = [(None, np.float64)]
        if case.op not in kit_of(case.op).references:
            forms = [(d, t) for t in (np.float64, np.float32, case.dtype) for d in (device, "cpu")]
        for self.device, self.dtype in forms:
            with contextlib.suppress(NotFoundError, UnimplementedError):
                self.results = self.at(self.middle)
                break
        else:
            raise TooCoarse
        self.eps = float(ml_dtypes.finfo(self.dtype).eps)

    def at(self, points: Sequence[Array]) -> list[Array]:
        moved = dict(zip(self.places, points, strict=True))
        inputs = [
            _cast(moved.get(n, value), self.dtype) for n, value in enumerate(self.case.inputs)
        ]
        if self.device is None:
            results = reference.call(self.case.op, *inputs, **self.case.attributes)
            return list(map(_wide, as_tuple(results)))
        results = self.case._replace(inputs=tuple(inputs)).run(self.device)
        return [_wide(phi.to_numpy(result)) for result in as_tuple(results)]

    def along(self, directions: Sequence[Array]) -> Change:
        return self._exact(directions) if self.op.linear else self._by_differences(directions)

    def _floats_at(self, points: Sequence[Array]) -> list[Array]:
        return [result for result in self.at(points) if is_float(result.dtype)]

    def _exact(self, directions: Sequence[Array]) -> Change:
        directions = [_wide(direction.astype(self.dtype)) for direction in directions]
        ends = self._floats_at(directions)
        starts = zeros = [np.zeros_like(end) for end in ends]
        others = (value for n, value in enumerate(self.case.inputs) if n not in self.places)
        if any(isinstance(value, np.ndarray) and is_float(value.dtype) for value in others):
            starts = self._floats_at([np.zeros_like(direction) for direction in directions])
        pairs = list(zip(ends, starts, strict=True))
        roundings = [self.eps * (abs(end) + abs(start)) for end, start in pairs]
        return Change(directions, [end - start for end, start in pairs], zeros, roundings)

    def _by_differences(self, directions: Sequence[Array]) -> Change:
        """Central differences. Two points on each side also measure how much the op curves."""
        step, pairs = self.eps**0.4, list(zip(self.middle, directions, strict=True))
        points = [
            [_wide((x + turn * step * v).astype(self.dtype)) for x, v in pairs]
            for turn in (1, -1, 2, -2)
        ]
        middle = [result for result in self.results if is_float(result.dtype)]
        sides = list(zip(middle, *map(self._floats_at, points), strict=True))
        return Change(
            [(ahead - behind) / (2 * step) for ahead, behind in zip(*points[:2], strict=True)],
            [(a - b) / (2 * step) for _, a, b, *_ in sides],
            [
                (abs(a + b - 2 * y) + abs(a - b - (c - d) / 2)) / (2 * step)
                for y, a, b, c, d in sides
            ],
            [self.eps * abs(y) / step for y in middle],
        )


@np.errstate(all="ignore")  # such as the -inf of an empty window
def transpose_of(case: Case, device: str, cell_by_cell: bool = True) -> Transpose:
    op, rng = get_op(case.op), np.random.default_rng(0)
    names = differentiated(op)
    inputs = [
        np.nan_to_num(_wide(value), nan=1.5, posinf=3, neginf=-3).astype(value.dtype)
        if name in names
        else value
        for name, value in zip(op.inputs, case.inputs, strict=True)
    ]
    case = case._replace(inputs=tuple(inputs), expected=None)
    forward = _Forward(case, list(map(op.inputs.index, names)), device)
    if op.linear:
        everywhere = forward.along([rng.standard_normal(x.shape) for x in forward.middle])
    else:
        everywhere = forward.along([x * np.cos(1e3 * x) for x in forward.middle])

    dys, dtypes = [], [numpy_dtype(s.dtype) for s in case.plan().outputs if is_float(s.dtype)]
    for dtype, slope, bend, rounding in zip(dtypes, *everywhere[1:], strict=True):
        # With the signs of the slope, so that no terms cancel and hide a wrong factor.
        dy = np.copysign(0.5 + rng.random(slope.shape), slope)
        is_smooth = bend <= COARSEST * abs(slope) + 4 * rounding
        dys.append(np.where(is_smooth & np.isfinite(slope), dy, 0).astype(dtype))

    def probe(title: str, moved: Change) -> Probe:
        total, slack = 0.0, 0.0
        for dy, slope, bend, rounding in zip(map(_wide, dys), *moved[1:], strict=True):
            used = dy != 0
            total += np.vdot(dy[used], slope[used])
            # A result that did not move may hide a change within its rounding.
            doubts = abs(dy[used]) * (bend[used] + rounding[used])
            slack += 2 * (doubts.sum(where=slope[used] != 0) + doubts.max(initial=0))
        return Probe(title, moved.directions, total, slack)

    probes = [probe(ALL_CELLS, everywhere)]
    for number, x in enumerate(forward.middle if cell_by_cell else ()):
        for cell in _telling_cells(x, rng):
            directions = [np.zeros_like(each) for each in forward.middle]
            directions[number][cell] = abs(x[cell]) or 1
            probes.append(probe(f"{names[number]}{list(cell)}", forward.along(directions)))
    outputs = [n for n, y in zip(op.outputs, forward.results, strict=True) if is_float(y.dtype)]
    by_name = {f"d{name}": dy for name, dy in zip(outputs, dys, strict=True)}
    return Transpose(
        gradient_case(case, forward.results, by_name, case.plan().channels_last),
        [each for each in probes if np.isfinite(each.total + each.slack)],
        has_nan=any(np.isnan(y).any() for y in forward.results),
        reads_results=bool({*outputs} & {*read_by(gradient_of(op), case.attributes)}),
    )


def _telling_cells(x: Array, rng: np.random.Generator) -> Iterator[tuple[int, ...]]:
    """Both ends of each axis, the first and last cell, some zeros, and some others."""
    if not x.size:
        return
    cells = rng.integers(x.shape or 1, size=(2 * x.ndim + RANDOM_CELLS, x.ndim))
    for axis, size in enumerate(x.shape):
        cells[2 * axis : 2 * axis + 2, axis] = 0, size - 1
    corners = [[0] * x.ndim, [size - 1 for size in x.shape]]
    yield from dict.fromkeys(
        map(tuple, corners + cells.tolist() + np.argwhere(x == 0)[:3].tolist())
    )


def _cast(value: Any, dtype: Any) -> Any:
    is_real = isinstance(value, np.ndarray) and is_float(value.dtype)
    return value.astype(dtype) if is_real else value


def _wide(array: Any) -> Array:
    return np.asarray(_cast(np.asarray(array), np.float64))
