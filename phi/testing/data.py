"""Seeded data that is hard for a kernel."""

from typing import Any

import ml_dtypes  # noqa: F401  (it teaches NumPy the name bfloat16)
import numpy as np

from phi.testing.case import Array


def is_float(dtype: Any) -> bool:
    return np.dtype(dtype).kind not in "iub"


def values(rng: np.random.Generator, shape: tuple[int, ...], dtype: Any, reduce: str = "") -> Array:
    """Data that is hard for this reduction: the whole range of integers, ties, zeros and NaN."""
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return np.asarray(rng.random(shape) < (0.8 if reduce == "and" else 0.2))
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        data = np.asarray(rng.integers(limits.min, limits.max, shape, dtype, endpoint=True))
        return np.asarray(data | 1) if reduce == "mul" else data  # even factors soon give 0
    data, luck = np.asarray(rng.standard_normal(shape)), rng.random(shape)
    if reduce == "mul":  # few factors round, so that a long product stays as good as a sum
        data = np.where(luck < 0.02, 1 + data / 4, np.sign(data))
        data = np.where(luck > 1 - 2 / max(data.size, 8), 0, data)
    elif reduce in ("min", "max"):
        data = np.where(luck < 1 / max(data.size, 8), np.nan, np.round(data))
    return data.astype(dtype)


def extremes(rng: np.random.Generator, shape: tuple[int, ...], dtype: Any) -> Array:
    """Integers or bools, with whole planes at or near each end of their range."""
    planes = values(rng, shape, dtype).reshape(shape[0] * shape[1], -1)
    if planes.dtype != bool:
        limits, steps = np.iinfo(dtype), rng.random(planes.shape) < 0.2
        planes[1::3] = np.array(limits.max, dtype) - steps[1::3]
        planes[2::3] = np.array(limits.min, dtype) + steps[2::3]
    return planes.reshape(shape)
