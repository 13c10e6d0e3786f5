"""Validation of unpooling calls."""

from dataclasses import replace
from typing import Any

from phi.ops import attributes as read
from phi.ops.attributes import Attributes, Input, Shape
from phi.plans.axis import Axis
from phi.plans.unpool import UnpoolPlan
from phi.registry import ArraySpec, InvalidArgumentError, NotFoundError


def plan_unpool(rank: int, x: Input, indices: Input, given: Attributes) -> UnpoolPlan:
    x = read.required("x", x)
    read.check_data_format(given["data_format"], rank)
    read.spatial_sizes(x, rank)
    axes = _axes(x, given)
    if any(axis.size < 1 for axis in axes):
        raise InvalidArgumentError(
            f"paddings leave a result of sizes {tuple(axis.size for axis in axes)}; "
            "use less padding, or give output_size"
        )
    if indices is None:
        raise NotFoundError(
            f"indices is None; pass the mask that max_pool{rank}d_with_index returned"
        )
    read.check_integers("indices", read.required("indices", indices))
    read.check_same_shape("indices", indices, "x", x)
    return UnpoolPlan(
        outputs=(replace(x, shape=unpooled_shapes(x, indices, **given)[0]),),
        axes=axes,
        index_dtype=indices.dtype,
        check_indices=read.flag("check_indices", given["check_indices"]),
    )


def plan_unpool_grad(
    rank: int, x: Input, indices: Input, dy: Input, given: Attributes
) -> UnpoolPlan:
    dy = read.required("dy", dy)
    dx = read.gradient_spec(x, dy)
    forward = plan_unpool(rank, dx, indices, given)
    read.check_result_shape(dy, [forward.outputs[0].shape])
    return replace(forward, outputs=(dx,))


def unpooled_shapes(x: ArraySpec, indices: ArraySpec, /, **given: Any) -> list[Shape]:
    return [(*x.shape[:2], *(axis.size for axis in _axes(x, given)))]


def _axes(x: ArraySpec, given: Attributes) -> tuple[Axis, ...]:
    counts, rank = x.shape[2:], len(x.shape) - 2
    kernels, strides = read.window(given["kernel_size"], given["strides"], rank)
    paddings = read.begin_and_end("paddings", given["paddings"], rank)
    axes = [
        Axis((count - 1) * stride - begin - end + kernel, count, kernel, stride, 1, begin, end)
        for count, kernel, stride, (begin, end) in zip(
            counts, kernels, strides, paddings, strict=True
        )
    ]
    if given["output_size"] is not None:
        sizes = _output_size(rank, x, given["output_size"])
        return tuple(replace(axis, size=size) for axis, size in zip(axes, sizes, strict=True))
    return tuple(axes)


def _output_size(rank: int, x: ArraySpec, value: object) -> tuple[int, ...]:
    """The spatial sizes, or a whole shape, as Paddle and PyTorch also take."""
    sizes = read.plain(value)
    if read.is_sequence(sizes) and len(sizes) == rank + 2:
        if read.per_axis("output_size", sizes[:2], 2, least=0) != x.shape[:2]:
            read.refuse("output_size", f"{rank} sizes, alone or after {x.shape[:2]}", sizes)
        sizes = sizes[2:]
    return read.per_axis("output_size", sizes, rank)
