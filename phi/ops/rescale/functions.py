"""`resize` and `downsample`: they call an op on a view of the array in its memory order."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from phi.arrays import owner, unwrapped
from phi.dispatch import call
from phi.ops.attributes import ArrayT, Integer, PerAxis, Scales, Shape, is_sequence, plain
from phi.ops.rescale import rules
from phi.ops.rescale.pooled import pooled
from phi.plans.dtypes import ALL_DTYPES, FLOATS
from phi.registry import InvalidArgumentError, NotFoundError, has_kernel
from phi.registry.table import dtype_name
from phi.resolve import blaming


def resize(
    x: ArrayT, size: PerAxis | None = None, scale_factor: Scales | None = None,
    method: str = "linear", *, antialias: bool = True, channel_axis: Integer | None = None,
) -> ArrayT:  # fmt: skip
    """Resize an image, a volume or any other array. The result has its dtype, device and order.

    Args:
        size: The result's size: one int, or one for each axis but `channel_axis`, rows first.
        scale_factor: Or its scale, likewise. The size is then rounded down.
        method: "nearest", "linear", "cubic" or "lanczos", as in Pillow, or "area".
        antialias: When shrinking, widen the filter so that every cell counts.
        channel_axis: An axis to leave as it is, such as -1 for a photo's colours.

    Integers are rounded once, half to even, and clipped.

    >>> photo = np.full((300, 400, 3), (255, 128, 0), "uint8")
    >>> small = phi.resize(photo, (75, 100), method="lanczos", channel_axis=-1)
    >>> small.shape, small[0, 0]
    ((75, 100, 3), array([255, 128,   0], dtype=uint8))
    """
    with blaming("resize", in_place_of="resize_nd"):
        array = _viewable(x)
        named = spatial_axes(array.ndim, channel_axis, size=size, scale_factor=scale_factor)

        def work(view: Any, places: list[int]) -> Any:
            axes = [places[number] for number in named]
            return call(
                "resize_nd", view, size, scale_factor, method, antialias=antialias, axes=axes
            )

        result: ArrayT = _in_memory_order(array, work)
    return result


def downsample(
    x: ArrayT, factors: PerAxis, method: str = "avg", *, channel_axis: Integer | None = None,
    skipna: bool = False,
) -> ArrayT:  # fmt: skip
    """Shrink `x` by a whole factor along each axis. The result has its dtype, device and order.

    Args:
        factors: The size of a block: one int, or one for each axis but `channel_axis`. Blocks at
            an edge use the cells that they have.
        method: "avg", "max", "min", or for labels "mode": the most frequent value, and the smallest
            of a tie. A mean of integers is exact, rounded half to even.
        channel_axis: An axis to leave as it is.
        skipna: Leave NaN out. A block of nothing else gives NaN.

    >>> phi.downsample(np.array([[1, 2, 9], [3, 5, 7]], "uint8"), (2, 2))
    array([[3, 8]], dtype=uint8)
    >>> phi.downsample(np.array([[4, 4, 9], [3, 5, 7]]), 2, "mode")
    array([[4, 7]])
    """
    with blaming("downsample"):
        array = _viewable(x)
        blocks = read_blocks(array, factors, method, channel_axis, skipna)
    result: ArrayT = shrunk(array, *blocks)
    return result


def spatial_axes(rank: int, channel_axis: Any, **per_axis: Any) -> list[int]:
    for name, value in per_axis.items():
        if channel_axis is None and is_sequence(value := plain(value)) and len(value) == rank - 1:
            raise InvalidArgumentError(
                f"{name} has {len(value)} values and x has {rank} axes; if one axis is colours or "
                "channels, name it, as with channel_axis=-1"
            )
    kept = None if channel_axis is None else rules.axis_number("channel_axis", channel_axis, rank)
    return [number for number in range(rank) if number != kept]


def read_blocks(
    x: Any, factors: Any, method: Any, channel_axis: Any, skipna: Any
) -> tuple[Shape, str, bool]:
    """The arguments of `shrunk`. There is a step for every axis."""
    if (dtype := dtype_name(x.dtype)) not in ALL_DTYPES:
        raise NotFoundError(f"no kernel for {dtype}. There are: {', '.join(ALL_DTYPES)}")
    named = spatial_axes(x.ndim, channel_axis, factors=factors)
    given = {"factors": factors, "method": method, "skipna": skipna}
    factors, method, skipna = rules.read_blocks(dtype, len(named), given)
    by_axis = dict(zip(named, factors, strict=True))
    return tuple(by_axis.get(number, 1) for number in range(x.ndim)), method, skipna


def shrunk(x: Any, steps: Sequence[int], method: str, skipna: bool) -> Any:
    device, dtype = owner(x, "x"), dtype_name(x.dtype)
    # Pooling sums floats in an order that follows the array's shape, so its pieces would differ.
    is_float_mean = method == "avg" and dtype in FLOATS
    prefers_own = is_float_mean and has_kernel("downsample_nd", device.name, dtype)

    def work(view: Any, places: list[int]) -> Any:
        if method in ("avg", "max") and not (skipna or prefers_own):
            in_view = [step for _, step in sorted(zip(places, steps, strict=True))]
            return pooled(device.backend, view, in_view, method)
        return call("downsample_nd", view, steps, method, skipna=skipna, axes=places)

    return _in_memory_order(x, work)


def _viewable(x: Any) -> Any:
    owner(array := unwrapped(x, read=np.asarray), "x")
    if isinstance(array, np.ndarray):
        array = np.asarray(array)  # a matrix has only 2 axes
    if not hasattr(array, "strides"):
        raise InvalidArgumentError("x must have strides and views, as a NumPy array does")
    return array


def _in_memory_order(x: Any, work: Callable[[Any, list[int]], Any]) -> Any:
    """`work(view, places)` gets `x` with its slowest axis first, and where each axis has gone."""
    # A broadcast axis has no place in memory, and counts as slowest.
    order = sorted(range(x.ndim), key=lambda axis: -(abs(x.strides[axis]) or math.inf))
    # Nor has an axis of one cell, so it follows the others if they are in C's or Fortran's order.
    long = [axis for axis in order if x.shape[axis] > 1]
    for is_reversed in (True, False):
        if long == sorted(long, reverse=is_reversed):
            order = sorted(order, reverse=is_reversed)
    places = sorted(range(x.ndim), key=order.__getitem__)
    return work(x.transpose(order), places).transpose(places)
