"""Samplings, whose sizes, modes and coordinates are drawn."""

from random import Random
from typing import Any

from benchmarks.sweeps.shapes import DrawShape, Shape, each_with_each, odd
from phi.testing.sampling.workloads import attention, boxes, grid
from phi.testing.workload import Workload

DATA: list[DrawShape] = [
    lambda rng: (0, rng.choice([1, 2, 3]), odd(rng, 100, 700), odd(rng, 100, 700)),
    lambda rng: (0, rng.choice([8, 12, 24]), odd(rng, 40, 200), odd(rng, 40, 200)),
    lambda rng: (0, rng.choice([96, 256]), rng.randrange(14, 60), rng.randrange(14, 60)),
    lambda rng: (0, rng.choice([1, 4, 16]), *(rng.randrange(20, 80) for _ in range(3))),
]


def modes(rng: Random, shape: Shape) -> dict[str, Any]:
    filters = ["bilinear"] * 3 + ["nearest"] + ["bicubic"] * (len(shape) == 4)
    edges = ["zeros", "border", "reflection"]
    return {"mode": rng.choice(filters), "padding_mode": rng.choice(edges)}


def warp(rng: Random, shape: Shape) -> Workload:
    motion = rng.choice(["flow", "zoom"] + ["rotate"] * (len(shape) == 4))
    return grid(motion, shape, **modes(rng, shape))


def scattered(rng: Random, shape: Shape) -> Workload:
    result = tuple(round(size * rng.uniform(0.3, 1.5)) for size in shape[2:])
    return grid("random", shape, result, **modes(rng, shape))


def pyramid(rng: Random) -> list[Shape]:
    height, width = rng.randrange(40, 120), rng.randrange(40, 120)
    return [(-(-height >> level), -(-width >> level)) for level in range(rng.randint(2, 4))]


def samplings(seed: int) -> list[Workload]:
    rng = Random(seed)
    features = rng.randint(2, 8), rng.choice([64, 256]), odd(rng, 50, 200), odd(rng, 50, 200)
    return [
        *each_with_each(rng, DATA, [warp, scattered]),
        attention(rng.randint(2, 6), *pyramid(rng)),
        attention(rng.randint(4, 16), *pyramid(rng), queries=rng.randrange(100, 900)),
        boxes(rng.choice([7, 14]), rng.choice([0, 2]), features),
    ]
