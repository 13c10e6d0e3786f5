"""`phi.resize` and `phi.downsample` on photos, volumes and labels, beside the usual tools.

Those run on the CPU, with their default threads. They come with the extras `peers` and `demo`, and
the package tinybrain.
"""

import argparse
import functools
import importlib
import statistics
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from rich import box
from rich.table import Table

import phi
from phi.bench.benches import Bench, bench_for
from phi.bench.report import plain_console

Array = NDArray[Any]
Ways = dict[str, Callable[[], Any]]


class Resizing(NamedTuple):
    dtype: str
    shape: tuple[int, ...]
    size: tuple[int, ...]
    method: str
    antialias: bool = True

    @property
    def is_shrinking(self) -> bool:
        return self.size[0] < self.shape[0]


RESIZINGS = [
    Resizing("uint8", (3000, 4000, 3), (1500, 2000), "area"),
    Resizing("uint8", (3000, 4000, 3), (810, 1080), "area"),
    Resizing("uint8", (3000, 4000, 3), (810, 1080), "linear"),
    Resizing("uint8", (3000, 4000, 3), (224, 299), "cubic"),
    Resizing("uint8", (3000, 4000, 3), (1500, 2000), "lanczos"),
    Resizing("uint8", (3000, 4000, 3), (1800, 2400), "linear", antialias=False),
    Resizing("uint8", (3000, 4000, 3), (1800, 2400), "nearest"),
    Resizing("uint8", (375, 500, 3), (256, 341), "linear"),
    Resizing("uint8", (1080, 1920, 3), (2160, 3840), "linear"),
    Resizing("uint8", (720, 1280, 4), (1080, 1920), "cubic"),
    Resizing("uint8", (1024, 1024), (3000, 3000), "nearest"),
    Resizing("uint8", (4096, 4096), (1500, 1500), "area"),
    Resizing("uint16", (4096, 4096), (2048, 2048), "area"),
    Resizing("uint16", (4096, 4096), (1000, 1000), "lanczos"),
    Resizing("uint16", (1200, 1600), (2000, 2667), "cubic"),
    Resizing("uint16", (2000, 3000, 3), (2600, 3900), "linear"),
    Resizing("uint16", (128, 512, 512), (64, 256, 256), "linear"),
    Resizing("uint16", (60, 256, 256), (150, 400, 400), "cubic"),
    Resizing("uint8", (200, 400, 400), (90, 170, 170), "area"),
]
LABELS = [
    (f"uint{bits}", factors) for bits in (8, 16, 32, 64) for factors in ((1, 2, 2), (2, 2, 2))
]
LABELS += [("uint32", (3, 3, 3)), ("uint32", (4, 4, 4)), ("uint32", (16, 16, 16))]
LABELS_SHAPE = (128, 512, 512)


def noise(shape: tuple[int, ...], dtype: str) -> Array:
    return np.random.default_rng(0).integers(0, np.iinfo(dtype).max, shape, np.dtype(dtype))


