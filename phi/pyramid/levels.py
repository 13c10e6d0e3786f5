"""The shape of each level, and where its cells lie."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from phi.pyramid.axes import Axis, conversion
from phi.pyramid.regions import Shape, shrunk
from phi.registry import InvalidArgumentError

SMALL_ENOUGH = 64  # by default, levels end once no spatial axis is longer than this
# An axis is not halved while its cells are over this many times as large as the finest axis's. That
# keeps voxels close to cubes.
THICK = math.sqrt(2)


@dataclass(frozen=True)
class Level:
    shape: Shape
    axes: tuple[Axis, ...]
    factors: Shape  # by which the level before it was shrunk

    @property
    def longest(self) -> int:
        return max(n for n, axis in zip(self.shape, self.axes, strict=True) if axis.is_space)


def plan_levels(shape: Shape, axes: Sequence[Axis], count: int | None) -> list[Level]:
    levels = [Level(shape, tuple(axes), (1,) * len(shape))]
    while levels[-1].longest > (1 if count else SMALL_ENOUGH) and len(levels) != count:
        levels.append(_halved(levels[-1]))
    if count and len(levels) < count:
        raise InvalidArgumentError(
            f"--levels can be at most {len(levels)} here, as that ends in one voxel; got {count}"
        )
    return levels


def _halved(level: Level) -> Level:
    sizes = {
        axis: axis.scale * conversion(axis.unit, level.axes[-1].unit)
        for axis, length in zip(level.axes, level.shape, strict=True)
        if axis.is_space and length > 1
    }
    halving = {axis for axis, size in sizes.items() if size <= THICK * min(sizes.values())}
    factors = tuple(2 if axis in halving else 1 for axis in level.axes)
    # A new cell's centre lies half way between those of the two that it covers.
    axes = tuple(
        replace(axis, size=2 * axis.scale, origin=axis.origin + axis.scale / 2)
        if axis in halving
        else axis
        for axis in level.axes
    )
    return Level(shrunk(level.shape, factors), axes, factors)
