"""CuPy arrays as a device: kernels run on the array's own GPU and that GPU's current stream."""

import functools
import math
import struct
import sys
from array import array as Words
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phi.kernels.gpu.runtime.device import GpuDevice
from phi.kernels.gpu.runtime.forks import ForkWatch, never_freed_in_a_child
from phi.kernels.gpu.runtime.launch import WIDEST_ACCESS, Launch
from phi.kernels.gpu.runtime.nvrtc import compile_for, why_no_compiler
from phi.kernels.gpu.runtime.sources import Program
from phi.kernels.strided import strides_of
from phi.plans.dtypes import numpy_dtype
from phi.registry import ArraySpec, InvalidArgumentError, register_device
from phi.registry.interrupts import uninterrupted

_BUFFER_POINTER, _BUFFER_SIZE = 1, 2  # CU_LAUNCH_PARAM_*
_INVALID_CONTEXT = 201  # the driver's status
_NOT_INITIALISED, _OLD_DRIVER = 3, 35  # the runtime's statuses

_forks = ForkWatch("CUDA", "cupy")


def _capability(gpu: int) -> int:
    return int(sys.modules["cupy"].cuda.Device(gpu).compute_capability)


@never_freed_in_a_child
@functools.lru_cache(maxsize=1024)
@uninterrupted()
def _load(program: Program, gpu: int, aligned: bool) -> Any:
    from phi.kernels.gpu.runtime.cupy_internals import Module

    module = Module()
    module.load(compile_for(program, aligned, _capability(gpu)))
    return module.get_function(program.name)


def _starter(launch: Launch, arrays: int, gpu: int, aligned: bool) -> Callable[[list[int]], None]:
    """Hands the driver all arguments as one buffer, in half the time that CuPy's call takes."""
    from cupy.cuda import get_current_stream, runtime

    from phi.kernels.gpu.runtime.cupy_internals import DriverError, launch_kernel

    never_freed_in_a_child(launch)
    kernel, sizes = _load(launch.program, gpu, aligned), launch.sizes.tobytes()
    start = functools.partial(
        launch_kernel, kernel.ptr, launch.blocks, 1, 1, launch.block_size, 1, 1, 0
    )
    # The driver's list of extras says where the buffer and its size are. Both follow the list.
    blank = Words("Q", [_BUFFER_POINTER, 0, _BUFFER_SIZE, 0, 0, 8 * arrays + len(sizes)])
    blank.frombytes(bytes(8 * arrays) + sizes + bytes(-len(sizes) % 8))
    put_addresses = struct.Struct(f"{arrays}Q").pack_into

    def run(addresses: list[int], loaded: object = kernel) -> None:  # `loaded` keeps it alive
        words = blank[:]  # each call has its own, since the launch releases the GIL
        base = words.buffer_info()[0]
        words[1], words[3] = base + 48, base + 40
        put_addresses(words, 48, *addresses)
        try:
            start(get_current_stream(gpu).ptr, 0, base)
        except DriverError as error:
            if error.status != _INVALID_CONTEXT:
                raise
            runtime.free(0)  # a new thread has no context until it first calls CUDA's runtime
            start(get_current_stream(gpu).ptr, 0, base)

    return run


@functools.cache
@uninterrupted()
def _why_unavailable() -> str | None:
    try:
        import cupy
    except ImportError as error:
        return f"CuPy cannot be imported ({error}); install the extra cuda12 or cuda13"
    try:
        gpus = range(cupy.cuda.runtime.getDeviceCount())
    except RuntimeError as error:
        return _why_no_gpu(error)
    _forks.is_started = True
    return why_no_compiler(max(map(_capability, gpus)))


