"""PyTorch's upsampling operators, as plans of phi's with PyTorch's own coordinates.

These operators take both a size and a scale, so their axes are built here and not by phi's ops.
"""

import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from phi.interop.torch.aten.translation import (
    Declined,
    Family,
    Translation,
    aten,
    empty_like_result,
    result_order,
)
from phi.interop.torch.internals import upsampled_sizes
from phi.interop.torch.runner import Tensor, dtype_name
from phi.ops.sizes import exact_scale
from phi.plans.axis import Indices
from phi.plans.filters import ResizeAxis
from phi.plans.resize import ResizePlan
from phi.registry import ArraySpec
from phi.registry.lookup import select_kernel
from phi.resolve import Explanation

# PyTorch's operator: phi's op, the plan's mode, and the rank.
OPERATORS = {
    **{f"upsample_nearest{n}d": ("nearest_interp", "nearest", n) for n in (1, 2, 3)},
    **{f"_upsample_nearest_exact{n}d": ("nearest_interp", "nearest", n) for n in (1, 2, 3)},
    "upsample_linear1d": ("linear_interp", "linear", 1),
    "upsample_bilinear2d": ("bilinear_interp", "linear", 2),
    "upsample_trilinear3d": ("trilinear_interp", "linear", 3),
    "upsample_bicubic2d": ("bicubic_interp", "cubic", 2),
    "_upsample_bilinear2d_aa": ("bilinear_interp", "linear", 2),
    "_upsample_bicubic2d_aa": ("bicubic_interp", "cubic", 2),
    "_upsample_lanczos2d_aa": ("bicubic_interp", "lanczos", 2),
}
ROW_MAJOR_GRADIENTS = {"upsample_bicubic2d", "upsample_nearest3d", "_upsample_nearest_exact3d"}


@dataclass(frozen=True, kw_only=True)
class NearestPlan(ResizePlan):
    """Picks the same cells as PyTorch. `ratios` have the float type that its kernel computes in."""

    ratios: tuple[Any, ...]
    centred: bool
    via_centres: bool  # whether PyTorch subtracts half a cell and adds it back, which rounds

    def nearest_cells(self, number: int, outputs: Indices) -> Indices:
        ratio, places = self.ratios[number], outputs + 0.5 * self.centred
        if self.via_centres:
            centres = (np.longdouble(ratio) * places - 0.5).astype(type(ratio))
            cells = np.maximum(centres, 0) + np.float64(0.5)
        else:
            cells = ratio * places.astype(type(ratio))
        sources: Indices = cells.astype(np.float32).astype(np.int64)
        return np.minimum(sources, self.axes[number].size - 1)


class Stretch(NamedTuple):
    """One axis, as PyTorch's operator is given it."""

    size: int
    new_size: int
    scale: float | None


def _resize(
    name: str, is_gradient: bool, tensor: Tensor, counts: Sequence[int], *rest: Any
) -> Translation:
    op, mode, rank = OPERATORS[name]
    shape, rest = (tuple(rest[0]), rest[1:]) if is_gradient else (tuple(tensor.shape), rest)
    corners, scales = (False, rest) if mode == "nearest" else (rest[0], rest[1:])
    result = (*shape[:2], *counts)
    given, wanted = (result, shape) if is_gradient else (shape, result)
    if not len(shape) == len(result) == rank + 2 or given != tensor.shape or min(wanted) < 1:
        raise Declined("shapes that do not fit")
    last = result_order(tensor, rank)
    stays_last = last and not (is_gradient and name in ROW_MAJOR_GRADIENTS)
    axes = [
        Stretch(size, count, None if corners or not scale or scale < 0 else scale)
        for size, count, scale in itertools.zip_longest(shape[2:], counts, scales)
    ]
    fields: dict[str, Any] = {
        "outputs": (ArraySpec(wanted, dtype_name(tensor), stays_last),),
        "as_given": ("x",) * is_gradient,
        "mode": mode,
        "is_gradient": is_gradient,
    }
    plan: ResizePlan
    if mode == "nearest":
        plan = _nearest_plan("exact" in name, tensor, last, axes, fields)
    else:
        plan = _filtered_plan(name.endswith("_aa"), corners, tensor.is_cpu, axes, fields)
    kernel = select_kernel(op + "_grad" * is_gradient, tensor.device.type, plan)
    return Translation(Explanation(plan, kernel), (None, 0) if is_gradient else (0,))


