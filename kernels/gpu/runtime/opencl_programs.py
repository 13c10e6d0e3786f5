"""Builds a launch's kernel in a form that an OpenCL device can run, or says what the device lacks.

The specification leaves much to each device: the size of a work-group and of its local memory,
float64, subnormals, correct rounding of a quotient, and atomics of 64 bits.
"""

import functools
import os
import re
import sys
import threading
import warnings
from typing import Any

import numpy as np

from phi.kernels.gpu.runtime.device import MOST_PLACES, USUAL_ROOM, Room
from phi.kernels.gpu.runtime.forks import never_freed_in_a_child
from phi.kernels.gpu.runtime.launch import Launch
from phi.kernels.gpu.runtime.sources import Program
from phi.registry import UnimplementedError
from phi.registry.interrupts import uninterrupted

SPARE_BYTES = 64  # of shared memory, left for the driver's own use
LEAST_ROOM = Room(4 << 10, 32)  # the least that launchers plan for; `fit` copes with less
MAY_FLUSH = "PHI_ALLOW_FLUSH_TO_ZERO"

# The constants that make a program compute in each type.
_DOUBLES = {("FLOAT_BYTES", 8), ("REAL_BYTES", 8), ("WIDE_INTEGER", "double")}
_SINGLES = {("FLOAT_BYTES", 4), ("BFLOAT", 1)}  # no float16 is subnormal once widened
_WIDE_ATOMICS = {"cl_khr_int64_base_atomics", "cl_khr_int64_extended_atomics"}

_building = threading.Lock()


def why_unfit(device: Any) -> str | None:
    """What the device lacks that every kernel needs."""
    floats = sys.modules["pyopencl"].device_fp_config
    usual = floats.ROUND_TO_NEAREST | floats.INF_NAN
    needs = {
        "a compiler": device.compiler_available,
        "OpenCL 1.2": not re.match(r"OpenCL 1\.[01]\b", device.version),
        "the host's byte order": bool(device.endian_little) == (sys.byteorder == "little"),
        "integers of 64 bits": device.profile == "FULL_PROFILE"
        or "cles_khr_int64" in device.extensions,
        "infinities and rounding to nearest": device.single_fp_config & usual == usual,
    }
    lacking = [need for need, is_met in needs.items() if not is_met]
    return f"{device.name} lacks {', '.join(lacking)}" if lacking else None


@never_freed_in_a_child
@functools.lru_cache(maxsize=MOST_PLACES)
def room_of(context: Any, device: Any) -> Room:
    shared = device.local_mem_size
    if shared != USUAL_ROOM.shared_bytes or not _can_fill(context, device):
        shared -= SPARE_BYTES
    found = shared, 1 << _most_threads(device).bit_length() - 1
    return Room(*map(max, LEAST_ROOM, map(min, USUAL_ROOM, found)))


def fit(launch: Launch, context: Any, device: Any, aligned: bool, arrays: int) -> tuple[Any, ...]:
    """The kernel, the threads of its grid and of a work-group, and its struct of sizes."""
    _check_numbers(launch.program, device)
    while True:
        if not (lack := _lack_of_threads(launch, _most_threads(device))):
            kernel = _load(launch.program, context, device, aligned, arrays)
            if not (lack := _lack_of_room(launch, kernel, device)):
                grid = (launch.blocks * launch.block_size,), (launch.block_size,)
                return kernel, grid, launch.sizes
        if not (halved := launch.halved()):
            raise _refusal(device, lack)
        launch = halved


def _refusal(device: Any, lack: str) -> UnimplementedError:
    return UnimplementedError(f"{device.name} {lack}. Devices that can run it: cpu")


def _check_numbers(program: Program, device: Any) -> None:
    constants, floats = set(program.constants), sys.modules["pyopencl"].device_fp_config
    if _DOUBLES & constants and not device.double_fp_config:
        raise _refusal(device, "has no float64")
    flushes = not device.single_fp_config & floats.DENORM
    if _SINGLES & constants and flushes and os.environ.get(MAY_FLUSH) != "1":
        lack = (
            f"flushes subnormal numbers, those under 1.2e-38, to zero; {MAY_FLUSH}=1 accepts that"
        )
        raise _refusal(device, lack)
    is_wide = ("INDEX_BYTES", 8) in constants and program.uses("index_max", "index_cmpxchg")
    if is_wide and _WIDE_ATOMICS - set(device.extensions.split()):
        raise _refusal(device, "has no atomics of 64 bits, which arrays so large need")


def _most_threads(device: Any) -> int:
    return int(min(device.max_work_group_size, device.max_work_item_sizes[0]))


def _lack_of_threads(launch: Launch, most: int) -> str | None:
    if launch.block_size <= most:
        return None
    return f"allows {launch.program.name} work-groups of {most}, and it needs {launch.block_size}"


def _lack_of_room(launch: Launch, kernel: Any, device: Any) -> str | None:
    facts = sys.modules["pyopencl"].kernel_work_group_info
    needed, there = kernel.get_work_group_info(facts.LOCAL_MEM_SIZE, device), device.local_mem_size
    # Where `room_of` has tried a full kernel, the driver may count bytes of its own on top.
    if needed > there + SPARE_BYTES * (there == USUAL_ROOM.shared_bytes):
        return f"has {there} bytes of local memory, and {launch.program.name} needs {needed}"
    if "cl_nv_" in device.extensions:  # its compiler fits the size that the source asks for
        return None
    return _lack_of_threads(launch, kernel.get_work_group_info(facts.WORK_GROUP_SIZE, device))


def _build(context: Any, device: Any, source: str, options: list[str]) -> Any:
    cl = sys.modules["pyopencl"]
    with _building, warnings.catch_warnings():
        warnings.simplefilter("ignore", cl.CompilerWarning)  # NVIDIA's driver always has a remark
        return cl.Program(context, source).build(options, [device])


@never_freed_in_a_child
@functools.lru_cache(maxsize=1024)
@uninterrupted()  # PyOpenCL imports more as it goes
def _load(program: Program, context: Any, device: Any, aligned: bool, arrays: int) -> Any:
    cl = sys.modules["pyopencl"]
    options = ["-cl-std=CL1.2", "-w", *program.options(aligned)]
    if device.single_fp_config & cl.device_fp_config.CORRECTLY_ROUNDED_DIVIDE_SQRT:
        options.append("-cl-fp32-correctly-rounded-divide-sqrt")
    else:
        options.append("-DROUGH_DIVISION")
    kernel = cl.Kernel(_build(context, device, program.source("opencl"), options), program.name)
    kernel.set_scalar_arg_dtypes([None, np.int64] * arrays + [None])
    return kernel


@uninterrupted()
def _can_fill(context: Any, device: Any) -> bool:
    """Whether a kernel may use all the shared memory, so that a tile can hold 4096 cells."""
    cl = sys.modules["pyopencl"]
    source = f"""__kernel void fill(__global int* word, int at) {{
        __local volatile int words[{device.local_mem_size // 4}];
        words[at] = 1, *word = words[2 * at];
    }}"""
    try:
        kernel = cl.Kernel(_build(context, device, source, []), "fill")
        word = cl.Buffer(context, cl.mem_flags.READ_WRITE, 4)
        queue = cl.CommandQueue(context, device)
        done = kernel(queue, (1,), (1,), word, np.int32(0))
        queue.flush()
        done.wait()
    except cl.Error:
        return False
    return True
