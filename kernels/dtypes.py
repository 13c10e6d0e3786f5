"""The dtypes that the built-in kernels serve."""

import functools
from typing import Any

import numpy as np

FLOATS = ("float16", "bfloat16", "float32", "float64")


@functools.cache
def numpy_dtype(name: str) -> np.dtype[Any]:
    if name == "bfloat16":
        import ml_dtypes  # noqa: F401  (it teaches NumPy the name)
    return np.dtype(name)


def sum_dtype(name: str) -> str:
    """The dtype in which cells of this one are compared and summed."""
    return "float64" if name == "float64" else "float32"
