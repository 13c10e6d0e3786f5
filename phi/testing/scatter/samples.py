"""Scatters and gathers that between them reach every kind of index, and their cases."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from phi.plans.scatter import BOOL_REDUCTIONS, REDUCTIONS, Shape
from phi.testing.case import Array, Case
from phi.testing.data import values
from phi.testing.sample import arranged, with_gradient


def _drawn(
    rng: np.random.Generator, sizes: Any, shape: Shape, dtype: str, skew: int, strays: bool
) -> Array:
    """Positions along axes of these sizes, some from the end, and with `strays` some outside."""
    index: Array = (rng.random(shape) ** skew * sizes).astype(int)
    if dtype.startswith("int"):
        index -= sizes * (rng.random(shape) < 0.3)
    if strays:
        limits, luck = np.iinfo(dtype), rng.random(shape)
        index = np.where(luck < 0.1, sizes, np.where(luck < 0.2, -sizes - 1, index))
        index = index.astype(limits.dtype)
        index[luck > 0.9] = limits.max
    return index.astype(dtype)


def _reductions(dtype: str, number: int) -> list[dict[str, Any]]:
    """Each reduction, with `include_self` alternating. The parity of `number` picks the start."""
    names = BOOL_REDUCTIONS if dtype == "bool" else REDUCTIONS
    return [{"kind": n, "include_self": turn % 2 == 0} for turn, n in enumerate(names, number)]


def _attributes(kind: str, strays: bool, include_self: bool) -> dict[str, Any]:
    """The attributes that are not at their defaults, and `reduce`."""
    flags = {"check_indices": not strays, "include_self": include_self}
    given = {name: value for name, value in flags.items() if not value}
    return given | ({"reduce": kind} if kind in REDUCTIONS + BOOL_REDUCTIONS else {})


class Sample(NamedTuple):
    """The shapes of `x` and of an index. `skew` crowds the entries towards the first row."""

    title: str
    shape: Shape
    index_shape: Shape
    index_dtype: str = "int64"
    skew: int = 1
    batch_dims: int = 0

    def entries(self, rng: np.random.Generator, strays: bool = False) -> Array:
        sizes = np.array(self.shape[self.batch_dims :][: self.index_shape[-1]], int)
        return _drawn(rng, sizes, self.index_shape, self.index_dtype, self.skew, strays)

    def variants(self, op: str, dtype: str) -> list[dict[str, Any]]:
        if op == "gather_nd":
            return [{"kind": "gather"}]
        kinds = {
            "scatter_nd": _reductions(dtype, len(self.title)),
            "scatter_nd_add": [{"kind": op}],
        }
        return [] if self.batch_dims else kinds.get(op, [])

    def cases(
        self, kind: str, dtype: Any, last: bool = False, strays: bool = False, seed: int = 0,
        include_self: bool = True,
    ) -> Iterator[Case]:  # fmt: skip
        """The call on seeded data, and for floats its gradient.

        `kind` is a reduction, "scatter_nd_add" or "gather". With `strays`, some entries are out of
        range and are to be skipped.
        """
        rng = np.random.default_rng(seed)
        x, index = values(rng, self.shape, dtype, kind), self.entries(rng, strays)
        x = arranged(x, last)
        named = self.index_shape[:-1] + self.shape[self.batch_dims + self.index_shape[-1] :]
        attributes = _attributes(kind, strays, include_self)
        inputs: tuple[Array, ...]
        if kind == "gather":
            op, inputs = "gather_nd", (x, index)
            attributes["batch_dims"] = self.batch_dims
        else:
            op = kind if kind == "scatter_nd_add" else "scatter_nd"
            inputs = x, index, values(rng, named, dtype, kind)
        return with_gradient(Case(self.title, op, inputs, attributes), rng, last=False)


class Along(NamedTuple):
    """An index along `axis`. With one axis of its own, it names whole slices."""

    title: str
    shape: Shape
    index_shape: Shape
    axis: int
    index_dtype: str = "int64"
    skew: int = 1
    broadcast_updates: Shape | None = None  # their shape, if it is not the whole

    def entries(self, rng: np.random.Generator, strays: bool = False) -> Array:
        size = self.shape[self.axis]
        return _drawn(rng, size, self.index_shape, self.index_dtype, self.skew, strays)

    def variants(self, op: str, dtype: str) -> list[dict[str, Any]]:
        if len(self.index_shape) < len(self.shape):
            kinds = {"index_select": [{"kind": "gather"}], "index_add": [{"kind": op}]}
        else:
            kinds = {"take_along_axis": [{"kind": "gather"}]}
            kinds["put_along_axis"] = _reductions(dtype, len(self.title))
        return kinds.get(op, [])

    def cases(
        self, kind: str, dtype: Any, last: bool = False, strays: bool = False, seed: int = 0,
        include_self: bool = True,
    ) -> Iterator[Case]:  # fmt: skip
        """Like `Sample.cases`, with "index_add" in place of "scatter_nd_add"."""
        rng, is_slices = np.random.default_rng(seed), len(self.index_shape) < len(self.shape)
        x, index = arranged(values(rng, self.shape, dtype, kind), last), self.entries(rng, strays)
        named = list(self.shape)
        named[self.axis] = self.index_shape[0 if is_slices else self.axis]
        inputs: tuple[Array, ...]
        if kind == "gather":
            op, inputs = "index_select" if is_slices else "take_along_axis", (x, index)
        else:
            op = kind if kind == "index_add" else "put_along_axis"
            shape = tuple(named) if self.broadcast_updates is None else self.broadcast_updates
            inputs = x, index, values(rng, shape, dtype, kind)
        attributes = _attributes(kind, strays, include_self) | {"axis": self.axis}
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
ALONG = (
    Along("the last axis", (5, 3, 40), (5, 3, 90), -1),
    Along("slices of the first axis", (20, 33), (70,), 0, "int32"),
    Along("rows, by a broadcast index", (3, 12, 16), (3, 50, 1), 1, "int16", skew=3),
    Along("slices of the last axis", (6, 2, 30), (45,), 2, "uint8"),
    Along("the first axis, cell by cell", (9, 5), (40, 5), 0, "int8"),
    Along("slices of a middle axis", (4, 50, 3), (7,), -2),
    Along("layers that share an index", (2, 5, 30), (2, 1, 64), 2, "uint32"),
    Along("layers outside the batches", (2, 3, 2, 20), (1, 3, 1, 30), 3),
    Along("one entry a row", (40, 25), (40, 1), 1),
    Along("broadcast between its own axes", (2, 3, 6, 4, 2, 3), (1, 3, 9, 1, 2, 1), 2),
    Along("one update for all", (4, 9), (4, 6), 1, broadcast_updates=()),
    Along("one update a row", (9, 8), (12, 1), 0, broadcast_updates=(12, 1)),
    Along("one slice for all", (7, 5), (11,), 0, broadcast_updates=(5,)),
    Along("no positions", (3, 4), (3, 0), 1),
)
