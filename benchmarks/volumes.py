"""Integer volumes: beside scikit-image, larger than memory allows, and under ever new shapes."""

import argparse
import contextlib
import functools
import itertools
import multiprocessing
import os
import re
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import timeit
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
DEPTH = 2048  # 8 GiB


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
        alone(write_volume, source := Path(folder, "volume.zarr"), DEPTH)
        for depth in (192, 576, 1920, 2048):
            seconds, peak = alone(shrink, source, depth)
            gib = depth / 256
            print(f"{gib:.2f} GiB: {seconds:.2f} s, {seconds / gib:.2f} s/GiB, peak {peak:.0f} MiB")


def graph() -> None:
    """Of an 8 GiB volume's pyramid: the command's, and that of dask.array with no level 0."""
    import dask
    import dask.array as da
    import zarr

    import phi.interop.dask
    from phi.pyramid.build import Pyramid, plan

    def ours(planned: Pyramid) -> int:
        steps = planned.steps(planned.source.reader, planned.target)
        return sum(len(step.graph()[0]) for step in steps)

    def by_arrays(levels: list[Any]) -> int:
        tasks = 0
        for level, target in itertools.pairwise(levels):
            small = phi.interop.dask.downsample(da.from_zarr(level), 2).rechunk(target.chunks)
            (work,) = dask.optimize(small.store(target, lock=False, compute=False))
            tasks += len(dict(work.__dask_graph__()))
        return tasks

    for chunks in (CHUNK, (1, *SLICE), (64, 64, 64)):
        with tempfile.TemporaryDirectory() as folder:
            levels = [
                zarr.create_array(Path(folder, str(n)), shape=shape, dtype="uint16", chunks=chunks)
                for n in range(6)
                for shape in [[length >> n for length in (DEPTH, *SLICE)]]
            ]
            planned = plan(Path(folder, "0"), Path(folder, "out"), len(levels), names="zyx")
            ways = functools.partial(ours, planned), functools.partial(by_arrays, levels)
            fast, slow = (min(timeit.repeat(way, number=1, repeat=5)) for way in ways)
            print(f"chunks of {chunks}: {ways[0]()} tasks in {fast * 1e3:.1f} ms; dask.array "
                  f"{ways[1]()} in {slow * 1e3:.0f} ms, {slow / fast:.0f}x")  # fmt: skip


def watch(source: Path, *options: str, halfway: Callable[[], object] = lambda: None) -> str:
    """Run the command, check its result, and give its time and its processes' memory, on Linux."""
    import psutil  # type: ignore[import-untyped]

    target = source.with_name("pyramid.ome.zarr")
    line = [sys.executable, "-m", "phi", "pyramid", str(source), str(target), *options]
    start, largest, total, waiting = time.perf_counter(), 0, 0, True
    with subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as command:
        while command.poll() is None:
            now = 0
            for process in psutil.Process().children(recursive=True):
                with contextlib.suppress(OSError, IndexError):  # it has ended
                    status = Path(f"/proc/{process.pid}/status").read_text()
                    largest = max(largest, int(re.findall(r"VmHWM:\s+(\d+)", status)[0]))
                    now += int(re.findall(r"VmRSS:\s+(\d+)", status)[0])
            total = max(total, now)
            if waiting and any(source.parent.glob(f"*.unfinished/0/c/{DEPTH // CHUNK[0] // 2}")):
                waiting = False
                halfway()
            time.sleep(0.1)
        seconds = time.perf_counter() - start
        assert command.returncode == 0, command.communicate()[1].decode()
    check_pyramid(target)
    shutil.rmtree(target)
    return f"{seconds:.0f} s, peak {largest >> 10} MiB in one process and {total >> 10} MiB in all"


def check_pyramid(path: Path) -> None:
    import zarr

    group = zarr.open_group(path, mode="r")
    for start in range(0, DEPTH, CHUNK[0]):
        expected = noise((CHUNK[0], *SLICE), start)
        for number in range(6):
            found = group[str(number)][start >> number : (start + CHUNK[0]) >> number]
            assert np.array_equal(found, expected), (start, number)
            expected = phi.downsample(expected, 2)


def pyramid() -> None:
    from distributed import LocalCluster

    with tempfile.TemporaryDirectory() as folder:
        write_volume(source := Path(folder, "volume.zarr"), DEPTH)
        print("threads:", watch(source, "--axes=zyx"))
        loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
        with LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster:
            nanny = cluster.workers[0]
            kill = functools.partial(os.kill, first := nanny.pid, signal.SIGKILL)
            address = f"--scheduler={cluster.scheduler_address}"
            print("two workers, one killed:", watch(source, "--axes=zyx", address, halfway=kill))
            assert nanny.pid != first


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
    parts = {part.__name__: part for part in (mean, large, graph, pyramid, shapes, limits)}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.volumes", description=__doc__)
    parser.add_argument("part", choices=parts)
    parts[parser.parse_args().part]()
