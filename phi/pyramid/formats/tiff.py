"""A TIFF file, or a folder of them, as one array."""

import contextlib
import logging
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tifffile

from phi.file_errors import blaming
from phi.pyramid.axes import UNKNOWN, Axis
from phi.pyramid.formats.logs import complaints_of
from phi.pyramid.formats.tiff_axes import axes_of
from phi.pyramid.formats.tiff_pages import pages_of
from phi.pyramid.readers import Raw, Reader, Stacked
from phi.pyramid.source import Source

TIFF_SUFFIXES = (".tif", ".tiff", ".btf", ".tf8")


def open_tiff(path: Path) -> Source:
    with _first_image(path) as series:
        return _source(series)


def open_slices(folder: Path) -> Source:
    names = [
        file.name
        for file in folder.iterdir()
        if file.suffix.lower() in TIFF_SUFFIXES and not file.name.startswith(".")
    ]
    if not names:
        raise ValueError("it is not Zarr, and holds no TIFF files")
    paths = [folder / name for name in tifffile.natural_sorted(sorted(names))]
    with blaming("read", paths[0]), _first_image(paths[0]) as series:
        first = _source(series)
        if series.is_multifile or len(paths) == 1:  # an OME-TIFF says where its other files go
            return first
    shape, dtype = first.reader.shape, first.reader.dtype.name
    slices = [first.reader]
    for path in paths[1:]:
        with blaming("read", path):
            slices.append(reader := open_tiff(path).reader)
            if (reader.shape, reader.dtype.name) != (shape, dtype):
                raise ValueError(
                    f"it is {reader.shape} of {reader.dtype.name}, "
                    f"and {paths[0].name} is {shape} of {dtype}"
                )
    grain = map(max, zip(*(reader.grain for reader in slices), strict=True))
    stack = Stacked(slices, (len(slices), *shape), first.reader.dtype, (1, *grain))
    return Source(stack, [Axis(UNKNOWN), *first.axes])


@contextlib.contextmanager
def _first_image(path: Path) -> Iterator[Any]:
    with complaints_of("tifffile") as complaints, contextlib.ExitStack() as files:
        images = files.enter_context(tifffile.TiffFile(path)).series
        if len(images) > 1 and all(len(i) == 1 and i.kind == "shaped" for i in images):
            # A stack that was written a page at a time describes each page as an image.
            images = files.enter_context(tifffile.TiffFile(path, is_shaped=False)).series
        # tifffile goes on with what it can find, which is right only for a damaged tag.
        for complaint in complaints:
            if complaint.levelno >= logging.ERROR and "TiffTag" not in complaint.getMessage():
                raise ValueError(f"it is damaged or cut short: {complaint.getMessage()}")
        if not images:
            raise ValueError("it holds no image")
        if len(images) > 1:
            warnings.warn(f"{path.name} has {len(images)} images; the first is used", stacklevel=1)
        yield images[0]


def _source(series: Any) -> Source:
    kept = [at for at, name in enumerate(series.axes) if series.shape[at] > 1 or name in "YX"]
    shape = tuple(series.shape[at] for at in kept)
    reader: Reader
    if series.dataoffset is None:
        reader = pages_of(series, shape)
    else:
        file = series.keyframe.parent
        dtype = series.dtype.newbyteorder(file.byteorder)
        reader = Raw(Path(file.filehandle.path), series.dataoffset, shape, dtype).complete()
    return Source(reader, axes_of(series, "".join(series.axes[at] for at in kept)))
