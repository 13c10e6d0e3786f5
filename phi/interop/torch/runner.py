"""Runs a plan on tensors with no copy: on PyTorch's current stream, and from its allocator."""

import ctypes
import functools
import types
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from phi.dispatch import PreparedCall
from phi.kernels.strided import lies_channels_last, strides_of
from phi.plans.dtypes import numpy_dtype
from phi.registry import ArraySpec, InvalidArgumentError
from phi.resolve import Explanation

Tensor = torch.Tensor
Shape = tuple[int, ...]

PLAIN_TYPES = (Tensor, torch.nn.Parameter)

_internals: Any = torch._C
# Unlike torch.empty, these do not fill their memory in deterministic mode.
_empty_on_cpu = _internals._dynamo.guards._empty_strided_cpu
_empty_on_cuda = _internals._dynamo.guards._empty_strided_cuda
# A CUDA graph refers to its calls' tables for as long as it lives.
_captured: set["Runner"] = set()


def dtype_name(tensor: Tensor) -> str:
    return str(tensor.dtype).removeprefix("torch.")


def spec_of(shape: Shape, strides: Shape, dtype: str) -> ArraySpec:
    """With the memory order that phi would see in an array of these strides, in cells."""
    outline = types.SimpleNamespace(
        shape=shape, strides=strides, ndim=len(shape), dtype=np.dtype("u1")
    )
    return ArraySpec(shape, dtype, lies_channels_last(outline))


def fingerprint(tensor: Tensor) -> tuple[Any, ...]:
    return tensor.shape, tensor.stride(), tensor.dtype, tensor.device


class Runner:
    """For inputs laid out as these are. If `unbatched`, they lack the plan's batch axis."""

    def __init__(self, report: Explanation, inputs: Sequence[Any], unbatched: bool = False) -> None:
        self.gpu = next(value for value in inputs if isinstance(value, Tensor)).get_device()
        self.empty = _empty_on_cpu if self.gpu < 0 else _empty_on_cuda
        self.waits = self.gpu >= 0 and getattr(report.plan, "check_indices", False)
        self.outputs, self.output_views = [], []
        for spec in report.plan.outputs:
            strides = strides_of(spec, 1)
            dtype = getattr(torch, spec.dtype)
            self.outputs.append((spec.shape[unbatched:], strides[unbatched:], dtype))
            self.output_views.append(self._viewer(spec.shape, strides, spec.dtype))
        one = (1,) * unbatched
        self.input_views = [
            self._viewer((*one, *value.shape), one + value.stride(), dtype_name(value))
            if isinstance(value, Tensor)
            else functools.partial(_itself, value)
            for value in inputs
        ]
        self.prepared = PreparedCall(report, _viewed(self.input_views, inputs))

    def __call__(self, inputs: Sequence[Any]) -> Any:
        gpu = self.gpu
        if gpu >= 0 and gpu != _internals._cuda_getDevice():
            with torch.cuda.device(gpu):
                return self(inputs)
        results = [self.empty(*output) for output in self.outputs]
        arrays, targets = _viewed(self.input_views, inputs), _viewed(self.output_views, results)
        if gpu < 0:
            self.prepared.run_into(arrays, targets)
        else:
            if _internals._cuda_isCurrentStreamCapturing():
                self._prepare_for_capture()
            with _stream(gpu, _internals._cuda_getCurrentRawStream(gpu)), _lent_allocator():
                self.prepared.run_into(arrays, targets)
        return results[0] if len(results) == 1 else tuple(results)

    def _prepare_for_capture(self) -> None:
        if self.waits:
            raise InvalidArgumentError("a CUDA graph cannot wait; pass check_indices=False")
        _captured.add(self)

    def _viewer(self, shape: Shape, strides: Shape, name: str) -> Callable[[Tensor], Any]:
        """The function from a tensor to an array on its memory, which the caller keeps alive."""
        dtype, gpu = numpy_dtype(name), self.gpu
        strides = tuple(stride * dtype.itemsize for stride in strides)
        span = dtype.itemsize + sum((n - 1) * step for n, step in zip(shape, strides, strict=True))
        if gpu < 0:
            if 0 in shape:
                return functools.partial(_itself, np.empty(shape, dtype))
            # Tensor.numpy() would forbid the storage ever to be resized.
            memory = (ctypes.c_char * (1 << (span - 1).bit_length())).from_address
            return lambda tensor: np.ndarray(shape, dtype, memory(tensor.data_ptr()), 0, strides)
        import cupy

        array, pointer, unowned = cupy.ndarray, cupy.cuda.MemoryPointer, cupy.cuda.UnownedMemory
        span = 0 if 0 in shape else span
        return lambda tensor: array(
            shape, dtype, pointer(unowned(tensor.data_ptr(), span, None, gpu), 0), strides
        )


def _itself(value: Any, _: Any) -> Any:
    return value


def _viewed(views: Sequence[Callable[[Any], Any]], values: Sequence[Any]) -> list[Any]:
    return [view(value) for view, value in zip(views, values, strict=True)]


@functools.lru_cache(maxsize=256)
def _stream(gpu: int, handle: int) -> Any:
    import cupy

    return cupy.cuda.Stream.from_external(
        types.SimpleNamespace(__cuda_stream__=lambda: (0, handle))
    )


def _lent_allocator() -> Any:
    import cupy

    return cupy.cuda.using_allocator(_allocate)


def _allocate(size: int) -> Any:
    import cupy

    owner = _empty_on_cuda((size,), (1,), torch.uint8)
    memory = cupy.cuda.UnownedMemory(owner.data_ptr(), size, owner, owner.get_device())
    return cupy.cuda.MemoryPointer(memory, 0)
