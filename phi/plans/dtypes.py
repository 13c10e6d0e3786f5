"""The dtypes that the built-in ops serve."""

import functools
import math
from typing import Any

import numpy as np

from phi.registry.interrupts import uninterrupted

FLOATS = ("float16", "bfloat16", "float32", "float64")
INTEGERS = tuple(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64))
NUMBERS = FLOATS + INTEGERS
ALL_DTYPES = (*NUMBERS, "bool")
SHRUNK = 2.0**-64  # times this, the terms of a mean have a sum that cannot overflow


@functools.cache
def numpy_dtype(name: str) -> np.dtype[Any]:
    if name == "bfloat16":
        _ml_dtypes()
    return np.dtype(name)


def float_limits(name: str) -> Any:
    return _ml_dtypes().finfo(name) if name == "bfloat16" else np.finfo(name)


@functools.cache
@uninterrupted()
def _ml_dtypes() -> Any:
    """Imported only for bfloat16, since that takes a second. It also teaches NumPy the name."""
    import ml_dtypes

    return ml_dtypes


def bits_dtype(name: str) -> str:
    """The unsigned dtype of the same size, for kernels that only move cells."""
    return f"uint{8 * numpy_dtype(name).itemsize}"


def sum_dtype(name: str) -> str:
    """The dtype in which cells of this one are compared and summed."""
    kind = "float" if name in FLOATS else "int" if name.startswith("int") else "uint"
    return kind + ("64" if name.endswith("64") else "32")


def value_range(name: str) -> tuple[float, float]:
    """The lowest and the highest value of a dtype."""
    if name == "bool":
        return 0, 1
    return (-math.inf, math.inf) if name in FLOATS else (np.iinfo(name).min, np.iinfo(name).max)
