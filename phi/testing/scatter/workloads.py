"""The scatters and gathers that are timed."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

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


def _spread(index: Any, x: Any) -> Any:
    return index.expand(-1, x.shape[1]) if x.ndim > 1 else index[:, 0]


def scatter(
    reduce: str, entries: int, shape: tuple[int, ...], skew: int = 1, gradient: bool = False
) -> Workload:
    """`reduce` may also be "gather"."""
    title = f"{reduce}, {'rows' if shape[1:] else 'scalars'}{', skewed' if skew > 1 else ''}"
    op, attributes = ("gather_nd", {}) if reduce == "gather" else ("scatter_nd", {"reduce": reduce})
    return Scatter(title, op, shape, attributes, gradient, entries=entries, skew=skew)


MAIN = [
    scatter("add", 2**22, (2**20, 64)),
    scatter("add", 2**22, (2**20, 64), skew=8),
    scatter("add", 2**25, (2**23,)),
    scatter("gather", 2**22, (2**20, 64)),
]
