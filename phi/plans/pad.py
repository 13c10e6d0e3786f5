"""The plan of a padding: the cell that each output reads, and those that a gradient adds up."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, Generic, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from phi.plans.axis import Indices
from phi.plans.dtypes import bits_dtype, numpy_dtype
from phi.plans.pieces import Cutter
from phi.registry import Plan

MODES = ("constant", "replicate", "reflect", "circular")
# By rank, the most terms that one pass adds along an axis. A cell adds their product, in turn.
MOST_TERMS = {1: 33, 2: 33, 3: 9}


@dataclass(frozen=True)
class PadAxis:
    """`size` cells to `count`. Output `j` reads position `j - begin`."""

    size: int
    count: int
    begin: int
    mode: str

    @property
    def end(self) -> int:
        return self.count - self.size - self.begin

    @property
    def period(self) -> int:
        """After how many outputs the result repeats itself, or 0 if it does not."""
        return {"circular": self.size, "reflect": max(2 * self.size - 2, 1)}.get(self.mode, 0)

    def sources(self, outputs: Indices) -> Indices:
        """The cell that each of these outputs copies, or -1 where it takes the plan's value."""
        places = outputs - self.begin
        if self.mode == "constant":
            return np.where((places >= 0) & (places < self.size), places, -1)
        if self.mode == "replicate":
            return places.clip(0, self.size - 1)
        places %= self.period
        return np.minimum(places, self.period - places) if self.mode == "reflect" else places

    def piece(self, size: int, count: int, offset: Fraction) -> Self:
        return replace(self, size=size, count=count, begin=int(-offset))

    def fold(self) -> "Fold":
        fold = Fold(self.size, self.count, self.begin, self.period, self.mode == "reflect")
        if self.mode != "replicate":
            return fold
        if self.size == 1:
            return replace(fold, left=1, left_end=self.count)
        if self.begin > 0:
            fold = replace(fold, left=1, left_end=min(self.begin + 1, self.count))
        if self.end > 0:
            fold = replace(fold, right=1, right_start=max(self.count - self.end - 1, 0))
        return fold


