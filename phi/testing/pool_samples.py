"""Pooling problems that between them reach every kind of window, and the cases made from one."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from phi.testing import reference
from phi.testing.case import Array, Case, channels_last
from phi.testing.data import extremes, is_float

INDEX_ATTRIBUTES = {
    "kernel_size", "strides", "paddings", "dilations", "global_pooling", "adaptive", "ceil_mode",
    "paddle_sizes",
}  # fmt: skip


class Sample(NamedTuple):
    """A shape and a window."""

    title: str
    shape: tuple[int, ...]
    attributes: dict[str, Any]

    def cases(self, kind: str, dtype: Any, last: bool = False, seed: int = 0) -> Iterator[Case]:
        """The call on seeded data, and for floats its gradient, channels-last if `last`.

        `kind` is a pooling type, or "index" for max pooling with a mask.
        """
        rng = np.random.default_rng(seed)
        rank = len(self.shape) - 2

        def arranged(array: Array) -> Array:
            return channels_last(array) if last else array

        if is_float(dtype):
            x = rng.standard_normal(self.shape)
            x = arranged((awkward(x, rng) if kind in ("max", "index") else x).astype(dtype))
        else:
            x = arranged(extremes(rng, self.shape, dtype))
        if kind == "index":
            op = f"max_pool{rank}d_with_index"
            attributes = {k: v for k, v in self.attributes.items() if k in INDEX_ATTRIBUTES}
            y, second = expected = reference.call(op, x, **attributes)
        else:
            op, attributes = f"pool{rank}d", self.attributes | {"pooling_type": kind}
            y = expected = reference.call(op, x, **attributes)
            second = y.astype(dtype)
        yield Case(self.title, op, (x,), attributes, expected)
        if is_float(dtype):
            dy = rng.standard_normal(y.shape).astype(dtype)
            yield Case(self.title, f"{op}_grad", (x, arranged(second), arranged(dy)), attributes)


def awkward(x: Array, rng: np.random.Generator) -> Array:
    """`x` with what makes a maximum hard: ties, zeros of both signs, NaN and runs of -inf."""
    planes = x.reshape(x.shape[0] * x.shape[1], -1).copy()
    planes[1::4] = np.round(planes[1::4])
    planes[2::4] = np.where(planes[2::4] < 1.2, -np.inf, np.copysign(0.0, planes[2::4] - 1.6))
    planes[3::4][rng.random(planes[3::4].shape) < 0.05] = np.nan
    return planes.reshape(x.shape)


def window(kernel_size: Any, strides: Any = None, paddings: Any = 0, **more: Any) -> dict[str, Any]:
    return {"kernel_size": kernel_size, "strides": strides, "paddings": paddings, **more}


SAMPLES = (
    Sample("halving, even sizes", (2, 8, 8, 32), window(2)),
    Sample("overlapping, odd sizes", (2, 3, 13, 19), window(3, 2, 1, ceil_mode=True)),
    Sample("stride 1, counting padding", (1, 20, 9, 12), window(3, 1, 1, exclusive=False)),
    Sample("dilated", (2, 3, 11, 21), window([3, 2], [1, 2], [2, 1], dilations=[2, 3])),
    Sample("gaps between windows", (2, 3, 12, 40), window([1, 2], 3, divisor_override=5)),
    Sample("SAME", (2, 3, 10, 18), window([4, 5], [3, 1], padding_algorithm="SAME")),
    Sample("windows in the padding", (2, 3, 4, 5), window(2, 2, [3, 2, 2, 5], exclusive=False)),
    Sample("Paddle's sizes", (2, 3, 3, 6), window([5, 2], 3, ceil_mode=True, paddle_sizes=True)),
    Sample("long stride", (2, 3, 25, 110), window([2, 3], [9, 11], 1, dilations=[1, 9])),
    Sample("large window", (2, 3, 30, 45), window([12, 20], [5, 9], [3, 6], exclusive=False)),
    Sample("global", (3, 20, 7, 7), {"global_pooling": True}),
    Sample("global, large", (2, 2, 130, 131), {"global_pooling": True}),
    Sample("adaptive", (2, 3, 13, 23), window([4, 9], adaptive=True)),
    Sample("adaptive, large windows", (2, 5, 33, 65), window([2, 3], adaptive=True)),
    Sample("adaptive, growing", (2, 3, 3, 5), window([7, 21], adaptive=True)),
    Sample("signal", (2, 3, 67), window(3, 2, [0, 2])),
    Sample("long signal", (1, 2, 9000), window(3, 1, 1)),
    Sample("volume", (2, 3, 7, 6, 10), window(3, 2, 1)),
    Sample("volume, uneven", (1, 4, 6, 7, 8), window([2, 3, 2], [3, 1, 2], 1, dilations=[2, 1, 1])),
    Sample("volume, adaptive", (2, 3, 5, 7, 9), window([2, 3, 4], adaptive=True)),
)
