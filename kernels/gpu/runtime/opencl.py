"""PyOpenCL arrays as a device: kernels run on the array's own queue, after its events."""

import collections
import functools
import itertools
import math
import os
import sys
import threading
import warnings
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from phi.kernels.gpu.runtime.device import USUAL_ROOM, GpuDevice, Room
from phi.kernels.gpu.runtime.launch import WIDEST_ACCESS, Launch
from phi.kernels.gpu.runtime.pyopencl_internals import new_array
from phi.kernels.gpu.runtime.sources import Program
from phi.kernels.strided import strides_of
from phi.plans.dtypes import numpy_dtype
from phi.registry import ArraySpec, InvalidArgumentError, UnimplementedError, register_device

SPARE_BYTES = 64  # of shared memory, of which a driver may take a few for itself

_starting = threading.Lock()
_launching = threading.Lock()  # a Kernel object holds its arguments, so it is not thread-safe
# Launches under way, each with the buffers that it borrowed from another queue's pool.
_borrowed: collections.deque[tuple[Any, list[Any]]] = collections.deque()


def _default_queue() -> Any:
    """The queue of the arrays that `to_device` makes."""
    with _starting:
        return _start()


@functools.cache
def _start() -> Any:
    import pyopencl as cl

    if "PYOPENCL_CTX" in os.environ:
        return cl.CommandQueue(cl.create_some_context(interactive=False))
    devices = [device for platform in cl.get_platforms() for device in platform.get_devices()]
    best = max(devices, key=lambda device: bool(device.type & cl.device_type.GPU))
    return cl.CommandQueue(cl.Context([best]))


class _Line(NamedTuple):
    """What phi knows of a queue, since to ask the driver costs time on every launch."""

    context: Any
    device: Any
    capacity: int  # bytes
    pool: Any  # None unless the queue keeps order, since a pool reuses freed memory at once


@functools.lru_cache(maxsize=16)
def _line_of(queue: Any) -> _Line:
    import pyopencl as cl
    import pyopencl.array  # for new_array
    from pyopencl.tools import DeferredAllocator, MemoryPool

    pool = None
    if not queue.properties & cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE:
        # The immediate allocator queues a command, which crashes NVIDIA's on a held-up queue.
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # that the pool cannot see memory run out
            pool = MemoryPool(DeferredAllocator(queue.context))
    return _Line(queue.context, queue.device, queue.device.global_mem_size, pool)


@functools.cache
def _why_unavailable() -> str | None:
    try:
        import pyopencl as cl
    except ImportError as error:
        return f"PyOpenCL cannot be imported ({error}); install the extra opencl"
    try:
        _default_queue()
    except (cl.Error, RuntimeError, ValueError) as error:
        return (
            f"no OpenCL device answers ({error}); install your GPU's driver, "
            "or for the CPU, PoCL (Debian: pocl-opencl-icd)"
        )
    return None


def _build(context: Any, device: Any, source: str, options: list[str]) -> Any:
    import pyopencl as cl

    with _starting, warnings.catch_warnings():
        warnings.simplefilter("ignore", cl.CompilerWarning)  # NVIDIA's driver always has a remark
        return cl.Program(context, source).build(options, [device])


@functools.lru_cache(maxsize=1024)
def _load(program: Program, context: Any, device: Any, aligned: bool, arrays: int) -> Any:
    import pyopencl as cl

    doubles = {("FLOAT_BYTES", 8), ("REAL_BYTES", 8), ("WIDE_INTEGER", "double")}
    if doubles & set(program.constants) and not device.double_fp_config:
        raise UnimplementedError(f"{device.name} has no float64. Devices that can run it: cpu")
    options = ["-cl-std=CL1.2", "-w", *program.options(aligned)]
    if device.single_fp_config & cl.device_fp_config.CORRECTLY_ROUNDED_DIVIDE_SQRT:
        options.append("-cl-fp32-correctly-rounded-divide-sqrt")
    kernel = cl.Kernel(_build(context, device, program.source("opencl"), options), program.name)
    kernel.set_scalar_arg_dtypes([None, np.int64] * arrays + [None])
    return kernel


