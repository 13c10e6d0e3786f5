"""Seeded scatters and gathers of unlike widths, skews and axes.

Each kind of index meets each kind of op. The sizes and the skews are drawn.
"""

import itertools
import math
from collections.abc import Callable
from random import Random

from phi.testing.scatter.workloads import along
from phi.testing.workload import Workload

CELLS = 32 << 20  # of the updates
# The shape of x, with 0 for the size that follows from the others; the axis; the shared axes.
Layout = tuple[tuple[int, ...], int, tuple[int, ...]]


def between(rng: Random, low: int, high: int) -> int:
    return round(low * math.pow(high / low, rng.random()))


LAYOUTS: list[Callable[[Random], Layout]] = [
    lambda rng: ((0,), 0, ()),
    lambda rng: ((0, rng.choice([2, 4, 5, 6, 12])), 0, (1,)),
    lambda rng: ((0, between(rng, 16, 60)), 0, (1,)),
    lambda rng: ((0, 4 * between(rng, 16, 256)), 0, (1,)),
    lambda rng: ((between(rng, 100, 20_000), 0), 1, ()),
    lambda rng: ((between(rng, 4, 64), 0, between(rng, 3, 100)), 1, (2,)),
    lambda rng: ((between(rng, 4, 32), between(rng, 8, 128), 0), 2, (1,)),
    lambda rng: ((between(rng, 4, 32), 0, between(rng, 8, 128)), 1, ()),
]


def drawn(rng: Random, layout: Callable[[Random], Layout], reduce: str) -> Workload:
    shape, axis, shared = layout(rng)
    entries = CELLS // math.prod(filter(None, shape))
    shape = tuple(size or max(entries // between(rng, 1, 200), 2) for size in shape)
    reduce = rng.choice(["max", "mean", "assign"]) if reduce == "other" else reduce
    return along(reduce, entries, shape, axis, shared, skew=rng.choice([1, 1, 2, 8]))


def scatters(seed: int) -> list[Workload]:
    rng, kinds = Random(seed), ["add", "other", "gather"]
    return [drawn(rng, layout, kind) for layout, kind in itertools.product(LAYOUTS, kinds)]
