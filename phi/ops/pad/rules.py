"""Validation of padding calls."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from phi.ops import attributes as read
from phi.ops.attributes import Attributes, Input, Shape
from phi.plans.dtypes import ALL_DTYPES, FLOATS, bits_dtype, float_limits, numpy_dtype, value_range
from phi.plans.pad import MODES, PadAxis, PadPlan
from phi.registry import ArraySpec, InvalidArgumentError


def plan_pad(x: Input, given: Attributes) -> PadPlan:
    x = read.required("x", x)
    read.spatial_sizes(x, read.spatial_rank(x))
    axes = _axes(x, given)
    for number, axis in enumerate(axes, start=2):
        if axis.count < 1:
            raise InvalidArgumentError(
                f"paddings of {(axis.begin, axis.end)} leave none of the {axis.size} cells on "
                f"axis {number}; crop less"
            )
    # A dtype with no kernel is refused when one is looked up.
    fill = _bits_of(given["value"], x.dtype) if x.dtype in ALL_DTYPES else 0
    y = replace(x, shape=padded_shapes(x, **given)[0])
    return PadPlan(outputs=(y,), axes=axes, fill=fill)


def plan_pad_grad(x: Input, dy: Input, given: Attributes) -> PadPlan:
    dy = read.required("dy", dy)
    dx = read.gradient_spec(x, dy)
    forward = plan_pad(dx, given)
    read.check_result_shape(dy, [forward.outputs[0].shape])
    return replace(forward, outputs=(dx,))


def padded_shapes(x: ArraySpec, /, **given: Any) -> list[Shape]:
    return [(*x.shape[:2], *(axis.count for axis in _axes(x, given)))]


def tangent(call: Callable[..., Any], arrays: dict[str, Any], given: dict[str, Any]) -> Any:
    """The value does not change with `x`, and but for it the op is linear."""
    return call("pad", arrays["dx"], **given | {"value": 0})


def _axes(x: ArraySpec, given: Attributes) -> tuple[PadAxis, ...]:
    sizes, mode = x.shape[2:], read.word("mode", given["mode"], MODES)
    paddings = read.begin_and_end("paddings", given["paddings"], len(sizes), -read.MAX_SIZE)
    pairs = zip(sizes, paddings, strict=True)
    return tuple(PadAxis(size, begin + size + end, begin, mode) for size, (begin, end) in pairs)


def _bits_of(value: Any, dtype: str) -> int:
    """A float type rounds the value, but not to an infinity. Any other must hold it exactly."""
    if not isinstance(value := read.plain(value), int | float):
        read.refuse("value", "a number", value)
    if dtype in FLOATS:
        limits = float_limits(dtype)
        high, half_step = float(limits.max), 2 ** (limits.maxexp - limits.nmant - 2)
        if int(high) + half_step <= abs(value) < math.inf:
            read.refuse("value", f"from {-high:g} to {high:g} for {dtype}, or infinite", value)
        value = float(value)
    else:
        low, high = (0, 1) if dtype == "bool" else value_range(dtype)
        if not low <= value <= high or value != int(value):
            read.refuse("value", f"a whole number from {low} to {high} for {dtype}", value)
        value = int(value)
    return int(np.array(value, numpy_dtype(dtype)).view(bits_dtype(dtype)))
