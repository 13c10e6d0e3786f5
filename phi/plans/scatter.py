"""The plan of a scatter or gather: `x` as a table of rows, and an index that names some of them."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from phi.plans.dtypes import FLOATS, bits_dtype
from phi.registry import ArraySpec, OutOfRangeError, Plan

REDUCTIONS = ("assign", "add", "mul", "min", "max", "mean")
BOOL_REDUCTIONS = ("assign", "or", "and")


class Reduction(NamedTuple):
    """What a kernel computes for one target: its `name`, on cells seen as `dtype`."""

    name: str
    dtype: str
    gradient: bool = False


@dataclass(frozen=True, kw_only=True)
class ScatterPlan(Plan):
    """A validated scatter or gather, forward or gradient.

    The first `lead` axes of `x` number its rows, and the others lie along each row. The index
    holds `count` entries, each of which names one row: its target.
    """

    shape: tuple[int, ...]
    index: ArraySpec
    batch_dims: int = 0
    reduce: str = "assign"
    check_indices: bool = True

    @property
    def lead(self) -> int:
        return self.batch_dims + self.index.shape[-1]

    @property
    def indexed_sizes(self) -> tuple[int, ...]:
        """The axes of `x` along which an entry has a coordinate."""
        return self.shape[self.batch_dims : self.lead]

    @property
    def rows(self) -> int:
        return math.prod(self.shape[: self.lead])

    @property
    def width(self) -> int:
        return math.prod(self.shape[self.lead :])

    @property
    def count(self) -> int:
        return math.prod(self.index.shape[:-1])

    @property
    def per_batch(self) -> int:
        """How many neighbouring entries share their batch."""
        return math.prod(self.index.shape[self.batch_dims : -1])

    @property
    def wants_dx(self) -> bool:
        return 0 not in self.unwanted

    @property
    def wants_dupdates(self) -> bool:
        return 1 not in self.unwanted

    @property
    def needs_targets(self) -> bool:
        """The `dx` of an add is just `dy`."""
        return self.check_indices or self.reduce != "add" or self.wants_dupdates

    @property
    def is_idle(self) -> bool:
        return super().is_idle and not (self.check_indices and self.index.size)

    def describe(self) -> dict[str, object]:
        names = ("count", "rows", "width", "reduce", "batch_dims", "check_indices")
        return {name: getattr(self, name) for name in names}

    def reduction(self, gradient: bool = False) -> Reduction:
        """`reduce` in its plainest terms, so that one kernel serves all that are alike."""
        if self.dtype == "bool":
            return Reduction({"or": "max", "and": "min"}[self.reduce], "uint8")
        wraps = self.dtype not in FLOATS and self.reduce in ("add", "mul")
        return Reduction(self.reduce, bits_dtype(self.dtype) if wraps else self.dtype, gradient)

    def stray_entry(self, index: NDArray[Any]) -> OutOfRangeError:
        """The error for the first coordinate in `index` that is outside its axis."""
        strays = [
            (index[..., place] < -size) | (index[..., place] >= size)
            for place, size in enumerate(self.indexed_sizes)
        ]
        stray = np.stack(strays, axis=-1)
        position = tuple(map(int, np.unravel_index(stray.argmax(), stray.shape)))
        axis, size = self.batch_dims + position[-1], self.indexed_sizes[position[-1]]
        allowed = f"it must be from {-size} to {size - 1}" if size else "no index is valid"
        return OutOfRangeError(
            f"index{list(position)} is {index[position]}; axis {axis} of x has size {size}, "
            f"so {allowed}"
        )


def exact_mean_limit(plan: ScatterPlan) -> str | None:
    """An integer mean takes under 2**31 - 1 updates."""
    # The halves of its sum, and the division that joins them, must fit in 64 bits.
    if plan.reduce == "mean" and plan.dtype not in FLOATS and plan.count >= 2**31 - 1:
        return f"an integer mean takes fewer than {2**31 - 1} updates, got {plan.count}"
    return None
