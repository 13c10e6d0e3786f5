"""The `cpu` device: NumPy arrays, and Numba kernels on a pool of threads."""

from phi.kernels.cpu import device, pool, resize, scatter, unpool

__all__ = ["device", "pool", "resize", "scatter", "unpool"]
