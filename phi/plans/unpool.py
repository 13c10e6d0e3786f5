"""The plan of an unpooling: a scatter inside each plane, with the windows that it undoes."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phi.plans.axis import Axis
from phi.plans.windows import Pooling
from phi.registry import OutOfRangeError, Plan

UNPOOL_OPS = tuple(f"unpool{rank}d" for rank in (1, 2, 3))
UNPOOL_GRAD_OPS = tuple(f"{name}_grad" for name in UNPOOL_OPS)


@dataclass(frozen=True, kw_only=True)
class UnpoolPlan(Plan):
    """A validated unpooling, forward or gradient.

    Each axis is that of the pooling: its `size` is the result's and its `count` that of `x`. The
    windows change no value. They say where an index is likely to point, which a kernel may use.
    """

    axes: tuple[Axis, ...]
    index_dtype: str
    check_indices: bool

    def describe(self) -> dict[str, object]:
        return {
            "kernel_size": tuple(axis.kernel for axis in self.axes),
            "strides": tuple(axis.stride for axis in self.axes),
            "paddings": tuple((axis.begin, axis.end) for axis in self.axes),
            "check_indices": self.check_indices,
        }

    def lower(self) -> Pooling:
        return Pooling.of(self.outputs[0], self.axes)

    def stray_entry(self, indices: NDArray[Any]) -> OutOfRangeError:
        """The error for the first entry that is neither -1 nor an offset in a plane."""
        cells = math.prod(axis.size for axis in self.axes)
        stray = (indices < -1) | (indices >= cells)
        position = tuple(map(int, np.unravel_index(stray.argmax(), stray.shape)))
        return OutOfRangeError(
            f"indices{list(position)} is {indices[position]}; a plane of the result has {cells} "
            f"cells, so it must be from 0 to {cells - 1}, or -1"
        )
