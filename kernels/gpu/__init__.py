"""The `cuda` and `opencl` devices, which run the same sources."""

from phi.kernels.gpu import pad, pool, rescale, resize, sampling, scatter, unpool

__all__ = ["pad", "pool", "rescale", "resize", "sampling", "scatter", "unpool"]
