"""The plan of a scatter or gather: `x` as a table of rows, and an index that names some of them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from phi.plans.dtypes import FLOATS, bits_dtype
from phi.registry import ArraySpec, OutOfRangeError, Plan

Shape = tuple[int, ...]

REDUCTIONS = ("assign", "add", "mul", "min", "max", "mean")
BOOL_REDUCTIONS = ("assign", "or", "and")
USUAL_BATCH = 8


class Reduction(NamedTuple):
    """What a kernel computes for one target: its `name`, on cells seen as `dtype`."""

    name: str
    dtype: str
    gradient: bool = False


class Axes(NamedTuple):
    """The axes of `x`, or of the updates, by the part that they play.

    Each batch has entries of its own. An entry picks one of the rows, which has columns. The layers
    of a batch share its entries as columns do, but lie outside the rows.
    """

    batches: Shape
    layers: Shape
    rows: Shape
    columns: Shape

    def sizes(self, shape: Sequence[int]) -> "Extent":
        return Extent(*(math.prod(shape[axis] for axis in axes) for axes in self))


class Extent(NamedTuple):
    """How many there are of each part in `Axes`. The updates have a row for each entry."""

    batches: int
    layers: int
    rows: int
    columns: int


@dataclass(frozen=True, kw_only=True)
class ScatterPlan(Plan):
    """A validated scatter or gather, forward or gradient.

    An entry of the index has a coordinate for each axis of `x` from `batch_dims` up to `lead`.
    The index holds `count` entries, each of which names one row of `width` cells: its target.

    Two fields are for bridges, whose rules differ. Without `from_end` a negative coordinate is
    stray. With `halts`, a stray entry stops a CUDA kernel with an assertion, so nothing waits.
    """

    shape: Shape
    index: ArraySpec
    batch_dims: int = 0
    reduce: str = "assign"
    check_indices: bool = True
    include_self: bool = True
    from_end: bool = True
    halts: bool = False

    @property
    def lead(self) -> int:
        return self.batch_dims + self.index.shape[-1]

    @property
    def entry_shape(self) -> Shape:
        """The axes of the updates that stand in the place of the indexed ones."""
        return self.index.shape[self.batch_dims : -1]

    @property
    def index_shape(self) -> Shape:
        """The entries along each axis of `named_shape`, with 1 where the index is broadcast."""
        return self.index.shape[:-1] + (1,) * (len(self.shape) - self.lead)

    @property
    def indexed_sizes(self) -> Shape:
        """The axes of `x` along which an entry has a coordinate."""
        return self.shape[self.batch_dims : self.lead]

    @property
    def named_shape(self) -> Shape:
        """That of the updates, or of a gather's result."""
        return self.shape[: self.batch_dims] + self.entry_shape + self.shape[self.lead :]

    @cached_property
    def table_axes(self) -> Axes:
        return self._axes(self.lead)

    @cached_property
    def named_axes(self) -> Axes:
        return self._axes(self.batch_dims + len(self.entry_shape))

    @cached_property
    def table(self) -> Extent:
        return self.table_axes.sizes(self.shape)

    @cached_property
    def named(self) -> Extent:
        return self.named_axes.sizes(self.named_shape)

    @property
    def inner(self) -> int:
        """How many rows lie side by side at one coordinate, each with entries of its own."""
        return math.prod(self.shape[axis] for axis in self.table_axes.rows if axis >= self.lead)

    @property
    def rows(self) -> int:
        return self.table.batches * self.table.rows

    @property
    def width(self) -> int:
        return self.table.layers * self.table.columns

    @property
    def count(self) -> int:
        return self.named.batches * self.named.rows

    @property
    def per_batch(self) -> int:
        """How many neighbouring entries share their batch."""
        return self.named.rows

    @property
    def samples(self) -> int:
        """How many have entries of their own, along the first axis if it is not indexed."""
        return self.index_shape[0] if self.batch_dims else 1

    def in_usual_batch(self) -> Self:
        """The same for a fixed count of samples.

        Whatever sets the order of a sum is chosen for this plan, so that a sample has the same bits
        in any batch.
        """
        if not self.batch_dims:
            return self
        index = self.index
        if len(index.shape) > 1 and index.shape[0] == self.shape[0]:
            index = replace(index, shape=(USUAL_BATCH, *index.shape[1:]))
        return replace(self, shape=(USUAL_BATCH, *self.shape[1:]), index=index)

    @property
    def wants_dx(self) -> bool:
        return 0 not in self.unwanted

    @property
    def wants_dupdates(self) -> bool:
        return 1 not in self.unwanted

    @property
    def is_idle(self) -> bool:
        return super().is_idle and not (self.check_indices and self.index.size)

    def describe(self) -> dict[str, object]:
        names = ("count", "rows", "width", "reduce", "include_self", "batch_dims", "check_indices")
        return {name: getattr(self, name) for name in names}

    def reduction(self, gradient: bool = False) -> Reduction:
        """`reduce` in its plainest terms, so that one kernel serves all that are alike."""
        if self.reduce == "assign":
            return Reduction("assign", bits_dtype(self.dtype), gradient)
        if self.dtype == "bool":
            return Reduction({"or": "max", "and": "min"}[self.reduce], "uint8")
        wraps = self.dtype not in FLOATS and self.reduce in ("add", "mul")
        return Reduction(self.reduce, bits_dtype(self.dtype) if wraps else self.dtype, gradient)

    def for_index(self, strides: Sequence[int]) -> Self:
        """The plan for an index that keeps one entry along each axis where it only repeats."""
        return self

    def stray_entry(self, index: NDArray[Any]) -> OutOfRangeError:
        """The error for the first coordinate in `index` that is outside its axis."""
        sizes = self.indexed_sizes
        places = index.reshape(-1, len(sizes)).T
        strays = [
            (given < -size * self.from_end) | (given >= size)
            for given, size in zip(places, sizes, strict=True)
        ]
        first = int(np.stack(strays, axis=-1).argmax())
        position = tuple(map(int, np.unravel_index(first, index.shape)))
        axis, size = self.batch_dims + first % len(sizes), sizes[first % len(sizes)]
        allowed = f"it must be from {-size * self.from_end} to {size - 1}"
        return OutOfRangeError(
            f"index{list(position)} is {index[position]}; axis {axis} of x has size {size}, "
            f"so {allowed if size else 'no index is valid'}"
        )

    def _axes(self, after: int) -> Axes:
        """For an array whose axes from `after` on follow the indexed ones, or the entries."""
        later = self.index_shape[self.batch_dims + len(self.entry_shape) :]
        sizes = dict(enumerate(self.index_shape[: self.batch_dims])) | dict(enumerate(later, after))
        own = [axis for axis, size in sizes.items() if size != 1]
        shared = [axis for axis, size in sizes.items() if size == 1]
        first_column = max([after - 1, *own]) + 1
        return Axes(
            batches=tuple(axis for axis in own if axis < after),
            layers=tuple(axis for axis in shared if axis < first_column),
            rows=(*range(self.batch_dims, after), *(axis for axis in own if axis >= after)),
            columns=tuple(axis for axis in shared if axis >= first_column),
        )


