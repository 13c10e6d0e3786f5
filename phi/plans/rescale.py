"""The plan of `resize_nd` and `downsample_nd`, which work along any axes of an array."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import NamedTuple

from phi.plans.dtypes import FLOATS, bits_dtype, numpy_dtype, sum_dtype
from phi.plans.filters import ResizeAxis
from phi.plans.lines import Lines, in_turn
from phi.plans.pieces import Cutter
from phi.registry import Plan

RESCALE_OPS = ("resize_nd", "downsample_nd")
FILTERS = ("linear", "cubic", "lanczos", "area")
REDUCTIONS = ("avg", "max", "min", "mode")


@dataclass(frozen=True)
class BlockAxis:
    """`size` cells in blocks of `factor`. The last may be short. A factor of 1 changes nothing."""

    size: int
    factor: int = 1

    @property
    def count(self) -> int:
        return -(-self.size // self.factor)

    @property
    def step(self) -> Fraction:
        return Fraction(self.factor)

    def piece(self, size: int, count: int, offset: Fraction) -> "BlockAxis":
        return replace(self, size=size)

    def cutter(self, mode: str, antialias: bool) -> Cutter:
        return Cutter(self, self.step, Fraction(0), 0, self.factor - 1)


Axis = BlockAxis | ResizeAxis


class Lowered(NamedTuple):
    """The axes as they lie in memory, slowest first, with neighbours that stay as they are merged.

    `order` numbers those that change, in the order in which they are worked on.
    """

    axes: list[Axis]
    order: list[int]

    @classmethod
    def of(cls, axes: Sequence[Axis], order: Sequence[int]) -> "Lowered":
        merged: list[Axis] = []
        places: dict[int, int] = {}
        for number, axis in enumerate(axes):
            if number in order:
                places[number] = len(merged)
                merged.append(axis)
            elif merged and len(merged) - 1 not in places.values():
                merged[-1] = BlockAxis(merged[-1].size * axis.size)
            elif axis.size > 1:
                merged.append(axis)
        return cls(merged, [places[number] for number in order])

    def part(self, start: int, stop: int) -> "Lowered":
        """The work on these of the axes in `order`, once that on the earlier ones is done."""
        done, own = self.order[:start], self.order[start:stop]
        axes = [
            axis if number in own else BlockAxis(axis.count if number in done else axis.size)
            for number, axis in enumerate(self.axes)
        ]
        return Lowered.of(axes, own)


@dataclass(frozen=True, kw_only=True)
class RescalePlan(Plan):
    """A validated call. `axes` has one for each of the array's, and `order` those that change.

    Sums go along one axis after another, in that order. It depends neither on the memory order nor
    on how the array is cut into pieces, and so the bits of a result do not.
    """

    axes: tuple[Axis, ...]
    order: tuple[int, ...]
    method: str
    skipna: bool = False
    is_long: bool = False  # whether it is lowered to `lines`, as its pieces then are too

    @property
    def is_filter(self) -> bool:
        return self.method in FILTERS

    @property
    def cell_dtype(self) -> str:
        """A selection only moves bits, so one kernel serves every dtype of a size."""
        return bits_dtype(self.dtype) if self.method == "nearest" or self.is_mask else self.dtype

    @property
    def line_dtype(self) -> str:
        """The same, but a mask that is filtered stays one, to be kept from 0 to 1."""
        return self.dtype if self.is_filter else self.cell_dtype

    @property
    def is_mask(self) -> bool:
        return self.dtype == "bool"

    @property
    def real_dtype(self) -> str:
        """That of the values between two axes."""
        is_short = numpy_dtype(self.dtype).itemsize <= 2
        if self.is_filter and self.dtype not in FLOATS:
            return "float32" if is_short else "float64"
        return "int32" if is_short and self.dtype not in FLOATS else sum_dtype(self.dtype)

    @property
    def in_halves(self) -> bool:
        """Whether the high and the low 32 bits of a cell are filtered apart, to keep all digits."""
        return self.is_filter and self.dtype.endswith("int64")

    @property
    def block_cells(self) -> int:
        return math.prod(min(int(axis.step), axis.size) for axis in self.axes)

    @property
    def table_bytes(self) -> int:
        return sum(64 * max(a.size, a.count) for a in self.axes if isinstance(a, ResizeAxis))

    def describe(self) -> dict[str, object]:
        maps = {f"axis {n}": f"{self.axes[n].size} to {self.axes[n].count}" for n in self.order}
        return {"method": self.method, **({"skipna": True} if self.skipna else {}), **maps}

    def cutters(self) -> list[Cutter]:
        return [axis.cutter(self.method, antialias=True) for axis in self.axes]

    def lower(self) -> Lowered:
        rank = len(self.axes)
        numbers = [0, *range(2, rank), 1] if self.channels_last else list(range(rank))
        return Lowered.of([self.axes[n] for n in numbers], list(map(numbers.index, self.order)))

    def lines(self) -> list[Lines]:
        axes, order = self.lower()
        passes = [
            (number, Lines(1, 1, axis, self.method, True, False, axis.nearest_cells))
            for number in order
            if isinstance(axis := axes[number], ResizeAxis)
        ]
        return in_turn([axis.size for axis in axes], passes)


def working_order(axes: Sequence[Axis], named: Sequence[int]) -> tuple[int, ...]:
    """Shrink first and grow last, so that what lies between two axes is small.

    The fastest axis costs most, and is usually named last, so it gets the fewest cells. But an axis
    that shrinks far more than the others goes before them.
    """
    shrinking = [number for number in named if axes[number].step > 1]
    order = []
    while shrinking:
        most = max(axes[number].step for number in shrinking)
        order.append(next(number for number in shrinking if 8 * axes[number].step > most))
        shrinking.remove(order[-1])
    return (*order, *(number for number in reversed(named) if axes[number].step < 1))
