"""Resizing problems that between them reach every mode, growing and shrinking."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from phi.testing import reference
from phi.testing.case import Case, channels_last
from phi.testing.data import is_float, values


class Sample(NamedTuple):
    """A forward op, a shape and its attributes."""

    title: str
    op: str
    shape: tuple[int, ...]
    attributes: dict[str, Any]

    def cases(self, dtype: Any, last: bool = False, seed: int = 0) -> Iterator[Case]:
        """The call on seeded data, and for floats its gradient, channels-last if `last`."""
        rng = np.random.default_rng(seed)
        arranged = channels_last if last else np.asarray
        x = arranged(values(rng, self.shape, dtype))
        if "nearest" in self.op and is_float(dtype):  # a copy keeps these as they are
            x.flat[:3] = -0.0, np.nan, -np.inf
        y = reference.call(self.op, x, **self.attributes)
        yield Case(self.title, self.op, (x,), self.attributes, y)
        if is_float(dtype):
            dy = arranged(rng.standard_normal(y.shape).astype(dtype))
            yield Case(self.title, f"{self.op}_grad", (x, dy), self.attributes)


# fmt: off
SAMPLES = (
    Sample("nearest, doubled", "nearest_interp", (2, 8, 6, 12), {"scale_factor": 2}),
    Sample("nearest, exact", "nearest_interp", (2, 3, 9, 5, 31),
           {"size": [4, 7, 11], "nearest_mode": "exact"}),
    Sample("linear, a long signal", "linear_interp", (1, 3, 3001), {"scale_factor": 1.7}),
    Sample("bilinear, doubled", "bilinear_interp", (2, 20, 7, 12), {"scale_factor": 2}),
    Sample("bilinear, one axis each way", "bilinear_interp", (2, 3, 37, 9),
           {"size": [5, 31], "align_corners": True}),
    Sample("bilinear, antialiased", "bilinear_interp", (1, 4, 40, 63),
           {"scale_factor": [0.3, 0.45], "antialias": True}),
    Sample("trilinear", "trilinear_interp", (1, 6, 4, 5, 6), {"size": [9, 7, 13], "align_mode": 1}),
    Sample("bicubic", "bicubic_interp", (2, 3, 9, 11), {"scale_factor": [3.7, 2]}),
    Sample("bicubic, a thumbnail", "bicubic_interp", (1, 2, 150, 301),
           {"size": [3, 7], "antialias": True}),
    Sample("extreme ratios", "bilinear_interp", (1, 2, 1, 4096),
           {"size": [4096, 1], "antialias": True}),
)
# fmt: on
