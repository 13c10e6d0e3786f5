"""Arrays and clocks for timing phi, PyTorch and a plain copy side by side on one device."""

import itertools
import statistics
import time
from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np
import torch
from torch.utils.dlpack import from_dlpack

import phi

Action = Callable[[], object]


class CpuBench:
    """Times by the wall clock. Data starts as tensors, so that both libraries get the same."""

    torch_device = "cpu"
    copy_bytes = 100 << 20

    def __init__(self, repeats: int) -> None:
        self.repeats = repeats
        torch.set_num_threads(phi.get_num_threads())

    def describe(self) -> str:
        return f"{torch.cpu.get_capabilities()['cpu_name']}, {phi.get_num_threads()} threads"

    def to_phi(self, tensor: torch.Tensor) -> Any:
        if tensor.dtype == torch.bfloat16:
            return tensor.view(torch.int16).cpu().numpy().view(ml_dtypes.bfloat16)
        return tensor.cpu().numpy()

    def to_torch(self, array: Any) -> torch.Tensor:
        host = phi.to_numpy(array)
        if host.dtype == ml_dtypes.bfloat16:
            return torch.from_numpy(host.view(np.int16)).view(torch.bfloat16).to(self.torch_device)
        return torch.from_numpy(host).to(self.torch_device)

    def time_torch(self, action: Action) -> float:
        """The median of warm calls, in seconds."""

        def once() -> float:
            start = time.perf_counter()
            action()
            return time.perf_counter() - start

        action()
        return statistics.median(once() for _ in range(self.repeats))

    def time_phi(self, action: Action) -> float:
        time.sleep(0.03)  # PyTorch's threads spin for a while after a call
        return self.time_torch(action)

    def copy_rate(self) -> float:
        """Bytes read plus bytes written, per second, by a large copy."""
        source = torch.rand(self.copy_bytes // 4, device=self.torch_device)
        target = torch.empty_like(source)
        return 2 * self.copy_bytes / self.time_torch(lambda: target.copy_(source))


class CudaBench(CpuBench):
    """Times by events between calls that follow each other on the default stream."""

    torch_device = "cuda"
    copy_bytes = 1 << 30

    def describe(self) -> str:
        return torch.cuda.get_device_name()

    def to_phi(self, tensor: torch.Tensor) -> Any:
        import cupy

        if tensor.dtype == torch.bfloat16:
            return cupy.from_dlpack(tensor.view(torch.int16)).view(ml_dtypes.bfloat16)
        return cupy.from_dlpack(tensor)

    def to_torch(self, array: Any) -> torch.Tensor:
        if array.dtype == ml_dtypes.bfloat16:
            return from_dlpack(array.view(np.int16)).view(torch.bfloat16)
        return from_dlpack(array)

    def time_torch(self, action: Action) -> float:
        events: list[Any] = [torch.Event(enable_timing=True) for _ in range(self.repeats + 2)]
        action()
        for event in events:
            action()
            event.record()
        torch.cuda.synchronize()
        gaps = [start.elapsed_time(end) for start, end in itertools.pairwise(events[1:])]
        return float(statistics.median(gaps)) / 1e3

    def time_phi(self, action: Action) -> float:
        return self.time_torch(action)


class OpenClBench(CudaBench):
    """Times phi by markers on its queue, beside PyTorch on the same NVIDIA GPU."""

    def __init__(self, repeats: int) -> None:
        import pyopencl as cl

        super().__init__(repeats)
        context = phi.to_device(np.zeros(1), "opencl").context
        self.queue = cl.CommandQueue(
            context, properties=cl.command_queue_properties.PROFILING_ENABLE
        )

    def describe(self) -> str:
        return f"{self.queue.device.name}, through OpenCL"

    def to_phi(self, tensor: torch.Tensor) -> Any:
        return phi.to_device(CpuBench.to_phi(self, tensor), "opencl").with_queue(self.queue)

    def to_torch(self, array: Any) -> torch.Tensor:
        return CpuBench.to_torch(self, array)

    def time_phi(self, action: Action) -> float:
        import pyopencl as cl

        torch.cuda.synchronize()
        markers = []
        for _ in range(self.repeats + 3):
            action()
            markers.append(cl.enqueue_marker(self.queue))
        self.queue.finish()
        ends = [marker.profile.end for marker in markers[2:]]
        return (
            float(statistics.median(end - start for start, end in itertools.pairwise(ends))) / 1e9
        )


BENCHES = {"cpu": CpuBench, "cuda": CudaBench, "opencl": OpenClBench}
