"""Integer volumes: beside scikit-image, larger than memory allows, and under ever new shapes."""

import argparse
import functools
import multiprocessing
import resource
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

import phi
from benchmarks.limits import refuse_all
from phi.bench.benches import Bench

CHUNK = (64, 512, 512)  # 32 MiB of uint16
SLICE = (1024, 2048)


def noise(shape: tuple[int, ...], seed: Any = 0) -> Any:
    return np.random.default_rng(seed).integers(0, 2**16, shape, "uint16")


def peak_mib() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def alone(function: Callable[..., Any], *arguments: Any) -> Any:
    """In a new process, so that its peak memory is its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def mean() -> None:
    from skimage.measure import block_reduce

    bench = Bench("cpu", 21)
    for order in ("C", "F"):
        x = np.asarray(noise((256, 256, 256)), order=order)
        theirs = functools.partial(block_reduce, x, 2, np.mean)
        ours = functools.partial(phi.downsample, x, 2)
        np.testing.assert_array_equal(ours(), np.rint(theirs()))
        fast, slow = bench.time(ours), bench.time(theirs)
        print(f"{order} order: {fast * 1e3:.1f} ms, scikit-image {slow * 1e3:.0f} ms, "
              f"{slow / fast:.0f}x")  # fmt: skip


def write_volume(path: Path, depth: int) -> None:
    import zarr

    shape = (depth, *SLICE)
    volume = zarr.create_array(path, shape=shape, dtype="uint16", chunks=CHUNK, compressors=None)
    for start in range(0, depth, CHUNK[0]):
        volume[start : start + CHUNK[0]] = noise((min(CHUNK[0], depth - start), *SLICE), start)


def shrink(source: Path, depth: int) -> tuple[float, float]:
    """The seconds and the peak MiB, from Zarr to Zarr."""
    import dask.array as da
    import zarr

    import phi.interop.dask

    volume = da.from_zarr(source)[:depth]
    expected = phi.downsample(volume[-2:].compute(), 2)  # which also compiles
    small = phi.interop.dask.downsample(volume, 2)
    target = zarr.create_array(
        source.with_name(f"{depth}.zarr"), shape=small.shape, dtype=small.dtype,
        chunks=small.chunksize, compressors=None,
    )  # fmt: skip
    start = time.perf_counter()
    small.store(target, lock=False)
    seconds = time.perf_counter() - start
    np.testing.assert_array_equal(target[-1:], expected)
    return seconds, peak_mib()


def large() -> None:
    with tempfile.TemporaryDirectory() as folder:
        alone(write_volume, source := Path(folder, "volume.zarr"), 2048)
        for depth in (192, 576, 1920, 2048):
            seconds, peak = alone(shrink, source, depth)
            gib = depth / 256
            print(f"{gib:.2f} GiB: {seconds:.2f} s, {seconds / gib:.2f} s/GiB, peak {peak:.0f} MiB")


def shapes() -> None:
    x, index = np.zeros(500 * 500, "float32"), np.zeros((1, 1), int)
    calls: list[Callable[[Any], Any]] = [
        lambda x: phi.pool2d(x, 3, 2, 1),
        lambda x: phi.nearest_interp(x, scale_factor=2),
        lambda x: phi.gather_nd(x, index),
    ]
    for number in range(100_000):
        height, width = (8 + part for part in divmod(number * 7919 % 100_000, 400))
        calls[number % 3](x[: height * width].reshape(1, 1, height, width))
        if number % 20_000 == 19_999:
            print(f"{number + 1} calls: peak {peak_mib():.1f} MiB")


def limits() -> None:
    seconds = alone(refuse_all)
    print(f"{len(seconds)} refusals, the slowest in {max(seconds) * 1e3:.1f} ms")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (mean, large, shapes, limits)}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.volumes", description=__doc__)
    parser.add_argument("part", choices=parts)
    parts[parser.parse_args().part]()
