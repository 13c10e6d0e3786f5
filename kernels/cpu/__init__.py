"""The `cpu` device: NumPy arrays, and Numba kernels on a pool of threads."""

from phi.kernels.cpu import device, pool

__all__ = ["device", "pool"]
