"""Arrays on disk that are read a region at a time. They hold no open file, and can be pickled."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Protocol

import numpy as np
from nibabel.fileslice import fileslice
from zarr.api.asynchronous import open_array

from phi.pyramid.regions import Array, Region, Shape, shape_of

RUN_BYTES = 2048  # the least that is worth a seek


class Reader(Protocol):
    @property
    def shape(self) -> Shape: ...

    @property
    def dtype(self) -> np.dtype[Any]: ...

    @property
    def grain(self) -> Shape:
        """The shape of a chunk, tile or strip. Reading part of one costs as much as the whole."""

    def read(self, region: Region) -> Array: ...


def read_raw(file: IO[bytes], at: int, shape: Shape, dtype: np.dtype[Any], region: Region) -> Array:
    return np.asarray(fileslice(file, region, shape, dtype, at, "C"))  # type: ignore[no-untyped-call]


@dataclass(frozen=True)
class Raw:
    """Uncompressed cells in row-major order. They are read, since mapped pages count as memory."""

    path: Path
    offset: int
    shape: Shape
    dtype: np.dtype[Any]

    @property
    def grain(self) -> Shape:
        lengths, run = [], self.dtype.itemsize
        for length in reversed(self.shape):
            lengths.append(min(length, 2 ** max(0, math.ceil(math.log2(RUN_BYTES / run)))))
            run *= lengths[-1]
        return tuple(reversed(lengths))

    def read(self, region: Region) -> Array:
        with self.path.open("rb", buffering=0) as file:
            return read_raw(file, self.offset, self.shape, self.dtype, region)

    def complete(self) -> "Raw":
        """Return this reader, or raise if the file is too short for it."""
        if self.path.stat().st_size < self.offset + math.prod(self.shape) * self.dtype.itemsize:
            raise ValueError("the file is cut short")
        return self


@dataclass(frozen=True)
class Chunked:
    """A Zarr array."""

    path: Path
    shape: Shape
    dtype: np.dtype[Any]
    grain: Shape

    def read(self, region: Region) -> Array:
        return np.asarray(self._call("r", lambda array: array.getitem(region)))

    def write(self, region: Region, cells: Array) -> None:
        self._call("r+", lambda array: array.setitem(region, cells))

    def _call(self, mode: str, action: Callable[[Any], Awaitable[Any]]) -> Any:
        """Use a new event loop. On Zarr's own, other chunks would go on after one has failed."""

        async def call() -> Any:
            return await action(await open_array(store=self.path, mode=mode))

        return asyncio.run(call())


@dataclass(frozen=True)
class Transposed:
    inner: Reader
    order: Sequence[int]

    @property
    def shape(self) -> Shape:
        return tuple(self.inner.shape[axis] for axis in self.order)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.inner.dtype

    @property
    def grain(self) -> Shape:
        return tuple(self.inner.grain[axis] for axis in self.order)

    def read(self, region: Region) -> Array:
        stored = tuple(region[place] for place in np.argsort(self.order))
        return self.inner.read(stored).transpose(self.order)


def column_major(inner: Reader) -> Reader:
    return Transposed(inner, range(len(inner.shape))[::-1])


@dataclass(frozen=True)
class Stacked:
    """Arrays of one shape and dtype, along a new first axis."""

    slices: Sequence[Reader]
    shape: Shape
    dtype: np.dtype[Any]
    grain: Shape

    def read(self, region: Region) -> Array:
        cells = np.empty(shape_of(region), self.dtype)
        for number, reader in enumerate(self.slices[region[0]]):
            cells[number] = reader.read(region[1:])
        return cells
