"""All that phi takes from PyOpenCL beyond its documented API. Check this for a new version."""

import math
import sys
from typing import Any


def new_array(
    queue: Any,
    context: Any,
    shape: tuple[int, ...],
    dtype: Any,
    strides: tuple[int, ...],
    pool: Any,
) -> Any:
    """Without PyOpenCL's checks of these arguments, which take as long as a small kernel."""
    trusted = {"_fast": True, "_size": math.prod(shape), "_context": context, "_queue": queue}
    return sys.modules["pyopencl.array"].Array(
        None, shape, dtype, allocator=pool, strides=strides, **trusted
    )
