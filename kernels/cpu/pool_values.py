"""What the pooling kernels make of a window's cells, and the constants that they all share."""

from typing import Any, TypeAlias

import numpy as np
from numba import types
from numpy.typing import NDArray

from phi.kernels.cpu.jit import compiled
from phi.kernels.cpu.vectors import (
    Lanes,
    Vector,
    full,
    library_power,
    magnitude,
    select,
    square_root,
)

Flat: TypeAlias = NDArray[Any]

# Each specialisation gives these its own values.
IS_MAX = IS_AVG = IS_LP = False
NORM = 2.0
CHANNELS_LAST = False  # lanes are channels of one position; otherwise they lie along a row
LANES = 8
Reals = Vector(types.float32, LANES)
Indices = Vector(types.int32, LANES)


@compiled
def padding() -> float:
    """What a cell outside the input counts as."""
    return -np.inf if IS_MAX else 0.0


@compiled
def power(base: Lanes, exponent: float) -> Lanes:
    """`base ** exponent`. The exponent is a constant, so only one of the branches is kept."""
    if exponent == 1:
        return base
    if exponent == 2:
        return base * base
    if exponent == 3:
        return base * base * base
    if exponent == 0.5:
        return square_root(base)
    if exponent == -1:
        return library_power(base, 0.0) / base
    return library_power(base, exponent)


@compiled
def term(cells: Lanes) -> Lanes:
    if IS_LP:
        return power(magnitude(cells), NORM)
    return cells


@compiled
def fold(value: Lanes, where: Lanes, later: Lanes, later_where: Lanes) -> tuple[Lanes, Lanes]:
    """Add cells that come later in row-major order: the first maximum stays, the last NaN wins."""
    if IS_MAX:
        wins = (later > value) | (later != later)
        return select(wins, later, value), select(wins, later_where, where)
    return value + later, where


@compiled
def lp_slope(norm: Lanes) -> Lanes:
    """The factor that a window gives to the gradient of each of its cells."""
    return select(norm != 0, power(norm, 1 - NORM), 0)


@compiled
def lp_gradient(x: Lanes, gathered: Lanes) -> Lanes:
    """A cell's gradient, from the sum of dy * slope over its windows."""
    sign = select(x > 0, full(Reals, 1), select(x < 0, full(Reals, -1), x))
    return select(x != 0, sign * power(magnitude(x), NORM - 1) * gathered, 0)
