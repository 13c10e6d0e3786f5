"""The `cpu` device: NumPy arrays, and compiled kernels on a pool of threads."""

from phi.kernels.cpu import pad, pool, rescale, resize, sampling, scatter, unpool
from phi.kernels.cpu.runtime import device

__all__ = ["device", "pad", "pool", "rescale", "resize", "sampling", "scatter", "unpool"]
