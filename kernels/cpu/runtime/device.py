"""NumPy arrays as a device."""

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phi.kernels.cpu.runtime.threads import BYTES_PER_SHARE, share_out_python
from phi.kernels.strided import StridedDevice, strides_of
from phi.plans.dtypes import numpy_dtype
from phi.registry import ArraySpec, register_device


class Cpu(StridedDevice):
    def owns(self, array: object) -> bool:
        return isinstance(array, np.ndarray) and not hasattr(type(array), "mask")

    def allocator(self, spec: ArraySpec) -> Callable[[Any], NDArray[Any]]:
        dtype = numpy_dtype(spec.dtype)
        strides = strides_of(spec, dtype.itemsize)
        shape, empty = spec.shape, np.empty
        if spec.channels_last or not spec.size:
            return lambda like: np.ndarray(shape, dtype, None, 0, strides)
        return lambda like: empty(shape, dtype)

    def from_numpy(self, array: NDArray[Any]) -> NDArray[Any]:
        return array

    def to_numpy(self, array: NDArray[Any]) -> NDArray[Any]:
        return array

    def fingerprint(self, array: NDArray[Any]) -> Hashable:
        return array.shape, array.strides, array.dtype, array.flags.aligned

    def address(self, array: NDArray[Any]) -> tuple[Hashable, int]:
        return None, array.ctypes.data

    def view(self, array: Any, shape: tuple[int, ...], strides: tuple[int, ...]) -> Any:
        return np.lib.stride_tricks.as_strided(array, shape, strides)

    def copy(self, target: NDArray[Any], source: NDArray[Any] | None) -> None:
        if source is None:
            source = np.broadcast_to(np.zeros((), target.dtype), target.shape)
        if target.nbytes < BYTES_PER_SHARE:
            target[...] = source
            return
        # Threads split the axis that spans the most memory.
        axis = np.argmax(np.abs(target.strides) * (np.array(target.shape) - 1))
        into, given = (np.moveaxis(np.asarray(array), axis, 0) for array in (target, source))
        cost = 2 * target.nbytes
        share_out_python(lambda a, b: np.copyto(into[a:b], given[a:b]), len(into), cost)

    def is_writable(self, array: NDArray[Any]) -> bool:
        return array.flags.writeable and super().is_writable(array)

    def overlap(self, first: NDArray[Any], second: NDArray[Any]) -> bool:
        return np.may_share_memory(first, second) and super().overlap(first, second)


CPU = Cpu()
register_device("cpu", CPU)
