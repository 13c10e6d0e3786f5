"""All that phi takes from CuPy beyond its documented API. Check these for a new version."""

import functools

from phi.kernels.private import private

_find = functools.partial(private, tested="CuPy 14.2")

nvrtc = _find("cupy.cuda:nvrtc")
Module = _find("cupy.cuda:Module")
launch_kernel = _find("cupy.cuda:driver.launchKernel")
DriverError = _find("cupy.cuda:driver.CUDADriverError")
PooledMemory = _find("cupy.cuda.memory:PooledMemory")
get_thread_allocator = _find("cupy.cuda.memory:_get_thread_local_allocator")
set_thread_allocator = _find("cupy.cuda.memory:_set_thread_local_allocator")
