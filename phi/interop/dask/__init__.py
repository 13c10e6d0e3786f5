"""Pooling and resizing of Dask arrays: lazy, over NumPy or CuPy chunks of any size."""

from phi.interop.dask.calls import call, downsample

__all__ = ["call", "downsample"]
