"""Poolings, resizings and paddings, whose sizes, windows and ratios are drawn."""

from random import Random

from benchmarks.sweeps.shapes import DATA, Shape, each_with_each
from phi.testing.pad.workloads import padding
from phi.testing.pool.workloads import pooling
from phi.testing.resize.workloads import resizing
from phi.testing.workload import Workload


def longest(shape: Shape) -> int:
    return min(4 if len(shape) == 5 else 13, *shape[2:])


def overlapping(rng: Random, shape: Shape) -> Workload:
    kernel, stride = rng.randint(3, longest(shape)), rng.randint(1, 2)
    return pooling(rng.choice(["index", "avg"]), (kernel, stride, kernel // 2), shape)


def tiling(rng: Random, shape: Shape) -> Workload:
    kernel = rng.randint(2, longest(shape))
    return pooling(rng.choice(["index", "avg"]), (kernel, kernel, 0), shape, ceil_mode=True)


def irregular(rng: Random, shape: Shape) -> Workload:
    if rng.random() < 0.5:
        return pooling("index", (rng.randint(2, 3), rng.randint(1, 2), 1), shape, dilations=2)
    size = rng.randint(1, max(min(shape[2:]) // 4, 2))
    return pooling(rng.choice(["index", "avg"]), (size,), shape)


def mode_for(rng: Random, shape: Shape) -> str:
    filters = {3: ["linear"], 4: ["bilinear", "bicubic"], 5: ["trilinear"]}[len(shape)]
    return rng.choice(["nearest", *filters, *filters])


def growing(rng: Random, shape: Shape) -> Workload:
    return resizing(mode_for(rng, shape), rng.choice([1.25, 1.5, 2, 2.5, 3]), shape)


def shrinking(rng: Random, shape: Shape) -> Workload:
    mode, scale = mode_for(rng, shape), rng.choice([0.3, 0.4, 0.5, 0.75])
    return resizing(mode, scale, shape, antialias=mode.startswith("bi") and rng.random() < 0.6)


def padded(rng: Random, shape: Shape) -> Workload:
    mode = rng.choice(["constant", "reflect", "replicate", "circular"])
    return padding(mode, rng.randint(1, longest(shape) // 2), shape)


def poolings_and_resizings(seed: int) -> list[Workload]:
    return each_with_each(Random(seed), DATA, [overlapping, tiling, irregular, growing, shrinking])


def paddings(seed: int) -> list[Workload]:
    return each_with_each(Random(seed), DATA, [padded])
