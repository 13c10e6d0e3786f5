"""The plan of a call of the resizing ops."""

import functools
from dataclasses import dataclass

import numpy as np

from phi.plans.axis import Indices
from phi.plans.dtypes import bits_dtype
from phi.plans.filters import ResizeAxis
from phi.plans.lines import Lines, in_turn, is_long
from phi.plans.pieces import Cutter
from phi.plans.taps import Resampling, Taps, lowered
from phi.registry import Plan

RESIZE_OPS = tuple(
    f"{name}_interp{suffix}"
    for name in ("nearest", "linear", "bilinear", "trilinear", "bicubic")
    for suffix in ("", "_grad")
)


@dataclass(frozen=True, kw_only=True)
class ResizePlan(Plan):
    """A validated resizing call. A gradient has the axes of its forward call."""

    axes: tuple[ResizeAxis, ...]
    mode: str  # "nearest", "linear" or "cubic"; for PyTorch also "lanczos"
    antialias: bool = False
    float32_ratios: tuple[float, ...] | None = None
    is_gradient: bool = False

    @property
    def selects(self) -> bool:
        """Whether each output is a copy of one cell."""
        return self.mode == "nearest" and not self.is_gradient

    @property
    def cell_dtype(self) -> str:
        """A selection only moves bits, so one kernel serves every dtype of a size."""
        return bits_dtype(self.dtype) if self.selects else self.dtype

    @property
    def table_bytes(self) -> int:
        return 48 * sum(max(axis.size, axis.count) for axis in self.axes)

    def describe(self) -> dict[str, object]:
        maps = {
            f"axis {number}": f"{axis.size} to {axis.count}, output j at "
            f"j * {axis.step} {'-' if axis.offset < 0 else '+'} {abs(axis.offset)}"
            for number, axis in enumerate(self.axes, start=2)
        }
        return {"mode": self.mode, "antialias": self.antialias, **maps}

    def taps(self) -> list[Taps]:
        """The map along each axis, from the input that is read to the result."""
        if self.mode == "nearest":
            cells = (self.nearest_cells(n, np.arange(a.count)) for n, a in enumerate(self.axes))
            pairs = zip(self.axes, cells, strict=True)
            maps = [Taps(axis.size, own, np.ones((axis.count, 1))) for axis, own in pairs]
        else:
            maps = [axis.filtered(self.mode, self.antialias) for axis in self.axes]
        return [taps.transposed() for taps in maps] if self.is_gradient else maps

    def nearest_cells(self, number: int, outputs: Indices) -> Indices:
        """Those of some outputs, along the spatial axis of this number."""
        ratio = self.float32_ratios[number] if self.float32_ratios else None
        return self.axes[number].nearest_cells(outputs, ratio)

    def cutters(self) -> list[Cutter]:
        if self.float32_ratios:  # whose rounding depends on where in the axis a cell is
            return []
        return [axis.cutter(self.mode, self.antialias) for axis in self.axes]

    def lower(self) -> list[Resampling]:
        return lowered(self.taps(), self.outputs[0])

    @property
    def is_long(self) -> bool:
        """Whether it is lowered to `lines` in place of tables."""
        return any(is_long(axis, self.mode, self.antialias) for axis in self.axes)

    def lines(self) -> list[Lines]:
        """Shrink first and grow last, so that what lies between two passes is small."""
        fields = self.mode, self.antialias, self.is_gradient
        passes = [
            (number + 1, Lines(1, 1, axis, *fields, functools.partial(self.nearest_cells, number)))
            for number, axis in enumerate(self.axes)
            if axis.size > 1 or axis.count > 1
        ]
        batch, channels = self.outputs[0].shape[:2]
        planes, inner = (
            (batch, channels) if self.outputs[0].channels_last else (batch * channels, 1)
        )
        sizes = (axis.count if self.is_gradient else axis.size for axis in self.axes)
        passes.sort(key=lambda pair: pair[1].targets / pair[1].sources)
        return in_turn([planes, *sizes, inner], passes)
