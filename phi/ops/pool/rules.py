"""Validation of pooling calls. Padding and sizes are worked out here, once, for every device."""

import math
from dataclasses import replace
from typing import Any

from phi.ops import attributes as read
from phi.ops.attributes import Attributes, Input, Shape
from phi.plans.axis import Axis
from phi.plans.pool import PoolPlan, pooling_types
from phi.registry import ArraySpec, InvalidArgumentError, NotFoundError


def plan_pool(rank: int, x: Input, given: Attributes) -> PoolPlan:
    x = read.required("x", x)
    read.check_data_format(given["data_format"], rank)
    axes, values = _forward_axes(rank, x, given), _values(given)
    if values["pooling_type"] not in (kinds := pooling_types(x.dtype)):
        expected = f"{' or '.join(map(repr, kinds))} for {x.dtype} (convert x to a float type)"
        read.refuse("pooling_type", expected, given["pooling_type"])
    return PoolPlan(outputs=(_pooled(x, axes),), axes=axes, **values)


def plan_pool_grad(rank: int, x: Input, y: Input, dy: Input, given: Attributes) -> PoolPlan:
    dy = read.required("dy", dy)
    read.check_data_format(given["data_format"], rank)
    values = _values(given)
    if gradient_reads(given) and (x is None or not x.dtype):
        read.refuse("x", f"an array for the gradient of {values['pooling_type']}", x and x.shape)
    dx = read.gradient_spec(x, dy)
    axes = _gradient_axes(rank, dx, dy, given)
    if y is not None:
        read.check_same_dtype("y", replace(y, dtype=y.dtype or dy.dtype), "dy", dy)
        read.check_same_shape("y", y, "dy", dy)
    return PoolPlan(outputs=(dx,), axes=axes, **values)


def gradient_reads(given: Attributes) -> list[str]:
    return [] if pooling_type(given) == "avg" else ["x"]


def plan_max_with_index(rank: int, x: Input, given: Attributes) -> PoolPlan:
    x = read.required("x", x)
    axes = _forward_axes(rank, x, given)
    if math.prod(x.shape[2:]) > read.MAX_SIZE:
        raise InvalidArgumentError(
            f"a plane of x must have at most {read.MAX_SIZE} cells for an int32 mask, "
            f"got shape {x.shape}"
        )
    y = _pooled(x, axes)
    return PoolPlan(outputs=(y, replace(y, dtype="int32")), axes=axes, mask_dtype="int32")


def plan_max_with_index_grad(
    rank: int, x: Input, mask: Input, dy: Input, given: Attributes
) -> PoolPlan:
    if mask is None:
        raise NotFoundError(f"mask is None; pass the one that max_pool{rank}d_with_index returned")
    mask, dy = read.required("mask", mask), read.required("dy", dy)
    dx = read.gradient_spec(x, dy)
    axes = _gradient_axes(rank, dx, dy, given)
    read.check_same_shape("mask", mask, "dy", dy)
    if mask.dtype not in ("int32", "int64"):
        raise InvalidArgumentError(f"mask must be int32 or int64, got {mask.dtype}")
    checked = read.flag("check_indices", given["check_indices"])
    return PoolPlan(outputs=(dx,), axes=axes, mask_dtype=mask.dtype, check_indices=checked)


def pooled_shapes(x: ArraySpec, /, **given: Any) -> list[Shape]:
    paddle_sizes = read.flag("paddle_sizes", given["paddle_sizes"])
    return [_pooled(x, _counted_axes(x.shape[2:], given, paddle_sizes)).shape]


def masked_shapes(x: ArraySpec, /, **given: Any) -> list[Shape]:
    return pooled_shapes(x, **given) * 2


def pooling_type(given: Attributes) -> str:
    return read.word("pooling_type", given["pooling_type"], ("max", "avg", "lp"))


def _pooled(x: ArraySpec, axes: tuple[Axis, ...]) -> ArraySpec:
    return replace(x, shape=(*x.shape[:2], *(axis.count for axis in axes)))


def _values(given: Attributes) -> Attributes:
    """The attributes that say what is made of a window's cells."""
    kind = pooling_type(given)
    exclusive = read.flag("exclusive", given["exclusive"])
    norm_type = read.positive("norm_type", given["norm_type"], may_be_infinite=True)
    if (divisor := given["divisor_override"]) is not None:
        divisor = read.integer("divisor_override", divisor, 1)
    if kind == "avg":
        # Adaptive windows have no padding that could count.
        exclusive |= read.flag("adaptive", given["adaptive"])
        return {"pooling_type": kind, "exclusive": exclusive, "divisor_override": divisor}
    return {"pooling_type": kind, "norm_type": norm_type if kind == "lp" else 2.0}


