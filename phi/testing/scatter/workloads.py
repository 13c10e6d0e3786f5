"""The scatters and gathers that are timed."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from phi.testing.scatter.reference import GATHERS
from phi.testing.workload import Arguments, Function, OnnxNode, Supply, Workload

IN_TORCH = {"add": "sum", "mul": "prod", "min": "amin", "max": "amax", "mean": "mean"}


@dataclass(frozen=True)
class Scatter(Workload):
    """`shape` is that of `x`. The index has `entries`, crowded by `skew` towards row 0."""

    entries: int = 0
    skew: int = 1

    has_channels = False
    has_deterministic_form = True

    @property
    def label(self) -> str:
        return f"{self.entries} of {super().label}"

    @property
    def largest(self) -> int:
        return self.entries * max(math.prod(self.shape[1:]), 2)  # an entry is two cells

    @property
    def picks_winners(self) -> bool:
        return self.attributes.get("reduce") == "assign"

    def scaled(self, share: float) -> Self:
        return replace(super().scaled(share), entries=round(self.entries * share))

    def arguments(self, supply: Supply) -> Arguments:
        x = supply.random(self.shape)
        rows = supply.rng.random((self.entries, 1)) ** self.skew * self.shape[0]
        index = supply.put(rows.astype(np.int64))
        if self.op == "gather_nd":
            return (x, index), self.attributes
        return (x, index, supply.random((self.entries, *self.shape[1:]))), self.attributes

    def torch_forms(self, torch: Any) -> list[Function]:
        if self.op == "gather_nd":
            return [
                lambda x, i: x.index_select(0, i[:, 0]),
                lambda x, i: x.gather(0, _spread(i, x)),
            ]
        if (reduce := self.attributes["reduce"]) == "assign":
            return [lambda x, i, updates: x.index_put((i[:, 0],), updates)]
        if reduce == "add":
            return [
                lambda x, i, updates: x.index_add(0, i[:, 0], updates),
                lambda x, i, updates: x.scatter_add(0, _spread(i, x), updates),
            ]
        return [lambda x, i, updates: x.scatter_reduce(0, _spread(i, x), updates, IN_TORCH[reduce])]

    def onnx_node(self) -> OnnxNode | None:
        if self.op == "gather_nd":
            return OnnxNode("GatherND", {})
        reduction = self.attributes["reduce"].replace("assign", "none")
        return None if reduction == "mean" else OnnxNode("ScatterND", {"reduction": reduction})


@dataclass(frozen=True)
class Along(Scatter):
    """The index has its `entries` along the axis, and is broadcast along the axes `shared`."""

    shared: tuple[int, ...] = ()

    @property
    def axis(self) -> int:
        return int(self.attributes["axis"])

    @property
    def named(self) -> tuple[int, ...]:
        return (*self.shape[: self.axis], self.entries, *self.shape[self.axis + 1 :])

    @property
    def label(self) -> str:
        return f"{super().label}, axis {self.axis}"

    @property
    def largest(self) -> int:
        return max(math.prod(self.named) * (1 if self.shared else 2), math.prod(self.shape))

    def scaled(self, share: float) -> Self:
        return (
            replace(super().scaled(share), entries=self.entries)
            if self.axis
            else super().scaled(share)
        )

    def arguments(self, supply: Supply) -> Arguments:
        shape = [1 if axis in self.shared else size for axis, size in enumerate(self.named)]
        drawn = supply.rng.random(self.entries if self.op.startswith("index") else shape)
        index = supply.put((drawn**self.skew * self.shape[self.axis]).astype(np.int64))
        updates = () if self.op in GATHERS else (supply.random(self.named),)
        return (supply.random(self.shape), index, *updates), self.attributes

    def torch_forms(self, torch: Any) -> list[Function]:
        axis, named, reduce = self.axis, self.named, self.attributes.get("reduce", "add")

        def by_cells(x: Any, index: Any, *updates: Any) -> Any:
            along = [-1 if other == axis else 1 for other in range(x.ndim)]
            index = (index.view(along) if index.ndim < x.ndim else index).expand(named)
            if not updates:
                return x.gather(axis, index)
            if reduce in ("assign", "add"):
                return (x.scatter_add if reduce == "add" else x.scatter)(axis, index, *updates)
            return x.scatter_reduce(axis, index, *updates, IN_TORCH[reduce])

        def by_slices(x: Any, *others: Any) -> Any:
            return getattr(x, self.op)(axis, *others)

        return [by_cells, by_slices] if self.op.startswith("index") else [by_cells]

    def onnx_node(self) -> OnnxNode | None:
        if self.op == "index_select" or (self.op in GATHERS and not self.shared):
            return OnnxNode("Gather" if self.shared else "GatherElements", {"axis": self.axis})
        return None


def _spread(index: Any, x: Any) -> Any:
    return index.expand(-1, x.shape[1]) if x.ndim > 1 else index[:, 0]


def scatter(
    reduce: str, entries: int, shape: tuple[int, ...], skew: int = 1, gradient: bool = False
) -> Workload:
    """`reduce` may also be "gather"."""
    title = f"{reduce}, {'rows' if shape[1:] else 'scalars'}{', skewed' if skew > 1 else ''}"
    op, attributes = ("gather_nd", {}) if reduce == "gather" else ("scatter_nd", {"reduce": reduce})
    return Scatter(title, op, shape, attributes, gradient, entries=entries, skew=skew)


def along(
    reduce: str, entries: int, shape: tuple[int, ...], axis: int, shared: tuple[int, ...] = (),
    skew: int = 1, gradient: bool = False,
) -> Workload:  # fmt: skip
    """`reduce` may also be "gather". An index that all other axes share has only one."""
    is_slices = len(shared) == len(shape) - 1 and reduce in ("gather", "add")
    ops = ("index_select", "index_add") if is_slices else ("take_along_axis", "put_along_axis")
    op, attributes = ops[reduce != "gather"], dict[str, Any](axis=axis)
    title = f"{reduce}, {'slices' if is_slices else 'broadcast' if shared else 'cells'}"
    attributes |= {"reduce": reduce} if op == "put_along_axis" else {}
    title += ", skewed" * (skew > 1)
    return Along(title, op, shape, attributes, gradient, entries=entries, skew=skew, shared=shared)


MAIN = [
    scatter("add", 2**22, (2**20, 64)),
    scatter("add", 2**22, (2**20, 64), skew=8),
    scatter("add", 2**25, (2**23,)),
    scatter("gather", 2**22, (2**20, 64)),
]
INDEXING = [
    along("add", 2**21, (169_343, 128), 0, shared=(1,)),
    along("add", 2**21, (169_343, 128), 0, shared=(1,), skew=8),
    along("gather", 2**21, (169_343, 128), 0, shared=(1,), skew=2, gradient=True),
    along("add", 32768, (32, 64, 4096), 2),
    along("gather", 32768, (32, 64, 4096), 2),
    along("gather", 32768, (32, 64, 2048), 2, shared=(1,), gradient=True),
]
