"""What the `cuda` and `opencl` devices share: moves that keep the memory order, and copies."""

import functools
import math
from abc import abstractmethod
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phi.kernels.gpu.launch import Divisor, Launch, index_dtype
from phi.kernels.strided import StridedDevice, dense_axes, dense_strides, memory_axes
from phi.registry import ArraySpec, InvalidArgumentError


class GpuDevice(StridedDevice):
    """A device that runs launches."""

    @abstractmethod
    def run(self, launch: Launch, arrays: Sequence[Any], skips: Sequence[int] = ()) -> None:
        """Start the kernel on the dense `arrays`; None is an argument that it does not use.

        The first few begin `skips` elements in. The launch goes to the first one's GPU or queue.
        """

    @abstractmethod
    def upload(
        self,
        block: NDArray[Any],
        shape: tuple[int, ...],
        strides: tuple[int, ...],
        like: Any = None,
    ) -> Any:
        """A flat host array, as an array of this shape and these strides on the device."""

    @abstractmethod
    def download(self, array: Any, block: NDArray[Any]) -> None:
        """Copy a dense array into these bytes on the host, and wait for it."""

    def copy(self, target: Any, source: Any) -> None:
        if not target.size:
            return
        # The widest word that divides an element, every stride and both addresses.
        word = math.gcd(8, target.dtype.itemsize, *target.strides, *source.strides)
        word = math.gcd(word, self.address(target)[1], self.address(source)[1])
        axes = [(target.dtype.itemsize // word, word, word)]
        axes += zip(target.shape, target.strides, source.strides, strict=True)
        self.run(_copy_launch(tuple(axes), word), (source, target))

    def table_key(self, array: Any) -> Hashable:
        """Equal for the arrays whose launches may share one uploaded copy of a table."""
        return self.place(array)

    def scratch(self, size: int, dtype: str, like: Any) -> Any:
        return self.empty(ArraySpec((size,), dtype), like)

    def from_numpy(self, array: NDArray[Any]) -> Any:
        if array.dtype.hasobject:
            raise InvalidArgumentError(f"a GPU holds numbers only, got dtype {array.dtype}")
        axes = dense_axes(array) or memory_axes(array.ndim, False)
        native = array.dtype if array.dtype.isnative else array.dtype.newbyteorder()
        block = np.asarray(array.transpose(axes), native, order="C").reshape(-1)
        return self.upload(block, array.shape, dense_strides(array.shape, native.itemsize, axes))

    def to_numpy(self, array: Any) -> NDArray[Any]:
        if (axes := dense_axes(array)) is None:
            dense = self.empty(ArraySpec(array.shape, array.dtype.name), array)
            self.copy(dense, array)
            return self.to_numpy(dense)
        strides = dense_strides(array.shape, array.dtype.itemsize, axes)
        result: NDArray[Any] = np.ndarray(array.shape, array.dtype, strides=strides)
        if array.size:
            self.download(array, result.ravel("K").view(np.uint8))
        return result


@functools.lru_cache(maxsize=256)
def _copy_launch(axes: tuple[tuple[int, int, int], ...], word: int) -> Launch:
    """A copy over these (size, target stride, source stride), with the target written in order."""
    moving = sorted((axis for axis in axes if axis[0] > 1), key=lambda axis: abs(axis[1]))
    words = math.prod(size for size, _, _ in moving)
    sizes: list[int | Divisor] = [words]
    for size, target_stride, source_stride in moving or axes[:1]:
        sizes += Divisor(size), target_stride // word, source_stride // word
    reach = sum(size * max(map(abs, strides)) // word for size, *strides in moving)
    return Launch.of(
        "strided_copy",
        [],
        {"WORD_BYTES": word, "RANK": max(len(moving), 1)},
        threads=words,
        block_size=256,
        index=index_dtype(words, reach),
        sizes=sizes,
    )
