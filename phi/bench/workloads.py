"""The calls that are timed, by family, at the sizes that fill a large GPU."""

import math
from typing import Any, NamedTuple

import numpy as np

import phi

HOST_CELLS = 16 << 20  # off a GPU, the batch is cut until the largest array has about this many


class Workload(NamedTuple):
    """`shape` is that of `x`. An index has `entries`, crowded by `skew` towards row 0.

    With an `offset`, `x` is a view that starts so many cells into its memory.
    """

    title: str
    op: str
    shape: tuple[int, ...]
    attributes: dict[str, Any]
    entries: int = 0
    skew: int = 1
    gradient: bool = True
    offset: int = 0

    @property
    def largest(self) -> int:
        """The cells of the largest array."""
        if self.entries:
            return self.entries * max(math.prod(self.shape[1:]), 2)  # an entry is two cells
        x, op = np.broadcast_to(np.float32(0), self.shape), self.op.replace("unpool", "pool")
        return max(x.size, math.prod(phi.explain(op, x, **self.attributes).output_shapes[0]))

    def for_host(self) -> "Workload":
        share = min(HOST_CELLS / self.largest, 1)
        shape = (max(round(self.shape[0] * share), 1), *self.shape[1:])
        return self._replace(shape=shape, entries=round(self.entries * share))


def pooling(kind: str, window: tuple[int, ...], shape: tuple[int, ...], **more: Any) -> Workload:
    """`kind` is "avg", "max", "index" for max with a mask, or "unpool" to undo that.

    `window` is kernel size, stride and padding; one number asks for that adaptive size.
    """
    name, rank = {"index": "max", "max": "max, no mask"}.get(kind, kind), len(shape) - 2
    names = ("kernel_size", "strides", "paddings")
    attributes: dict[str, Any] = dict(zip(names, window, strict=False), **more)
    if len(window) > 1:
        title = f"{name} {', '.join(map(str, window))}"
    else:
        title = f"global {name}" if window == (1,) else f"adaptive {name} to {window[0]}"
        attributes["adaptive"] = True
    title += ", dilated" * ("dilations" in more) + ", ceil" * ("ceil_mode" in more)
    if kind in ("avg", "max"):
        attributes |= {"pooling_type": kind, "exclusive": False}
    ops = {"index": f"max_pool{rank}d_with_index", "unpool": f"unpool{rank}d"}
    return Workload(title, ops.get(kind, f"pool{rank}d"), shape, attributes)


def resizing(mode: str, scale: float, shape: tuple[int, ...], antialias: bool = False) -> Workload:
    more = {"float32_coords": True} if mode == "nearest" else {"antialias": antialias}
    title = f"{mode} x{scale}" + (", antialias" if antialias else "")
    return Workload(title, f"{mode}_interp", shape, {"scale_factor": scale, **more})


def scatter(
    reduce: str, entries: int, shape: tuple[int, ...], skew: int = 1, gradient: bool = False
) -> Workload:
    """`reduce` may also be "gather"."""
    title = f"{reduce}, {'rows' if shape[1:] else 'scalars'}{', skewed' if skew > 1 else ''}"
    op, attributes = ("gather_nd", {}) if reduce == "gather" else ("scatter_nd", {"reduce": reduce})
    return Workload(title, op, shape, attributes, entries, skew, gradient)


FAMILIES = {
    "pooling": [
        pooling("index", (3, 2, 1), (256, 64, 112, 112)),
        pooling("index", (2, 2, 0), (64, 64, 224, 224)),
        pooling("index", (5, 1, 2), (256, 512, 20, 20)),
        pooling("avg", (3, 1, 1), (256, 288, 35, 35)),
        pooling("avg", (2, 2, 0), (256, 128, 56, 56)),
        pooling("avg", (1,), (1024, 2048, 7, 7)),
        pooling("avg", (6,), (16, 2048, 65, 65)),
        pooling("index", (2, 2, 0), (16, 32, 64, 64, 64)),
        pooling("avg", (3, 2, 1), (16, 32, 64, 64, 64)),
    ],
    "resizing": [
        resizing("nearest", 2, (64, 256, 40, 40)),
        resizing("bilinear", 2, (64, 256, 40, 40)),
        resizing("bilinear", 3.7, (32, 128, 33, 33)),
        resizing("bicubic", 2, (64, 256, 40, 40)),
        resizing("trilinear", 2, (16, 32, 32, 32, 32)),
    ],
    "scatter": [
        scatter("add", 2**22, (2**20, 64)),
        scatter("add", 2**22, (2**20, 64), skew=8),
        scatter("add", 2**25, (2**23,)),
        scatter("gather", 2**22, (2**20, 64)),
    ],
}