def segments(dtype: str) -> Array:
    """Regions about 12 cells across, with wavy borders."""
    z, y, x = np.ogrid[tuple(map(slice, LABELS_SHAPE))]
    names = noise((16, 48, 48), dtype)
    places = ((a + 3 + 3 * np.sin(b / 5)).astype(int) // 12 for a, b in ((z, y), (y, x), (x, z)))
    return np.ascontiguousarray(names[tuple(places)])


def resizing_peers(job: Resizing, x: Array) -> Ways:
    """Those that do the same work. OpenCV never widens a filter, and its Lanczos has four lobes."""
    import cv2
    from PIL import Image
    from skimage import transform

    ways: Ways = {}
    if len(job.size) == 2:
        mode = {"linear": "BILINEAR", "cubic": "BICUBIC", "area": "BOX"}.get(job.method, job.method)
        if job.antialias and (x.dtype == "uint8" or x.ndim == 2):
            image = Image.fromarray(x, "CMYK" if x.shape[2:] == (4,) else None)  # no alpha to weigh
            ways["Pillow"] = lambda: image.resize(
                list(job.size[::-1]), Image.Resampling[mode.upper()]
            )
        if job.method in ("nearest", "area") or not (job.antialias and job.is_shrinking):
            flag = getattr(cv2, f"INTER_{job.method.upper().replace('NEAREST', 'NEAREST_EXACT')}")
            ways["OpenCV"] = lambda: cv2.resize(x, job.size[::-1], interpolation=flag)
    if order := {"linear": 1, "cubic": 3}.get(job.method):
        widens = job.antialias and job.is_shrinking
        ways["scikit-image"] = lambda: transform.resize(
            x, job.size, order, anti_aliasing=widens, preserve_range=True
        )
    return ways


def resizing_jobs(with_peers: bool) -> Iterator[tuple[str, Array, Callable[[Any], Any], Ways]]:
    for job in RESIZINGS:
        x = noise(job.shape, job.dtype)
        ours = functools.partial(
            phi.resize, size=job.size, method=job.method, antialias=job.antialias,
            channel_axis=-1 if len(job.size) < x.ndim else None,
        )  # fmt: skip
        sizes = " to ".join("x".join(map(str, sizes)) for sizes in (job.shape, job.size))
        title = f"{job.dtype} {sizes}, {job.method}" + ", no antialias" * (not job.antialias)
        yield title, x, ours, resizing_peers(job, x) if with_peers else {}


def label_jobs(with_peers: bool) -> Iterator[tuple[str, Array, Callable[[Any], Any], Ways]]:
    for dtype, factors in LABELS:
        x = segments(dtype)
        ways: Ways = {}
        if with_peers and max(factors) == 2:
            # It takes (x, y, z) in Fortran's order, which is the same memory.
            halve = importlib.import_module("tinybrain").downsample_segmentation
            ways["tinybrain"] = functools.partial(halve, x.T[..., None], factors[::-1])
        title = f"{dtype} {'x'.join(map(str, x.shape))}, mode of {'x'.join(map(str, factors))}"
        yield title, x, functools.partial(phi.downsample, factors=factors, method="mode"), ways


def milliseconds(seconds: float) -> str:
    return np.format_float_positional(seconds * 1e3, 3, fractional=False, trim="-")


def table_of(bench: Bench, jobs: Any, peers: list[str], copy_rate: float) -> Table:
    table = Table("ms", "floor", "phi", *peers, box=box.MARKDOWN)
    leads: dict[str, list[float]] = {name: [] for name in peers}
    for title, x, ours, ways in jobs(with_peers=bool(peers)):
        placed = bench.put(x)
        floor = (x.nbytes + ours(placed).nbytes) / copy_rate
        own = bench.time(functools.partial(ours, placed))
        theirs = {name: bench.time(way) for name, way in ways.items()}
        for name, seconds in theirs.items():
            leads[name].append(seconds / own)
        times = floor, own, *map(theirs.get, peers)
        table.add_row(title, *(milliseconds(seconds) if seconds else "" for seconds in times))
    if peers:
        means = (f"{statistics.geometric_mean(each):.2f}x" for each in leads.values())
        table.add_row("phi's lead, geometric mean", "", "", *means)
    return table


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.images", description=__doc__)
    parser.add_argument("--device", default="cpu")
    bench = bench_for(parser.parse_args().device, repeats=11)
    console, copy_rate = plain_console(), bench.copy_rate()
    console.print(bench.describe())
    for jobs, peers in (
        (resizing_jobs, ["Pillow", "OpenCV", "scikit-image"]),
        (label_jobs, ["tinybrain"]),
    ):
        console.print(table_of(bench, jobs, peers if bench.device == "cpu" else [], copy_rate))


if __name__ == "__main__":
    main()