def _why_no_gpu(error: RuntimeError) -> str:
    status = getattr(error, "status", None)
    if not (major := sys.modules["cupy"].cuda.runtime.driverGetVersion() // 1000):
        return f"no NVIDIA GPU answers ({error}); install its driver"
    if status != _OLD_DRIVER:
        return f"no NVIDIA GPU answers ({error}); see nvidia-smi, and CUDA_VISIBLE_DEVICES"
    other = ", or uninstall CuPy and install the extra cuda12" if major == 12 else ""
    return (
        f"the NVIDIA driver is for CUDA {major}, and this CuPy needs a later one; update it{other}"
    )


def _answers() -> bool:
    runtime = sys.modules["cupy"].cuda.runtime
    try:
        runtime.memGetInfo()  # simpler questions are answered from what the parent has cached
    except runtime.CUDARuntimeError as error:
        return bool(error.status != _NOT_INITIALISED)
    return True


# A CUDA graph holds bare addresses, and CuPy cannot say when it is gone, so its arrays are kept.
_kept_for_graphs: dict[int, object] = {}


def _is_capturing() -> bool:
    stream = sys.modules["cupy"].cuda.get_current_stream()
    return bool(stream.ptr and stream.is_capturing())


def _refuse_capture() -> None:
    if _is_capturing():
        raise InvalidArgumentError(
            "a CUDA graph cannot wait for the GPU; pass check_indices=False in a capture"
        )


class Cuda(GpuDevice):
    @functools.cached_property
    def _current_gpu(self) -> Any:
        return sys.modules["cupy"].cuda.runtime.getDevice

    def owns(self, array: object) -> bool:
        return isinstance(array, getattr(sys.modules.get("cupy"), "ndarray", ()))

    def why_unavailable(self) -> str | None:
        return _forks.reason if _forks.has_lost(_answers) else _why_unavailable()

    def place(self, array: Any) -> Hashable:
        _forks.settle(_answers)  # a forked child has no cached calls, so it always gets here
        return f"cuda:{array.data.device_id}"

    def address(self, array: Any) -> tuple[Hashable, int]:
        return None, array.data.ptr

    def view(self, array: Any, shape: tuple[int, ...], strides: tuple[int, ...]) -> Any:
        return sys.modules["cupy"].ndarray(shape, array.dtype, array.data, strides)

    def fingerprint(self, array: Any) -> Hashable:
        memory, dtype = array.data, array.dtype
        return array.shape, array.strides, dtype, memory.device_id, memory.ptr % dtype.alignment

    def allocator(self, spec: ArraySpec) -> Callable[[Any], Any]:
        import cupy

        dtype = numpy_dtype(spec.dtype)
        strides, size = strides_of(spec, dtype.itemsize), spec.size * dtype.itemsize
        shape, current_gpu, alloc = spec.shape, self._current_gpu, cupy.cuda.alloc

        def allocate(like: Any) -> Any:
            if like.data.device_id != current_gpu():
                with like.device:
                    return allocate(like)
            return cupy.ndarray(shape, dtype, alloc(size), strides)

        return allocate

    def empty(self, spec: ArraySpec, like: Any) -> Any:
        array = _allocator_for(spec)(like)
        if _is_capturing():
            from phi.kernels.gpu.runtime.cupy_internals import PooledMemory

            # A lent allocator, such as PyTorch's, looks after a graph's memory itself.
            if isinstance(array.data.mem, PooledMemory):
                self.keep_for_replays(array)
        return array

    def keep_for_replays(self, arrays: object) -> None:
        if _is_capturing():
            _kept_for_graphs[id(arrays)] = arrays

    def upload(
        self,
        block: NDArray[Any],
        shape: tuple[int, ...],
        strides: tuple[int, ...],
        like: Any = None,
    ) -> Any:
        import cupy

        _forks.settle(_answers)
        # A table outlives its call, so it never comes from an allocator that was lent for one.
        pool, gpu = cupy.get_default_memory_pool(), getattr(like, "device", cupy.cuda.Device())
        allocator = cupy.cuda.get_allocator() if like is None else pool.malloc
        with gpu, cupy.cuda.using_allocator(allocator):
            stream = cupy.cuda.get_current_stream()
            with cupy.cuda.Stream(non_blocking=True) if _is_capturing() else stream:
                memory = cupy.asarray(block.view(np.uint8), blocking=True).data
            return cupy.ndarray(shape, block.dtype, memory, strides)

    def to_numpy(self, array: Any) -> NDArray[Any]:
        _forks.settle(_answers)
        return super().to_numpy(array)

    def download(self, array: Any, block: NDArray[Any]) -> None:
        import cupy

        with array.device:
            _refuse_capture()
            cupy.ndarray(block.shape, np.uint8, array.data).get(out=block)

    def ask_flag(self, flag: Any) -> Callable[[], int]:
        import cupy

        if flag.data.device_id != self._current_gpu():
            with flag.device:
                return self.ask_flag(flag)
        _refuse_capture()
        word, copied = cupy.cuda.alloc_pinned_memory(4), cupy.cuda.Event(disable_timing=True)
        flag.data.copy_to_host_async(word.ptr, 4)
        copied.record()

        def answer() -> int:
            copied.synchronize()
            return int(np.frombuffer(word, np.int32, 1)[0])

        return answer

    def run(self, launch: Launch, arrays: Sequence[Any], skips: Sequence[int] = ()) -> None:
        if (gpu := arrays[0].data.device_id) != self._current_gpu():
            with arrays[0].device:
                return self.run(launch, arrays, skips)
        addresses = [0 if array is None else array.data.ptr for array in arrays]
        if skips:
            for position, skip in enumerate(skips):
                if arrays[position] is not None:
                    addresses[position] += skip * arrays[position].itemsize
        key = gpu, math.gcd(WIDEST_ACCESS, *addresses) == WIDEST_ACCESS
        if (start := launch.loaded.get(key)) is None:
            start = launch.loaded[key] = _starter(launch, len(arrays), *key)
        start(addresses)


CUDA = Cuda()
_allocator_for = functools.lru_cache(maxsize=256)(CUDA.allocator)
register_device("cuda", CUDA)