@functools.lru_cache(maxsize=16)
def _room_of(context: Any, device: Any) -> Room:
    shared = device.local_mem_size
    if shared != USUAL_ROOM.shared_bytes or not _can_fill(context, device):
        shared -= SPARE_BYTES
    return Room(*map(min, USUAL_ROOM, (shared, device.max_work_group_size)))


def _can_fill(context: Any, device: Any) -> bool:
    """Whether a kernel may have all the shared memory. Then 4096 cells are one tile."""
    import pyopencl as cl

    source = f"""__kernel void fill(__global int* word, int at) {{
        __local volatile int words[{device.local_mem_size // 4}];
        words[at] = 1, *word = words[2 * at];
    }}"""
    try:
        kernel = cl.Kernel(_build(context, device, source, []), "fill")
        word = cl.Buffer(context, cl.mem_flags.READ_WRITE, 4)
        kernel(cl.CommandQueue(context, device), (1,), (1,), word, np.int32(0)).wait()
    except cl.Error:
        return False
    return True


def _queue_of(array: Any) -> Any:
    if array.queue is None:
        raise InvalidArgumentError("a PyOpenCL array must have a queue; pass a.with_queue(queue)")
    return array.queue


def _give_back() -> None:
    """It stops at a launch that is under way, and starts after that one the next time."""
    while _borrowed and _borrowed[0][0].command_execution_status <= 0:
        _borrowed.popleft()
    _borrowed.rotate(-1)


def _guards_a_copy(event: Any) -> bool:
    """Such an event keeps host memory alive, so to drop it would be to wait for it."""
    is_guard = isinstance(event, sys.modules["pyopencl"].NannyEvent)
    return is_guard and event.command_execution_status > 0


@functools.lru_cache(maxsize=64)
def _pinned_word(context: Any, device: Any, thread: int) -> Any:
    """A copy into ordinary memory would hold the queue up for far longer."""
    import pyopencl as cl

    buffer = cl.Buffer(context, cl.mem_flags.READ_WRITE | cl.mem_flags.ALLOC_HOST_PTR, 4)
    access = cl.map_flags.READ | cl.map_flags.WRITE
    return cl.enqueue_map_buffer(cl.CommandQueue(context, device), buffer, access, 0, 1, "i4")[0]


def _start_download(array: Any, block: NDArray[Any]) -> Any:
    source = {"src": array.base_data, "src_offset": array.offset, "wait_for": array.events}
    return sys.modules["pyopencl"].enqueue_copy(
        _queue_of(array), block, is_blocking=False, **source
    )


