"""Downsampling by the pooling ops, whose mean of integers is exact, and which most devices have."""

import math
from collections.abc import Sequence
from typing import Any

from phi.dispatch import call
from phi.registry import ArraySpec, Device, Layout
from phi.registry.table import dtype_name


def shrunk_shape(shape: Sequence[int], steps: Sequence[int]) -> tuple[int, ...]:
    return tuple(-(-size // step) for size, step in zip(shape, steps, strict=True))


def pooled(device: Device, x: Any, steps: Sequence[int], method: str) -> Any:
    """Axes before the first shrunk one are a batch, and those after the last are channels."""
    shape, steps = shrunk_shape(x.shape, steps), list(map(min, steps, x.shape))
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
        small = pooled(device, part, [1, 1, next_step * length, *others, 1], method)
        device.copy(y[:, start : start + blocks], small)
    return y


def _empty(device: Device, shape: Sequence[int], like: Any) -> Any:
    return device.empty(ArraySpec(tuple(shape), dtype_name(like.dtype)), like)


def _copy(device: Device, x: Any) -> Any:
    device.copy(dense := _empty(device, x.shape, x), x)
    return dense


def _dense(device: Device, x: Any) -> Any:
    return x if Layout.ROW_MAJOR in device.layout(x) else _copy(device, x)
