"""The signatures of the sampling ops. These functions are never called."""

from collections.abc import Collection, Sequence
from typing import Any

from phi.ops.attributes import ArrayT, Integer, Paddings, PerAxis


def grid(
    x: ArrayT, grid: Any, /,
    mode: str = "bilinear", padding_mode: str = "zeros", align_corners: bool = False, *,
    out: ArrayT | None = None,
) -> ArrayT:  # fmt: skip
    raise NotImplementedError


def grid_grad(
    x: ArrayT | Sequence[int], grid: Any, dy: ArrayT, /,
    mode: str = "bilinear", padding_mode: str = "zeros", align_corners: bool = False, *,
    wanted: Collection[str] | None = None, out: tuple[ArrayT | None, ...] | None = None,
) -> tuple[ArrayT, ArrayT]:  # fmt: skip
    raise NotImplementedError


def grid_grad_grad(
    x: ArrayT | Sequence[int], grid: Any, dy: ArrayT, ddx: ArrayT, ddgrid: Any, /,
    mode: str = "bilinear", padding_mode: str = "zeros", align_corners: bool = False, *,
    wanted: Collection[str] | None = None, out: tuple[ArrayT | None, ...] | None = None,
) -> tuple[ArrayT, ArrayT, ArrayT]:  # fmt: skip
    raise NotImplementedError


def boxes(
    x: ArrayT, boxes: Any, /, output_size: PerAxis,
    spatial_scale: float = 1.0, sampling_ratio: Integer = 0, aligned: bool = True, *,
    check_indices: bool = True, out: ArrayT | None = None,
) -> ArrayT:  # fmt: skip
    raise NotImplementedError


def boxes_grad(
    x: ArrayT | Sequence[int], boxes: Any, dy: ArrayT, /, output_size: PerAxis,
    spatial_scale: float = 1.0, sampling_ratio: Integer = 0, aligned: bool = True, *,
    check_indices: bool = True, out: ArrayT | None = None,
) -> ArrayT:  # fmt: skip
    raise NotImplementedError


def attention(
    value: ArrayT, locations: Any, weights: Any, /,
    spatial_shapes: Paddings, points: PerAxis | None = None, *, out: ArrayT | None = None,
) -> ArrayT:  # fmt: skip
    raise NotImplementedError


def attention_grad(
    value: ArrayT, locations: Any, weights: Any, dy: ArrayT, /,
    spatial_shapes: Paddings, points: PerAxis | None = None, *,
    wanted: Collection[str] | None = None, out: tuple[ArrayT | None, ...] | None = None,
) -> tuple[ArrayT, ArrayT, ArrayT]:  # fmt: skip
    raise NotImplementedError
