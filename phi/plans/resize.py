"""The plan of a resizing call: where each output comes from, along each axis.

Coordinates are ratios of integers, so which cells are read never depends on a dtype, and a weight
that should be 0 is exactly 0.
"""

import math
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from phi.plans.axis import Indices
from phi.plans.dtypes import bits_dtype
from phi.plans.pieces import Cutter
from phi.plans.taps import Resampling, Taps, Weights, lowered
from phi.registry import Plan

RESIZE_OPS = tuple(
    f"{name}_interp{suffix}"
    for name in ("nearest", "linear", "bilinear", "trilinear", "bicubic")
    for suffix in ("", "_grad")
)
RADII = {"nearest": 0, "linear": 1, "cubic": 2, "lanczos": 3}


@dataclass(frozen=True)
class ResizeAxis:
    """`size` cells to `count`. Output `j` lies at `j * step + offset`, where cell `i` is at `i`.

    `ratio` is the inputs for each output, by which antialiasing widens a filter.
    """

    size: int
    count: int
    ratio: Fraction
    step: Fraction
    offset: Fraction

    @classmethod
    def of(
        cls, size: int, count: int, ratio: Fraction, nearest: bool, corners: bool, centred: bool
    ) -> "ResizeAxis":
        # The nearest cell is found by rounding down, so its positions lie half a cell further on.
        rounding = Fraction(nearest, 2)
        if corners:
            step = Fraction(size - 1, count - 1) if count > 1 else Fraction(0)
            return cls(size, count, ratio, step, rounding)
        offset = (ratio - 1) / 2 + rounding if centred else Fraction(0)
        return cls(size, count, ratio, ratio, offset)

    def piece(self, size: int, count: int, offset: Fraction) -> "ResizeAxis":
        return replace(self, size=size, count=count, offset=offset)

    def positions(self) -> tuple[Indices, int]:
        """Where each output lies, as numerators and their one denominator."""
        denominator = 2 * self.step.denominator
        step, offset = int(self.step * denominator), int(self.offset * denominator)
        return np.arange(self.count) * step + offset, denominator

    def nearest(self, float32_ratio: float | None) -> Taps:
        """The cell in which each position lies."""
        if float32_ratio is None:
            numerators, denominator = self.positions()
            sources = numerators // denominator
        else:
            centres = (np.arange(self.count) + float(self.offset / self.step)).astype(np.float32)
            sources = (centres * np.float32(float32_ratio)).astype(np.int64)
        return Taps(self.size, np.minimum(sources, self.size - 1), np.ones((self.count, 1)))

    def stretch(self, antialias: bool) -> Fraction:
        """By how much a filter is widened."""
        return self.ratio if antialias and self.ratio > 1 else Fraction(1)

    def filtered(self, mode: str, antialias: bool) -> Taps:
        numerators, denominator = self.positions()
        stretch = self.stretch(antialias)
        farthest = max(self.size, int(numerators[-1]) // denominator)
        radius = min(math.ceil(RADII[mode] * stretch), farthest + 2)
        sources = numerators[:, None] // denominator + np.arange(1 - radius, radius + 1)
        distances = abs(sources * denominator - numerators[:, None]) / float(denominator * stretch)
        if mode == "lanczos":
            lobes = np.sinc(distances) * np.sinc(distances / RADII[mode])
            between = (distances < RADII[mode]) & (distances % 1 > 0)  # the zeros must be exact
            weights = np.where(between, lobes, distances == 0)
        elif mode == "cubic":
            weights = _cubic(distances, -0.5 if antialias else -0.75)
        else:
            weights = np.maximum(1 - distances, 0)
        if antialias:  # cells outside are left out; otherwise the edge cells stand for them
            weights *= (sources >= 0) & (sources < self.size)
            weights /= weights.sum(axis=1, keepdims=True)
        targets = np.arange(self.count)[:, None]
        return Taps.of(self.size, self.count, targets, sources.clip(0, self.size - 1), weights)


def _cubic(distance: Weights, a: float) -> Weights:
    """Keys' kernel, in factors, so that it is exactly 0 at distances 1 and 2."""
    near = (distance - 1) * ((a + 2) * distance**2 - distance - 1)
    far = a * (distance - 1) * (distance - 2) ** 2
    return np.where(distance < 1, near, np.where(distance < 2, far, 0))


@dataclass(frozen=True, kw_only=True)
class ResizePlan(Plan):
    """A validated resizing call. A gradient has the axes of its forward call."""

    axes: tuple[ResizeAxis, ...]
    mode: str  # "nearest", "linear" or "cubic"; for PyTorch also "lanczos"
    antialias: bool = False
    float32_ratios: tuple[float, ...] | None = None
    is_gradient: bool = False

    @property
    def selects(self) -> bool:
        """Whether each output is a copy of one cell."""
        return self.mode == "nearest" and not self.is_gradient

    @property
    def cell_dtype(self) -> str:
        """A selection only moves bits, so one kernel serves every dtype of a size."""
        return bits_dtype(self.dtype) if self.selects else self.dtype

    @property
    def table_bytes(self) -> int:
        return 48 * sum(max(axis.size, axis.count) for axis in self.axes)

    def describe(self) -> dict[str, object]:
        maps = {
            f"axis {number}": f"{axis.size} to {axis.count}, output j at "
            f"j * {axis.step} {'-' if axis.offset < 0 else '+'} {abs(axis.offset)}"
            for number, axis in enumerate(self.axes, start=2)
        }
        return {"mode": self.mode, "antialias": self.antialias, **maps}

    def taps(self) -> list[Taps]:
        """The map along each axis, from the input that is read to the result."""
        if self.mode == "nearest":
            maps = self.nearest_cells()
        else:
            maps = [axis.filtered(self.mode, self.antialias) for axis in self.axes]
        return [taps.transposed() for taps in maps] if self.is_gradient else maps

    def nearest_cells(self) -> list[Taps]:
        ratios = self.float32_ratios or [None] * len(self.axes)
        return [axis.nearest(ratio) for axis, ratio in zip(self.axes, ratios, strict=True)]

    def cutters(self) -> list[Cutter]:
        if self.float32_ratios:  # whose rounding depends on where in the axis a cell is
            return []
        return [
            Cutter(axis, axis.step, axis.offset, max(radius - 1, 0), radius)
            for axis in self.axes
            for radius in [math.ceil(RADII[self.mode] * axis.stretch(self.antialias))]
        ]

    def lower(self) -> list[Resampling]:
        return lowered(self.taps(), self.outputs[0])
