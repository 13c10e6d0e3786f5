"""Scatters and unpoolings that between them reach every kind of index, and their cases."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from phi.testing import reference
from phi.testing.case import Array, Case, channels_last
from phi.testing.data import values
from phi.testing.pool_samples import window


class Sample(NamedTuple):
    """The shapes of `x` and of an index. `skew` crowds the entries towards the first row."""

    title: str
    shape: tuple[int, ...]
    index_shape: tuple[int, ...]
    index_dtype: str = "int64"
    skew: int = 1
    batch_dims: int = 0

    def entries(self, rng: np.random.Generator, strays: bool = False) -> Array:
        sizes = np.array(self.shape[self.batch_dims :][: self.index_shape[-1]], int)
        index: Array = (rng.random(self.index_shape) ** self.skew * sizes).astype(int)
        if self.index_dtype.startswith("int"):
            index -= sizes * (rng.random(self.index_shape) < 0.3)
        if strays:
            limits, luck = np.iinfo(self.index_dtype), rng.random(self.index_shape)
            index = np.where(luck < 0.1, sizes, np.where(luck < 0.2, -sizes - 1, index))
            index = index.astype(limits.dtype)
            index[luck > 0.9] = limits.max
        return index.astype(self.index_dtype)

    def cases(
        self, kind: str, dtype: Any, last: bool = False, strays: bool = False, seed: int = 0
    ) -> Iterator[Case]:
        """The call on seeded data, and for floats its gradient.

        `kind` is a reduction, "scatter_nd_add" or "gather". With `strays`, some entries are out of
        range and are to be skipped.
        """
        rng = np.random.default_rng(seed)
        x, index = values(rng, self.shape, dtype, kind), self.entries(rng, strays)
        x = channels_last(x) if last and x.ndim > 2 else x
        named = self.index_shape[:-1] + self.shape[self.batch_dims + self.index_shape[-1] :]
        attributes: dict[str, Any] = {"check_indices": False} if strays else {}
        inputs: tuple[Array, ...]
        if kind == "gather":
            op, inputs, result = "gather_nd", (x, index), named
            attributes["batch_dims"] = self.batch_dims
        else:
            op, inputs, result = kind, (x, index, values(rng, named, dtype, kind)), x.shape
            if kind != "scatter_nd_add":
                op, attributes["reduce"] = "scatter_nd", kind
        yield Case(self.title, op, inputs, attributes)
        if x.dtype.kind not in "iub":
            saved = inputs[1:] if op == "scatter_nd_add" else inputs
            yield Case(self.title, f"{op}_grad", (*saved, values(rng, result, dtype)), attributes)


class Unpooling(NamedTuple):
    """The shape before a pooling, and its window. `roam` is the share of indices sent anywhere."""

    title: str
    shape: tuple[int, ...]
    attributes: dict[str, Any]
    index_dtype: str = "int32"
    roam: float = 0

    def cases(
        self, dtype: Any, last: bool = False, strays: bool = False, seed: int = 0
    ) -> Iterator[Case]:
        rng, rank = np.random.default_rng(seed), len(self.shape) - 2
        pooled = rng.standard_normal(self.shape)
        _, mask = reference.call(f"max_pool{rank}d_with_index", pooled, **self.attributes)
        luck, cells = rng.random(mask.shape), math.prod(self.shape[2:])
        mask = np.where(luck < self.roam, rng.integers(cells, size=mask.shape), mask)
        attributes = self.attributes | {"output_size": self.shape[2:]}
        if self.index_dtype.startswith("int"):
            mask[luck > 0.95] = -1
        if strays:
            mask = np.where(abs(luck - 0.5) < 0.1, rng.choice([-2, cells], mask.shape), mask)
            attributes["check_indices"] = False
        arrays = values(rng, mask.shape, dtype), mask.astype(self.index_dtype)
        x, indices, dy = (
            channels_last(a) if last else a for a in (*arrays, values(rng, self.shape, dtype))
        )
        yield Case(self.title, f"unpool{rank}d", (x, indices), attributes)
        if x.dtype.kind not in "iub":
            yield Case(self.title, f"unpool{rank}d_grad", (x, indices, dy), attributes)


SAMPLES = (
    Sample("scalars", (50,), (300, 1)),
    Sample("rows", (20, 32), (70, 1), "int32"),
    Sample("rows of odd width", (9, 3, 7), (4, 11, 1), "int8"),
    Sample("narrow rows", (6, 5, 3), (200, 2), "int16"),
    Sample("few among many", (40, 60, 2), (25, 2), "uint8"),
    Sample("long runs", (4, 2), (1300, 1), "uint64", skew=8),
    Sample("cells of a volume", (4, 3, 5, 6), (2, 30, 4)),
    Sample("the whole of x", (3, 4, 5), (6, 0)),
    Sample("one entry", (3, 4), (2,), "uint32"),
    Sample("no entries", (3, 4), (0, 1), "uint16"),
)
BATCHED = (
    Sample("batched scalars", (3, 7), (3, 20, 1), batch_dims=1),
    Sample("batched rows", (2, 3, 4, 5, 8), (2, 3, 6, 2), "int32", batch_dims=2),
    Sample("batched, one entry each", (4, 3, 2), (4, 1), batch_dims=1),
)
UNPOOLINGS = (
    Unpooling("halving", (2, 8, 6, 16), window(2)),
    Unpooling("overlapping, odd sizes", (2, 3, 9, 11), window(3, 2, 1), "int64"),
    Unpooling("gaps between windows", (2, 3, 23), window(2, 3, [1, 0]), "int8"),
    Unpooling("volume", (1, 4, 5, 6, 8), window([2, 3, 2], [2, 1, 2], [0, 1, 1])),
    Unpooling("indices from elsewhere", (2, 3, 6, 8), window(2), "uint16", roam=0.5),
    Unpooling("few indices from elsewhere", (2, 2, 12, 12), window(4), roam=0.2),
    Unpooling("much overlap", (1, 2, 9, 10), window(7, 1, 3)),
)
