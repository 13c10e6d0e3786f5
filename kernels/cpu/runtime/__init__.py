"""The device, its threads, and the compiling of kernels."""

from phi.kernels.cpu.runtime import threadpoolctl_hook as threadpoolctl_hook  # registers phi there
