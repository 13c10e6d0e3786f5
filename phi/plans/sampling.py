"""The plans of sampling: at points, as a grid or an attention does, and over boxes."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from phi.plans.dtypes import FLOATS, sum_dtype
from phi.registry import OutOfRangeError, Plan

Shape = tuple[int, ...]

TAPS = {"nearest": 1, "bilinear": 2, "bicubic": 4}  # along one axis, by mode
PADDING_MODES = ("zeros", "border", "reflection")


class Strides(NamedTuple):
    """Of a dense array, in cells. A position is a cell of the data, or a query of the result."""

    batch: int
    head: int
    position: int
    channel: int

    @classmethod
    def of(cls, positions: int, heads: int, channels: int, channels_last: bool) -> "Strides":
        batch = positions * heads * channels
        if channels_last or channels == 1:
            return cls(batch, channels, heads * channels, 1)
        return cls(batch, 0, 1, positions)


@dataclass(frozen=True, kw_only=True)
class SamplingPlan(Plan):
    """What both kinds share: `batch` samples of so many `channels`, and coordinates."""

    batch: int
    channels: int
    coordinate_dtype: str

    @property
    def real(self) -> str:
        """The dtype in which positions are worked out, and floats are summed."""
        return sum_dtype(self.dtype if self.dtype in FLOATS else self.coordinate_dtype)


@dataclass(frozen=True, kw_only=True)
class PointsPlan(SamplingPlan):
    """Each query of each head reads so many `points` in each of the `levels`, and sums them.

    A grid has one head, one level and one point. An attention's points have weights, and its
    coordinates run from 0 to 1. They lie as (batch, queries, heads, points, last axis first).
    """

    levels: tuple[Shape, ...]
    queries: int
    row: int = 1  # the queries in a row of a grid
    points: tuple[int, ...] = (1,)
    heads: int = 1
    mode: str = "bilinear"
    padding_mode: str = "zeros"
    align_corners: bool = False
    weight_dtype: str = ""

    @property
    def rank(self) -> int:
        return len(self.levels[0])

    @property
    def cells(self) -> int:
        """Of one head and channel, over all levels."""
        return sum(map(math.prod, self.levels))

    @property
    def level_starts(self) -> list[int]:
        return [sum(map(math.prod, self.levels[:number])) for number in range(len(self.levels))]

    @property
    def count(self) -> int:
        """The points of the whole call."""
        return self.batch * self.queries * self.heads * sum(self.points)

    @property
    def interleaves(self) -> bool:
        """Whether a position's channels lie side by side."""
        return bool(self.channels_last or self.weight_dtype or self.channels == 1)

    def strides(self, positions: int) -> Strides:
        return Strides.of(positions, self.heads, self.channels, self.interleaves)

    def describe(self) -> dict[str, object]:
        own = (
            ("points", "heads") if self.weight_dtype else ("mode", "padding_mode", "align_corners")
        )
        return {name: getattr(self, name) for name in ("levels", "queries", *own)}


@dataclass(frozen=True, kw_only=True)
class BoxesPlan(SamplingPlan):
    """So many `boxes` of planes of `size`, each cut into `bins`."""

    size: Shape
    boxes: int
    bins: Shape
    spatial_scale: float
    sampling_ratio: int
    aligned: bool
    check_indices: bool

    @property
    def is_idle(self) -> bool:
        return super().is_idle and not (self.check_indices and self.boxes)

    def strides(self, shape: Shape) -> Strides:
        return Strides.of(math.prod(shape), 1, self.channels, self.channels_last)

    def describe(self) -> dict[str, object]:
        names = ("boxes", "bins", "spatial_scale", "sampling_ratio", "aligned", "check_indices")
        return {name: getattr(self, name) for name in names}

    def samples_of(self, boxes: NDArray[Any]) -> NDArray[Any]:
        """Each box's sample, or `batch` where its number is not that of one."""
        numbers = boxes[:, 0].astype(np.float64)
        is_valid = (numbers >= 0) & (numbers < self.batch) & (numbers == np.floor(numbers))
        return np.where(is_valid, numbers, self.batch).astype(np.int64)

    def check(self, boxes: NDArray[Any]) -> NDArray[Any]:
        """`samples_of`, which raises for a stray box if the plan checks."""
        samples = self.samples_of(boxes)
        if self.check_indices and samples.max() == self.batch:
            raise self.stray_entry(boxes)
        return samples

    def stray_entry(self, boxes: NDArray[Any]) -> OutOfRangeError:
        """The error for the first box that names no sample."""
        box = int(self.samples_of(boxes).argmax())
        allowed = f"it must be a whole number from 0 to {self.batch - 1}"
        return OutOfRangeError(
            f"boxes[{box}, 0] is {boxes[box, 0]}; x has {self.batch} samples, "
            f"so {allowed if self.batch else 'no box is valid'}"
        )
