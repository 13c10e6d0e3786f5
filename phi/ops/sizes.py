"""Reads the attributes `size` and `scale_factor`, of which a resizing takes one."""

import math
from fractions import Fraction

import numpy as np

from phi.ops import attributes as read
from phi.ops.attributes import Attributes, Shape
from phi.registry import InvalidArgumentError

DIGITS = 6  # of the denominator of a scale that is written out


def exact_scale(scale: float, size: int) -> Fraction:
    """The fraction that a scale stands for, so that rounding in the float cannot cost a cell.

    2.2 is 11/5, and `m / size` is just that. The size is looked at last, since it may be a
    compiler's symbol.
    """
    exact = Fraction(scale)
    if scale < 2**31 and float(np.float32(scale)) == scale:  # it has only the digits of a float32
        for digits in range(DIGITS):
            simpler = exact.limit_denominator(10**digits)
            if np.float32(simpler) == np.float32(scale):
                return simpler if simpler == exact or size % exact.denominator else exact
    nearest = exact.limit_denominator(10**DIGITS)
    if float(nearest) == scale:
        return nearest
    if size > 10**DIGITS:
        made = Fraction(round(exact * int(size)), int(size))
        if math.isclose(made, scale, rel_tol=2**-51):
            return made
    if math.isclose(nearest, scale, rel_tol=10**-DIGITS):
        return nearest
    return 1 / (1 / exact).limit_denominator(10**DIGITS)  # a tiny one keeps its digits


def scales_of(rank: int, given: Attributes) -> tuple[float, ...]:
    return read.each_axis("scale_factor", given["scale_factor"], rank, "number", read.positive)


def counts_of(sizes: Shape, given: Attributes) -> Shape:
    if given["size"] is not None:
        return read.per_axis("size", given["size"], len(sizes))
    scales = map(exact_scale, scales_of(len(sizes), given), sizes)
    return tuple(n * s.numerator // s.denominator for n, s in zip(sizes, scales, strict=True))


def counts_and_ratios(
    sizes: tuple[int, ...], given: Attributes
) -> tuple[tuple[int, ...], list[Fraction]]:
    if (given["size"] is None) == (given["scale_factor"] is None):
        found = "neither" if given["size"] is None else "both"
        raise InvalidArgumentError(f"exactly one of size and scale_factor is needed, got {found}")
    counts = counts_of(sizes, given)
    if given["size"] is not None:
        return counts, list(map(Fraction, sizes, counts))
    if not all(1 <= count <= read.MAX_SIZE for count in counts):
        expected = f"one that takes {sizes} to sizes from 1 to {read.MAX_SIZE}"
        read.refuse("scale_factor", expected, read.plain(given["scale_factor"]))
    return counts, [1 / scale for scale in map(exact_scale, scales_of(len(sizes), given), sizes)]
