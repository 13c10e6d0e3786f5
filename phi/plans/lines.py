"""The resizing of an axis so long that a table of its taps would be larger than the data.

Its kernels work the weights out as they go, and take one axis after another.
"""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from phi.plans.axis import Indices
from phi.plans.filters import RADII, ResizeAxis, cubic_slope

MOST_TABLED = 1 << 21  # the taps of one axis
MODES = ("nearest", "linear", "cubic", "lanczos", "area")
AT_ONCE = 1 << 16  # nearest cells
INT32_LIMIT = 2**31

Nearest = Callable[[Indices], Indices]  # the cells of some outputs


def is_long(axis: ResizeAxis, mode: str, antialias: bool) -> bool:
    taps = 2 * max(axis.radius(mode, antialias), 1)
    return max(axis.count * min(taps, axis.size), axis.size) > MOST_TABLED


class Terms(NamedTuple):
    """A filter in whole numbers, which count parts of a cell: `unit` of them make one.

    A cell lies `gap = source * per_source + target * per_target + offset` past an output. It has a
    weight where the gap is under `reach`, and the filter's first lobe is `width` wide. A target's
    first source is `(target * abs(per_target) + start) // divisor`.
    """

    unit: int
    per_source: int
    per_target: int
    offset: int
    start: int
    divisor: int
    reach: int
    width: int


class Lines(NamedTuple):
    """One pass, from an array of (outer, sources, inner) to one of (outer, targets, inner)."""

    outer: int
    inner: int
    axis: ResizeAxis
    mode: str
    antialias: bool
    backward: bool
    nearest: Nearest

    @property
    def is_filter(self) -> bool:
        """Whether it weighs cells. Otherwise each output is its nearest cell."""
        return self.mode in MODES[1:]

    @property
    def sources(self) -> int:
        return self.axis.count if self.backward else self.axis.size

    @property
    def targets(self) -> int:
        return self.axis.size if self.backward else self.axis.count

    @property
    def target_size(self) -> int:
        return self.outer * self.targets * self.inner

    @property
    def selects(self) -> bool:
        return not (self.is_filter or self.backward)

    @property
    def needs_totals(self) -> bool:
        """Whether it is a gradient that divides each source by the sum of its forward weights."""
        return self.backward and self.antialias

    def totals(self) -> "Lines":
        """The pass that has those sums."""
        return self._replace(outer=1, inner=1, backward=False)

    def constants(self) -> dict[str, int | float]:
        return {
            "MODE": MODES.index(self.mode), "SLOPE": cubic_slope(self.antialias),
            "ANTIALIAS": self.antialias, "BACKWARD": self.backward,
        }  # fmt: skip

    def terms(self) -> Terms:
        axis, stretch = self.axis, self.axis.stretch(self.antialias)
        unit = math.lcm(2 * axis.step.denominator, axis.offset.denominator, stretch.denominator)
        step, offset = int(axis.step * unit), int(axis.offset * unit)
        width = step if self.mode == "area" else int(stretch * unit)
        reach = (width + unit) // 2 if self.mode == "area" else RADII[self.mode] * width
        if self.backward:
            divisor = max(step, 1)  # an axis with one output or one cell may have a step of 0
            return Terms(
                unit, -step, unit, -offset, divisor - offset - reach, divisor, reach, width
            )
        return Terms(unit, unit, -step, -offset, unit + offset - reach, unit, reach, width)

    def taps(self) -> int:
        """The most sources that a target reads. The last cell also gets all that lies past it."""
        if not self.is_filter:
            return math.ceil(Fraction(self.sources, self.targets)) if self.backward else 1
        t = self.terms()
        last_start = ((self.targets - 1) * abs(t.per_target) + t.start) // t.divisor
        usual = -(-2 * t.reach // t.divisor)
        return min(max(usual, self.sources - last_start), self.sources) if self.backward else usual

    @property
    def table_dtype(self) -> str:
        return "int32" if max(self.axis.size, self.axis.count) < INT32_LIMIT else "int64"

    def table(self) -> NDArray[Any]:
        """For nearest cells, whose rounding may be another library's, and else empty.

        Forward it has the cell of each output, and backward the first output of each cell.
        """
        if self.is_filter:
            return np.zeros(1, self.table_dtype)
        cells = _filled(self.axis.count, self.nearest, self.table_dtype)
        if not self.backward:
            return cells

        def first_outputs(some: Indices) -> Indices:
            return cells.searchsorted(some.astype(cells.dtype))  # or it would convert `cells`

        return _filled(self.axis.size + 1, first_outputs, self.table_dtype)


def _filled(count: int, values: Nearest, dtype: str) -> NDArray[Any]:
    table = np.empty(count, dtype)
    for start in range(0, count, AT_ONCE):
        table[start : start + AT_ONCE] = values(np.arange(start, min(start + AT_ONCE, count)))
    return table


def in_turn(shape: Sequence[int], passes: Sequence[tuple[int, Lines]]) -> list[Lines]:
    """Passes along the numbered axes of a dense array, each with its true `outer` and `inner`."""
    sizes, placed = list(shape), []
    for number, lines in passes:
        outer, inner = math.prod(sizes[:number]), math.prod(sizes[number + 1 :])
        placed.append(lines._replace(outer=outer, inner=inner))
        sizes[number] = lines.targets
    return placed
