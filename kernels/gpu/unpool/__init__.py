"""The unpooling kernels of `cuda` and `opencl`: the launches of unpool.cl."""

import functools
import itertools
import math
import operator
from typing import Any

from phi.kernels.gpu.primitives.winners import Board
from phi.kernels.gpu.runtime.cuda import CUDA
from phi.kernels.gpu.runtime.device import GpuDevice
from phi.kernels.gpu.runtime.launch import (
    WIDEST_ACCESS,
    Launch,
    c_type,
    cell_constants,
    index_dtype,
)
from phi.kernels.gpu.runtime.opencl import OPENCL
from phi.kernels.gpu.runtime.sources import Constant
from phi.kernels.runs import with_new
from phi.kernels.strided import dense_strides
from phi.plans.dtypes import ALL_DTYPES, FLOATS, bits_dtype, numpy_dtype
from phi.plans.unpool import UNPOOL_GRAD_OPS, UNPOOL_OPS, UnpoolPlan
from phi.plans.windows import Pooling
from phi.registry import register_kernel
from phi.registry.records import Run

ROAMS, STRAYS = 1, 2  # the flag's bits: an index is outside its window, or outside its plane
MOST_WINDOWS = 27  # over one cell; with more, the stages CLAIM and PLACE are faster
CLAIMING_THREADS = 1 << 19  # enough to fill a GPU, and few enough to return at once
AT_ONCE = 8


def unpool(device: GpuDevice, plan: UnpoolPlan, dtype: str, gradient: bool = False) -> Run:
    (check, collect, by_windows, *by_claims), scratch = launches_for(plan, gradient)

    def faults_after(launch: Launch, indices: Any, flag: Any, *arrays: Any) -> int:
        """Launch, and return the flag. If unchecked, assume ROAMS: the kernels read the flag."""
        device.run(launch, (indices, flag, *arrays, None))
        faults = device.read_flag(flag) if plan.check_indices else ROAMS
        if faults & STRAYS:
            raise plan.stray_entry(device.to_numpy(indices))
        return faults

    def work(*arrays: Any, is_new: bool) -> None:
        x, indices, *_, result = arrays
        flag, source = device.zeros(1, "int32", indices), arrays[2] if gradient else x
        if not gradient or (plan.check_indices and not is_new):
            faults = faults_after(check, indices, flag, None, None)
        if gradient:
            faults = faults_after(collect, indices, flag, source, result)
        words = device.scratch(*scratch, indices) if faults else None
        for launch in [by_windows, *by_claims] if faults else [by_windows] * (not gradient):
            device.run(launch, (indices, flag, source, result, words))

    return with_new(work)


def launches_for(plan: UnpoolPlan, gradient: bool) -> tuple[list[Launch], tuple[int, str]]:
    """A launch for each stage of unpool.cl, and the size and dtype of winners.h's table."""
    pooling = plan.lower()
    planes, _, _, width, channels = pooling
    entries, size = (planes * each * channels for each in (pooling.windows, pooling.cells))
    board = Board.of(size, entries)
    index = index_dtype(entries, size, board.words, *(axis.reach for axis in pooling.axes))
    widest = WIDEST_ACCESS // numpy_dtype(plan.dtype).itemsize
    pack_size = 1 if gradient else math.gcd(channels, widest)
    columns = 1 if gradient or channels > 1 else min(2 * widest, 8)
    strips = -(-width.size // columns)
    threads = size // width.size // pack_size * strips
    over_a_cell = [min(-(-a.kernel // a.stride), a.count) for a in pooling.axes]
    is_crowded = math.prod(over_a_cell) > MOST_WINDOWS
    rivals = _rivals(pooling, over_a_cell) if gradient and not is_crowded else []
    constants: dict[str, Constant] = {
        **cell_constants(bits_dtype(plan.dtype)),
        "AT_ONCE": AT_ONCE,
        "ENTRY": c_type(plan.index_dtype),
        "RANK": pooling.rank,
        "CHANNELS_LAST": channels > 1,
        "GRADIENT": gradient,
        "RIVALS": len(rivals),
        "PACK_SIZE": pack_size,
        "TW": columns,
        "WHOLE": width.size % columns == 0,
    }
    fields = ("size", "count", "stride", "kernel_size", "begin")
    axes = [
        dict(zip(fields, (a.size, a.count, a.stride, a.kernel, a.begin), strict=True))
        for a in reversed(pooling.axes)
    ]
    sizes = {
        "threads": threads, "entries": entries, "cells": pooling.cells,
        "crowded": is_crowded, "channels": channels, "packs": channels // pack_size,
        "strips": strips, "per_plane": entries // planes, "axes": axes, "board": board,
        "rivals": [*rivals, 0],
    }  # fmt: skip
    striped, claiming = -(-entries // AT_ONCE), min(entries, CLAIMING_THREADS)
    counts = striped, striped, claiming if gradient else threads, claiming, claiming
    launches = [
        Launch.of(
            "unpool/unpool",
            constants,
            threads=count,
            block_size=128,
            index=index,
            sizes=sizes | {"stage": stage},
        )
        for stage, count in enumerate(counts)
    ]
    return launches, (board.words, index)


def _rivals(pooling: Pooling, over_a_cell: list[int]) -> list[int]:
    """The distances, in entries, from a window to the later windows that may overlap it."""
    counts = [axis.count for axis in pooling.axes]
    strides = dense_strides(counts, pooling.channels, range(len(counts)))
    near = itertools.product(*(range(1 - over, over) for over in over_a_cell))
    return sorted({far for steps in near if (far := sum(map(operator.mul, steps, strides))) > 0})


for _name, _device in (("cuda", CUDA), ("opencl", OPENCL)):
    _unpool = functools.partial(unpool, _device)
    register_kernel(UNPOOL_OPS, _name, ALL_DTYPES)(_unpool)
    register_kernel(UNPOOL_GRAD_OPS, _name, FLOATS)(functools.partial(_unpool, gradient=True))
