"""The `cuda` and `opencl` devices, which run the same sources from `src/`."""

from phi.kernels.gpu import cuda, opencl, pool, resize, scatter, unpool

__all__ = ["cuda", "opencl", "pool", "resize", "scatter", "unpool"]
