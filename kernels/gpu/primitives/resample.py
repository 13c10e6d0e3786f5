"""The tables and the launches of resample.cl."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from phi.kernels.gpu.primitives import strips
from phi.kernels.gpu.primitives.ahead import ahead_for
from phi.kernels.gpu.primitives.staging import BLOCK, block_for, stage_for
from phi.kernels.gpu.runtime.device import GpuDevice, Tables
from phi.kernels.gpu.runtime.launch import Launch, cell_constants, index_dtype, widest_pack
from phi.plans.dtypes import numpy_dtype, sum_dtype
from phi.plans.taps import Resampling, Taps

Table = NDArray[Any]


def resampler(
    device: GpuDevice, passes: Sequence[Resampling], dtype: str, selects: bool = False
) -> Callable[[Any, Any], None]:
    """`run(source, result)`. The tables are uploaded once."""
    prepared = [
        _prepare(
            each, dtype, selects, reads_cells=each is passes[0], writes_cells=each is passes[-1]
        )
        for each in passes
    ]
    between = [resampling.target_size for resampling in passes[:-1]]
    tables = [Tables(device, *host) for _, host in prepared]

    def run(source: Any, result: Any) -> None:
        for number, size in enumerate(between):
            target = device.scratch(size, sum_dtype(dtype), source)
            device.run(prepared[number][0], (source, target, *tables[number].beside(source)))
            source = target
        device.run(prepared[-1][0], (source, result, *tables[-1].beside(source)))

    return run


def _prepare(
    resampling: Resampling, dtype: str, selects: bool, reads_cells: bool, writes_cells: bool
) -> tuple[Launch, tuple[Table, Table]]:
    """The launch of one pass, and its tables of numbers and of weights."""
    planes, depth, height, width, channels = resampling
    widest, rank, real = widest_pack(dtype), resampling.rank, sum_dtype(dtype)
    itemsize = numpy_dtype(dtype if writes_cells else real).itemsize
    if strips.is_plain(resampling):
        strip = strips.Strip(1, 8, min(rank, 2), math.gcd(channels, widest, 4))
        room = 1 if selects else max(1 << (max(width.length, height.length) - 1).bit_length(), 2)
        read, stages = 1, False
    else:
        strip, room = strips.strip_for(resampling, widest), 0
        read = 1 if selects else strips.columns_read(resampling, strip, widest)
        stages = strips.stages(resampling, strip, itemsize)
    sharing = 1 if selects else strip.columns
    walk = _walk(height, strip.batch, room * (rank > 1), may_spread=channels > 1 and not room)
    line_firsts, column_weights = _lines(_filled_up(width, strip.columns), sharing, read)
    packs, columns = channels // strip.pack, -(-width.count // strip.columns)
    starts = walk.starts[:: strip.rows]

    numbers, number_starts = _joined(
        walk.steps, strip_starts=starts, line_firsts=line_firsts, slice_firsts=depth.firsts
    )
    weights, weight_starts = _joined(
        walk.weights, column_weights=column_weights, slice_weights=depth.weights
    )
    index = index_dtype(resampling.source_size, resampling.target_size, numbers.size, weights.size)
    constants = {
        **cell_constants(dtype), "RANK": rank, "CHANNELS_LAST": channels > 1,
        "TW": strip.columns, "BATCH": strip.batch, "PACK_SIZE": strip.pack, "REPEAT": strip.repeat,
        "SHARING": sharing, "READ_COLUMNS": read, "RING": walk.ring, "SPREADS": walk.spreads,
        "LINE": max(len(column_weights), room), "SHORT_LINES": room > 0, "SELECTS": selects,
        "READS_CELLS": reads_cells or dtype == real, "WRITES_CELLS": writes_cells or dtype == real,
    }  # fmt: skip
    sizes = {
        "planes": planes, "channels": channels,
        "packs": packs, "columns": columns, "strips": len(starts), "slices": depth.count,
        "strip_rows": strip.rows, "depth_taps": depth.length, "line": len(column_weights),
        "source_depth": depth.size, "source_height": height.size, "source_width": width.size,
        "target_height": height.count, "target_width": width.count,
        **number_starts, **weight_starts,
    }  # fmt: skip
    shape = planes * depth.count, height.count, width.count, channels
    own = strip.rows, strip.columns, strip.pack
    if rank == 1:  # its planes are rows
        shape, own = (1, planes, width.count, channels), (strip.repeat, *own[1:])
    fetched = (
        strips.fetched_bytes(resampling) // numpy_dtype(dtype if reads_cells else real).itemsize
    )

    def in_blocks(block: int) -> Launch:
        threads, held, staging = stage_for(shape, own, block, stages)
        ahead = ahead_for(resampling.source_size, -(-threads // block), block * fetched)
        return Launch.of(
            "primitives/resample", constants | {"HELD": held}, threads=threads, block_size=block,
            index=index, sizes=sizes | {"staging": staging, "ahead": ahead},
        )  # fmt: skip

    block = block_for(packs * columns, math.prod(own) * itemsize) if stages else BLOCK
    return Launch.shrinkable(in_blocks, block), (numbers.astype(index), weights.astype(real))


def _filled_up(width: Taps, multiple: int) -> Taps:
    """With the last column repeated, up to a multiple."""
    columns = np.minimum(np.arange(width.count + -width.count % multiple), width.count - 1)
    return Taps(width.size, width.firsts[columns], width.weights[columns])


def _lines(width: Taps, sharing: int, read: int) -> tuple[Table, Table]:
    """Where each line starts, and for each of its cells the weight in every column.

    A line has the taps of `sharing` columns, in whole loads of `read` cells, inside the row.
    """
    columns, taps = np.nonzero(width.weights)
    cells, lines = width.firsts[columns] + taps, columns // sharing
    starts = width.firsts[::sharing] + width.length - 1  # for a line with no taps
    starts[lines] = width.size
    np.minimum.at(starts, lines, cells)
    starts -= starts % read
    length = int((cells - starts[lines]).max(initial=0)) + 1
    length = min(_rounded(length, read), width.size)
    starts = np.minimum(starts, width.size - length)
    weights = np.zeros((length, width.count))
    weights[cells - starts[lines], columns] = width.weights[columns, taps]
    return starts, weights


class Walk(NamedTuple):
    """The walk over the source rows that are needed."""

    steps: Table  # a source row, and how many rows of the result it completes
    starts: Table  # for each row of the result, the step and the row at which a walk to it starts
    weights: Table  # those of the ring, for each row or, if it spreads, for each step
    ring: int
    spreads: bool


def _walk(height: Taps, batch: int, least_ring: int, may_spread: bool) -> Walk:
    rows, taps = np.nonzero(height.weights)
    sources, step_of = np.unique(height.firsts[rows] + taps, return_inverse=True)
    sources = np.pad(sources if len(sources) else [0], (0, 2 * batch), "edge")
    lasts = np.zeros(height.count, np.int64)
    np.maximum.at(lasts, rows, step_of)
    lasts = np.maximum.accumulate(lasts)
    begun, completed = (lasts.searchsorted(np.arange(len(sources)), s) for s in ("left", "right"))
    behind, ahead = lasts[rows] - step_of, rows - begun[step_of]
    kept, under_way = (int(each.max(initial=0)) + 1 for each in (behind, ahead))
    spreads = may_spread and kept > max(8, under_way)
    ring = max(_rounded(under_way if spreads else kept, 1), least_ring)
    padded = ring if ring <= 2 else -(-ring // 4) * 4
    weights = np.zeros((len(sources) if spreads else height.count, padded))
    weights[(step_of, ahead) if spreads else (rows, ring - 1 - behind)] = height.weights[rows, taps]
    firsts = np.maximum(lasts - (kept if spreads else ring) + 1, 0)
    starts = np.stack([firsts, begun[firsts] if spreads else np.arange(height.count)], axis=1)
    return Walk(np.stack([sources, completed], axis=1), starts, weights, ring, spreads)


def _rounded(taps: int, multiple: int) -> int:
    """Large counts of taps are made even, so that there are fewer forms to compile."""
    multiple = max(multiple, 2) if taps > 4 else multiple
    return -(-taps // multiple) * multiple


def _joined(first: Table, **others: Table) -> tuple[Table, dict[str, int]]:
    """The tables as one, each on a 16-byte boundary, and where all but the first start."""
    padded = [np.pad(table.ravel(), (0, -table.size % 4)) for table in (first, *others.values())]
    starts = itertools.accumulate(map(len, padded[:-1]))
    return np.concatenate(padded), dict(zip(others, starts, strict=True))
