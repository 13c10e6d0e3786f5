"""Runs a plan on tensors with no copy: on PyTorch's current stream, and from its allocator."""

import functools
import sys
import types
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from phi.dispatch import PreparedCall
from phi.interop.torch import internals
from phi.interop.torch.team import on_pytorchs_threads
from phi.kernels.strided import dense_strides, lies_channels_last, memory_axes
from phi.plans.dtypes import numpy_dtype
from phi.registry import ArraySpec, Plan
from phi.resolve import Explanation

Tensor = torch.Tensor
Shape = tuple[int, ...]

PLAIN_TYPES = (Tensor, torch.nn.Parameter)


def dtype_name(tensor: Tensor) -> str:
    return str(tensor.dtype).removeprefix("torch.")


def spec_of(shape: Shape, strides: Shape, dtype: str) -> ArraySpec:
    """The spec of an array of this shape and these strides, which are counted in elements."""
    outline = types.SimpleNamespace(
        shape=shape, strides=strides, ndim=len(shape), dtype=np.dtype("u1")
    )
    return ArraySpec(shape, dtype, lies_channels_last(outline))


def result_strides(plan: Plan, number: int, shape: Shape) -> Shape:
    """An operator returns only tensors, so a result that is not wanted is one broadcast cell."""
    order = memory_axes(len(shape), plan.outputs[number].channels_last)
    return (0,) * len(shape) if number in plan.unwanted else dense_strides(shape, 1, order)


def fingerprint(tensor: Tensor) -> tuple[Any, ...]:
    return tensor.shape, tensor.stride(), tensor.dtype, tensor.device


class Runner:
    """Runs one plan on any tensors that have the same layouts as `inputs`.

    With `unbatched`, they lack the plan's batch axis. With `in_place`, the first is the result.
    """

    def __init__(
        self, report: Explanation, inputs: Sequence[Any], unbatched: bool = False,
        in_place: bool = False,
    ) -> None:  # fmt: skip
        self.in_place = in_place
        self.gpu = next(value for value in inputs if isinstance(value, Tensor)).get_device()
        self.empty = internals.empty_on_cpu if self.gpu < 0 else internals.empty_on_cuda
        if self.gpu >= 0:
            from phi.kernels.gpu.runtime import cupy_internals

            self.cupy = cupy_internals
        self.outputs = []
        for number, spec in enumerate(report.plan.outputs):
            strides = result_strides(report.plan, number, spec.shape)
            dtype = getattr(torch, spec.dtype)
            output = spec.shape[unbatched:], strides[unbatched:], dtype
            view = _viewer(self.gpu, spec.shape, strides, spec.dtype)
            self.outputs.append((output, _no_view if number in report.plan.unwanted else view))
        one = (1,) * unbatched
        self.stand_ins = [None if isinstance(value, Tensor) else value for value in inputs]
        self.input_views = [
            (
                place,
                _viewer(self.gpu, (*one, *value.shape), one + value.stride(), dtype_name(value)),
            )
            for place, value in enumerate(inputs)
            if isinstance(value, Tensor)
        ]
        self.prepared = PreparedCall(report, self._arrays(inputs))

    def __call__(self, inputs: Sequence[Any]) -> Any:
        gpu = self.gpu
        if gpu >= 0 and gpu != internals.current_gpu():
            with torch.cuda.device(gpu):
                return self(inputs)
        arrays, results, targets = self._arrays(inputs), [], []
        if self.in_place:
            results, targets = [inputs[0]], arrays[:1]
        else:
            for output, view in self.outputs:
                results.append(result := self.empty(*output))
                targets.append(view(result.data_ptr()))
        if gpu < 0:
            on_pytorchs_threads(self.prepared.run_into, arrays, targets, not self.in_place)
        else:
            self._run_on_gpu(arrays, targets)
        return results[0] if len(results) == 1 else tuple(results)

    def may_write(self, inputs: Sequence[Any]) -> bool:
        """Whether each cell of the first input has memory of its own."""
        return self.prepared.device.is_writable(self._arrays(inputs)[0])

    def _arrays(self, inputs: Sequence[Any]) -> list[Any]:
        arrays = self.stand_ins.copy()
        for place, view in self.input_views:
            arrays[place] = view(inputs[place].data_ptr())
        return arrays

    def _run_on_gpu(self, arrays: Sequence[Any], targets: Sequence[Any]) -> None:
        cuda, handle = sys.modules["cupy"].cuda, internals.current_stream(self.gpu)
        if handle != cuda.get_current_stream(self.gpu).ptr:
            with _stream(self.gpu, handle):
                return self._run_on_gpu(arrays, targets)
        # What cupy.cuda.using_allocator does, in a tenth of the time.
        earlier = self.cupy.get_thread_allocator()
        self.cupy.set_thread_allocator(_allocate)
        try:
            self.prepared.run_into(arrays, targets, not self.in_place)
        finally:
            self.cupy.set_thread_allocator(earlier)


def _no_view(address: int) -> None:
    return None


def _viewer(gpu: int, shape: Shape, strides: Shape, name: str) -> Callable[[int], Any]:
    """A function that views the memory at an address as an array. The caller keeps it alive."""
    dtype = numpy_dtype(name)
    strides = tuple(stride * dtype.itemsize for stride in strides)
    last = sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
    span = 0 if 0 in shape else last + dtype.itemsize

    def on_cpu(address: int) -> Any:
        # Tensor.numpy() would forbid the storage ever to be resized.
        interface = {"data": (address, False), "shape": (span,), "typestr": "|u1", "version": 3}
        memory = np.asarray(types.SimpleNamespace(__array_interface__=interface)) if span else None
        return np.ndarray(shape, dtype, memory, 0, strides if span else None)

    def on_gpu(address: int) -> Any:
        import cupy

        memory = cupy.cuda.MemoryPointer(cupy.cuda.UnownedMemory(address, span, None, gpu), 0)
        return cupy.ndarray(shape, dtype, memory, strides)

    # In a training loop the allocator hands out the same few addresses again and again.
    return functools.lru_cache(maxsize=8)(on_cpu if gpu < 0 else on_gpu)


@functools.lru_cache(maxsize=256)
def _stream(gpu: int, handle: int) -> Any:
    outline = types.SimpleNamespace(__cuda_stream__=lambda: (0, handle))
    return sys.modules["cupy"].cuda.Stream.from_external(outline)


def _allocate(size: int) -> Any:
    cuda, owner = sys.modules["cupy"].cuda, internals.empty_on_cuda((size,), (1,), torch.uint8)
    memory = cuda.UnownedMemory(owner.data_ptr(), size, owner, owner.get_device())
    return cuda.MemoryPointer(memory, 0)
