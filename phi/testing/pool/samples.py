"""Pooling problems that between them reach every kind of window, and the cases made from one."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from phi.plans.pool import pooling_types
from phi.registry.lookup import get_op
from phi.testing import reference
from phi.testing.case import Array, Case, window
from phi.testing.data import extremes, is_float
from phi.testing.sample import arranged, with_gradient


class Sample(NamedTuple):
    """A shape and a window."""

    title: str
    shape: tuple[int, ...]
    attributes: dict[str, Any]

    def variants(self, op: str, dtype: str) -> list[dict[str, Any]]:
        kinds = ["index"] if "index" in op else pooling_types(dtype)
        return [{"kind": kind} for kind in kinds if f"{len(self.shape) - 2}d" in op]

    def cases(self, kind: str, dtype: Any, last: bool = False, seed: int = 0) -> Iterator[Case]:
        """The call on seeded data, and for floats its gradient, channels-last if `last`.

        `kind` is a pooling type, or "index" for max pooling with a mask.
        """
        rng, rank = np.random.default_rng(seed), len(self.shape) - 2
        if is_float(dtype):
            x = rng.standard_normal(self.shape)
            x = (awkward(x, rng) if kind in ("max", "index") else x).astype(dtype)
        else:
            x = extremes(rng, self.shape, dtype)
        op = f"max_pool{rank}d_with_index" if kind == "index" else f"pool{rank}d"
        attributes = get_op(op).own_attributes(self.attributes | {"pooling_type": kind})
        expected = reference.call(op, x, **attributes)
        case = Case(self.title, op, (arranged(x, last),), attributes, expected)
        return with_gradient(case, rng, last)


def awkward(x: Array, rng: np.random.Generator) -> Array:
    """`x` with what makes a maximum hard: ties, zeros of both signs, NaN and runs of -inf."""
    planes = x.reshape(x.shape[0] * x.shape[1], -1).copy()
    planes[1::4] = np.round(planes[1::4])
    planes[2::4] = np.where(planes[2::4] < 1.2, -np.inf, np.copysign(0.0, planes[2::4] - 1.6))
    planes[3::4][rng.random(planes[3::4].shape) < 0.05] = np.nan
    return planes.reshape(x.shape)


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
    Sample("moving window", (2, 3, 400), window(131, 1, [70, 9], exclusive=False)),
    Sample("box filter", (2, 3, 40, 45), window([19, 23], 1, [9, 11])),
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
