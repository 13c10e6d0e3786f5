"""The launches of resample.cl."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from phi.kernels.gpu.primitives import strips
from phi.kernels.gpu.primitives.ahead import ANY_SHARE, ahead_for
from phi.kernels.gpu.primitives.staging import BLOCK, block_for, stage_for
from phi.kernels.gpu.primitives.tap_tables import (
    Table,
    filled_up,
    in_rounds,
    joined,
    lines_along,
    walk_down,
)
from phi.kernels.gpu.runtime.device import GpuDevice, Tables
from phi.kernels.gpu.runtime.launch import Launch, cell_constants, index_dtype, widest_pack
from phi.plans.dtypes import numpy_dtype, sum_dtype
from phi.plans.taps import Resampling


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
    rank, real = resampling.rank, sum_dtype(dtype)
    source_bytes, target_bytes = (
        numpy_dtype(dtype if has_cells else real).itemsize
        for has_cells in (reads_cells, writes_cells)
    )
    form = strips.form_for(resampling, widest_pack(dtype), source_bytes, target_bytes, selects)
    strip, room, sharing = form.strip, form.room, 1 if selects else form.strip.columns

    walk = walk_down(height, strip.batch, room * (rank > 1), may_spread=channels > 1 and not room)
    line_firsts, column_weights = lines_along(filled_up(width, strip.columns), sharing, form.read)
    slice_weights = in_rounds(depth)
    numbers, number_starts = joined(
        walk.steps,
        strip_starts=walk.starts[:: strip.rows], line_firsts=line_firsts, slice_firsts=depth.firsts,
    )  # fmt: skip
    weights, weight_starts = joined(
        walk.weights, column_weights=column_weights, slice_weights=slice_weights
    )
    index = index_dtype(resampling.source_size, resampling.target_size, numbers.size, weights.size)

    slices, source_rows, rows = planes * depth.count, height.size, height.count
    if rank == 1:  # its planes are rows
        slices, source_rows, rows = 1, planes, planes
    packs, columns = channels // strip.pack, -(-width.count // strip.columns)
    together = math.gcd(strip.columns * strip.pack, width.count * channels, 16)
    constants = {
        **cell_constants(dtype), "RANK": rank, "CHANNELS_LAST": channels > 1,
        "TW": strip.columns, "BATCH": strip.batch, "PACK_SIZE": strip.pack,
        "SHARING": sharing, "READ_COLUMNS": form.read, "LOOSE": form.is_loose,
        "DEEP": slice_weights.shape[2], "ROUNDS": slice_weights.shape[1] > 1,
        "PUT_CELLS": together if form.stages else 1, "RING": walk.ring, "SPREADS": walk.spreads,
        "LINE": max(len(column_weights), room), "SHORT_LINES": room > 0, "SELECTS": selects,
        "READS_CELLS": reads_cells or dtype == real, "WRITES_CELLS": writes_cells or dtype == real,
    }  # fmt: skip
    sizes = {
        "channels": channels, "packs": packs, "columns": columns, "slices": depth.count,
        "strips": -(-rows // strip.rows), "strip_rows": strip.rows,
        "depth_taps": depth.length, "line": len(column_weights),
        "source_depth": depth.size, "source_height": source_rows, "source_width": width.size,
        "target_height": rows, "target_width": width.count,
        **number_starts, **weight_starts,
    }  # fmt: skip
    shape, own = (slices, rows, width.count, channels), (strip.rows, strip.columns, strip.pack)
    roomy = (strip.rows + -strip.rows % 4, *own[1:])  # heights that differ a little share a form
    fetched = ANY_SHARE * strips.fetches_ahead(resampling)

    def in_blocks(block: int) -> Launch:
        threads, _, staging = stage_for(shape, own, block, form.stages)
        held = stage_for(shape, roomy, block, form.stages).held
        ahead = ahead_for(resampling.source_size, -(-threads // block), fetched)
        return Launch.of(
            "primitives/resample", constants | {"HELD": held}, threads=threads, block_size=block,
            index=index, sizes=sizes | {"staging": staging, "ahead": ahead},
        )  # fmt: skip

    block = block_for(packs * columns, math.prod(own) * target_bytes) if form.stages else BLOCK
    return Launch.shrinkable(in_blocks, block), (numbers.astype(index), weights.astype(real))
