"""The kinds of data that the sweeps draw: tiny, odd and huge planes, signals and volumes."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace
from random import Random

from phi.testing.workload import Workload

CELLS = 64 << 20  # in the largest array, where there is a batch to fill it
Shape = tuple[int, ...]
DrawShape = Callable[[Random], Shape]
DrawOp = Callable[[Random, Shape], Workload]


def odd(rng: Random, low: int, high: int) -> int:
    return rng.randrange(low, high) | 1


# A batch of 0 is as large as fits.
DATA: list[DrawShape] = [
    lambda rng: (0, rng.choice([512, 960]), 7, 7),
    lambda rng: (0, rng.choice([96, 256]), *[odd(rng, 13, 40)] * 2),
    lambda rng: (0, rng.choice([24, 64]), odd(rng, 60, 200), odd(rng, 60, 200)),
    lambda rng: (0, rng.choice([32, 80]), 8 * rng.randrange(6, 20), 8 * rng.randrange(6, 20)),
    lambda rng: (0, 4, 2000, 2000),
    lambda rng: (1, 3, odd(rng, 2500, 3500), odd(rng, 2500, 3500)),
    lambda rng: (0, rng.choice([2, 16]), odd(rng, 50_000, 400_000)),
    lambda rng: (0, 16, *(rng.randrange(20, 60) for _ in range(3))),
]


def each_with_each(rng: Random, data: Sequence[DrawShape], ops: Sequence[DrawOp]) -> list[Workload]:
    """Every kind of op on every kind of data. A few arrays are views that start off alignment."""
    workloads = []
    for draw_shape, draw_op in itertools.product(data, ops):
        batch, *rest = draw_shape(rng)
        one = draw_op(rng, (1, *rest))
        shape = (batch or max(CELLS // one.largest, 1), *rest)
        workloads.append(replace(one, shape=shape, offset=int(rng.random() < 0.15)))
    return workloads
