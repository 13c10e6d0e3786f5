"""Reuses a queue's buffers, since to allocate one can take a driver longer than a kernel runs."""

import bisect
import gc
import sys
import threading
import time
import warnings
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from phi.kernels.gpu.runtime.forks import never_freed_in_a_child

T = TypeVar("T")

# A pool holds at most PEAKS_KEPT times its peak use, plus BYTES_KEPT.
PEAKS_KEPT, BYTES_KEPT = 2, 64 << 20
IDLE_SECONDS = 10.0  # a buffer that was not needed for so long goes back to the driver
# A buffer's size is rounded up, keeping its LEADING_BITS, to at least about LEAST_BYTES.
LEADING_BITS, LEAST_BYTES = 5, 256

_pools: weakref.WeakValueDictionary[int, "Pool"] = weakref.WeakValueDictionary()
_next_sweep = 0.0
_adding = threading.Lock()


@dataclass
class _Shelf:
    """The buffers of one size, in a PyOpenCL pool of their own, since that frees all or nothing."""

    size: int
    buffers: Any
    last_used: float = 0
    unneeded: int = 0  # the fewest that were free at once, since the last sweep


class Pool:
    """An allocator for PyOpenCL's arrays. It reuses buffers at once, so needs an in-order queue."""

    def __init__(self, context: Any, largest: int) -> None:
        self._context, self._largest = context, largest
        self._shelves: list[_Shelf] = []  # by size. Other threads read it, so it is only replaced.
        self._served: dict[int, _Shelf] = {}  # the shelf last used for a size, to spare a search
        self._peak, self._holds = 0, True
        _pools[id(self)] = never_freed_in_a_child(self)

    def __call__(self, size: int) -> Any:
        if (now := time.monotonic()) > _next_sweep:
            _sweep(now)
        shelf = self._served.get(size)
        if shelf is None or not shelf.buffers.held_blocks:
            rounded = size | (1 << max(size.bit_length() - LEADING_BITS, 0)) - 1
            if not self._holds or size <= self._largest < rounded:
                cl = sys.modules["pyopencl"]
                return cl.Buffer(self._context, cl.mem_flags.READ_WRITE, max(size, 1))
            shelf = self._served[size] = self._shelf_for(max(rounded, LEAST_BYTES - 1))
        buffer = shelf.buffers.allocate(shelf.size)
        shelf.last_used = now
        if shelf.unneeded:
            shelf.unneeded = min(shelf.unneeded, shelf.buffers.held_blocks)
        return buffer

    @property
    def managed_bytes(self) -> int:
        """In use or free. This name and the next three are those of PyOpenCL's own pool."""
        return sum(shelf.buffers.managed_bytes for shelf in self._shelves)

    @property
    def active_bytes(self) -> int:
        return sum(shelf.buffers.active_bytes for shelf in self._shelves)

    def free_held(self) -> None:
        for shelf in self._shelves:
            shelf.buffers.free_held()

    def stop_holding(self) -> None:
        self._holds = False
        for shelf in self._shelves:
            shelf.buffers.stop_holding()

    def free_idle(self, now: float) -> None:
        self._served.clear()
        for shelf in self._shelves:
            if shelf.unneeded or now - shelf.last_used > IDLE_SECONDS:
                shelf.buffers.free_held()
            shelf.unneeded = shelf.buffers.held_blocks

    def _shelf_for(self, size: int) -> _Shelf:
        """A shelf with a free buffer of up to twice the size, or else the shelf of this size."""
        shelves = self._shelves
        first = at = bisect.bisect_left(shelves, size, key=_size_of)
        while at < len(shelves) and (shelf := shelves[at]).size <= 2 * size:
            if shelf.buffers.held_blocks:
                return shelf
            at += 1
        self._make_room(size)
        return shelves[first] if at > first and shelves[first].size == size else self._add(size)

    def _make_room(self, size: int) -> None:
        self._peak = max(self._peak, self.active_bytes + size)
        excess = self.managed_bytes + size - (PEAKS_KEPT * self._peak + BYTES_KEPT)
        for shelf in sorted(self._shelves, key=lambda shelf: shelf.last_used) if excess > 0 else ():
            excess -= shelf.buffers.held_blocks * shelf.size
            shelf.buffers.free_held()
            if excess <= 0:
                break

    def _add(self, size: int) -> _Shelf:
        tools = sys.modules["pyopencl.tools"]
        with _adding, warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # that the pool cannot see memory run out
            # The immediate allocator queues a command, which crashes NVIDIA's on a held-up queue.
            shelf = _Shelf(size, tools.MemoryPool(tools.DeferredAllocator(self._context)))
            self._shelves = sorted([*self._shelves, shelf], key=_size_of)
        return shelf


def _size_of(shelf: _Shelf) -> int:
    return shelf.size


def _all_pools() -> list[Pool]:
    return [pool for reference in _pools.valuerefs() if (pool := reference())]


def _sweep(now: float) -> None:
    """Frees idle buffers in every pool, since the pool of an unused queue is never called."""
    global _next_sweep
    _next_sweep = now + IDLE_SECONDS
    for pool in _all_pools():
        pool.free_idle(now)


def with_room_made(queue: Any, action: Callable[..., T], *arguments: Any, **named: Any) -> T:
    """Tries again, with all free buffers given back, if memory runs out.

    A driver may find that out only when a buffer is first used, so this is also for commands.
    """
    cl = sys.modules["pyopencl"]
    try:
        return action(*arguments, **named)
    except cl.Error as error:
        if not _is_shortage(error):
            raise
    gc.collect()
    for pool in _all_pools():
        pool.free_held()
    queue.finish()  # the driver keeps a buffer while a command needs it
    try:
        return action(*arguments, **named)
    except cl.Error as error:
        if not _is_shortage(error):
            raise
        message = f"{queue.device.name} has run out of memory or of another resource: {error}"
        raise MemoryError(message) from None


def _is_shortage(error: Any) -> bool:
    codes = sys.modules["pyopencl"].status_code
    shortages = codes.MEM_OBJECT_ALLOCATION_FAILURE, codes.OUT_OF_RESOURCES
    return error.code in (*shortages, codes.OUT_OF_HOST_MEMORY)