class OpenCl(GpuDevice):
    def owns(self, array: object) -> bool:
        return isinstance(array, getattr(sys.modules.get("pyopencl.array"), "Array", ()))

    def why_unavailable(self) -> str | None:
        return _why_unavailable()

    def place(self, array: Any) -> Hashable:
        return f"OpenCL context {_queue_of(array).context.int_ptr:#x}"

    def room(self, array: Any) -> Room:
        return _room_of(*_line_of(_queue_of(array))[:2])

    def table_key(self, array: Any) -> Hashable:
        queue: Hashable = array.queue  # shared tables would make the queues wait for each other
        return queue

    def address(self, array: Any) -> tuple[Hashable, int]:
        memory = array.base_data
        if hasattr(memory, "svm_ptr"):
            return None, memory.svm_ptr + array.offset
        return memory and memory.int_ptr, array.offset

    def view(self, array: Any, shape: tuple[int, ...], strides: tuple[int, ...]) -> Any:
        shared = {"data": array.base_data, "offset": array.offset, "events": array.events}
        kind = sys.modules["pyopencl.array"].Array
        return kind(
            array.queue, shape, array.dtype, allocator=array.allocator, strides=strides, **shared
        )

    def fingerprint(self, array: Any) -> Hashable:
        context = array.queue and array.context.int_ptr
        return (
            array.shape,
            array.strides,
            array.dtype,
            context,
            array.offset % array.dtype.alignment,
        )

    def allocator(self, spec: ArraySpec) -> Callable[[Any], Any]:
        dtype = numpy_dtype(spec.dtype)
        strides = strides_of(spec, dtype.itemsize)
        return lambda like: self._new(spec.shape, dtype, strides, like)

    def _new(self, shape: tuple[int, ...], dtype: Any, strides: tuple[int, ...], like: Any) -> Any:
        queue = _default_queue() if like is None else _queue_of(like)
        context, device, capacity, pool = _line_of(queue)
        if math.prod(shape) * dtype.itemsize > capacity:
            raise MemoryError(f"{device.name} cannot hold a {dtype} array of shape {shape}")
        try:
            return new_array(queue, context, shape, dtype, strides, pool)
        except sys.modules["pyopencl"].Error as error:
            raise MemoryError(f"no room for a {dtype} array of shape {shape}: {error}") from None

    def upload(
        self,
        block: NDArray[Any],
        shape: tuple[int, ...],
        strides: tuple[int, ...],
        like: Any = None,
    ) -> Any:
        import pyopencl as cl
        from pyopencl.array import Array

        if like is not None:  # a small table: filled as it is made, with no wait for the queue
            flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
            data = cl.Buffer(like.context, flags, hostbuf=block.view(np.uint8))
            return Array(like.queue, shape, block.dtype, data=data, strides=strides)
        array = self._new(shape, block.dtype, strides, None)
        if block.size:
            cl.enqueue_copy(array.queue, array.base_data, block.view(np.uint8))
        return array

    def download(self, array: Any, block: NDArray[Any]) -> None:
        _start_download(array, block).wait()

    def ask_flag(self, flag: Any) -> Callable[[], int]:
        word = _pinned_word(*_line_of(flag.queue)[:2], threading.get_ident())
        copied = _start_download(flag, word)

        def answer() -> int:
            flag.queue.flush()  # or the driver may hold the later launches back
            copied.wait()
            return int(word[0])

        return answer

    def run(self, launch: Launch, arrays: Sequence[Any], skips: Sequence[int] = ()) -> None:
        queue, given = _queue_of(arrays[0]), [array for array in arrays if array is not None]
        arguments: list[Any] = []
        for array, skip in zip(arrays, itertools.chain(skips, itertools.repeat(0)), strict=False):
            if array is None:
                arguments += None, 0
            else:
                arguments += array.base_data, array.offset + skip * array.dtype.itemsize
        aligned = not any(offset % WIDEST_ACCESS for offset in arguments[1::2])
        context, device, _, pool = _line_of(queue)
        if (kernel := launch.loaded.get(key := (context, device, aligned))) is None:
            kernel = launch.loaded[key] = _load(launch.program, *key, len(arrays))
        grid = (launch.blocks * launch.block_size,), (launch.block_size,)
        with _launching:
            earlier = list({event for array in given for event in array.events})
            guards = set(filter(_guards_a_copy, earlier))
            if pool is not None:  # the queue keeps order, and a needless wait costs the driver time
                earlier = [event for event in earlier if event.command_queue != queue]
            done = kernel(queue, *grid, *arguments, launch.sizes, wait_for=earlier)
            _give_back()
            if foreign := [each.base_data for each in given if each.allocator not in (None, pool)]:
                _borrowed.append((done, foreign))
            # The inputs too, so that a later write to one waits for this read. `done` follows their
            # earlier events, and `add_event` would block the host once there were a dozen.
            for array in given:
                array.events[:] = [*guards.intersection(array.events), done] if guards else [done]


OPENCL = OpenCl()
register_device("opencl", OPENCL)