def _forward_axes(rank: int, x: ArraySpec, given: Attributes) -> tuple[Axis, ...]:
    axes = _axes(rank, x, given, read.flag("paddle_sizes", given["paddle_sizes"]))
    for number, axis in enumerate(axes, start=2):
        if axis.count < 1:
            raise InvalidArgumentError(
                f"kernel_size gives a window of {axis.span} cells on axis {number}, which has "
                f"{axis.size + axis.begin + axis.end} with its padding; use a shorter window, "
                "more padding, or paddle_sizes=True to clamp it"
            )
    return axes


def _gradient_axes(rank: int, x: ArraySpec, dy: ArraySpec, given: Attributes) -> tuple[Axis, ...]:
    """The axes of whichever size rule `dy` follows."""
    read.flag("paddle_sizes", given["paddle_sizes"])
    candidates = [_axes(rank, x, given, paddle_sizes) for paddle_sizes in (False, True)]
    by_shape = {_pooled(x, a).shape: a for a in candidates if all(axis.count > 0 for axis in a)}
    read.check_result_shape(dy, by_shape)
    return by_shape[dy.shape]


def _axes(rank: int, x: ArraySpec, given: Attributes, paddle_sizes: bool) -> tuple[Axis, ...]:
    """The axes with their windows and padding resolved. A count may be under 1."""
    axes = _counted_axes(read.spatial_sizes(x, rank), given, paddle_sizes)
    if axes[0].adaptive:
        is_uneven = any(axis.size % axis.count for axis in axes)
        return tuple(replace(Axis.divided(a.size, a.count), adaptive=is_uneven) for a in axes)
    return tuple(map(_same_padded, axes)) if _algorithm(given) == "SAME" else axes


def _counted_axes(sizes: Shape, given: Attributes, paddle_sizes: bool) -> tuple[Axis, ...]:
    """Resolved only as far as the counts of windows need, so that the sizes may be symbols."""
    rank = len(sizes)
    whole, adaptive, ceil_mode = (
        read.flag(name, given[name]) for name in ("global_pooling", "adaptive", "ceil_mode")
    )
    if given["kernel_size"] is None and not whole:
        read.refuse("kernel_size", "given unless global_pooling=True", None)
    kernel_size: Any = 1 if given["kernel_size"] is None else given["kernel_size"]
    kept = [False] * rank
    if adaptive and read.is_sequence(kernel_size) and len(kernel_size) == rank:
        kept = [count is None for count in kernel_size]
        kernel_size = [1 if count is None else count for count in kernel_size]
    kernels, strides = read.window(kernel_size, given["strides"], rank)
    dilations = read.per_axis("dilations", given["dilations"], rank)
    if isinstance(given["paddings"], str):
        expected = "made of ints (SAME and VALID go in padding_algorithm)"
        read.refuse("paddings", expected, given["paddings"])
    paddings = read.begin_and_end("paddings", given["paddings"], rank)
    algorithm = _algorithm(given)
    if whole or adaptive:
        if any(dilation != 1 for dilation in dilations):
            read.refuse("dilations", "1 with global_pooling or adaptive", given["dilations"])
        wanted = (n if keeps else m for n, m, keeps in zip(sizes, kernels, kept, strict=True))
        counts = (1,) * rank if whole else wanted
        return tuple(Axis(n, m, adaptive=True) for n, m in zip(sizes, counts, strict=True))
    if algorithm == "VALID":
        paddings = [(0, 0)] * rank
    axes = (
        Axis(size, 0, kernel, stride, dilation, begin, end)
        for size, kernel, stride, dilation, (begin, end) in zip(
            sizes, kernels, strides, dilations, paddings, strict=True
        )
    )
    return tuple(replace(a, count=_count(a, algorithm, ceil_mode, paddle_sizes)) for a in axes)


def _algorithm(given: Attributes) -> str:
    algorithm = given.get("padding_algorithm", "EXPLICIT")
    return read.word("padding_algorithm", algorithm, ("EXPLICIT", "SAME", "VALID"))


def _same_padded(axis: Axis) -> Axis:
    padding = max((axis.count - 1) * axis.stride + axis.span - axis.size, 0)
    return replace(axis, begin=padding // 2, end=padding - padding // 2)


def _count(axis: Axis, algorithm: str, ceil_mode: bool, paddle_sizes: bool) -> int:
    if algorithm == "SAME":
        return (axis.size + axis.stride - 1) // axis.stride
    room = axis.size + axis.begin + axis.end - axis.span
    count = room // axis.stride + 1
    if ceil_mode and room % axis.stride != 0:
        count += 1 if paddle_sizes or count * axis.stride - axis.begin < axis.size else 0
    return max(count, 1) if paddle_sizes else count
