"""Pooling of an array with no batch or channel axis, lowered to the pooling ops."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from phi.arrays import owner
from phi.dispatch import call
from phi.ops import attributes as read
from phi.ops.attributes import ArrayT, PerAxis
from phi.plans.dtypes import ALL_DTYPES
from phi.plans.pool import pooling_types
from phi.registry import ArraySpec, Device, InvalidArgumentError, Layout, NotFoundError, PhiError
from phi.registry.table import dtype_name
from phi.resolve import blame


def downsample(x: ArrayT, factors: PerAxis, method: str = "avg") -> ArrayT:
    """Shrink `x` by a whole factor along each axis, to each block's mean ("avg") or "max".

    `x` may have any rank and memory order, and the result has its dtype, device and order. Blocks
    at an edge use the cells that they have. A mean of integers is exact, rounded half to even.

    >>> phi.downsample(np.array([[1, 2, 9], [3, 5, 7]], "uint8"), (2, 2))
    array([[3, 8]], dtype=uint8)
    """
    try:
        device = owner(x, "x").backend
        array: Any = np.asarray(x) if isinstance(x, np.ndarray) else x  # a matrix has only 2 axes
        if not hasattr(array, "strides"):
            raise InvalidArgumentError("x must have strides and views, as a NumPy array does")
        steps, method = read_blocks(array.shape, dtype_name(array.dtype), factors, method)
    except PhiError as error:
        raise blame("downsample", error) from None
    # Slowest axis first. A broadcast one has no place in memory, and counts as slowest.
    order = sorted(range(len(steps)), key=lambda axis: -(abs(array.strides[axis]) or math.inf))
    small = _shrunk(device, array.transpose(order), [steps[axis] for axis in order], method)
    result: ArrayT = small.transpose(sorted(range(len(order)), key=order.__getitem__))
    return result


def read_blocks(
    shape: Sequence[int], dtype: str, factors: Any, method: Any
) -> tuple[list[int], str]:
    """The validated factors, none longer than its axis, and the method."""
    steps = read.per_axis("factors", factors, len(shape))
    if dtype not in ALL_DTYPES:
        raise NotFoundError(f"no kernel for {dtype}. There are: {', '.join(ALL_DTYPES)}")
    if (method := read.word("method", method, ("avg", "max"))) not in pooling_types(dtype):
        read.refuse("method", f"'max' for {dtype}", method)
    return [min(step, max(size, 1)) for step, size in zip(steps, shape, strict=True)], method


def shrunk_shape(shape: Sequence[int], steps: Sequence[int]) -> tuple[int, ...]:
    return tuple(-(-size // step) for size, step in zip(shape, steps, strict=True))


def _shrunk(device: Device, x: Any, steps: list[int], method: str) -> Any:
    """Axes before the first shrunk one are a batch, and those after the last are channels."""
    shape = shrunk_shape(x.shape, steps)
    shrinking = [axis for axis, step in enumerate(steps) if step > 1]
    if not shrinking or not math.prod(shape):
        return _copy(device, x) if math.prod(shape) else _empty(device, shape, x)
    first, end = shrinking[0], shrinking[-1] + 1
    spatial = [axis for axis in range(first, end) if x.shape[axis] > 1]
    batch, channels = math.prod(x.shape[:first]), math.prod(x.shape[end:])
    x = _dense(device, x).reshape(batch, *(x.shape[axis] for axis in spatial), channels)
    window, rank = [steps[axis] for axis in spatial], len(spatial)
    if rank > 3:
        return _folded(device, x, window, method).reshape(shape)
    x = x.transpose((0, rank + 1, *range(1, rank + 1)))
    y = call(f"pool{rank}d", x, kernel_size=window, ceil_mode=True, pooling_type=method)
    return y.transpose((0, *range(2, rank + 2), 1)).reshape(shape)


def _folded(device: Device, x: Any, window: list[int], method: str) -> Any:
    """Pooling has three axes, so a copy lays the first axis's blocks along the second.

    Two poolings in turn would round twice.
    """
    (batch, size, second, *rest), (step, next_step, *others) = x.shape, window
    y = _empty(device, shrunk_shape(x.shape, [1, *window, 1]), x)
    whole, left = divmod(size, step)
    for start, blocks, length in [(0, whole, step)] + [(whole, 1, left)] * (left > 0):
        part = _dense(device, x[:, start * step : start * step + blocks * length])
        part = part.reshape(batch * blocks, length, second, math.prod(rest))
        part = _dense(device, part.transpose((0, 2, 1, 3)))
        part = part.reshape(batch, blocks, second * length, *rest)
        small = _shrunk(device, part, [1, 1, next_step * length, *others, 1], method)
        device.copy(y[:, start : start + blocks], small)
    return y


def _empty(device: Device, shape: Sequence[int], like: Any) -> Any:
    return device.empty(ArraySpec(tuple(shape), dtype_name(like.dtype)), like)


def _copy(device: Device, x: Any) -> Any:
    device.copy(dense := _empty(device, x.shape, x), x)
    return dense


def _dense(device: Device, x: Any) -> Any:
    return x if Layout.ROW_MAJOR in device.layout(x) else _copy(device, x)
