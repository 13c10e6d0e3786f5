"""Forty seeded problems that are unlike the main workloads and each other.

Each kind of data meets each kind of op. The sizes, windows and ratios are drawn.
"""

import itertools
import random
from collections.abc import Callable
from dataclasses import replace

from phi.testing.pool.workloads import pooling
from phi.testing.resize.workloads import resizing
from phi.testing.workload import Workload

CELLS = 64 << 20  # in the largest array, where there is a batch to fill it
Shape = tuple[int, ...]

rng = random.Random(8)


def odd(low: int, high: int) -> int:
    return rng.randrange(low, high) | 1


# A batch of 0 is as large as fits.
DATA: list[Callable[[], Shape]] = [
    lambda: (0, rng.choice([512, 960]), 7, 7),
    lambda: (0, rng.choice([96, 256]), *[odd(13, 40)] * 2),
    lambda: (0, rng.choice([24, 64]), odd(60, 200), odd(60, 200)),
    lambda: (0, rng.choice([32, 80]), 8 * rng.randrange(6, 20), 8 * rng.randrange(6, 20)),
    lambda: (0, 4, 2000, 2000),
    lambda: (1, 3, odd(2500, 3500), odd(2500, 3500)),
    lambda: (0, rng.choice([2, 16]), odd(50_000, 400_000)),
    lambda: (0, 16, *(rng.randrange(20, 60) for _ in range(3))),
]


def longest(shape: Shape) -> int:
    return min(4 if len(shape) == 5 else 13, *shape[2:])


def overlapping(shape: Shape) -> Workload:
    kernel, stride = rng.randint(3, longest(shape)), rng.randint(1, 2)
    return pooling(rng.choice(["index", "avg"]), (kernel, stride, kernel // 2), shape)


def tiling(shape: Shape) -> Workload:
    kernel = rng.randint(2, longest(shape))
    return pooling(rng.choice(["index", "avg"]), (kernel, kernel, 0), shape, ceil_mode=True)


def irregular(shape: Shape) -> Workload:
    if rng.random() < 0.5:
        return pooling("index", (rng.randint(2, 3), rng.randint(1, 2), 1), shape, dilations=2)
    size = rng.randint(1, max(min(shape[2:]) // 4, 2))
    return pooling(rng.choice(["index", "avg"]), (size,), shape)


def mode_for(shape: Shape) -> str:
    filters = {3: ["linear"], 4: ["bilinear", "bicubic"], 5: ["trilinear"]}[len(shape)]
    return rng.choice(["nearest", *filters, *filters])


def growing(shape: Shape) -> Workload:
    return resizing(mode_for(shape), rng.choice([1.25, 1.5, 2, 2.5, 3]), shape)


def shrinking(shape: Shape) -> Workload:
    mode, scale = mode_for(shape), rng.choice([0.3, 0.4, 0.5, 0.75])
    return resizing(mode, scale, shape, antialias=mode.startswith("bi") and rng.random() < 0.6)


def drawn(data: Callable[[], Shape], op: Callable[[Shape], Workload]) -> Workload:
    batch, *rest = data()
    one = op((1, *rest))
    shape = (batch or max(CELLS // one.largest, 1), *rest)
    return replace(one, shape=shape, offset=int(rng.random() < 0.15))


OPS = [overlapping, tiling, irregular, growing, shrinking]
SWEEP = list(itertools.starmap(drawn, itertools.product(DATA, OPS)))
