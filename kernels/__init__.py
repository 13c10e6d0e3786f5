"""The built-in devices and kernels. Importing this registers them, and loads no compiler."""

from phi.kernels import cpu, gpu

__all__ = ["cpu", "gpu"]
