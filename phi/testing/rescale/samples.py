"""Problems that between them reach every method, growing and shrinking, along several axes."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from phi.plans.dtypes import FLOATS
from phi.testing.case import Case
from phi.testing.data import is_float, values
from phi.testing.rescale.reference import unrounded
from phi.testing.sample import arranged

FEW_DIGITS = 100  # the largest integer that is filtered, so that rounding errors stay small
NEAR = 1e-4


class Resizing(NamedTuple):
    title: str
    shape: tuple[int, ...]
    attributes: dict[str, Any]

    def variants(self, op: str, dtype: str) -> list[dict[str, Any]]:
        return [{}] if op == "resize_nd" else []

    def cases(self, dtype: Any, last: bool = False, seed: int = 0) -> Iterator[Case]:
        """Integers are drawn until no result is so near a half that it could round either way."""
        rng = np.random.default_rng(seed)
        x = values(rng, self.shape, dtype)
        if not is_float(dtype) and self.attributes["method"] != "nearest":
            while self._is_doubtful(x := x if x.dtype == bool else np.fmod(x, FEW_DIGITS)):
                x = values(rng, self.shape, dtype)
        yield Case(self.title, "resize_nd", (arranged(x, last),), self.attributes)

    def _is_doubtful(self, x: Any) -> bool:
        fractions = (unrounded(x, **self.attributes) % 1).astype(float)
        return bool((abs(fractions - 0.5) < NEAR).any())


class Blocks(NamedTuple):
    title: str
    shape: tuple[int, ...]
    attributes: dict[str, Any]

    def variants(self, op: str, dtype: str) -> list[dict[str, Any]]:
        is_refused = self.attributes["method"] == ("mode" if dtype in FLOATS else "avg")
        return [{}] if op == "downsample_nd" and not is_refused else []

    def cases(self, dtype: Any, last: bool = False, seed: int = 0) -> Iterator[Case]:
        rng = np.random.default_rng(seed)
        x = values(rng, self.shape, dtype)
        if is_float(dtype):
            x[rng.random(self.shape) < (0.4 if self.attributes.get("skipna") else 0.01)] = np.nan
        elif self.attributes["method"] == "mode":  # few labels, so that there are ties
            x = rng.choice(x.ravel()[:5], self.shape)
        yield Case(self.title, "downsample_nd", (arranged(x, last),), self.attributes)


# fmt: off
SAMPLES = (
    Resizing("a photo, one axis each way", (23, 9, 3),
             {"size": [7, 17], "method": "cubic", "axes": [0, 1]}),
    Resizing("nearest", (5, 2, 37, 3), {"size": [9, 11], "method": "nearest", "axes": [0, 2]}),
    Resizing("a volume by area", (13, 17, 41), {"size": [5, 6, 9], "method": "area"}),
    Resizing("a thumbnail", (90, 131), {"size": [7, 3], "method": "lanczos"}),
    Resizing("no antialiasing", (2, 40, 29),
             {"size": [7, 11], "method": "linear", "antialias": False, "axes": [-1, 1]}),
    Resizing("a signal", (301,), {"scale_factor": 1.3, "method": "lanczos"}),
    Resizing("four axes", (3, 4, 5, 6), {"size": [5, 3, 7, 5], "method": "cubic"}),
    Blocks("halved labels", (7, 9, 70), {"factors": 2, "method": "mode"}),
    Blocks("a mean", (7, 9, 70), {"factors": [2, 3, 2], "method": "avg"}),
    Blocks("a minimum", (21, 38, 3), {"factors": [4, 3], "method": "min", "axes": [0, 1]}),
    Blocks("labels by three", (7, 8, 41), {"factors": 3, "method": "mode"}),
    Blocks("labels in larger blocks", (9, 11, 23), {"factors": [4, 4, 5], "method": "mode"}),
    Blocks("labels in large blocks", (45, 2, 50), {"factors": [20, 1, 21], "method": "mode"}),
    Blocks("a mean with gaps", (9, 70), {"factors": 2, "method": "avg", "skipna": True}),
    Blocks("a maximum with gaps", (3, 5, 40), {"factors": 2, "method": "max", "skipna": True}),
    Blocks("a long mean", (100, 90), {"factors": [70, 41], "method": "avg", "skipna": True}),
)
# fmt: on
