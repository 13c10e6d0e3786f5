"""The taps of each axis, in the form in which resample.cl reads them."""

import itertools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from phi.plans.taps import Taps

Table = NDArray[Any]

MOST_DEEP = 4  # slices that are read together


def filled_up(width: Taps, multiple: int) -> Taps:
    """With the last column repeated, up to a multiple."""
    columns = np.minimum(np.arange(width.count + -width.count % multiple), width.count - 1)
    return Taps(width.size, width.firsts[columns], width.weights[columns])


def lines_along(width: Taps, sharing: int, read: int) -> tuple[Table, Table]:
    """Where each line starts, and for each of its cells the weight in every column.

    A line has the taps of `sharing` columns, in whole loads of `read` cells, inside the row.
    """
    columns, taps = np.nonzero(width.weights)
    cells, lines = width.firsts[columns] + taps, columns // sharing
    starts = width.firsts[::sharing] + width.length - 1  # for a line with no taps
    starts[lines] = width.size
    np.minimum.at(starts, lines, cells)
    starts -= starts % read
    length = int((cells - starts[lines]).max(initial=0)) + 1
    length = min(_rounded(length, read), width.size)
    starts = np.minimum(starts, width.size - length)
    weights = np.zeros((length, width.count))
    weights[cells - starts[lines], columns] = width.weights[columns, taps]
    return starts, weights


class Walk(NamedTuple):
    """The walk over the source rows that are needed."""

    steps: Table  # a source row, and how many rows of the result it completes
    starts: Table  # for each row of the result, the step and the row at which a walk to it starts
    weights: Table  # those of the ring, for each row or, if it spreads, for each step
    ring: int
    spreads: bool


def walk_down(height: Taps, batch: int, least_ring: int, may_spread: bool) -> Walk:
    rows, taps = np.nonzero(height.weights)
    sources, step_of = np.unique(height.firsts[rows] + taps, return_inverse=True)
    sources = np.pad(sources if len(sources) else [0], (0, 2 * batch), "edge")
    lasts = np.zeros(height.count, np.int64)
    np.maximum.at(lasts, rows, step_of)
    lasts = np.maximum.accumulate(lasts)
    begun, completed = (lasts.searchsorted(np.arange(len(sources)), s) for s in ("left", "right"))
    behind, ahead = lasts[rows] - step_of, rows - begun[step_of]
    kept, under_way = (int(each.max(initial=0)) + 1 for each in (behind, ahead))
    spreads = may_spread and kept > max(8, under_way)
    ring = max(_rounded(under_way if spreads else kept, 1), least_ring)
    padded = ring if ring <= 2 else -(-ring // 4) * 4
    weights = np.zeros((len(sources) if spreads else height.count, padded))
    weights[(step_of, ahead) if spreads else (rows, ring - 1 - behind)] = height.weights[rows, taps]
    firsts = np.maximum(lasts - (kept if spreads else ring) + 1, 0)
    starts = np.stack([firsts, begun[firsts] if spreads else np.arange(height.count)], axis=1)
    return Walk(np.stack([sources, completed], axis=1), starts, weights, ring, spreads)


def in_rounds(depth: Taps) -> Table:
    """The weights by slice, round and tap, where a round is the taps that are read together."""
    rounds = -(-depth.length // MOST_DEEP)
    weights = np.pad(depth.weights, ((0, 0), (0, -depth.length % rounds)))
    return weights.reshape(depth.count, rounds, -1)


def joined(first: Table, **others: Table) -> tuple[Table, dict[str, int]]:
    """The tables as one, each on a 16-byte boundary, and where all but the first start."""
    padded = [np.pad(table.ravel(), (0, -table.size % 4)) for table in (first, *others.values())]
    starts = itertools.accumulate(map(len, padded[:-1]))
    return np.concatenate(padded), dict(zip(others, starts, strict=True))


def _rounded(taps: int, multiple: int) -> int:
    """Large counts of taps are made even, so that there are fewer forms to compile."""
    multiple = max(multiple, 2) if taps > 4 else multiple
    return -(-taps // multiple) * multiple
