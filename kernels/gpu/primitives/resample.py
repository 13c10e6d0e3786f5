"""The launches of resample.cl."""

import functools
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
from phi.kernels.gpu.runtime.launch import (
    WIDEST_ACCESS,
    Launch,
    cell_constants,
    index_dtype,
    widest_pack,
)
from phi.plans.dtypes import numpy_dtype, sum_dtype
from phi.plans.taps import Repeat, Resampling

NO_REPEAT = Repeat(0, 1, 1)


def resampler(
    device: GpuDevice, passes: Sequence[Resampling], dtype: str, selects: bool = False,
    repeat: Repeat = NO_REPEAT,
) -> Callable[[Any, Any], None]:  # fmt: skip
    """`run(source, result)`. Tables are uploaded once. A `repeat` is for one pass over signals."""

    def prepared(each: Resampling, is_aligned: bool) -> tuple[Launch, Tables]:
        ends = each is passes[0], each is passes[-1]
        launch, tables = _prepare(each, repeat, dtype, selects, is_aligned, *ends)
        return launch, Tables(device, *tables)

    usual = [prepared(each, True) for each in passes]
    for_views = functools.cache(lambda: [prepared(passes[0], False), *usual[1:]])
    minds_views = strips.minds_alignment(repeat.outline(passes[0]))
    between = [resampling.target_size for resampling in passes[:-1]]

    def run(source: Any, result: Any) -> None:
        steps = for_views() if minds_views and device.alignment(source) < WIDEST_ACCESS else usual
        for (launch, tables), size in zip(steps, between, strict=False):
            target = device.scratch(size, sum_dtype(dtype), source)
            device.run(launch, (source, target, *tables.beside(source)))
            source = target
        launch, tables = steps[-1]
        device.run(launch, (source, result, *tables.beside(source)))

    return run


def _prepare(
    cut: Resampling, repeat: Repeat, dtype: str, selects: bool, is_aligned: bool,
    reads_cells: bool, writes_cells: bool,
) -> tuple[Launch, tuple[Table, Table]]:  # fmt: skip
    """The launch of one pass, and its tables of numbers and of weights."""
    planes, depth, height, width, channels = resampling = repeat.outline(cut)
    rank, real = resampling.rank, sum_dtype(dtype)
    source_bytes, target_bytes = (
        numpy_dtype(dtype if has_cells else real).itemsize
        for has_cells in (reads_cells, writes_cells)
    )
    widest = widest_pack(dtype)
    form = strips.form_for(resampling, widest, source_bytes, target_bytes, selects, is_aligned)
    strip, room, sharing = form.strip, form.room, 1 if selects else form.strip.columns

    walk = walk_down(height, strip.batch, room * (rank > 1), may_spread=channels > 1 and not room)
    tabled = filled_up(cut.width, strip.columns)
    line_firsts, column_weights = lines_along(tabled, sharing, form.read)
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
        "ROOMY": strips.is_roomy(resampling, widest),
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
        "repeat": repeat, "tabled": tabled.count,
        **number_starts, **weight_starts,
    }  # fmt: skip
    shape, own = (slices, rows, width.count, channels), (strip.rows, strip.columns, strip.pack)
    rounded = (strip.rows + -strip.rows % 4, *own[1:])  # so that close heights share a form
    fetched = ANY_SHARE * strips.fetches_ahead(resampling, strip, widest)

    def in_blocks(block: int) -> Launch:
        threads, _, staging = stage_for(shape, own, block, form.stages)
        held = stage_for(shape, rounded, block, form.stages).held
        ahead = ahead_for(resampling.source_size, -(-threads // block), fetched)
        return Launch.of(
            "primitives/resample", constants | {"HELD": held}, threads=threads, block_size=block,
            index=index, sizes=sizes | {"staging": staging, "ahead": ahead},
        )  # fmt: skip

    block = block_for(packs * columns, math.prod(own) * target_bytes) if form.stages else BLOCK
    return Launch.shrinkable(in_blocks, block), (numbers.astype(index), weights.astype(real))
