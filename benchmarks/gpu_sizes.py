"""What changing sizes cost on a GPU: the forms of kernels, and the memory of OpenCL's pool."""

import argparse
import collections
import time
from collections.abc import Callable
from typing import Any
from unittest import mock

import numpy as np
from rich import box
from rich.table import Table

import phi
from phi.bench.report import plain_console
from phi.kernels.gpu.runtime.device import USUAL_ROOM
from phi.kernels.gpu.runtime.opencl import OPENCL
from phi.kernels.gpu.runtime.opencl_memory import IDLE_SECONDS
from phi.registry import ArraySpec
from phi.resolve import as_tuple

Call = tuple[str, tuple[Any, ...], dict[str, Any]]


def empty(*shape: int, dtype: str = "float32") -> Any:
    return OPENCL.empty(ArraySpec(shape, dtype), None)


def index(*shape: int) -> Any:
    return empty(*shape, dtype="int64")


# Each takes four sizes from 8 to 1000. Channels and windows stay, as they do in a model.
CALLS: dict[str, Callable[[int, int, int, int], Call]] = {
    "pad to a multiple of 32": lambda h, w, *_: (
        "pad", (empty(2, 3, h, w), [0, -w % 32, 0, -h % 32]), {},
    ),
    "pad, reflect": lambda h, w, m, n: (
        "pad", (empty(2, 3, h, w), [m % 8, n % 8] * 2), {"mode": "reflect"},
    ),
    "unpool 2x2": lambda h, w, *_: ("unpool2d", (empty(2, 8, h, w), index(2, 8, h, w), 2), {}),
    "unpool 3x3": lambda h, w, *_: ("unpool2d", (empty(2, 8, h, w), index(2, 8, h, w), 3, 2), {}),
    "grid_sample": lambda h, w, m, n: ("grid_sample", (empty(2, 3, h, w), empty(2, m, n, 2)), {}),
    "roi_align": lambda h, w, m, _: ("roi_align", (empty(2, 64, h, w), empty(m, 5), 7), {}),
    "deformable_attention": lambda h, w, m, _: (
        "deformable_attention",
        (empty(2, h * w + h // 2 * (w // 2), 8, 32), empty(2, m, 8, 2, 4, 2), empty(2, m, 8, 2, 4)),
        {"spatial_shapes": [(h, w), (h // 2, w // 2)]},
    ),
    "index_add, 1 wide": lambda h, w, m, n: (
        "index_add", (empty(h * w), index(m * n), empty(m * n)), {},
    ),
    "index_add, 64 wide": lambda h, w, m, n: (
        "index_add", (empty(h * w, 64), index(m * n), empty(m * n, 64)), {},
    ),
    "index_add, any width": lambda h, w, m, n: (
        "index_add", (empty(h, w), index(m * 50), empty(m * 50, w)), {},
    ),
    "put_along_axis": lambda h, w, m, _: (
        "put_along_axis", (empty(h, w), index(h, m), empty(h, m), 1, "max"), {},
    ),
    "gather_nd": lambda h, w, m, n: ("gather_nd", (empty(h * w, 64), index(m * n, 1)), {}),
}  # fmt: skip


def forms(make: Callable[..., Call], count: int) -> collections.Counter[str]:
    """Of each kernel, for an op and its gradient on a large GPU. Nothing is compiled or run."""
    programs = set()
    with mock.patch.multiple(
        OPENCL,
        run=lambda launch, *_: programs.add(launch.program),
        ask_flag=lambda flag: lambda: 0,
        room=lambda array: USUAL_ROOM,
    ):
        sizes = np.geomspace(8, 1000, 1000).astype(int)
        for drawn in np.random.default_rng(0).choice(sizes, (count, 4)).tolist():
            op, inputs, attributes = make(*drawn)
            y, pullback = phi.vjp(op, *inputs, **attributes)
            pullback(as_tuple(y)[0])
    return collections.Counter(program.name for program in programs)


def pool_mib(sides: range) -> tuple[int, int, int]:
    """The largest result, the most that the pool held, and what it holds after a rest."""
    x, most = phi.to_device(np.zeros((1, 1, 8, 8), "float32"), "opencl"), 0
    for side in sides:
        phi.pad(x, [0, side - 8] * 2).finish()
        most = max(most, x.allocator.managed_bytes)
    time.sleep(IDLE_SECONDS + 1)
    phi.pad(x, 1).finish()
    return 4 * max(sides) ** 2 >> 20, most >> 20, x.allocator.managed_bytes >> 20


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu_sizes", description=__doc__)
    parser.add_argument("--sizes", type=int, default=1000)
    count = parser.parse_args().sizes
    table = Table("MiB", "largest result", "pool at most", "pool after a rest", box=box.MARKDOWN)
    for sides in (range(600, 1900, 32), range(2000, 6000, 100)):
        table.add_row(f"{len(sides)} sizes", *map(str, pool_mib(sides)))
    plain_console().print(table)
    table = Table("with its gradient", f"forms over {count} sizes", "of each", box=box.MARKDOWN)
    for title, make in CALLS.items():
        found = forms(make, count)
        each = ", ".join(f"{name} {number}" for name, number in sorted(found.items()))
        table.add_row(title, str(found.total()), each)
    plain_console().print(table)


if __name__ == "__main__":
    main()
