"""Validation of the calls along any axes."""

from dataclasses import replace
from fractions import Fraction
from typing import Any

from phi.ops import attributes as read
from phi.ops.attributes import Attributes, Input, Shape
from phi.ops.sizes import counts_and_ratios, counts_of
from phi.plans.dtypes import FLOATS
from phi.plans.filters import ResizeAxis
from phi.plans.lines import is_long
from phi.plans.rescale import FILTERS, REDUCTIONS, Axis, BlockAxis, RescalePlan, working_order
from phi.registry import ArraySpec, InvalidArgumentError


def plan_resize(x: Input, given: Attributes) -> RescalePlan:
    x = read.required("x", x)
    named = _named_axes(given["axes"], len(x.shape))
    sizes = tuple(x.shape[number] for number in named)
    if 0 in sizes:
        raise InvalidArgumentError(f"an axis with no cells cannot be resized, got sizes {sizes}")
    counts, _ = counts_and_ratios(sizes, given)
    method = read.word("method", given["method"], ("nearest", *FILTERS))
    widens = read.flag("antialias", given["antialias"])
    changed = {}
    for number, size, count in zip(named, sizes, counts, strict=True):
        if size != count:
            axis = ResizeAxis.of(
                size, count, Fraction(size, count), method == "nearest", False, True
            )
            changed[number] = axis if widens else replace(axis, ratio=Fraction(1))
    plan = _plan(x, dict(changed), method)
    has_long_axis = any(is_long(axis, method, antialias=True) for axis in changed.values())
    in_halves = method != "nearest" and x.dtype.endswith("int64")  # which only tables can serve
    return replace(plan, is_long=has_long_axis and not in_halves)


def plan_downsample(x: Input, given: Attributes) -> RescalePlan:
    x = read.required("x", x)
    named = _named_axes(given["axes"], len(x.shape))
    factors, method, skipna = read_blocks(x.dtype, len(named), given)
    if method == "avg" and x.dtype not in FLOATS:
        raise InvalidArgumentError(f"for a mean of {x.dtype}, use phi.downsample or pooling")
    blocks = {n: BlockAxis(x.shape[n], factor) for n, factor in zip(named, factors, strict=True)}
    plan = _plan(x, dict(blocks), method)
    # The order is that of the factors as given, so that a short piece of an array has it too.
    axes = tuple(BlockAxis(a.size, min(int(a.step), max(a.size, 1))) for a in plan.axes)
    order = tuple(number for number in plan.order if axes[number].step > 1)
    return replace(plan, axes=axes, order=order, skipna=skipna)


def read_blocks(dtype: str, rank: int, given: Attributes) -> tuple[Shape, str, bool]:
    """The factors, the method, and whether there may be NaN to skip."""
    factors = read.per_axis("factors", given["factors"], rank)
    method = read.word("method", given["method"], REDUCTIONS)
    if method == "avg" and dtype == "bool":
        read.refuse("method", "'max' for bool, or 'min' or 'mode'", method)
    if method == "mode" and dtype in FLOATS:
        raise InvalidArgumentError(f"method 'mode' is for integers and bool, got {dtype}")
    return factors, method, read.flag("skipna", given["skipna"]) and dtype in FLOATS


def resized_shapes(x: ArraySpec, /, **given: Any) -> list[Shape]:
    named = _named_axes(given["axes"], len(x.shape))
    counts = dict(zip(named, counts_of(tuple(x.shape[n] for n in named), given), strict=True))
    return [tuple(counts.get(number, size) for number, size in enumerate(x.shape))]


def shrunk_shapes(x: ArraySpec, /, **given: Any) -> list[Shape]:
    named = _named_axes(given["axes"], len(x.shape))
    factors = dict(zip(named, read.per_axis("factors", given["factors"], len(named)), strict=True))
    return [tuple((size - 1) // factors.get(n, 1) + 1 for n, size in enumerate(x.shape))]


def axis_number(name: str, value: Any, rank: int) -> int:
    return read.axis_number(name, value, rank, f"one of the {rank} axes of x")


def _named_axes(axes: Any, rank: int) -> list[int]:
    if axes is None:
        return list(range(rank))
    listed = axes if read.is_sequence(axes := read.plain(axes)) else [axes]
    named = [axis_number("each of axes", axis, rank) for axis in listed]
    if len(set(named)) < len(named):
        read.refuse("axes", "all different", axes)
    return named


def _plan(x: ArraySpec, changed: dict[int, Axis], method: str) -> RescalePlan:
    axes = tuple(changed.get(number, BlockAxis(size)) for number, size in enumerate(x.shape))
    y = replace(x, shape=tuple(axis.count for axis in axes))
    order = working_order(axes, list(changed))
    return RescalePlan(outputs=(y,), axes=axes, order=order, method=method)
