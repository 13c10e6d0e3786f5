"""The device, and its arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from phi.registry import ArraySpec, Device, register_device


class XpuArray:
    """A row-major array in the accelerator's `memory`, for which a NumPy array stands in."""

    def __init__(self, memory: NDArray[Any]) -> None:
        self.memory, self.shape, self.dtype = memory, memory.shape, memory.dtype

    def __repr__(self) -> str:
        return f"XpuArray({self.memory!r})"


class Xpu(Device):
    def owns(self, array: object) -> bool:
        return isinstance(array, XpuArray)

    def empty(self, spec: ArraySpec, like: XpuArray) -> XpuArray:
        return XpuArray(np.empty(spec.shape, spec.dtype))

    def from_numpy(self, array: NDArray[Any]) -> XpuArray:
        return XpuArray(np.array(array, array.dtype.name, order="C"))

    def to_numpy(self, array: XpuArray) -> NDArray[Any]:
        return array.memory.copy()

    def copy(self, target: XpuArray, source: XpuArray) -> None:
        target.memory[...] = source.memory


register_device("xpu", Xpu())
