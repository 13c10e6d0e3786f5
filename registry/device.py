"""What phi needs from a device. Its arrays must have `.shape` and `.dtype`, as NumPy's do."""

import enum
import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from typing import Any

from .plan import ArraySpec


class Layout(enum.Flag):
    """The memory orders in which an array has no gaps.

    An array can be in both, as when it has one channel, or one cell in each channel.
    """

    STRIDED = 0
    ROW_MAJOR = enum.auto()
    CHANNELS_LAST = enum.auto()


class Device(ABC):
    """Subclass it and pass an instance to `register_device`.

    The defaults suit a device with one memory, whose arrays are all row-major and have no views.
    """

    @abstractmethod
    def owns(self, array: object) -> bool:
        """Whether the type of `array` is this device's. It must not import anything."""

    @abstractmethod
    def empty(self, spec: ArraySpec, like: Any) -> Any:
        """A new dense array in the same memory as `like`. Raises MemoryError if it cannot fit."""

    @abstractmethod
    def from_numpy(self, array: Any) -> Any:
        """A NumPy array's values on this device, in the same memory order."""

    @abstractmethod
    def to_numpy(self, array: Any) -> Any:
        """The array's values as a NumPy array, in the same memory order."""

    def allocator(self, spec: ArraySpec) -> Callable[[Any], Any]:
        """`empty` for one spec, as a function of `like`. Override it to do shared work once."""
        return functools.partial(self.empty, spec)

    def why_unavailable(self) -> str | None:
        """None if the device is usable, else what is missing and how to install it."""
        return None

    def place(self, array: Any) -> Hashable:
        """Which of the device's memories holds the array. One call stays in one of them."""
        return None

    def layout(self, array: Any) -> Layout:
        return Layout.ROW_MAJOR

    def is_channels_last(self, array: Any) -> bool:
        """Whether a result that takes its memory order from this array is channels-last."""
        return self.layout(array) == Layout.CHANNELS_LAST

    def fingerprint(self, array: Any) -> Hashable:
        """Equal for two arrays only if their shapes, dtypes, layouts and places are equal."""
        return array.shape, array.dtype

    def copy(self, target: Any, source: Any) -> None:
        """Copy between two layouts of one shape and dtype."""
        target[...] = source

    def is_writable(self, array: Any) -> bool:
        """Whether the array can be written, and no two of its elements share memory."""
        return True

    def is_same(self, first: Any, second: Any) -> bool:
        """Whether two arrays of one shape and dtype are views of the very same elements."""
        return first is second

    def overlap(self, first: Any, second: Any) -> bool:
        return first is second
