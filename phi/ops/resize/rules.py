"""Validation of resizing calls. Sizes and coordinates are worked out here, for every device."""

from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from phi.ops import attributes as read
from phi.ops.attributes import Attributes, Input, Shape
from phi.plans.resize import ResizeAxis, ResizePlan
from phi.registry import ArraySpec, InvalidArgumentError


def plan_resize(mode: str, rank: int | None, x: Input, given: Attributes) -> ResizePlan:
    """With no `rank`, `x` may have one to three spatial axes."""
    x = read.required("x", x)
    rank = rank or read.spatial_rank(x)
    sizes = read.spatial_sizes(x, rank)
    if given["data_format"] is not None:
        read.check_data_format(given["data_format"], rank)
    counts, ratios = _counts_and_ratios(sizes, given)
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
    return [(*x.shape[:2], *_counts(x.shape[2:], given))]


def exact_scale(scale: float) -> Fraction:
    """2.2 is read as 11/5, so that rounding in the float cannot cost a cell."""
    return Fraction(scale).limit_denominator(10**6)


def _scales(rank: int, given: Attributes) -> tuple[float, ...]:
    return read.each_axis("scale_factor", given["scale_factor"], rank, "number", read.positive)


def _counts(sizes: Shape, given: Attributes) -> Shape:
    if given["size"] is not None:
        return read.per_axis("size", given["size"], len(sizes))
    scales = map(exact_scale, _scales(len(sizes), given))
    return tuple(n * s.numerator // s.denominator for n, s in zip(sizes, scales, strict=True))


def _counts_and_ratios(
    sizes: tuple[int, ...], given: Attributes
) -> tuple[tuple[int, ...], list[Fraction]]:
    if (given["size"] is None) == (given["scale_factor"] is None):
        found = "neither" if given["size"] is None else "both"
        raise InvalidArgumentError(f"exactly one of size and scale_factor is needed, got {found}")
    counts = _counts(sizes, given)
    if given["size"] is not None:
        return counts, list(map(Fraction, sizes, counts))
    if not 1 <= min(counts) <= max(counts) <= read.MAX_SIZE:
        expected = f"one that takes {sizes} to sizes from 1 to {read.MAX_SIZE}"
        read.refuse("scale_factor", expected, read.plain(given["scale_factor"]))
    return counts, [1 / exact_scale(scale) for scale in _scales(len(sizes), given)]


def _float32_ratios(
    sizes: tuple[int, ...], counts: tuple[int, ...], given: Attributes
) -> tuple[float, ...]:
    """The ratios as PyTorch rounds them."""
    if given["size"] is None:
        return tuple(float(np.float32(1 / scale)) for scale in _scales(len(sizes), given))
    return tuple((np.array(sizes, np.float32) / np.array(counts, np.float32)).tolist())
