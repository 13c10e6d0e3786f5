"""The lazy form of `phi.downsample`."""

import functools
from typing import Any

import numpy as np
from dask.array.utils import meta_from_array

import phi
from phi.arrays import owner
from phi.interop.dask.calls import lazy
from phi.ops.attributes import PerAxis
from phi.ops.pool.downsample import read_blocks, shrunk_shape
from phi.plans.dtypes import numpy_dtype
from phi.registry import PhiError
from phi.registry.table import dtype_name
from phi.resolve import blame


def downsample(x: Any, factors: PerAxis, method: str = "avg") -> Any:
    """`phi.downsample` for a Dask array. Chunks that cut through blocks are first moved.

    >>> import dask.array, phi.interop.dask
    >>> phi.interop.dask.downsample(dask.array.arange(7, chunks=3), 2, "max").compute()
    array([1, 3, 5, 6])
    """
    try:
        x = lazy("x", x)
        owner(meta_from_array(x), "x")
        steps, method = read_blocks(x.shape, dtype_name(x.dtype), factors, method)
    except PhiError as error:
        raise blame("downsample", error) from None
    aligned, chunks = [], []
    for lengths, size, step, count in zip(
        x.chunks, x.shape, steps, shrunk_shape(x.shape, steps), strict=True
    ):
        edges = np.unique([0, *-(-np.cumsum(lengths) // step)])
        aligned.append(tuple(np.diff(np.minimum(edges * step, size)).tolist()) if count else (0,))
        chunks.append(tuple(np.diff(edges).tolist()) if count else (0,))
    meta = meta_from_array(x, dtype=numpy_dtype(dtype_name(x.dtype)))
    shrink = functools.partial(phi.downsample, factors=steps, method=method)
    return x.rechunk(tuple(aligned)).map_blocks(shrink, chunks=tuple(chunks), meta=meta)
