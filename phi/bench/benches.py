"""Random arrays and a clock, for each kind of device."""

import itertools
import math
import platform
import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import phi
from phi.arrays import usable_device
from phi.plans.dtypes import numpy_dtype
from phi.registry import ArraySpec
from phi.registry.lookup import get_device

Action = Callable[[], object]

SLOW = 0.1  # seconds; a call that takes longer is timed only thrice
RANDOM_PERIOD = 1_000_003


class Bench:
    """Times by the wall clock, which suits a device whose calls return when they are done."""

    is_gpu = False

    def __init__(self, device: str, repeats: int) -> None:
        self.device, self.repeats = device, repeats
        self.rng = np.random.default_rng(0)

    def describe(self) -> str:
        if self.device != "cpu":
            return self.device
        return f"{platform.machine()} CPU, {phi.get_num_threads()} threads"

    def put(self, array: Any) -> Any:
        return phi.to_device(array, self.device)

    def noise(self, size: int, dtype: str) -> Any:
        period = self.rng.standard_normal(RANDOM_PERIOD).astype(numpy_dtype(dtype))
        return np.resize(period, size)

    def random(
        self, shape: tuple[int, ...], dtype: str, channels_last: bool = False, offset: int = 0
    ) -> Any:
        flat = self.noise(math.prod(shape) + offset, dtype)
        if offset:  # only a slice that is taken on the device starts inside its memory
            flat = self.put(flat)[offset:]
        return self.put(_arranged(flat, shape, channels_last))

    def time(self, action: Action) -> float:
        """The median of warm calls, in seconds."""
        action()
        slow = self.gaps(action, 1)[0] > SLOW
        return statistics.median(self.gaps(action, min(self.repeats, 3) if slow else self.repeats))

    def gaps(self, action: Action, count: int) -> list[float]:
        stamps = [time.perf_counter()]
        for _ in range(count):
            action()
            stamps.append(time.perf_counter())
        return [end - start for start, end in itertools.pairwise(stamps)]

    def copy_rate(self) -> float:
        """Bytes read plus bytes written, per second, by a large copy."""
        size, backend = (1 << 28 if self.is_gpu else 25 << 20), get_device(self.device).backend
        source = self.random((size,), "float32")
        target = backend.empty(ArraySpec((size,), "float32"), source)
        return 8 * size / self.time(lambda: backend.copy(target, source))


class CudaBench(Bench):
    """Times by events between calls that follow each other on the default stream."""

    is_gpu = True

    def describe(self) -> str:
        import cupy

        return str(cupy.cuda.runtime.getDeviceProperties(cupy.cuda.Device().id)["name"].decode())

    def noise(self, size: int, dtype: str) -> Any:
        import cupy

        flat = cupy.random.default_rng(int(self.rng.integers(2**31))).standard_normal(size, "f4")
        return flat.astype(numpy_dtype(dtype), copy=False)

    def gaps(self, action: Action, count: int) -> list[float]:
        import cupy

        events = [cupy.cuda.Event() for _ in range(count + 1)]
        for event in events:
            action()
            event.record()
        events[-1].synchronize()
        return [cupy.cuda.get_elapsed_time(*pair) / 1e3 for pair in itertools.pairwise(events)]


class OpenClBench(Bench):
    """Times by markers on a queue of its own."""

    def __init__(self, device: str, repeats: int) -> None:
        import pyopencl as cl

        super().__init__(device, repeats)
        context = phi.to_device(np.zeros(1), device).context
        profiling = cl.command_queue_properties.PROFILING_ENABLE
        self.queue = cl.CommandQueue(context, properties=profiling)
        self.is_gpu = bool(self.queue.device.type & cl.device_type.GPU)

    def describe(self) -> str:
        return f"{self.queue.device.name}, through OpenCL"

    def put(self, array: Any) -> Any:
        return super().put(array).with_queue(self.queue)

    def noise(self, size: int, dtype: str) -> Any:
        """Repeated on the device, since an upload would take longer than all the timing."""
        from pyopencl.array import Array

        period, backend = (
            self.put(super().noise(RANDOM_PERIOD, dtype)),
            get_device("opencl").backend,
        )
        shape, strides = (-(-size // RANDOM_PERIOD), RANDOM_PERIOD), (0, *period.strides)
        flat = backend.empty(ArraySpec(shape, dtype), period)
        backend.copy(
            flat, Array(self.queue, shape, period.dtype, data=period.data, strides=strides)
        )
        return flat.reshape(-1)[:size]

    def gaps(self, action: Action, count: int) -> list[float]:
        import pyopencl as cl

        markers = []
        for _ in range(count + 1):
            action()
            markers.append(cl.enqueue_marker(self.queue))
        self.queue.finish()
        ends = [marker.profile.end / 1e9 for marker in markers]
        return [end - start for start, end in itertools.pairwise(ends)]


def bench_for(device: str, repeats: int) -> Bench:
    device = usable_device(device).name
    return {"cuda": CudaBench, "opencl": OpenClBench}.get(device, Bench)(device, repeats)


def _arranged(flat: Any, shape: tuple[int, ...], channels_last: bool) -> Any:
    if not channels_last or len(shape) < 3:
        return flat.reshape(shape)
    rank = len(shape)
    return flat.reshape(shape[0], *shape[2:], shape[1]).transpose(
        (0, rank - 1, *range(1, rank - 1))
    )
