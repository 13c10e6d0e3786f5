"""PyOpenCL arrays as a device: kernels run on the array's own queue, after its events."""

import collections
import functools
import math
import os
import sys
import threading
import time
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from phi.kernels.gpu.runtime.device import MOST_PLACES, GpuDevice, Room
from phi.kernels.gpu.runtime.forks import ForkWatch, never_freed_in_a_child
from phi.kernels.gpu.runtime.launch import WIDEST_ACCESS, Launch
from phi.kernels.gpu.runtime.opencl_memory import Pool, with_room_made
from phi.kernels.gpu.runtime.opencl_programs import fit, room_of, why_unfit
from phi.kernels.gpu.runtime.pyopencl_internals import new_array
from phi.kernels.strided import strides_of
from phi.plans.dtypes import numpy_dtype
from phi.registry import ArraySpec, InvalidArgumentError, UnavailableError, register_device
from phi.registry.interrupts import uninterrupted

ANSWER_SECONDS = 3.0  # a driver that is alive runs an empty command within so long
GET_A_DRIVER = "install your GPU's driver, or for the CPU, PoCL (Debian: pocl-opencl-icd)"

_forks = ForkWatch("OpenCL", "pyopencl")
_starting = threading.Lock()
_launching = threading.Lock()  # a Kernel object holds its arguments, so it is not thread-safe
# Launches under way, each with the buffers that it borrowed from another queue's pool.
_borrowed: collections.deque[tuple[Any, list[Any]]] = never_freed_in_a_child(collections.deque())


def _default_queue() -> Any:
    """The queue of the arrays that `to_device` makes."""
    _forks.check()
    with _starting:
        return _start()


@never_freed_in_a_child
@functools.cache
@uninterrupted()
def _start() -> Any:
    try:
        import pyopencl as cl
    except ImportError as error:
        message = f"PyOpenCL cannot be imported ({error}); install the extra opencl"
        raise UnavailableError(message) from None
    try:
        platforms = cl.get_platforms()
        _forks.is_started = True
        devices = [device for platform in platforms for device in platform.get_devices()]
        if not devices:
            names = ", ".join(platform.name for platform in platforms)
            raise UnavailableError(f"OpenCL has no device (drivers: {names}); {GET_A_DRIVER}")
        return cl.CommandQueue(_chosen_context(devices))
    except cl.Error as error:
        advice = f"perhaps {_forks.reason}" if _forks.is_in_doubt else GET_A_DRIVER
        raise UnavailableError(f"no OpenCL device answers ({error}); {advice}") from None


def _chosen_context(devices: list[Any]) -> Any:
    cl = sys.modules["pyopencl"]
    if (choice := os.environ.get("PYOPENCL_CTX")) is None:
        return cl.Context(
            [max(devices, key=lambda d: (not why_unfit(d), bool(d.type & cl.device_type.GPU)))]
        )
    try:
        return cl.create_some_context(interactive=False)
    except (cl.Error, RuntimeError, ValueError) as error:
        names = ", ".join(device.name for device in devices)
        message = f"PYOPENCL_CTX={choice} gives no device ({error}); there are: {names}"
        raise UnavailableError(message) from None


class _Line(NamedTuple):
    """Cached facts about a queue, since asking the driver would slow every launch."""

    context: Any
    device: Any
    capacity: int  # bytes
    pool: Pool | None  # None unless the queue keeps order


@never_freed_in_a_child
@functools.lru_cache(maxsize=MOST_PLACES)
@uninterrupted()
def _line_of(queue: Any) -> _Line:
    import pyopencl as cl
    import pyopencl.array  # for new_array
    import pyopencl.tools  # for Pool

    context, device = queue.context, queue.device
    _forks.settle(lambda: _answers(context, device))
    if reason := why_unfit(device):
        raise UnavailableError(f"{reason}; update its driver, or choose another device")
    is_unordered = queue.properties & cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
    pool = None if is_unordered else Pool(context, device.max_mem_alloc_size)
    return _Line(context, device, device.global_mem_size, pool)


