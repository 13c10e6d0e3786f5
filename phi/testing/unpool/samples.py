"""Unpoolings whose indices come from a pooling, or from anywhere, and their cases."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from phi.testing import reference
from phi.testing.case import Case, window
from phi.testing.data import values
from phi.testing.sample import arranged, with_gradient


class Sample(NamedTuple):
    """The shape before a pooling, and its window. `roam` is the share of indices sent anywhere."""

    title: str
    shape: tuple[int, ...]
    attributes: dict[str, Any]
    index_dtype: str = "int32"
    roam: float = 0

    def variants(self, op: str, dtype: str) -> list[dict[str, Any]]:
        return [{}] if f"{len(self.shape) - 2}d" in op else []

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
        inputs = tuple(arranged(array, last) for array in arrays)
        return with_gradient(Case(self.title, f"unpool{rank}d", inputs, attributes), rng, last)


SAMPLES = (
    Sample("halving", (2, 8, 6, 16), window(2)),
    Sample("overlapping, odd sizes", (2, 3, 9, 11), window(3, 2, 1), "int64"),
    Sample("gaps between windows", (2, 3, 23), window(2, 3, [1, 0]), "int8"),
    Sample("volume", (1, 4, 5, 6, 8), window([2, 3, 2], [2, 1, 2], [0, 1, 1])),
    Sample("indices from elsewhere", (2, 3, 6, 8), window(2), "uint16", roam=0.5),
    Sample("few indices from elsewhere", (2, 2, 12, 12), window(4), roam=0.2),
    Sample("much overlap", (1, 2, 9, 10), window(7, 1, 3)),
)
