"""Boxes of cells, and cutting them up."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Shape = tuple[int, ...]
Region = tuple[slice, ...]  # each with a start and a stop, inside the array
Read = Callable[[Region], Array]


def whole(shape: Sequence[int]) -> Region:
    return tuple(slice(0, length) for length in shape)


def shape_of(region: Region) -> Shape:
    return tuple(span.stop - span.start for span in region)


def shrunk(shape: Sequence[int], factors: Sequence[int]) -> Shape:
    return tuple(-(-length // factor) for length, factor in zip(shape, factors, strict=True))


def box(corner: Sequence[int], shape: Sequence[int]) -> Region:
    return tuple(slice(at, at + length) for at, length in zip(corner, shape, strict=True))


def overlap(one: Region, other: Region) -> Region:
    """The intersection. It is empty along an axis where the two do not meet."""
    starts = [max(a.start, b.start) for a, b in zip(one, other, strict=True)]
    stops = [min(a.stop, b.stop) for a, b in zip(one, other, strict=True)]
    return tuple(slice(start, max(start, stop)) for start, stop in zip(starts, stops, strict=True))


def within(part: Region, region: Region) -> Region:
    """`part`, counted from the corner of `region`."""
    corner = [inner.start - outer.start for inner, outer in zip(part, region, strict=True)]
    return box(corner, shape_of(part))


def cut(region: Region, shape: Shape, grain: Shape) -> Iterator[Region]:
    """Cut a region into boxes of at most `shape`, a multiple of `grain`, splitting no grain."""
    starts = (
        range(span.start - span.start % unit, span.stop, length)
        for span, length, unit in zip(region, shape, grain, strict=True)
    )
    return (overlap(box(corner, shape), region) for corner in itertools.product(*starts))


def assembled(region: Region, dtype: np.dtype[Any], parts: Sequence[Region], read: Read) -> Array:
    """The cells of `region`, from parts that cover it, read one at a time."""
    if len(parts) == 1:
        return np.ascontiguousarray(read(region), dtype)
    cells = np.empty(shape_of(region), dtype)
    for part in parts:
        cells[within(part, region)] = read(part)
    return cells
