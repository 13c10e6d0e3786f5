"""Windows that overlap much are reduced along one axis after another. These are the passes."""

import math
from typing import NamedTuple

from phi.plans.axis import Axis
from phi.plans.windows import Pooling


class Slide(NamedTuple):
    """A pass along the middle axis of an array of (outer, sources, inner)."""

    outer: int
    sources: int
    targets: int
    inner: int
    axis: Axis

    @property
    def target_size(self) -> int:
        return self.outer * self.targets * self.inner


def slides(pooling: Pooling, backward: bool) -> list[Slide]:
    """The width goes first, so that the first of equal maxima is the first in row-major order."""
    shape = [axis.count if backward else axis.size for axis in pooling.axes]
    passes = []
    for number, axis in reversed(list(enumerate(pooling.axes))):
        if axis.kernel > 1 or axis.stride > 1 or axis.count != axis.size or axis.begin:
            sources, shape[number] = shape[number], axis.size if backward else axis.count
            outer = pooling.planes * math.prod(shape[:number])
            inner = math.prod(shape[number + 1 :]) * pooling.channels
            passes.append(Slide(outer, sources, shape[number], inner, axis))
    return passes


def batches(pooling: Pooling, part_bytes: int, itemsize: int) -> list[tuple[int, int]]:
    """As `Pooling.batches`, for the two arrays of parts that a pass reads and writes."""
    largest = math.prod(max(axis.size, axis.count) for axis in pooling.axes)
    return pooling.batches(-(-2 * part_bytes * largest // pooling.windows), itemsize)
