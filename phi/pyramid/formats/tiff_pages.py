"""Reading a region of a TIFF from just the strips or tiles that it touches.

tifffile's own Zarr view parses every page each time that it is opened, which here is in each task.
"""

import contextlib
import functools
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from phi.pyramid.formats.logs import complaints_of
from phi.pyramid.readers import Raw
from phi.pyramid.regions import Array, Region, Shape, box, overlap, shape_of, shrunk, within

PAGE_RANK = 5  # to tifffile, a page is (separate samples, depth, length, width, packed samples)


@dataclass(frozen=True)
class Pages:
    """Reads a series of pages.

    `full_shape` is the axes along which the pages are stacked, followed by a page's five axes.
    `shape` is the same but for axes of length 1.
    """

    places: Sequence[tuple[Path, int] | Raw]  # each page's header offset, or a Raw if uncompressed
    shape: Shape
    dtype: np.dtype[Any]
    full_shape: Shape
    full_grain: Shape

    @property
    def grain(self) -> Shape:
        return _moved(self.full_grain, self.full_shape, self.shape, 1)

    def read(self, region: Region) -> Array:
        full = _moved(region, self.shape, self.full_shape, slice(0, 1))
        outer, inner = full[:-PAGE_RANK], full[-PAGE_RANK:]
        numbers = np.arange(len(self.places)).reshape(self.full_shape[:-PAGE_RANK])[outer].ravel()
        cells = np.zeros((len(numbers), *shape_of(inner)), self.dtype)
        with complaints_of("tifffile") as complaints, contextlib.ExitStack() as files:
            opened = functools.cache(lambda path: files.enter_context(tifffile.TiffFile(path)))
            for number, target in zip(numbers, cells, strict=True):
                if isinstance(place := self.places[number], Raw):
                    target[...] = place.read(inner)
                else:
                    file = opened(place[0])
                    file.filehandle.seek(place[1])
                    _decode(tifffile.TiffPage(file, index=int(number)), inner, target)
            complaints.clear()  # already shown when the file was first opened
        return cells.reshape(shape_of(region))


def pages_of(series: Any, shape: Shape) -> Pages:
    key = series.keyframe
    leading = next(
        (shape[:at] for at in range(len(shape)) if math.prod(shape[:at]) == len(series)), ()
    )
    full_shape = (*leading, *key.shaped)
    if [n for n in full_shape if n > 1] != [n for n in shape if n > 1]:
        raise ValueError(f"its {len(series)} pages of {key.shape} do not make up {shape}")
    places = [_place(page) for page in series]
    grain = places[0].grain if isinstance(places[0], Raw) else _segment_shape(key)
    if any(not isinstance(place, Raw) for place in places):
        key.decode(None, 0)  # raises if the compression needs a package that is missing
    return Pages(places, shape, series.dtype, full_shape, (*[1] * len(leading), *grain))


def _place(page: Any) -> tuple[Path, int] | Raw:
    if page is None:
        raise ValueError("some of its planes are missing")
    path, key = Path(page.parent.filehandle.path), page.keyframe
    if not key.is_final:
        return path, page.offset
    dtype = key.dtype.newbyteorder(page.parent.byteorder)
    return Raw(path, page.dataoffsets[0], key.shaped, dtype).complete()


def _moved(values: Sequence[Any], shape: Shape, to: Shape, filler: Any) -> tuple[Any, ...]:
    """Map a value for each axis of `shape` to the axes of `to`. Axes of length 1 get `filler`."""
    kept = (value for value, length in zip(values, shape, strict=True) if length > 1)
    return tuple(next(kept) if length > 1 else filler for length in to)


def _segment_shape(page: Any) -> Shape:
    if page.is_tiled:
        return (1, page.tiledepth, page.tilelength, page.tilewidth, page.shaped[-1])
    return (1, 1, page.rowsperstrip, *page.shaped[-2:])


def _decode(page: Any, region: Region, target: Array) -> None:
    segment = _segment_shape(page)
    counts = shrunk(page.shaped, segment)
    touched = (
        range(span.start // length, -(-span.stop // length))
        for span, length in zip(region, segment, strict=True)
    )
    numbers = np.ravel_multi_index(np.transpose([*itertools.product(*touched)]), counts).tolist()
    for data, at in page.parent.filehandle.read_segments(
        [page.dataoffsets[number] for number in numbers],
        [page.databytecounts[number] for number in numbers],
        buffersize=1 << 20,
    ):
        cells, corner, _ = page.decode(data, numbers[at], jpegtables=page.jpegtables)
        if cells is not None:  # a tile may be left out of the file
            covered = box(corner, (1, *cells.shape))
            part = overlap(covered, region)
            target[within(part, region)] = cells[None][within(part, covered)]
