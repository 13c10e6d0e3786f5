"""How many forms of kernels an op and its gradient compile, over many random sizes.

Nothing is compiled or run. The forms follow from the shapes, so `cuda` has those of `opencl`.
"""

import argparse
import contextlib
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
from rich import box
from rich.table import Table

import phi
from phi.bench.report import plain_console
from phi.kernels.cpu.runtime import jit, threads
from phi.kernels.gpu.runtime.device import USUAL_ROOM
from phi.kernels.gpu.runtime.opencl import OPENCL
from phi.registry import ArraySpec
from phi.registry.lookup import get_op
from phi.resolve import as_tuple

Call = tuple[str, tuple[Any, ...], dict[str, Any]]


class Blank(NamedTuple):
    """An array whose values do not matter."""

    shape: tuple[int, ...]
    dtype: str


IDLE_HELPERS = mock.NonCallableMock(run=lambda *job: 0, calling_back=lambda: None)


def empty(*shape: int, dtype: str = "float32") -> Blank:
    return Blank(shape, dtype)


def index(*shape: int) -> Blank:
    return empty(*shape, dtype="int64")


# Each takes four sizes from 8 to 1000. Channels and windows stay, as they do in a model.
CALLS: dict[str, Callable[[int, int, int, int], Call]] = {
    "max 3, stride 2": lambda h, w, *_: ("max_pool2d_with_index", (empty(2, 8, h, w), 3, 2, 1), {}),
    "avg 3, stride 2, SAME": lambda h, w, *_: (
        "pool2d", (empty(2, 8, h, w), 3, 2), {"pooling_type": "avg", "padding_algorithm": "SAME"},
    ),
    "global avg": lambda h, w, *_: (
        "pool2d", (empty(2, 8, h, w), 1), {"pooling_type": "avg", "adaptive": True},
    ),
    "adaptive avg to 6": lambda h, w, *_: (
        "pool2d", (empty(2, 8, h, w), 6), {"pooling_type": "avg", "adaptive": True},
    ),
    "bilinear, a photo to 224, antialias": lambda h, w, *_: (
        "bilinear_interp", (empty(1, 3, 4 * h, 4 * w), 224), {"antialias": True},
    ),
    "bilinear x2": lambda h, w, *_: ("bilinear_interp", (empty(2, 8, h, w), (2 * h, 2 * w)), {}),
    "bilinear, to any size": lambda h, w, *size: ("bilinear_interp", (empty(2, 8, h, w), size), {}),
    "nearest, to any size": lambda h, w, m, n: ("nearest_interp", (empty(2, 8, h, w), (m, n)), {}),
    "resize, a uint8 photo to any size": lambda h, w, m, n: (
        "resize_nd", (empty(4 * h, 4 * w, 3, dtype="uint8"), (m, n)), {"axes": (0, 1)},
    ),
    "downsample by 2": lambda h, w, m, _: ("downsample_nd", (empty(m // 8, h, w), 2), {}),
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


def forms(make: Callable[..., Call], count: int, device: str) -> tuple[int, int]:
    """Those of the op, and those that its gradient adds."""
    found: set[Hashable] = set()

    def load(name: str, *_: object) -> Callable[..., int]:
        found.add(name)
        return lambda *_: 0

    def made(given: Any) -> Any:
        if not isinstance(given, Blank):
            return given
        return np.zeros(*given) if device == "cpu" else OPENCL.empty(ArraySpec(*given), None)

    with contextlib.ExitStack() as stack:
        stack.enter_context(phi.registry.scope())  # which keeps these plans out of the cache
        stack.enter_context(mock.patch.multiple(jit, _load=load, _loaded={}))
        stack.enter_context(mock.patch.object(threads, "_helpers", return_value=IDLE_HELPERS))
        stack.enter_context(mock.patch.multiple(
            OPENCL, run=lambda launch, *_: found.add(launch.program),
            ask_flag=lambda flag: lambda: 0, room=lambda array: USUAL_ROOM,
        ))  # fmt: skip
        sizes = np.geomspace(8, 1000, 1000).astype(int)
        calls = [
            make(*four) for four in np.random.default_rng(0).choice(sizes, (count, 4)).tolist()
        ]
        for op, inputs, attributes in calls:
            phi.call(op, *map(made, inputs), **attributes)
        forward = len(found)
        for op, inputs, attributes in calls if get_op(calls[0][0]).grad else ():
            y, pullback = phi.vjp(op, *map(made, inputs), **attributes)
            pullback(as_tuple(y)[0])
    return forward, len(found) - forward


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.forms", description=__doc__)
    parser.add_argument("--sizes", type=int, default=1000)
    count, devices = parser.parse_args().sizes, ("cpu", "opencl")
    table = Table(f"forms over {count} sizes, op + gradient", *devices, box=box.MARKDOWN)
    for title, make in CALLS.items():
        table.add_row(title, *("{} + {}".format(*forms(make, count, on)) for on in devices))
    plain_console().print(table)


if __name__ == "__main__":
    main()
