"""A linear map along one axis, as a table of taps. Every kind of resizing is made of these."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from phi.plans.axis import Indices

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
        """The same map as steps of few taps: long sums are cut into pieces, which are then added.

        So an extreme ratio is as parallel as any other, and its rounding errors stay small.
        """
        if self.length <= MOST_TAPS:
            return [self]
        each = -(-self.length // MOST_TAPS)
        targets, sources = self.entries()
        pieces, total = targets * each + np.arange(self.length) // MOST_TAPS, self.count * each
        adding = Taps(total, np.arange(0, total, each), np.ones((self.count, each)))
        return [Taps.of(self.size, total, pieces, sources, self.weights), *adding.steps()]
