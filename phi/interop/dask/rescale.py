"""The lazy forms of `phi.resize` and `phi.downsample`."""

import functools
import itertools
from typing import Any

import numpy as np
from dask.array.utils import meta_from_array

from phi.arrays import owner
from phi.interop.dask.calls import call, lazy
from phi.interop.dask.ranges import in_ranges
from phi.ops.attributes import Integer, PerAxis, Scales
from phi.ops.rescale.functions import read_blocks, shrunk, spatial_axes
from phi.plans.dtypes import numpy_dtype
from phi.registry.table import dtype_name
from phi.resolve import blaming


def resize(
    x: Any, size: PerAxis | None = None, scale_factor: Scales | None = None,
    method: str = "linear", *, antialias: bool = True, channel_axis: Integer | None = None,
) -> Any:  # fmt: skip
    """`phi.resize` for a Dask array, with the same bits. A task reads only the chunks it needs.

    >>> import dask.array, phi.interop.dask
    >>> phi.interop.dask.resize(dask.array.arange(0, 60, 10, chunks=4), 4, method="area").compute()
    array([ 3, 17, 33, 47])
    """
    with blaming("resize", in_place_of="resize_nd"):
        x = lazy("x", x)
        axes = spatial_axes(x.ndim, channel_axis, size=size, scale_factor=scale_factor)
        return call("resize_nd", x, size, scale_factor, method, antialias=antialias, axes=axes)


def downsample(
    x: Any, factors: PerAxis, method: str = "avg", *, channel_axis: Integer | None = None,
    skipna: bool = False,
) -> Any:  # fmt: skip
    """`phi.downsample` for a Dask array, with the same bits.

    If a chunk ends inside a block, the array is first rechunked so that none does.

    >>> import dask.array, phi.interop.dask
    >>> phi.interop.dask.downsample(dask.array.arange(7, chunks=3), 2, "max").compute()
    array([1, 3, 5, 6])
    """
    with blaming("downsample"):
        x = lazy("x", x)
        owner(meta_from_array(x), "x")
        steps, method, skipna = read_blocks(x, factors, method, channel_axis, skipna)
    aligned, chunks = [], []
    for lengths, size, step in zip(x.chunks, x.shape, steps, strict=True):
        edges = np.unique([0, *-(-np.cumsum(lengths) // step)]).tolist() if size else [0, 0]
        aligned.append([range(a * step, min(b * step, size)) for a, b in itertools.pairwise(edges)])
        chunks.append(tuple(np.diff(edges).tolist()))
    meta = meta_from_array(x, dtype=numpy_dtype(dtype_name(x.dtype)))
    shrink = functools.partial(shrunk, steps=steps, method=method, skipna=skipna)
    return in_ranges(x, aligned).map_blocks(shrink, chunks=tuple(chunks), meta=meta)
