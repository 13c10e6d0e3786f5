"""The tables that tell a sweep what to read, so that kernels do no geometry.

For each slice, row and column that is written, a table gives the range of positions that it reads.
Long rows are cut into tiles.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

PADDING = 16  # elements after a table or a scratch row, for the vector that hangs over its end
RING_BATCH_ELEMENTS = 1024
AHEAD = 512  # elements

# A slice or row reads `count` others from `first` on. None up to it reads at or past `end`.
RANGE_RECORD = np.dtype([(name, np.int64) for name in ("first", "count", "end")])
# A tile writes `length` columns from `start` and reads `extent` columns from `origin`. Its entries
# in the column tables begin at `table`, and the largest of their counts is `longest`.
TILE = np.dtype(
    [(name, np.int64) for name in ("start", "length", "origin", "extent", "table", "longest")]
)


class Tables(NamedTuple):
    """One pass from a source to a target, both (planes, depth, height, width, channels)."""

    planes: int
    channels: int
    source_depth: int
    source_height: int
    source_width: int
    target_width: int
    depth_gap: int  # between the positions of a range
    height_gap: int
    width_gap: int
    ring_rows: int  # a power of two
    ring_batch: int  # the rows that are filled at once; a power of two
    ring_pitch: int
    reach: int  # how many source rows before a range's `end` may still be read
    ahead: int  # how many elements ahead of its loads a kernel prefetches
    slices: NDArray[Any]
    rows: NDArray[Any]
    tiles: NDArray[Any]
    firsts: NDArray[Any]  # for each column, counted from its tile's origin
    counts: NDArray[Any]
    # The divisors of pooling, or the weights of resizing.
    slice_factors: NDArray[Any]
    row_factors: NDArray[Any]
    column_factors: NDArray[Any]
    width_kernel: int = 0  # pooling: its window along the width
    width_begin: int = 0
    tap_pitch: int = 0  # resizing: the columns from one tap's weights to the next one's
    spread: int = 0  # resizing: see resample.py

    @property
    def units(self) -> int:
        """The rows of all tiles: what threads share out."""
        return len(self.tiles) * self.planes * len(self.slices) * len(self.rows)


class Side(NamedTuple):
    """The ranges along one axis, over a source of `size` positions."""

    size: int
    gap: int
    firsts: NDArray[Any]
    counts: NDArray[Any]
    factors: NDArray[Any]


def assemble(
    planes: int, channels: int, depth: Side, height: Side, width: Side, tiles: NDArray[Any], *,
    rank: int, pixel: int, index: str, real: str, rows_per_step: int,
) -> Tables:  # fmt: skip
    """Tables with each column's entries `pixel` times over, and a ring that fits them."""

    def for_lanes(table: NDArray[Any], dtype: str) -> NDArray[Any]:
        converted = table.astype(dtype, copy=False)
        return converted if pixel == 1 else converted.repeat(pixel)

    (slices, slice_reach), (rows, row_reach) = _range_table(depth), _range_table(height)
    reach = slice_reach * height.size if rank == 3 else row_reach  # a ring holds whole slices
    pitch = -(-int(tiles["length"].max()) * channels // 8) * 8 + PADDING
    batch = max(power_of_two(RING_BATCH_ELEMENTS // pitch), 4 if channels <= pixel else 1)
    # Rows that are short, or have many channels, are read several at a time. So what comes next
    # is the following band of them.
    band, is_short = width.size * channels * rows_per_step, width.size * channels < 2 * AHEAD
    longest_band = 128 * AHEAD if channels > pixel else 32 * AHEAD * is_short
    in_bands = height.size > 1 and band < longest_band
    return Tables(
        planes, channels, depth.size, height.size, width.size, int(tiles["length"].sum()),
        depth.gap, height.gap, width.gap,
        power_of_two(reach + batch - 1), batch, pitch, reach,
        -(-AHEAD // band) * band if in_bands else AHEAD,
        slices, rows, tiles,
        for_lanes(width.firsts, index), for_lanes(width.counts, index),
        depth.factors.astype(real), height.factors.astype(real), for_lanes(width.factors, real),
    )  # fmt: skip


def _range_table(side: Side) -> tuple[NDArray[Any], int]:
    """The ranges as records, and their reach."""
    table = np.zeros(len(side.firsts), RANGE_RECORD)
    table["first"], table["count"] = side.firsts, side.counts
    real = side.counts > 0
    ends = np.where(real, side.firsts + (side.counts - 1) * side.gap + 1, 0)
    table["end"] = np.maximum.accumulate(ends)
    return table, int((table["end"] - side.firsts)[real].max(initial=1))


def power_of_two(at_least: int) -> int:
    return 1 << (max(at_least, 1) - 1).bit_length()