@dataclass(frozen=True)
class Fold:
    """The gradient along one axis: each of `size` cells adds up some of `count` terms.

    Cell `i` takes term `i + shift`. With a `period` it takes every term a whole number of periods
    from that, and if it `mirrors`, from `shift - i` too. With none, the first `left` cells take
    turns at the terms before `left_end`, and the last `right` at those from `right_start` on.
    """

    size: int
    count: int
    shift: int = 0
    period: int = 0
    mirrors: bool = False
    left: int = 0
    left_end: int = 0
    right: int = 0
    right_start: int = 0

    @property
    def plain(self) -> range:
        """Cells whose only term is `i + shift`. Those before and after them are the edges."""
        size, count, shift, period = self.size, self.count, self.shift, self.period
        start, stop = max(-shift, self.left), min(count - shift, size - self.right)
        if period:
            start, stop = max(start, count - period - shift), min(stop, period - shift)
        if self.mirrors:
            start, stop = max(start, shift + 1), min(stop, shift + period - count + 1)
        return range(start, stop) if start < stop else range(0)

    def terms(self, cells: Indices) -> list[tuple[Indices, Any, Any]]:
        """The start, stop and step of each cell's terms. If it mirrors there are two such."""
        if self.period:
            firsts, seconds = (self.shift + cells) % self.period, (self.shift - cells) % self.period
            seconds[seconds == firsts] = self.count
            both = firsts, seconds
            return [(starts, self.count, self.period) for starts in both[: 1 + self.mirrors]]
        past, own = cells - (self.size - self.right), cells + self.shift
        zones = [cells < self.left, past >= 0]
        own[own < 0] = self.count
        starts = np.select(zones, [cells, self.right_start + past], own)
        stops = np.where(zones[0], self.left_end, self.count)
        return [(starts, stops, np.select(zones, [self.left, self.right], self.count))]

    def split(self, most: int) -> tuple["Fold", "Fold"]:
        """A fold with at most so many terms for a cell, and the one that must follow it."""
        if self.period:
            rounds = -(-self.count // self.period)
            is_long = rounds * (1 + self.mirrors) > most
            size = -(-rounds // most) * self.period if is_long else self.count
            return Fold(size, self.count, period=size), replace(self, count=size)
        zones = self.left_end, (self.count - self.right_start) * self.right
        left, right = (-(-zone // most) if zone > most else zone for zone in zones)
        size, saved = self.count - sum(zones) + left + right, zones[0] - left
        first = Fold(
            size, self.count, saved, 0, False, left, zones[0], right, self.count - zones[1]
        )
        return first, replace(
            self, count=size, shift=self.shift - saved, left_end=left, right_start=size - right
        )


AxisT = TypeVar("AxisT", PadAxis, Fold)


class Lowered(NamedTuple, Generic[AxisT]):
    """One pass over dense arrays of shape (planes, *axes, channels)."""

    planes: int
    axes: tuple[AxisT, ...]
    channels: int

    def cells(self, sizes: str) -> int:
        """Those of the array whose axes have their "size", or their "count"."""
        return self.planes * math.prod(getattr(a, sizes) for a in self.axes) * self.channels


@dataclass(frozen=True, kw_only=True)
class PadPlan(Plan):
    """A validated padding, forward or gradient. `fill` is the value's bits, as an unsigned int."""

    axes: tuple[PadAxis, ...]
    fill: int = 0

    @property
    def mode(self) -> str:
        return self.axes[0].mode

    @property
    def paddings(self) -> tuple[tuple[int, int], ...]:
        return tuple((axis.begin, axis.end) for axis in self.axes)

    @property
    def value(self) -> NDArray[Any]:
        return np.array(self.fill, bits_dtype(self.dtype)).view(numpy_dtype(self.dtype))

    @property
    def table_bytes(self) -> int:
        *rows, width = self.axes
        return 16 * (sum(a.size + a.count for a in rows) + abs(width.begin) + abs(width.end))

    def describe(self) -> dict[str, object]:
        value = {"value": self.value} if self.mode == "constant" else {}
        return {"paddings": self.paddings, "mode": self.mode, **value}

    def cutters(self) -> list[Cutter]:
        """A reflection reads up to twice its padding away. The other end is too far."""
        cutters = []
        for axis in self.axes:
            begin, end = (max(amount, 0) * bool(axis.period) for amount in (axis.begin, axis.end))
            if max(begin, end) >= (axis.size if self.mode == "reflect" else 1):
                return []
            cutters.append(Cutter(axis, Fraction(1), Fraction(-axis.begin), 2 * end, 2 * begin))
        return cutters

    def lower(self) -> Lowered[PadAxis]:
        """Axes before the first padded one become planes, and those after the last, channels."""
        planes, channels = self.outputs[0].shape[:2]
        if not self.channels_last:
            planes, channels = planes * channels, 1
        padded = [n for n, axis in enumerate(self.axes) if axis.begin or axis.end]
        start, stop = (padded[0], padded[-1] + 1) if padded else (len(self.axes) - 1, None)
        planes *= math.prod(axis.size for axis in self.axes[:start])
        channels *= math.prod(axis.size for axis in self.axes[stop:]) if stop else 1
        return Lowered(planes, self.axes[start:stop], channels)

    def lower_gradient(self) -> list[Lowered[Fold]]:
        """One pass, unless a sum is so long that it would be slow or inexact."""
        planes, axes, channels = self.lower()
        passes: list[Lowered[Fold]] = []
        folds = tuple(axis.fold() for axis in axes)
        while True:
            firsts, rests = zip(*(fold.split(MOST_TERMS[len(axes)]) for fold in folds), strict=True)
            if all(first.size == first.count for first in firsts):
                return [*passes, Lowered(planes, folds, channels)]
            passes.append(Lowered(planes, firsts, channels))
            folds = rests