def _filtered_plan(
    antialias: bool, corners: bool, on_cpu: bool, axes: Sequence[Stretch], fields: dict[str, Any]
) -> ResizePlan:
    # Most of PyTorch's kernels copy an axis that keeps its size, whatever the scale. On CUDA they
    # do so only if every axis keeps its size.
    if on_cpu:
        copies = antialias or fields["mode"] != "cubic"
    else:
        copies = not antialias and all(size == count for size, count, _ in axes)
    resolved = []
    for size, count, scale in axes:
        if corners and antialias:  # PyTorch uses the corners' ratio, but still aligns cell edges
            ratio = Fraction(size - 1, count - 1) if count > 1 else Fraction(0)
        elif scale is None or (copies and size == count):
            ratio = Fraction(size, count)
        else:
            ratio = 1 / exact_scale(scale, size)
        resolved.append(ResizeAxis.of(size, count, ratio, False, corners and not antialias, True))
    return ResizePlan(axes=tuple(resolved), antialias=antialias, **fields)


def _nearest_plan(
    centred: bool, x: Tensor, last: bool, axes: Sequence[Stretch], fields: dict[str, Any]
) -> NearestPlan:
    """Mimic the kernel that PyTorch would pick, since they round coordinates differently.

    On the CPU it has a general kernel, and another for channels-last arrays and small images.
    """
    is_small = len(axes) == 2 and sum(axis.new_size for axis in axes) <= 128
    is_general = x.is_cpu and not (is_small or (last and x.shape[1] > 3))
    real = np.float64 if is_general and dtype_name(x) == "float64" else np.float32
    # Some kernels ignore the scale where a size grows by exactly one of these factors.
    plain = [1] if x.is_cuda and len(axes) == 2 else []
    if x.is_cpu and not (is_general or centred):
        plain = [1, 2]
    ratios = tuple(
        real(size) / real(count) if scale is None or count / size in plain else real(1 / scale)
        for size, count, scale in axes
    )
    resolved = tuple(ResizeAxis.of(n, m, Fraction(n, m), True, False, centred) for n, m, _ in axes)
    return NearestPlan(
        axes=resolved, ratios=ratios, centred=centred, via_centres=centred and is_general, **fields
    )


def _upsample_linear(x: Tensor, *settings: Any) -> Any:
    operator = aten.upsample_bilinear2d if x.ndim == 4 else aten.upsample_trilinear3d
    return operator.vec(x, *settings)


def _by_size_or_scales(name: str, x: Tensor, size: Any, *rest: Any) -> Any:
    """aten's overload `vec`, for sizes that may be symbols."""
    *corners, scales = rest
    counts = upsampled_sizes(x.shape, size, scales)
    return getattr(aten, name).default(x, counts, *corners, *(scales or ()))


def _outline(x: Tensor, counts: Sequence[int], *rest: Any) -> Tensor:
    return empty_like_result(x, (*x.shape[:2], *counts))


def _gradient_outline(name: str, dy: Tensor, counts: Any, shape: Any, *rest: Any) -> Tensor:
    return dy.new_empty(shape) if name in ROW_MAJOR_GRADIENTS else empty_like_result(dy, shape)


FAMILY = Family(
    {
        name + "_backward" * is_gradient: functools.partial(_resize, name, is_gradient)
        for name in OPERATORS
        for is_gradient in (False, True)
    },
    decompositions={"_upsample_linear_vec": _upsample_linear},
    outlines=dict.fromkeys(OPERATORS, _outline)
    | {f"{name}_backward": functools.partial(_gradient_outline, name) for name in OPERATORS},
    traced={f"{name}.vec": functools.partial(_by_size_or_scales, name) for name in OPERATORS},
)
