"""Costs that must not jump: the time of long windows, and the memory of long axes."""

import argparse
import functools
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from rich import box
from rich.table import Table

import phi
from phi.bench.benches import bench_for
from phi.bench.report import plain_console
from phi.kernels.gpu.runtime.opencl_memory import IDLE_SECONDS
from phi.registry.lookup import get_op
from phi.resolve import as_tuple

Call = tuple[str, tuple[int, ...], dict[str, Any]]

WINDOWS = {1: (25, 100, 1000, 50_000, 1_000_000), 2: (7, 15, 31, 101, 501)}
SIGNALS = {1: (1, 1, 4_000_000), 2: (1, 4, 1000, 1000)}

# Each takes a length. The usual one is a million.
LONG_CALLS: dict[str, Callable[[int], Call]] = {
    "linear, from 8": lambda n: ("linear_interp", (1, 1, 8), {"size": n}),
    "linear, to 8, antialias": lambda n: (
        "linear_interp", (1, 1, n), {"size": 8, "antialias": True},
    ),
    "nearest x1.7": lambda n: ("nearest_interp", (1, 1, n), {"scale_factor": 1.7}),
    "bicubic, a tall strip": lambda n: ("bicubic_interp", (1, 1, n, 2), {"scale_factor": 1.1}),
    "resize, lanczos x0.9": lambda n: (
        "resize_nd", (n,), {"scale_factor": 0.9, "method": "lanczos"},
    ),
    "downsample by 3": lambda n: ("downsample_nd", (n,), {"factors": 3}),
    "avg 3, a signal": lambda n: ("pool1d", (1, 1, n), {"kernel_size": 3, "pooling_type": "avg"}),
    "max 3, a tall strip": lambda n: (
        "pool2d", (1, 1, n, 2), {"kernel_size": [3, 2], "strides": 1},
    ),
    "adaptive avg, from 8": lambda n: (
        "pool1d", (1, 1, 8), {"kernel_size": n + 1, "adaptive": True, "pooling_type": "avg"},
    ),
    "moving avg of 50,000": lambda n: (
        "pool1d", (1, 1, n), {"kernel_size": 50_000, "strides": 1, "pooling_type": "avg"},
    ),
    "pad 8, reflect": lambda n: ("pad", (1, 1, 8), {"paddings": [n, 0], "mode": "reflect"}),
    "pad a tall strip": lambda n: ("pad", (1, 1, n, 2), {"paddings": 1, "mode": "replicate"}),
}  # fmt: skip


def window_table(device: str, rank: int) -> Table:
    bench, lengths = bench_for(device, 5), WINDOWS[rank]
    title = f"ms for {'x'.join(map(str, SIGNALS[rank]))}, by window"
    table = Table(title, *map(str, lengths), box=box.MARKDOWN)
    x, op = bench.random(SIGNALS[rank], dtype="float32", channels_last=False), f"pool{rank}d"
    for kind in ("avg", "max", "lp"):
        calls = [
            {"kernel_size": n, "strides": 1, "paddings": n // 2, "pooling_type": kind}
            for n in lengths
        ]
        forward = [functools.partial(phi.call, op, x, **given) for given in calls]
        backward = [
            functools.partial(phi.call, f"{op}_grad", x, None, run(), **run.keywords)
            for run in forward
        ]
        for name, runs in ((kind, forward), (f"{kind} gradient", backward)):
            table.add_row(name, *(f"{1e3 * bench.time(run):.1f}" for run in runs))
    return table


def extra_mib(device: str, title: str, length: int) -> str:
    """By how much a new process's peak grows beyond its arrays, through a call and its gradient."""

    def run(length: int) -> int:
        op, shape, attributes = LONG_CALLS[title](length)
        x = phi.to_device(np.ones(shape, "float32"), device)
        if get_op(op).grad:
            y, pullback = phi.vjp(op, x, **attributes)
            arrays = x, y, *as_tuple(pullback(y))
        else:
            arrays = x, phi.call(op, x, **attributes)
        phi.to_numpy(arrays[-1][..., :1])  # which waits for a GPU
        return sum(array.nbytes for array in arrays)

    run(100_000)  # loads the compiler
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    held = run(length) >> 10
    grown = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
    return f"{max(grown - held * (device != 'cuda'), 0) >> 10} beside {held >> 10}"


def memory_table(device: str) -> Table:
    table = Table("MiB on the host, beside the arrays", "10⁶ long", "10⁷ long", box=box.MARKDOWN)
    for title in LONG_CALLS:
        cells = []
        for length in (10**6, 10**7):
            code = f"import {__spec__.name} as m; print(m.extra_mib{device, title, length})"
            cells.append(subprocess.check_output([sys.executable, "-c", code], text=True).strip())
        table.add_row(title, *cells)
    return table


def pool_mib(sides: range) -> tuple[int, int, int]:
    """The largest result, the most that the pool held, and what it holds after a rest."""
    x, most = phi.to_device(np.zeros((1, 1, 8, 8), "float32"), "opencl"), 0
    for side in sides:
        phi.pad(x, [0, side - 8] * 2).finish()
        most = max(most, x.allocator.managed_bytes)
    time.sleep(IDLE_SECONDS + 1)
    phi.pad(x, 1).finish()
    return 4 * max(sides) ** 2 >> 20, most >> 20, x.allocator.managed_bytes >> 20


def pool_table() -> Table:
    table = Table("MiB", "largest result", "pool at most", "pool after a rest", box=box.MARKDOWN)
    for sides in (range(600, 1900, 32), range(2000, 6000, 100)):
        table.add_row(f"{len(sides)} sizes", *map(str, pool_mib(sides)))
    return table


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.cliffs", description=__doc__)
    parser.add_argument("what", choices=["windows", "memory", "pool"], help="the last is OpenCL's")
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    if options.what == "memory":
        plain_console().print(memory_table(options.device))
    elif options.what == "pool":
        plain_console().print(pool_table())
    else:
        for rank in WINDOWS:
            plain_console().print(window_table(options.device, rank))


if __name__ == "__main__":
    main()