def _answers(context: Any, device: Any) -> bool:
    """After a fork, some drivers refuse a command, and others never run it."""
    cl, deadline = sys.modules["pyopencl"], time.monotonic() + ANSWER_SECONDS
    try:
        done = cl.enqueue_marker(queue := cl.CommandQueue(context, device))
        queue.flush()
    except cl.Error:
        return False
    while done.command_execution_status > 0 and time.monotonic() < deadline:
        time.sleep(0.001)
    return bool(done.command_execution_status == 0)


@functools.cache
def _why_unavailable() -> str | None:
    try:
        _line_of(_default_queue())
    except UnavailableError as error:
        return str(error)
    return None


def _queue_of(array: Any) -> Any:
    _forks.check()
    if array.queue is None:
        raise InvalidArgumentError("a PyOpenCL array must have a queue; pass a.with_queue(queue)")
    return array.queue


def _host_address(memory: Any) -> int:
    """The address of memory that the host lent, which may be unaligned; 0 for the driver's own."""
    cl = sys.modules["pyopencl"]
    if not isinstance(memory, cl.MemoryObject):
        return getattr(memory, "svm_ptr", 0)
    _forks.check()
    is_lent = memory.flags & cl.mem_flags.USE_HOST_PTR
    return memory.get_host_array((1,), np.uint8).ctypes.data if is_lent else 0


def _give_back() -> None:
    """Frees what finished launches borrowed, up to one still running, which goes to the back."""
    while _borrowed and _borrowed[0][0].command_execution_status <= 0:
        _borrowed.popleft()
    _borrowed.rotate(-1)


def _guards_a_copy(event: Any) -> bool:
    """Whether it keeps host memory alive for a running copy. Dropping such an event blocks."""
    is_guard = isinstance(event, sys.modules["pyopencl"].NannyEvent)
    return is_guard and event.command_execution_status > 0


@never_freed_in_a_child
@functools.lru_cache(maxsize=64)
def _pinned_word(context: Any, device: Any, thread: int) -> Any:
    """Pinned memory for a flag. A copy into ordinary memory would stall the queue far longer."""
    import pyopencl as cl

    buffer = cl.Buffer(context, cl.mem_flags.READ_WRITE | cl.mem_flags.ALLOC_HOST_PTR, 4)
    access = cl.map_flags.READ | cl.map_flags.WRITE
    return cl.enqueue_map_buffer(cl.CommandQueue(context, device), buffer, access, 0, 1, "i4")[0]


def _flush_others(queue: Any, events: Sequence[Any]) -> None:
    """A command may wait for another queue's event only once that queue has been flushed."""
    for other in {event.command_queue for event in events} - {queue, None}:
        other.flush()


def _start_download(array: Any, block: NDArray[Any]) -> Any:
    queue, copy = _queue_of(array), sys.modules["pyopencl"].enqueue_copy
    _line_of(queue)  # which refuses a device that cannot be used
    _flush_others(queue, array.events)
    source = {"src": array.base_data, "src_offset": array.offset, "wait_for": array.events}
    copied = with_room_made(queue, copy, queue, block, is_blocking=False, **source)
    queue.flush()
    return copied


