"""Samplings that between them reach every mode, and their cases.

Coordinates are multiples of a small power of two, so that every float type holds them and their
positions exactly. A device is then judged by its sums, and not by how it rounds a position.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from phi.plans.dtypes import FLOATS
from phi.plans.sampling import PADDING_MODES, TAPS, Shape
from phi.testing.case import Array, Case
from phi.testing.data import is_float, values
from phi.testing.sample import arranged, gradient_case, with_gradient


def _coordinates(drawn: Array, dtype: Any, seed: int, steps: int = 64) -> Array:
    """Round coordinates to 1 / `steps`. With 16-bit data, odd seeds store them as float32."""
    own = np.dtype(dtype) if is_float(dtype) else np.dtype("float32")
    stored = np.dtype("float32") if own.itemsize < 4 and seed % 2 else own
    return np.asarray(np.round(drawn * steps) / steps, stored)


class Grid(NamedTuple):
    """Positions are drawn from `-reach` to `reach`."""

    title: str
    shape: Shape
    result_shape: Shape
    reach: float = 1.3

    def variants(self, op: str, dtype: str) -> list[dict[str, Any]]:
        """Each mode, with the paddings and the alignments in turn."""
        modes = [mode for mode in TAPS if len(self.shape) == 4 or mode != "bicubic"]
        return [
            {"mode": mode, "padding_mode": PADDING_MODES[turn % 3], "align_corners": turn % 2 == 1}
            for turn, mode in enumerate(modes if dtype in FLOATS else modes[:1], len(self.title))
            if op.startswith("grid_sample")
        ]

    def cases(
        self, dtype: Any, last: bool = False, seed: int = 0, **attributes: Any
    ) -> Iterator[Case]:
        """The call on seeded data, and for floats its first and second gradients."""
        rng = np.random.default_rng(seed)
        x, shape = values(rng, self.shape, dtype), (*self.result_shape, len(self.result_shape))
        grid = _coordinates(rng.uniform(-1, 1, (len(x), *shape)) * self.reach, dtype, seed)
        forward = Case(self.title, "grid_sample", (arranged(x, last), grid), attributes)
        yield forward
        if is_float(dtype):
            dy = values(rng, (*self.shape[:2], *self.result_shape), dtype)
            yield (first := gradient_case(forward, (), {"dy": dy}, last))
            changes = {
                "ddx": values(rng, x.shape, dtype),
                "ddgrid": values(rng, grid.shape, grid.dtype),
            }
            yield gradient_case(first, (), changes, last)


class Boxes(NamedTuple):
    """Boxes of up to `extent` times the plane, of which some are turned round or partly outside."""

    title: str
    shape: Shape
    boxes: int
    attributes: dict[str, Any]
    extent: float = 0.8

    def variants(self, op: str, dtype: str) -> list[dict[str, Any]]:
        return [{}] if op == "roi_align" else []

    def cases(
        self, dtype: Any, last: bool = False, strays: bool = False, seed: int = 0
    ) -> Iterator[Case]:
        rng, sizes = np.random.default_rng(seed), np.array(self.shape[:1:-1])
        firsts = rng.uniform(-0.2, 0.9, (self.boxes, 2)) * sizes
        lasts = firsts + rng.uniform(-0.05, self.extent, (self.boxes, 2)) * sizes
        corners = np.hstack([firsts, lasts]) / self.attributes.get("spatial_scale", 1)
        samples = rng.integers(-strays, self.shape[0] + strays, (self.boxes, 1))
        boxes = _coordinates(np.hstack([samples, corners]), dtype, seed, steps=4)
        attributes = self.attributes | ({"check_indices": False} if strays else {})
        inputs = arranged(values(rng, self.shape, dtype), last), boxes
        return with_gradient(Case(self.title, "roi_align", inputs, attributes), rng, last)


class Attention(NamedTuple):
    """`shape` is (B, Q, heads, D). One count of `points` serves all levels."""

    title: str
    shape: Shape
    levels: tuple[Shape, ...]
    points: int | tuple[int, ...]

    def variants(self, op: str, dtype: str) -> list[dict[str, Any]]:
        return [{}] if op == "deformable_attention" else []

    def cases(self, dtype: Any, seed: int = 0) -> Iterator[Case]:
        rng, (batch, queries, heads, channels) = np.random.default_rng(seed), self.shape
        attributes: dict[str, Any] = {"spatial_shapes": self.levels}
        if isinstance(self.points, int):
            shape: Shape = (batch, queries, heads, len(self.levels), self.points)
        else:
            shape, attributes["points"] = (batch, queries, heads, sum(self.points)), self.points
        value = values(rng, (batch, sum(h * w for h, w in self.levels), heads, channels), dtype)
        locations = _coordinates(rng.uniform(-0.2, 1.2, (*shape, 2)), dtype, seed)
        inputs = value, locations, _coordinates(rng.standard_normal(shape), dtype, seed // 2)
        return with_gradient(
            Case(self.title, "deformable_attention", inputs, attributes), rng, False
        )


# Bins and samples are powers of two, so that positions in a box are exact too.
GRIDS = (
    Grid("an image", (2, 3, 7, 9), (5, 6)),
    Grid("a volume", (2, 2, 4, 5, 6), (3, 4, 3)),
    Grid("many channels", (1, 21, 6, 5), (4, 9)),
    Grid("one channel, far out", (3, 1, 5, 8), (70, 1), reach=3.9),
    Grid("few points", (2, 8, 20, 17), (1, 3)),
    Grid("one row", (2, 4, 1, 6), (3, 5)),
    Grid("a volume, far outside", (1, 9, 3, 2, 4), (2, 5, 4), reach=3),
    Grid("no points", (2, 2, 3, 3), (0, 4)),
)
BOXES = (
    Boxes("two samples a bin", (2, 3, 9, 12), 7, {"output_size": 4, "sampling_ratio": 2}),
    Boxes("one or two a bin", (3, 20, 10, 7), 9, {"output_size": (4, 2), "aligned": False}, 0.5),
    Boxes("scaled", (1, 1, 20, 35), 12, {"output_size": (2, 8), "spatial_scale": 0.25}, 0.2),
    Boxes("one bin", (2, 9, 6, 6), 5, {"output_size": 1, "sampling_ratio": 4, "aligned": False}),
    Boxes("no boxes", (1, 2, 3, 3), 0, {"output_size": 2}),
)
ATTENTIONS = (
    Attention("three levels", (2, 5, 2, 8), ((6, 8), (3, 4), (2, 2)), 2),
    Attention("points by level", (1, 7, 3, 5), ((5, 7), (1, 3), (4, 2)), (3, 0, 2)),
    Attention("wide heads", (1, 3, 2, 72), ((4, 5),), 3),
    Attention("no queries", (2, 0, 2, 4), ((2, 2),), 1),
)
