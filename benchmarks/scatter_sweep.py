"""Seeded scatters and gathers of unlike widths, skews and axes.

Each kind of index meets each kind of op. The sizes and the skews are drawn.
"""

import itertools
import math
import random
from collections.abc import Callable

from phi.testing.scatter.workloads import along
from phi.testing.workload import Workload

CELLS = 32 << 20  # of the updates
# The shape of x, with 0 for the size that follows from the others; the axis; the shared axes.
Layout = tuple[tuple[int, ...], int, tuple[int, ...]]

rng = random.Random(14)


def between(low: int, high: int) -> int:
    return round(low * math.pow(high / low, rng.random()))


LAYOUTS: list[Callable[[], Layout]] = [
    lambda: ((0,), 0, ()),
    lambda: ((0, rng.choice([2, 4, 5, 6, 12])), 0, (1,)),
    lambda: ((0, between(16, 60)), 0, (1,)),
    lambda: ((0, 4 * between(16, 256)), 0, (1,)),
    lambda: ((between(100, 20_000), 0), 1, ()),
    lambda: ((between(4, 64), 0, between(3, 100)), 1, (2,)),
    lambda: ((between(4, 32), between(8, 128), 0), 2, (1,)),
    lambda: ((between(4, 32), 0, between(8, 128)), 1, ()),
]


def drawn(layout: Callable[[], Layout], reduce: str) -> Workload:
    shape, axis, shared = layout()
    entries = CELLS // math.prod(filter(None, shape))
    shape = tuple(size or max(entries // between(1, 200), 2) for size in shape)
    reduce = rng.choice(["max", "mean", "assign"]) if reduce == "other" else reduce
    return along(reduce, entries, shape, axis, shared, skew=rng.choice([1, 1, 2, 8]))


KINDS = ["add", "other", "gather"]
SCATTER_SWEEP = list(itertools.starmap(drawn, itertools.product(LAYOUTS, KINDS)))
