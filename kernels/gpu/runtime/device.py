"""What the `cuda` and `opencl` devices share: moves that keep the memory order, and copies."""

import contextlib
import functools
import math
from abc import abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from phi.kernels.gpu.runtime.forks import never_freed_in_a_child
from phi.kernels.gpu.runtime.launch import WIDEST_ACCESS, Launch, index_dtype
from phi.kernels.strided import StridedDevice, dense_axes, dense_strides, memory_axes, merged_axes
from phi.registry import ArraySpec, InvalidArgumentError, Layout


class Room(NamedTuple):
    """The most that one block may have."""

    shared_bytes: int
    threads: int


USUAL_ROOM = Room(48 << 10, 1024)
MOST_PLACES = 16  # GPUs or queues for which anything is kept; a program may make queues without end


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

    @abstractmethod
    def ask_flag(self, flag: Any) -> Callable[[], int]:
        """Start to read an array's first 32 bits. The getter waits only for earlier launches."""

    def alignment(self, array: Any) -> int:
        """The widest access, in bytes, that may start at the array's first element."""
        return math.gcd(WIDEST_ACCESS, self.address(array)[1])

    def layout(self, array: Any) -> Layout:
        is_aligned = self.alignment(array) >= array.dtype.alignment
        return super().layout(array) if is_aligned else Layout.STRIDED

    def copy(self, target: Any, source: Any) -> None:
        if target.size:
            read = target if source is None else source
            if not (target.dtype.isnative and read.dtype.isnative):
                raise InvalidArgumentError(
                    "an array on a GPU must have the native byte order; phi.to_device converts it"
                )
            alignment = min(self.alignment(target), self.alignment(read))
            layouts = target.shape, target.strides, read.strides, target.dtype.itemsize
            self.run(_copy_launch(*layouts, alignment, source is None), (target, source))

    def zeros(self, size: int, dtype: str, like: Any) -> Any:
        self.copy(array := self.scratch(size, dtype, like), None)
        return array

    def read_flag(self, flag: Any) -> int:
        return self.ask_flag(flag)()

    @contextlib.contextmanager
    def guarded(self, flag: Any, fault: Callable[[], Exception], is_new: bool) -> Iterator[None]:
        """Wraps the launches that write a result, and raises `fault()` if the flag is set.

        A new result may be written in vain, so the GPU goes on while the host waits for the flag.
        """
        answer: Callable[[], int] = (lambda: 0) if flag is None else self.ask_flag(flag)
        if not is_new and answer():
            raise fault()
        try:
            yield
        finally:
            is_up = answer()
        if is_up:
            raise fault()

    def room(self, array: Any) -> Room:
        """A block's limits on the array's GPU, at most `USUAL_ROOM`."""
        return USUAL_ROOM

    def table_key(self, array: Any) -> Hashable:
        """Equal for the arrays whose launches may share one uploaded copy of a table."""
        return self.place(array)

    def keep_for_replays(self, arrays: object) -> None:
        """Keep these alive if the launches that use them are being recorded, to run again later."""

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
            return self.to_numpy(self.row_major(array))
        strides = dense_strides(array.shape, array.dtype.itemsize, axes)
        result: NDArray[Any] = np.ndarray(array.shape, array.dtype, strides=strides)
        if array.size:
            self.download(array, result.ravel("K").view(np.uint8))
        return result


class Tables:
    """Flat host arrays that a launch reads. They go once to each place that needs them."""

    def __init__(self, device: GpuDevice, *tables: NDArray[Any]) -> None:
        self.device, self.tables = device, tables
        self.uploaded: dict[Hashable, list[Any]] = {}

    def beside(self, array: Any) -> list[Any]:
        device = self.device
        if (found := self.uploaded.get(key := device.table_key(array))) is None:
            found = [device.upload(each, each.shape, each.strides, array) for each in self.tables]
            latest = [*self.uploaded.items(), (key, found)][-MOST_PLACES:]
            never_freed_in_a_child(self).uploaded = dict(latest)
        device.keep_for_replays(found)
        return found


class _CopiedAxis(NamedTuple):
    size: int
    target_stride: int
    source_stride: int


@functools.lru_cache(maxsize=256)
def _copy_launch(
    shape: tuple[int, ...], target_strides: tuple[int, ...], source_strides: tuple[int, ...],
    itemsize: int, alignment: int, clears: bool,
) -> Launch:  # fmt: skip
    """A copy that writes the target in order, between addresses that `alignment` divides."""
    axes = sorted(zip(shape, target_strides, source_strides, strict=True), key=lambda a: abs(a[1]))
    outer = merged_axes([(itemsize, 1, 1), *axes])
    contiguous = outer.pop(0)[0] if outer and outer[0][1:] == (1, 1) else 1  # bytes
    word = math.gcd(alignment, contiguous, *(stride for _, *strides in outer for stride in strides))
    in_words = [(size, *(stride // word for stride in strides)) for size, *strides in outer]
    moving = merged_axes([(contiguous // word, 1, 1), *in_words]) or [(1, 1, 1)]
    words = math.prod(size for size, *_ in moving)
    reach = sum(size * max(map(abs, strides)) for size, *strides in moving)
    return Launch.of(
        "runtime/strided_copy",
        {"WORD_BYTES": word, "RANK": len(moving), "CLEARS": clears},
        threads=words,
        at_once=min(WIDEST_ACCESS // word, 8),
        block_size=256,
        index=index_dtype(words, reach),
        sizes={"words": words, "axes": [_CopiedAxis(*axis) for axis in moving]},
    )
