"""NIfTI 1 and 2, plain or gzipped."""

import gzip
import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import nibabel
import numpy as np

from phi.file_errors import blaming
from phi.pyramid.axes import UNKNOWN, measured, unit_named
from phi.pyramid.formats.logs import complaints_of
from phi.pyramid.readers import Raw, Reader, column_major
from phi.pyramid.regions import Array, Region, Shape
from phi.pyramid.source import Source, StartBar

NAMES = "xyztc" + UNKNOWN * 2
COPY_BYTES = 4 << 20


@dataclass(frozen=True)
class Scaled:
    inner: Reader
    slope: float
    intercept: float

    @property
    def shape(self) -> Shape:
        return self.inner.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.result_type(self.inner.dtype, np.float32)

    @property
    def grain(self) -> Shape:
        return self.inner.grain

    def read(self, region: Region) -> Array:
        values = self.inner.read(region) * np.float64(self.slope)
        values += self.intercept
        return np.asarray(values, self.dtype)


def open_nifti(path: Path) -> Source:
    with complaints_of("nibabel.global"):
        image: Any = nibabel.load(path)
    header, stored = image.header, image.dataobj
    raw = Raw(path, stored.offset, stored.shape[::-1], stored.dtype)

    def values_of(raw: Raw) -> Reader:
        if (stored.slope, stored.inter) == (1, 0):
            return column_major(raw)
        return Scaled(column_major(raw), float(stored.slope), float(stored.inter))

    def unpack(scratch: Path, start_bar: StartBar) -> Reader:
        _gunzip(raw, scratch, start_bar)
        with blaming("read", path):
            return values_of(replace(raw, path=scratch).complete())

    space, time = map(unit_named, header.get_xyzt_units())
    units = dict.fromkeys("xyz", space) | {"t": time}
    # By way of `str`, a float32 0.7 becomes 0.7 and not 0.699999988.
    axes = [
        measured(name, str(size) if name in units else None, units.get(name))
        for name, size in zip(NAMES, header.get_zooms(), strict=False)
    ]
    holds_labels = header.get_intent()[0] == "label" and values_of(raw).dtype.kind in "iu"
    if path.suffix.lower() == ".gz":
        return Source(values_of(raw), axes, holds_labels, unpack=unpack)
    return Source(values_of(raw.complete()), axes, holds_labels)


def _gunzip(raw: Raw, scratch: Path, start_bar: StartBar) -> None:
    """Decompress to the very end of the stream, so that its checksum is verified."""
    advance = start_bar("unpacking", raw.offset + math.prod(raw.shape) * raw.dtype.itemsize)
    with gzip.open(raw.path) as stream, scratch.open("wb") as file:
        while True:
            with blaming("read", raw.path):
                data = stream.read(COPY_BYTES)
            if not data:
                return
            advance(file.write(data))