class OpenCl(GpuDevice):
    def owns(self, array: object) -> bool:
        return isinstance(array, getattr(sys.modules.get("pyopencl.array"), "Array", ()))

    def why_unavailable(self) -> str | None:
        return _forks.reason if _forks.is_lost else _why_unavailable()

    def place(self, array: Any) -> Hashable:
        return f"OpenCL context {_queue_of(array).context.int_ptr:#x}"

    def room(self, array: Any) -> Room:
        return room_of(*_line_of(_queue_of(array))[:2])

    def table_key(self, array: Any) -> Hashable:
        queue: Hashable = array.queue  # shared tables would make the queues wait for each other
        return queue

    def address(self, array: Any) -> tuple[Hashable, int]:
        memory = array.base_data
        if start := _host_address(memory):
            return None, start + array.offset
        if parent := getattr(memory, "associated_memobject", None):  # of a sub-buffer
            return parent.int_ptr, memory.offset + array.offset
        return memory and memory.int_ptr, array.offset

    def alignment(self, array: Any) -> int:
        # Address and offset count separately: a GPU may work on an aligned copy of host memory.
        return math.gcd(WIDEST_ACCESS, _host_address(array.base_data), array.offset)

    def is_writable(self, array: Any) -> bool:
        read_only = sys.modules["pyopencl"].mem_flags.READ_ONLY
        return super().is_writable(array) and not getattr(array.base_data, "flags", 0) & read_only

    def view(self, array: Any, shape: tuple[int, ...], strides: tuple[int, ...]) -> Any:
        shared = {"data": array.base_data, "offset": array.offset, "events": array.events}
        kind = sys.modules["pyopencl.array"].Array
        return kind(
            array.queue, shape, array.dtype, allocator=array.allocator, strides=strides, **shared
        )

    def fingerprint(self, array: Any) -> Hashable:
        context, dtype = array.queue and array.context.int_ptr, array.dtype
        is_aligned = (_host_address(array.base_data) | array.offset) % dtype.alignment == 0
        return array.shape, array.strides, dtype, context, is_aligned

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
            return with_room_made(queue, new_array, queue, context, shape, dtype, strides, pool)
        except sys.modules["pyopencl"].Error as error:
            raise MemoryError(
                f"no room for a {dtype} array of shape {shape}: {device.name} promises only "
                f"{device.max_mem_alloc_size} bytes in one buffer ({error})"
            ) from None

    def upload(
        self,
        block: NDArray[Any],
        shape: tuple[int, ...],
        strides: tuple[int, ...],
        like: Any = None,
    ) -> Any:
        queue = _default_queue() if like is None else _queue_of(like)
        cl, host = sys.modules["pyopencl"], block.view(np.uint8)
        if like is not None:  # a small table: filled as it is made, with no wait for the queue
            flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
            data = with_room_made(queue, cl.Buffer, like.context, flags, hostbuf=host)
            return cl.array.Array(queue, shape, block.dtype, data=data, strides=strides)
        array = self._new(shape, block.dtype, strides, None)
        if block.size:
            with_room_made(queue, cl.enqueue_copy, queue, array.base_data, host)
        return array

    def download(self, array: Any, block: NDArray[Any]) -> None:
        _start_download(array, block).wait()

    def ask_flag(self, flag: Any) -> Callable[[], int]:
        word = _pinned_word(*_line_of(flag.queue)[:2], threading.get_ident())
        copied = _start_download(flag, word)

        def answer() -> int:
            copied.wait()
            return int(word[0])

        return answer

    def run(self, launch: Launch, arrays: Sequence[Any], skips: Sequence[int] = ()) -> None:
        queue, given = _queue_of(arrays[0]), [array for array in arrays if array is not None]
        arguments: list[Any] = []
        for array in arrays:
            arguments += (None, 0) if array is None else (array.base_data, array.offset)
        for position, skip in enumerate(skips):
            if arrays[position] is not None:
                arguments[2 * position + 1] += skip * arrays[position].dtype.itemsize
        starts = [_host_address(array.base_data) for array in given]
        aligned = math.gcd(WIDEST_ACCESS, *starts, *arguments[1::2]) == WIDEST_ACCESS
        context, device, _, pool = _line_of(queue)
        if (fitted := launch.loaded.get(key := (context, device, aligned))) is None:
            fitted = launch.loaded[key] = fit(never_freed_in_a_child(launch), *key, len(arrays))
        kernel, grid, sizes = fitted
        with _launching:
            # By identity, since PyOpenCL is slow to hash and compare events.
            earlier = [*{id(event): event for array in given for event in array.events}.values()]
            guards = set(filter(_guards_a_copy, earlier))
            if pool is not None:  # the queue keeps order, and a needless wait costs the driver time
                earlier = [event for event in earlier if event.command_queue != queue]
            if earlier:
                _flush_others(queue, earlier)
            done = with_room_made(queue, kernel, queue, *grid, *arguments, sizes, wait_for=earlier)
            if _borrowed:
                _give_back()
            if foreign := [each.base_data for each in given if each.allocator not in (None, pool)]:
                _borrowed.append((done, foreign))
            # The inputs get the event too, so that a later write waits for this read. It replaces
            # their earlier events, which it follows: `add_event` blocks once there are a dozen.
            for array in given:
                array.events[:] = [*guards.intersection(array.events), done] if guards else [done]
        queue.flush()  # a driver need not start any work until then


OPENCL = OpenCl()
register_device("opencl", OPENCL)
