"""Reads the attributes `size` and `scale_factor`, of which a resizing takes one."""

from fractions import Fraction

from phi.ops import attributes as read
from phi.ops.attributes import Attributes, Shape
from phi.registry import InvalidArgumentError


def exact_scale(scale: float) -> Fraction:
    """2.2 is read as 11/5, so that rounding in the float cannot cost a cell."""
    return Fraction(scale).limit_denominator(10**6)


def scales_of(rank: int, given: Attributes) -> tuple[float, ...]:
    return read.each_axis("scale_factor", given["scale_factor"], rank, "number", read.positive)


def counts_of(sizes: Shape, given: Attributes) -> Shape:
    if given["size"] is not None:
        return read.per_axis("size", given["size"], len(sizes))
    scales = map(exact_scale, scales_of(len(sizes), given))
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
    return counts, [1 / exact_scale(scale) for scale in scales_of(len(sizes), given)]
