"""The `cuda` and `opencl` devices, which run the same sources."""

from phi.kernels.gpu import pool, resize, scatter, unpool

__all__ = ["pool", "resize", "scatter", "unpool"]
