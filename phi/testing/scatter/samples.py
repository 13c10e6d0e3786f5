"""Scatters and gathers that between them reach every kind of index, and their cases."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from phi.plans.scatter import BOOL_REDUCTIONS, REDUCTIONS
from phi.testing.case import Array, Case
from phi.testing.data import values
from phi.testing.sample import arranged, with_gradient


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

    def variants(self, op: str, dtype: str) -> list[dict[str, Any]]:
        reductions = BOOL_REDUCTIONS if dtype == "bool" else REDUCTIONS
        kinds = {"gather_nd": ["gather"], "scatter_nd": reductions}.get(op, [op])
        return [{"kind": kind} for kind in kinds if kind == "gather" or not self.batch_dims]

    def cases(
        self, kind: str, dtype: Any, last: bool = False, strays: bool = False, seed: int = 0
    ) -> Iterator[Case]:
        """The call on seeded data, and for floats its gradient.

        `kind` is a reduction, "scatter_nd_add" or "gather". With `strays`, some entries are out of
        range and are to be skipped.
        """
        rng = np.random.default_rng(seed)
        x, index = values(rng, self.shape, dtype, kind), self.entries(rng, strays)
        x = arranged(x, last)
        named = self.index_shape[:-1] + self.shape[self.batch_dims + self.index_shape[-1] :]
        attributes: dict[str, Any] = {"check_indices": False} if strays else {}
        inputs: tuple[Array, ...]
        if kind == "gather":
            op, inputs = "gather_nd", (x, index)
            attributes["batch_dims"] = self.batch_dims
        else:
            op, inputs = kind, (x, index, values(rng, named, dtype, kind))
            if kind != "scatter_nd_add":
                op, attributes["reduce"] = "scatter_nd", kind
        return with_gradient(Case(self.title, op, inputs, attributes), rng, last=False)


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
