"""A linear map along one axis, as a table of taps. Every kind of resizing is made of these."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from phi.plans.axis import Indices
from phi.registry import ArraySpec

Weights = NDArray[np.float64]

MOST_TAPS = 16  # in one step, so that no thread has a long sum to itself


@dataclass(frozen=True, eq=False)
class Taps:
    """`target[j] = sum(weights[j, t] * source[firsts[j] + t])`, over the weights that are not 0.

    Every tap lies inside the source, which has `size` cells.
    """

    size: int
    firsts: Indices
    weights: Weights

    @classmethod
    def of(cls, size: int, count: int, targets: Any, sources: Any, weights: Any) -> Self:
        """The map of `count` targets with these entries, which broadcast. Repeated ones add up."""
        targets, sources, weights = np.broadcast_arrays(targets, sources, weights)
        used = weights != 0
        targets, sources, weights = targets[used], sources[used], weights[used]
        firsts, lasts = np.full(count, size), np.zeros(count, np.int64)
        np.minimum.at(firsts, targets, sources)
        np.maximum.at(lasts, targets, sources)
        length = int((lasts - firsts).max()) + 1
        # A target with no taps points where the one before it does, which keeps reads together.
        empty = firsts == size
        firsts[empty] = np.maximum.accumulate(np.where(empty, 0, firsts))[empty]
        firsts = np.minimum(firsts, size - length)
        table = np.bincount(targets * length + sources - firsts[targets], weights, count * length)
        return cls(size, firsts, table.astype(np.float64, copy=False).reshape(count, length))

    @classmethod
    def identity(cls, size: int) -> Self:
        return cls(size, np.arange(size), np.ones((size, 1)))

    @property
    def count(self) -> int:
        return len(self.firsts)

    @property
    def length(self) -> int:
        """The taps of each target."""
        return int(self.weights.shape[1])

    def entries(self) -> tuple[Indices, Indices]:
        """The target and the source of each weight."""
        return np.arange(self.count)[:, None], self.firsts[:, None] + np.arange(self.length)

    def transposed(self) -> "Taps":
        targets, sources = self.entries()
        return Taps.of(self.count, self.size, sources, targets, self.weights)

    def steps(self) -> list["Taps"]:
        """The same map as steps of few taps: long sums are cut into sections, which are then added.

        So an extreme ratio is as parallel as any other, and its rounding errors stay small.
        """
        if self.length <= MOST_TAPS:
            return [self]
        each = -(-self.length // MOST_TAPS)
        targets, sources = self.entries()
        # Sections are numbered by where they start, so that a kernel reads the source in order.
        order = np.argsort(sources[:, ::MOST_TAPS].ravel(), kind="stable")
        numbers, total = np.argsort(order).reshape(self.count, each), self.count * each
        sections = numbers[:, np.arange(self.length) // MOST_TAPS]
        adding = Taps.of(total, self.count, targets, sections, self.weights != 0)
        adding = replace(adding, weights=np.sign(adding.weights))
        return [Taps.of(self.size, total, sections, sources, self.weights), *adding.steps()]


class Resampling(NamedTuple):
    """One pass over a dense array of shape (planes, depth, height, width, channels)."""

    planes: int
    depth: Taps
    height: Taps
    width: Taps
    channels: int

    @property
    def axes(self) -> tuple[Taps, Taps, Taps]:
        return self.depth, self.height, self.width

    @property
    def rank(self) -> int:
        """How many axes are left once the leading ones of one cell are dropped."""
        real = [axis.size > 1 or axis.count > 1 for axis in self.axes]
        return 3 if real[0] else 2 if real[1] else 1

    @property
    def is_regular(self) -> bool:
        """Whether it goes by one whole ratio, as a model's layer does at every size."""
        ratios = {Fraction(axis.count, axis.size) for axis in self.axes[-min(self.rank, 2) :]}
        return len(ratios) == 1 and 1 in ratios.pop().as_integer_ratio()

    @property
    def source_size(self) -> int:
        return self.planes * self.depth.size * self.height.size * self.width.size * self.channels

    @property
    def target_size(self) -> int:
        return self.planes * self.depth.count * self.height.count * self.width.count * self.channels


class Repeat(NamedTuple):
    """What was cut out of a long row: its second tile comes `times` more.

    A tile makes `targets` columns from `sources`.
    """

    times: int
    targets: int
    sources: int

    def outline(self, cut: Resampling) -> Resampling:
        """The pass over the whole row. Its width has the true sizes, but every tap is 0."""
        size = cut.width.size + self.times * self.sources
        count = cut.width.count + self.times * self.targets
        weights = np.broadcast_to(0.0, (count, cut.width.length))
        return cut._replace(width=Taps(size, np.broadcast_to(0, count), weights))


def lowered(maps: Sequence[Taps], result: ArraySpec) -> list[Resampling]:
    """The passes that apply one map along each axis. Only an extreme ratio needs more than one."""
    maps = [taps for taps in maps if taps.size > 1 or taps.count > 1]
    chains = [taps.steps() for taps in [Taps.identity(1)] * (3 - len(maps)) + maps]
    passes = max(map(len, chains))
    for chain in chains:
        # Shrink first and grow last, so that what lies between the passes is small.
        size, count, idle = chain[0].size, chain[-1].count, passes - len(chain)
        at = 0 if count > size else len(chain)
        chain[at:at] = [Taps.identity(min(size, count)) for _ in range(idle)]
    batch, channels = result.shape[:2]
    planes, inner = (batch, channels) if result.channels_last else (batch * channels, 1)
    return [Resampling(planes, d, h, w, inner) for d, h, w in zip(*chains, strict=True)]
