"""The device, its threads, and the compiling of kernels."""
