"""The resizing kernels of `cuda` and `opencl`: the tables and the launch of src/resample.cl."""

import functools
import itertools
import math
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from phi.kernels.gpu.cuda import CUDA
from phi.kernels.gpu.device import GpuDevice
from phi.kernels.gpu.launch import Divisor, Launch, cell_constants, index_dtype, widest_pack
from phi.kernels.gpu.opencl import OPENCL
from phi.plans.dtypes import FLOATS, INTEGERS, sum_dtype
from phi.plans.resize import RESIZE_OPS, Resampling, ResizePlan
from phi.plans.taps import Taps
from phi.registry import register_kernel
from phi.registry.records import Run


class Strip(NamedTuple):
    """What one thread writes, and how many source rows it has in flight."""

    rows: int
    columns: int
    rows_at_once: int


def resize(device: GpuDevice, plan: ResizePlan, dtype: str) -> Run:
    passes = plan.lower()
    prepared = [
        prepare(plan, resampling, reads_cells=number == 0, writes_cells=resampling is passes[-1])
        for number, resampling in enumerate(passes)
    ]
    between = [resampling.target_size for resampling in passes[:-1]]
    uploaded: dict[Hashable, list[list[Any]]] = {}

    def run(*arrays: Any) -> None:
        *_, source, result = arrays
        if (tables := uploaded.get(key := device.table_key(source))) is None:
            tables = uploaded[key] = [
                [device.upload(table, table.shape, table.strides, like=source) for table in host]
                for _, host in prepared
            ]
        device.keep_for_replays(tables)
        targets = [*(device.scratch(size, sum_dtype(dtype), source) for size in between), result]
        for (launch, _), target, own in zip(prepared, targets, tables, strict=True):
            device.run(launch, (source, target, *own))
            source = target

    return run


def strip_for(resampling: Resampling, lanes: int, widest: int) -> Strip:
    """The strips that came out best for their kind of problem on Hopper GPUs."""
    _, height, width = resampling.axes
    # Wide stores pay where few source cells make a column. Otherwise loads want to be side by side.
    most = 1 if resampling.channels > 1 else 2 if width.length <= 2 else 1
    if resampling.channels == 1 and width.count > width.size:
        most = widest if width.length == 1 else 4 if width.length == 2 else 2
    columns = math.gcd(width.count, most, widest)
    slots = columns * lanes
    # Tall strips pay where a source row serves many rows; each costs a multiply-add per row.
    growth = height.count / height.size
    rows_served = height.length * growth
    if rows_served > 3 and slots <= 2 and (height.length >= 4 or growth > 4):
        rows = 8
    else:
        rows = 2 if growth < 1 and height.length <= 4 and (lanes > 1 or resampling.rank == 2) else 4
    return Strip(rows, columns, 2 if slots == 1 else 1)


def prepare(
    plan: ResizePlan, resampling: Resampling, reads_cells: bool, writes_cells: bool
) -> tuple[Launch, tuple[NDArray[Any], NDArray[Any]]]:
    """The launch of one pass, and its tables of numbers and of weights."""
    planes, depth, height, width, channels = resampling
    widest = widest_pack(plan.cell_dtype)
    lanes = math.gcd(channels, widest)
    strip = strip_for(resampling, lanes, widest)
    taps = width.length + (width.length % 2 if width.length > 2 else 0)  # fewer forms to compile
    strip_starts, band_rows, band_weights = _band(height, strip.rows)
    column_weights = np.pad(width.weights.T, [(0, taps - width.length), (0, 0)])
    numbers, number_starts = _joined(width.firsts, strip_starts, band_rows, depth.firsts)
    weights, weight_starts = _joined(band_weights, column_weights, depth.weights)

    counts = [channels // lanes, width.count // strip.columns, len(strip_starts) - 1, depth.count]
    threads = math.prod(counts) * (planes if resampling.rank > 1 else -(-planes // strip.rows))
    index = index_dtype(resampling.source_size, resampling.target_size, numbers.size, weights.size)
    constants = {
        **cell_constants(plan.cell_dtype),
        "RANK": resampling.rank,
        "CHANNELS_LAST": channels > 1,
        "LANES": lanes,
        "TAPS": taps,
        "SELECTS": plan.selects,
        "READS_CELLS": reads_cells or plan.cell_dtype == sum_dtype(plan.cell_dtype),
        "WRITES_CELLS": writes_cells or plan.cell_dtype == sum_dtype(plan.cell_dtype),
        **dict(zip(("TH", "TW", "ROWS_AT_ONCE"), strip, strict=True)),
    }
    sizes: list[int | Divisor] = [threads, planes, channels, *map(Divisor, counts)]
    sizes += depth.size, height.size, width.size, height.count, width.count, depth.length
    sizes += number_starts + weight_starts
    launch = Launch.of(
        "resample",
        ["cells.h"],
        constants,
        threads=threads,
        block_size=128,
        index=index,
        sizes=sizes,
    )
    return launch, (numbers.astype(index), weights.astype(sum_dtype(plan.cell_dtype)))


def _band(height: Taps, rows: int) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """For strips of `rows` rows: where each one's entries start, their source rows, their weights.

    An entry is a source row that the strip needs, with its weight in each of the strip's rows.
    """
    targets, taps = np.nonzero(height.weights)
    keys = targets // rows * height.size + height.firsts[targets] + taps
    entries, entry_of = np.unique(keys, return_inverse=True)
    weights = np.zeros((len(entries), rows))
    weights[entry_of, targets % rows] = height.weights[targets, taps]
    starts = np.searchsorted(entries, np.arange(-(-height.count // rows) + 1) * height.size)
    return starts, entries % height.size, weights


def _joined(*tables: NDArray[Any]) -> tuple[NDArray[Any], list[int]]:
    """The tables as one, each on a 16-byte boundary, and where all but the first start."""
    padded = [np.pad(table.ravel(), (0, -table.size % 4)) for table in tables]
    return np.concatenate(padded), list(itertools.accumulate(map(len, padded[:-1])))


for _name, _device in (("cuda", CUDA), ("opencl", OPENCL)):
    for _ops, _dtypes in ((RESIZE_OPS, FLOATS), ("nearest_interp", (*INTEGERS, "bool"))):
        register_kernel(_ops, _name, _dtypes)(functools.partial(resize, _device))
