"""One axis of a resizing: where each output lies, which cells it reads, and with what weights.

Coordinates are ratios of integers, so which cells are read never depends on a dtype, and a weight
that should be 0 is exactly 0.
"""

import math
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from phi.plans.axis import Indices
from phi.plans.pieces import Cutter
from phi.plans.taps import Taps, Weights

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

    def positions(self, outputs: Indices) -> tuple[Indices, int]:
        """Where each output lies, as numerators and their one denominator."""
        denominator = 2 * self.step.denominator
        step, offset = int(self.step * denominator), int(self.offset * denominator)
        return outputs * step + offset, denominator

    def nearest_cells(self, outputs: Indices, float32_ratio: float | None = None) -> Indices:
        """The cell in which each output lies."""
        if float32_ratio is None:
            numerators, denominator = self.positions(outputs)
            sources = numerators // denominator
        else:
            centres = (outputs + float(self.offset / self.step)).astype(np.float32)
            sources = (centres * np.float32(float32_ratio)).astype(np.int64)
        return np.minimum(sources, self.size - 1)

    def stretch(self, antialias: bool) -> Fraction:
        """By how much a filter is widened."""
        return self.ratio if antialias and self.ratio > 1 else Fraction(1)

    def radius(self, mode: str, antialias: bool) -> int:
        """No cell that an output reads is further from it."""
        return math.ceil(
            (self.step + 1) / 2 if mode == "area" else RADII[mode] * self.stretch(antialias)
        )

    def cutter(self, mode: str, antialias: bool) -> Cutter:
        radius = self.radius(mode, antialias)
        return Cutter(self, self.step, self.offset, max(radius - 1, 0), radius)

    def filtered(self, mode: str, antialias: bool) -> Taps:
        sources, weights = self.weighted(mode, antialias)
        targets, inside = np.arange(self.count)[:, None], sources.clip(0, self.size - 1, sources)
        return Taps.of(self.size, self.count, targets, inside, weights)

    def weighted(self, mode: str, antialias: bool) -> tuple[Indices, Weights]:
        """A row for each output: the cells round it, which may lie outside, and their weights."""
        numerators, denominator = self.positions(np.arange(self.count))
        stretch = self.stretch(antialias)
        farthest = max(self.size, int(numerators[-1]) // denominator)
        radius = min(self.radius(mode, antialias), farthest + 2)
        sources = numerators[:, None] // denominator + np.arange(1 - radius, radius + 1)
        gaps = abs(sources * denominator - numerators[:, None])
        distances = gaps / float(denominator * stretch)
        if mode == "area":
            width = int(self.step * denominator)
            weights = ((width + denominator) // 2 - gaps).clip(0, min(width, denominator)) / width
        elif mode == "lanczos":
            lobes = np.sinc(distances) * np.sinc(distances / RADII[mode])
            between = (distances < RADII[mode]) & (distances % 1 > 0)  # the zeros must be exact
            weights = np.where(between, lobes, distances == 0)
        elif mode == "cubic":
            weights = _cubic(distances, cubic_slope(antialias))
        else:
            weights = np.maximum(1 - distances, 0)
        if antialias:  # cells outside are left out; otherwise the edge cells stand for them
            weights *= (sources >= 0) & (sources < self.size)
            weights /= weights.sum(axis=1, keepdims=True)
        return sources, weights


def cubic_slope(antialias: bool) -> float:
    """That of Keys' kernel at distance 1."""
    return -0.5 if antialias else -0.75


def _cubic(distance: Weights, a: float) -> Weights:
    """Keys' kernel, in factors, so that it is exactly 0 at distances 1 and 2."""
    near = (distance - 1) * ((a + 2) * distance**2 - distance - 1)
    far = a * (distance - 1) * (distance - 2) ** 2
    return np.where(distance < 1, near, np.where(distance < 2, far, 0))
