"""What `resize_nd` and `downsample_nd` share on every device: their tables, and their tiles.

A tile is a box of the result. To make it, a kernel takes the box of the source that the tile reads,
and resamples it along one axis at a time. Each such step is a pass. Between passes the box stays in
a cache or in shared memory, so the whole array is never copied, whatever its rank. The choice of
tiles has no effect on the bits.
"""

import functools
import math
import operator
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from phi.plans.axis import Indices
from phi.plans.filters import ResizeAxis
from phi.plans.rescale import Axis, BlockAxis, Lowered, RescalePlan
from phi.plans.taps import Weights

Box = list[int]

# Longer sums are added in sections of this many terms, keeping the error of each rounding.
SECTION = 16
SHORT_PIXEL = 24  # a last axis with fewer cells, such as a photo's colours, counts as part of a row


class Filter(NamedTuple):
    """Which cells each output of an axis reads (its taps), and with what weights.

    Both tables have a row for each output. The four columns of `spans` are:
    - the cell of its first tap, once zero weights at both ends are dropped;
    - its number of taps;
    - the first cell that this output or any later one reads;
    - one past the last cell that this output or any earlier one reads.
    """

    spans: Indices
    weights: Weights

    @classmethod
    def of(cls, axis: ResizeAxis, method: str) -> "Filter":
        sources, weights = axis.weighted(method, antialias=True)
        used, length = weights != 0, weights.shape[1]
        skipped = used.argmax(axis=1)
        counts = length - used[:, ::-1].argmax(axis=1) - skipped
        firsts = sources[:, 0] + skipped
        lows = np.minimum.accumulate(firsts[::-1])[::-1]
        spans = np.stack([firsts, counts, lows, np.maximum.accumulate(firsts + counts)], axis=1)
        taps = np.minimum(skipped[:, None] + np.arange(counts.max()), length - 1)
        return cls(spans, np.take_along_axis(weights, taps, axis=1))


