"""Resizings of photos and means of blocks, whose sizes and ratios are drawn."""

from random import Random

from benchmarks.sweeps.shapes import CELLS, odd
from phi.testing.rescale.workloads import Volume, photos
from phi.testing.workload import Workload


def photo(rng: Random, method: str, scale: float) -> Workload:
    height, width, channels = odd(rng, 300, 2000), odd(rng, 300, 2000), rng.choice([1, 3, 4])
    batch = max(int(CELLS / (height * width * channels * max(scale, 1) ** 2)), 1)
    size = round(height * scale), round(width * scale)
    return photos(method, size, (batch, height, width, channels))


def volume(rng: Random) -> Workload:
    factors = rng.randint(1, 3), *[rng.randint(2, 5)] * 2
    height, width = rng.randrange(100, 900), rng.randrange(100, 900)
    title, shape = "x".join(map(str, factors)), (CELLS // (height * width), height, width)
    return Volume(f"means of {title}", "downsample_nd", shape, {"factors": factors})


def rescalings(seed: int) -> list[Workload]:
    rng, ranges = Random(seed), [(0.1, 0.4), (0.4, 1), (1, 3)]
    resizings = [photo(rng, m, rng.uniform(*r)) for m in ("linear", "cubic") for r in ranges]
    return [*resizings, volume(rng), volume(rng)]
