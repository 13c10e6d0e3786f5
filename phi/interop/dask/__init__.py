"""phi's ops on Dask arrays: lazy, over NumPy or CuPy chunks of any size."""

from phi.registry.extras import imports_for

with imports_for(__name__, extra="dask"):
    from phi.interop.dask.calls import call
    from phi.interop.dask.rescale import downsample, resize

__all__ = ["call", "downsample", "resize"]