class Passes(NamedTuple):
    """A call's axes, the order of its passes, and the `Filter` of each axis that is resized."""

    axes: list[Axis]
    order: list[int]
    filters: dict[int, Filter]

    @classmethod
    def of(cls, lowered: Lowered, method: str) -> "Passes":
        axes = enumerate(lowered.axes)
        return cls(
            *lowered, {n: Filter.of(a, method) for n, a in axes if isinstance(a, ResizeAxis)}
        )

    @property
    def row_axis(self) -> int:
        """A row is made of this axis and those after it."""
        last = len(self.axes) - 1
        return last - (last not in self.order and self.axes[last].size < SHORT_PIXEL)

    def factor(self, number: int) -> int:
        """The length of a block along this axis, or 0 if the axis has a filter."""
        return 0 if number in self.filters else self.taps(number)

    def taps(self, number: int) -> int:
        """The most cells that an output reads along this axis."""
        axis = self.axes[number]
        if isinstance(axis, BlockAxis):
            return min(axis.factor, axis.size)
        return int(self.filters[number].weights.shape[1])

    def is_long(self, plan: RescalePlan) -> bool:
        """Whether a sum may have several sections."""
        return (plan.is_filter or plan.method == "avg") and max(
            map(self.taps, self.order)
        ) > SECTION

    def extent(self, number: int, length: int) -> int:
        """The most cells that `length` neighbouring outputs read along this axis."""
        axis = self.axes[number]
        if isinstance(axis, BlockAxis):
            return min(length * axis.factor, axis.size)
        _, _, lows, highs = self.filters[number].spans.T
        return int((highs[length - 1 :] - lows[: axis.count - length + 1]).max())

    def boxes(self, tile: Sequence[int]) -> list[Box]:
        """The shape of the largest source box that a tile reads, then its shape after each pass."""
        boxes = [[self.extent(number, length) for number, length in enumerate(tile)]]
        for number in self.order:
            boxes.append([*boxes[-1][:number], tile[number], *boxes[-1][number + 1 :]])
        return boxes

    def tiles(self, tile: Sequence[int]) -> list[int]:
        """The number of tiles along each axis."""
        return [-(-axis.count // length) for axis, length in zip(self.axes, tile, strict=True)]

    def smallest_tile(self) -> Box:
        return [axis.count if n > self.row_axis else 1 for n, axis in enumerate(self.axes)]

    def joined_tables(
        self, order: Literal["C", "F"]
    ) -> tuple[Indices, Weights, list[tuple[int, int]]]:
        """All spans, all weights in this memory order, and where those of each axis start."""
        empty = Filter(np.zeros((1, 4), np.int64), np.zeros((1, 1)))
        spans, weights = zip(
            *(self.filters.get(n, empty) for n in range(len(self.axes))), strict=True
        )
        starts = (
            np.cumsum([0] + [t.size for t in each[:-1]]).tolist() for each in (spans, weights)
        )
        flat_weights = np.concatenate([table.ravel(order) for table in weights])
        return np.concatenate(spans, axis=None), flat_weights, list(zip(*starts, strict=True))


class Appetite(NamedTuple):
    """A device's limits and costs, by which `choose_tile` picks a tile.

    Starting a row costs as much as `row_cost` cells. A pass along the rows takes `rows` of them at
    a time.
    """

    most_cells: int  # the limit on the cells of all boxes that the device holds
    held: slice  # which of `Passes.boxes` it holds
    row_cost: int
    rows: int
    most_made: float = math.inf  # the limit on the cells of the tile itself


def cells_held(boxes: Sequence[Box], appetite: Appetite) -> int:
    return sum(map(math.prod, boxes[appetite.held]))


def choose_tile(passes: Passes, appetite: Appetite) -> Box:
    """Halve the axis that costs least to halve, until the tile fits or cannot shrink."""
    row = passes.row_axis

    def cost(tile: Box, boxes: list[Box]) -> float:
        """The cost for each cell of the result."""
        rows = [math.prod(box[:row]) for box in boxes]
        if row in passes.order:
            step = passes.order.index(row)
            rows[step] = rows[step + 1] = rows[step] + -rows[step] % appetite.rows
        lengths = (math.prod(box[row:]) + appetite.row_cost for box in boxes)
        return math.fsum(map(operator.mul, rows, lengths)) / math.prod(tile)

    tile = [axis.count for axis in passes.axes]
    boxes = passes.boxes(tile)
    while max(tile[: row + 1]) > 1 and (
        cells_held(boxes, appetite) > appetite.most_cells or math.prod(tile) > appetite.most_made
    ):
        halved = (
            [*tile[:n], 1 << (tile[n] - 1).bit_length() - 1, *tile[n + 1 :]]
            for n in range(row + 1)
            if tile[n] > 1
        )
        tile, boxes = min(((t, passes.boxes(t)) for t in halved), key=lambda pair: cost(*pair))
    return tile


def nearest_offsets(lowered: Lowered, cell: int = 1) -> tuple[Indices, Indices, int]:
    """For nearest resizing: the source offsets of rows, those of a row's pixels, a pixel's size.

    A row lies along the last axis that changes, and a pixel is made of the axes after it. All three
    are counted in units of which a cell has `cell`.
    """

    def cells_of(axis: Axis) -> Indices:
        outputs = np.arange(axis.count)
        return axis.nearest_cells(outputs) if isinstance(axis, ResizeAxis) else outputs

    last, sizes = max(lowered.order), [*(axis.size for axis in lowered.axes), cell]
    *slow, columns = (
        cells_of(axis) * math.prod(sizes[number + 1 :])
        for number, axis in enumerate(lowered.axes[: last + 1])
    )
    rows = functools.reduce(np.add.outer, slow, np.zeros((), np.int64))
    return np.ravel(rows), columns, math.prod(sizes[last + 1 :])
