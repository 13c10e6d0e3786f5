"""What NumPy, CuPy and PyOpenCL arrays share: a layout that is read from shape and strides."""

import math
from abc import abstractmethod
from collections.abc import Hashable, Iterable, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phi.registry import ArraySpec, Device, Layout


def memory_axes(rank: int, channels_last: bool) -> tuple[int, ...]:
    """The axes from the slowest in memory to the fastest."""
    return (0, *range(2, rank), 1) if channels_last and rank > 2 else tuple(range(rank))


def dense_strides(shape: Sequence[int], itemsize: int, axes: Sequence[int]) -> tuple[int, ...]:
    strides = [0] * len(shape)
    for axis in reversed(axes):
        strides[axis] = itemsize
        itemsize *= max(shape[axis], 1)
    return tuple(strides)


def is_dense(array: Any, axes: Sequence[int]) -> bool:
    """Whether the array fills a block of memory, with its axes in this order."""
    expected = dense_strides(array.shape, array.dtype.itemsize, axes)
    pairs = zip(array.shape, array.strides, expected, strict=True)
    return 0 in array.shape or all(size == 1 or stride == dense for size, stride, dense in pairs)


def dense_axes(array: Any) -> tuple[int, ...] | None:
    """The order in which the array's axes fill a block of memory, if they do."""
    row_major, channels_last = (memory_axes(array.ndim, order) for order in (False, True))
    by_stride = tuple(sorted(row_major, key=lambda axis: -array.strides[axis]))
    orders = [row_major, channels_last, by_stride]
    # With one cell in each channel, an array is dense in both orders. Its strides still show which
    # order it was made in.
    if array.ndim > 2 and 1 < array.shape[1] == array.strides[-1] // array.dtype.itemsize:
        orders.insert(0, channels_last)
    return next((axes for axes in orders if is_dense(array, axes)), None)


def lies_channels_last(array: Any) -> bool:
    return bool(array.ndim > 2 and dense_axes(array) == memory_axes(array.ndim, True))


def merged_axes(axes: Iterable[tuple[int, ...]]) -> list[tuple[int, ...]]:
    """Merge neighbouring axes that step through memory as one, and drop axes of size 1.

    Each axis is `(size, *strides)`, and the fastest comes first.
    """
    merged: list[tuple[int, ...]] = []
    for size, *strides in axes:
        if merged and strides == [merged[-1][0] * stride for stride in merged[-1][1:]]:
            merged[-1] = (merged[-1][0] * size, *merged[-1][1:])
        elif size != 1:
            merged.append((size, *strides))
    return merged


def strides_of(spec: ArraySpec, itemsize: int) -> tuple[int, ...]:
    """The strides of a new array. Raises MemoryError if no address space could hold it."""
    if math.prod(filter(None, spec.shape)) * itemsize >= 2**63:
        raise MemoryError(f"a {spec.dtype} array of shape {spec.shape} does not fit in any memory")
    return dense_strides(spec.shape, itemsize, memory_axes(len(spec.shape), spec.channels_last))


class StridedDevice(Device):
    """A device whose arrays have NumPy's `strides`. Subclasses override `allocator`.

    In `copy`, a source of None stands for zeros.
    """

    @abstractmethod
    def address(self, array: Any) -> tuple[Hashable, int]:
        """The array's address space, and where in it the first element lies."""

    @abstractmethod
    def view(self, array: Any, shape: tuple[int, ...], strides: tuple[int, ...]) -> Any:
        """A view that starts at the array's first element. `strides` are in bytes."""

    def empty(self, spec: ArraySpec, like: Any) -> Any:
        return self.allocator(spec)(like)

    def row_major(self, array: Any) -> Any:
        """A dense copy, in the native byte order."""
        self.copy(dense := self.empty(ArraySpec(array.shape, array.dtype.name), array), array)
        return dense

    def layout(self, array: Any) -> Layout:
        layout = Layout.STRIDED
        if array.dtype.isnative and self.address(array)[1] % array.dtype.alignment == 0:
            if is_dense(array, memory_axes(array.ndim, False)):
                layout |= Layout.ROW_MAJOR
            if is_dense(array, memory_axes(array.ndim, True)):
                layout |= Layout.CHANNELS_LAST
        return layout

    def is_channels_last(self, array: Any) -> bool:
        return lies_channels_last(array) and Layout.CHANNELS_LAST in self.layout(array)

    def is_writable(self, array: Any) -> bool:
        # Sorted by stride, each axis must step past all that the faster ones span.
        spanned = array.dtype.itemsize
        for stride, size in sorted(zip(map(abs, array.strides), array.shape, strict=True)):
            if size > 1 and stride < spanned and array.size:
                return False
            spanned += stride * (size - 1)
        return True

    def is_same(self, first: Any, second: Any) -> bool:
        steps = zip(first.shape, first.strides, second.strides, strict=True)
        in_step = all(size == 1 or one == other for size, one, other in steps)
        alike = in_step and first.dtype == second.dtype  # the byte order too
        return alike and self.address(first) == self.address(second)

    def overlap(self, first: Any, second: Any) -> bool:
        if self.address(first)[0] != self.address(second)[0]:
            return False
        effort: Any = 100_000  # steps; NumPy's annotations allow only the two extremes
        try:
            return bool(np.shares_memory(self._outline(first), self._outline(second), effort))
        except np.exceptions.TooHardError:
            return True

    def _outline(self, array: Any) -> NDArray[Any]:
        """A NumPy array with the same addresses, for NumPy's overlap test. It is never read."""
        interface = {
            "data": (self.address(array)[1] + 4096, True),  # moved, since NumPy refuses address 0
            "shape": array.shape,
            "strides": array.strides,
            "typestr": f"|V{array.dtype.itemsize}",
            "version": 3,
        }
        return np.asarray(SimpleNamespace(__array_interface__=interface))
