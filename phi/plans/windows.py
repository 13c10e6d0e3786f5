"""The one form to which windows of every rank and memory order lower."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from phi.plans.axis import Axis
from phi.registry import ArraySpec

LEAST_SCRATCH = 4 << 20  # bytes; smaller batches would only cost time


class Pooling(NamedTuple):
    """Windows over a dense array of shape (planes, depth, height, width, channels).

    Row-major arrays have N * C planes of one channel; channels-last ones have N planes.
    """

    planes: int
    depth: Axis
    height: Axis
    width: Axis
    channels: int

    @classmethod
    def of(cls, array: ArraySpec, axes: Sequence[Axis]) -> "Pooling":
        batch, channels = array.shape[:2]
        depth, height, width = [Axis()] * (3 - len(axes)) + list(axes)
        if array.channels_last:
            return cls(batch, depth, height, width, channels)
        return cls(batch * channels, depth, height, width, 1)

    @property
    def axes(self) -> tuple[Axis, Axis, Axis]:
        return self.depth, self.height, self.width

    @property
    def rank(self) -> int:
        """How many axes are left once the leading ones of one cell are dropped."""
        return 3 if self.depth != Axis() else 2 if self.height != Axis() else 1

    @property
    def dilated(self) -> bool:
        return any(axis.dilation > 1 for axis in self.axes)

    @property
    def cells(self) -> int:
        """The input positions in one plane."""
        return math.prod(axis.size for axis in self.axes)

    @property
    def windows(self) -> int:
        """The output positions in one plane."""
        return math.prod(axis.count for axis in self.axes)

    @property
    def taps(self) -> int:
        """The most real cells that one window can hold."""
        return math.prod(min(axis.kernel, axis.size) for axis in self.axes)

    @property
    def overlaps(self) -> list[float]:
        """Along each axis, about how many windows hold one cell. Adaptive ones count as 1."""
        return [
            1 if axis.adaptive else min(min(axis.kernel, axis.size) / axis.stride, axis.count)
            for axis in self.axes
        ]

    @property
    def overlap(self) -> float:
        return math.prod(self.overlaps)

    def batches(self, scratch_itemsize: int, itemsize: int) -> list[tuple[int, int]]:
        """(first plane, planes) in batches whose scratch, one item an output, stays small.

        That is under a tenth of the input, or else under `LEAST_SCRATCH`.
        """
        per_plane = self.windows * self.channels * scratch_itemsize
        allowed = max(self.planes * self.cells * self.channels * itemsize // 11, LEAST_SCRATCH)
        size = max(allowed // per_plane, 1)
        if size > 8:
            size -= size % 8  # keeps every batch on a 16-byte boundary
        return [(first, min(size, self.planes - first)) for first in range(0, self.planes, size)]