@dataclass(frozen=True, kw_only=True)
class AlongPlan(ScatterPlan):
    """Indexing along the axis `batch_dims`. The index has one axis, or the rank of `x`."""

    @property
    def lead(self) -> int:
        return self.batch_dims + 1

    @property
    def entry_shape(self) -> Shape:
        return (self.index_shape[self.batch_dims],)

    @property
    def index_shape(self) -> Shape:
        if len(self.index.shape) == len(self.shape):
            return self.index.shape
        return (1,) * self.batch_dims + self.index.shape + (1,) * (len(self.shape) - self.lead)

    def describe(self) -> dict[str, object]:
        return {name.replace("batch_dims", "axis"): v for name, v in super().describe().items()}

    def for_index(self, strides: Sequence[int]) -> Self:
        if len(strides) != len(self.shape):
            return self
        shape = tuple(
            size if stride or axis == self.batch_dims else min(size, 1)
            for axis, (size, stride) in enumerate(zip(self.index.shape, strides, strict=True))
        )
        return replace(self, index=replace(self.index, shape=shape))


def exact_mean_limit(plan: ScatterPlan) -> str | None:
    """An integer mean takes under 2**31 - 1 updates."""
    # The halves of its sum, and the division that joins them, must fit in 64 bits.
    count = math.prod(plan.entry_shape)
    if plan.reduce == "mean" and plan.dtype not in FLOATS and count >= 2**31 - 1:
        return f"an integer mean takes fewer than {2**31 - 1} updates, got {count}"
    return None
