"""Validation of resizing calls. Sizes and coordinates are worked out here, for every device."""

from dataclasses import replace
from typing import Any

import numpy as np

from phi.ops import attributes as read
from phi.ops.attributes import Attributes, Input, Shape
from phi.ops.sizes import counts_and_ratios, counts_of, scales_of
from phi.plans.filters import ResizeAxis
from phi.plans.resize import ResizePlan
from phi.registry import ArraySpec, InvalidArgumentError


def plan_resize(mode: str, rank: int | None, x: Input, given: Attributes) -> ResizePlan:
    """With no `rank`, `x` may have one to three spatial axes."""
    x = read.required("x", x)
    rank = rank or read.spatial_rank(x)
    sizes = read.spatial_sizes(x, rank)
    if given["data_format"] is not None:
        read.check_data_format(given["data_format"], rank)
    counts, ratios = counts_and_ratios(sizes, given)
    corners = read.flag("align_corners", given["align_corners"])
    fields: dict[str, Any] = {}
    if mode == "nearest":
        centred = read.word("nearest_mode", given["nearest_mode"], ("floor", "exact")) == "exact"
        in_float32 = read.flag("float32_coords", given["float32_coords"])
        if corners and (centred or in_float32):
            other = "nearest_mode='exact'" if centred else "float32_coords=True"
            raise InvalidArgumentError(f"align_corners=True cannot go with {other}; drop one")
        if in_float32:
            fields["float32_ratios"] = _float32_ratios(sizes, counts, given)
    else:
        fields["antialias"] = read.flag("antialias", given["antialias"])
        if (align_mode := read.integer("align_mode", given.get("align_mode", 0), 0)) > 1:
            read.refuse("align_mode", "0 or 1", align_mode)
        centred = align_mode == 0

    axes = [
        ResizeAxis.of(*axis, mode == "nearest", corners, centred)
        for axis in zip(sizes, counts, ratios, strict=True)
    ]
    y = replace(x, shape=(*x.shape[:2], *counts))
    return ResizePlan(outputs=(y,), axes=tuple(axes), mode=mode, **fields)


def plan_resize_grad(
    mode: str, rank: int | None, x: Input, dy: Input, given: Attributes
) -> ResizePlan:
    dy = read.required("dy", dy)
    dx = read.gradient_spec(x, dy)
    forward = plan_resize(mode, rank, dx, given)
    read.check_result_shape(dy, [forward.outputs[0].shape])
    return replace(forward, outputs=(dx,), is_gradient=True)


def resized_shapes(x: ArraySpec, /, **given: Any) -> list[Shape]:
    return [(*x.shape[:2], *counts_of(x.shape[2:], given))]


def _float32_ratios(
    sizes: tuple[int, ...], counts: tuple[int, ...], given: Attributes
) -> tuple[float, ...]:
    """The ratios as PyTorch rounds them."""
    if given["size"] is None:
        return tuple(float(np.float32(1 / scale)) for scale in scales_of(len(sizes), given))
    return tuple((np.array(sizes, np.float32) / np.array(counts, np.float32)).tolist())
