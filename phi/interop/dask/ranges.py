"""Rechunks an array to ranges of its axes, which may overlap.

Dask's slicing and `concatenate` can do that too, but take ten times as long to build the graph.
"""

import bisect
import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from dask.base import tokenize
from dask.highlevelgraph import HighLevelGraph


class Part(NamedTuple):
    """The part of one chunk that lies in a range.

    A sliver is a part of under half its chunk. It is cut out by a task of its own, so that the rest
    of the chunk need not be sent to another worker.
    """

    chunk: int
    cut: Callable[[Any], Any]
    is_sliver: bool


def in_ranges(array: Any, ranges: Sequence[Sequence[range]]) -> Any:
    """An array with one chunk for each of these ranges of its last axes."""
    for axis, along in enumerate(ranges, start=array.ndim - len(ranges)):
        edges = [0, *itertools.accumulate(array.chunks[axis])]
        if list(along) != list(itertools.starmap(range, itertools.pairwise(edges))):
            array = _along(array, axis, along, edges)
    return array


def _along(array: Any, axis: int, along: Sequence[range], edges: list[int]) -> Any:
    source, name = array.name, f"ranges-{tokenize(array, axis, [(r.start, r.stop) for r in along])}"
    sliver, join = f"sliver-{name}", functools.partial(_join, axis)
    sides = array.numblocks[:axis], array.numblocks[axis + 1 :]
    lines = list(itertools.product(*(np.ndindex(*side) for side in sides)))
    tasks: dict[Any, Any] = {}
    for number, cells in enumerate(along):
        parts = _parts(axis, cells, edges)
        for before, after in lines:
            pieces: list[Any] = []
            for chunk, cut, is_sliver in parts:
                pieces.append((cut, (source, *before, chunk, *after)))
                if is_sliver:
                    key = sliver, *before, number, chunk, *after
                    tasks[key], pieces[-1] = pieces[-1], key
            tasks[name, *before, number, *after] = join, *pieces
    chunks = *array.chunks[:axis], tuple(map(len, along)), *array.chunks[axis + 1 :]
    return da.Array(HighLevelGraph.from_collections(name, tasks, [array]), name, chunks, meta=array)


def _parts(axis: int, cells: range, edges: list[int]) -> list[Part]:
    parts = []
    for chunk in range(bisect.bisect(edges, cells.start) - 1, bisect.bisect(edges, cells[-1])):
        low, high = edges[chunk : chunk + 2]
        start, stop = max(cells.start, low) - low, min(cells.stop, high) - low
        is_sliver = 2 * (stop - start) < high - low
        parts.append(Part(chunk, functools.partial(_cut, axis, start, stop, is_sliver), is_sliver))
    return parts


def _cut(axis: int, start: int, stop: int, is_sliver: bool, block: Any) -> Any:
    """A sliver is copied, or it would keep the whole chunk in memory."""
    part = block[*[slice(None)] * axis, start:stop]
    return part.copy("K") if is_sliver else part


def _join(axis: int, *parts: Any) -> Any:
    return np.concatenate(parts, axis) if parts[1:] else parts[0]
