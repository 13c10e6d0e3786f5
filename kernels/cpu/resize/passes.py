"""The tables of one resizing pass, and the form of the kernel that serves it."""

import numpy as np

from phi.kernels.cpu.primitives import passes, tables
from phi.kernels.cpu.primitives.passes import Form, Pass, Stacks
from phi.kernels.cpu.primitives.sweep import sweep
from phi.kernels.cpu.primitives.tables import PADDING, Side, Tables
from phi.kernels.cpu.resize import resample
from phi.plans.dtypes import numpy_dtype, sum_dtype
from phi.plans.taps import Repeat, Resampling, Taps
from phi.registry import ArraySpec


def resampler(
    resampling: Resampling, result: ArraySpec, source: str, target: str, selects: bool,
    repeat: Repeat | None = None,
) -> Pass:  # fmt: skip
    """`run(source, target)`, for dense arrays of these dtypes. `result` is that of the call."""
    whole = repeat.outline(resampling) if repeat else resampling
    cost = (whole.source_size + whole.target_size) * numpy_dtype(source).itemsize
    if stacks := None if repeat else _stacks(resampling, result):
        resampling = resampling._replace(planes=1, channels=stacks.depth)
    _, depth, height, width, channels = resampling
    form = Form.of(sum_dtype(source), channels, reach=width.size * channels)
    if repeat:
        t = _restored(_tables(resampling, form, repeat.targets), repeat, whole.width)
    else:  # neither a tile nor the part of a source row that it reads should outgrow the cache
        t = _tables(resampling, form, passes.tile_columns(channels * -(-width.size // width.count)))
    uses_ring = depth.count * height.count > depth.size * height.size
    mixes_rows = resampling.rank > 1 and not selects
    line = int(t.tiles["extent"].max()) * channels + 2 * PADDING if mixes_rows else 0
    # Compiled-in taps are up to a fifth faster, but those of a shrinking axis change with its size.
    is_steady = resampling.is_regular or (width.count >= width.size and width.length <= 4)
    unrolls = is_steady and width.length * numpy_dtype(form.real).itemsize <= 32
    mixed = depth.length * height.length
    return passes.make_pass(
        sweep,
        resample.Arrays,
        (source, target),
        [
            (t.ring_rows * t.ring_pitch if uses_ring else line, form.real),
            (mixed, "int64"),
            (mixed, form.real),
        ],
        t,
        cost,
        stacks,
        **form.constants(resampling.rank),
        write_row=resample.write_row,
        fill_ring=resample.fill_ring,
        tap_at=resample.tap_at,
        USES_RING=uses_ring,
        SELECTS=selects,
        TAPS=width.length if selects or unrolls else 0,
        SPREAD=t.spread if unrolls else resample.ANY_SPREAD,
        Mixed=form.vector(form.real, resample.MIXED),
    )


def _restored(cut: Tables, repeat: Repeat, width: Taps) -> Tables:
    """The tables of the whole row, from those of the row that was cut."""
    numbers = np.arange(len(cut.tiles) + repeat.times)
    skipped = np.clip(numbers - 1, 0, repeat.times)
    tiles = cut.tiles[numbers - skipped]
    tiles["start"] += skipped * repeat.targets
    tiles["origin"] += skipped * repeat.sources
    return cut._replace(tiles=tiles, source_width=width.size, target_width=width.count)


def _stacks(resampling: Resampling, result: ArraySpec) -> Stacks | None:
    """The more taps a short row has, the more stacks pay. Those of a whole ratio are cheap."""
    plane, width = resampling._replace(planes=1), resampling.width
    depth = passes.stack_depth(result, plane.source_size + plane.target_size)
    per_tap = 15 if width.size > width.count else 10
    longest_row = 12 if resampling.is_regular else per_tap * width.length
    if not depth or min(width.size, width.count) > longest_row:
        return None
    return Stacks(resampling.planes, depth, {0: plane.source_size}, {1: plane.target_size})


def _spread(width: Taps, form: Form) -> int:
    """How many vectors of the source the first taps of one vector of columns lie in."""
    if (np.diff(width.firsts) < 0).any():
        return 0
    last = np.minimum(np.arange(width.count) + form.lanes // form.pixel - 1, width.count - 1)
    elements = (int((width.firsts[last] - width.firsts).max()) + 1) * form.pixel
    return 1 if elements <= form.lanes else 2 if elements <= 2 * form.lanes else 0


def _tables(resampling: Resampling, form: Form, columns: int) -> Tables:
    """In tiles of so many `columns`."""
    planes, depth, height, width, channels = resampling
    starts = np.arange(0, width.count, columns)
    tiles = np.zeros(len(starts), tables.TILE)
    tiles["start"], tiles["length"] = starts, np.minimum(columns, width.count - starts)
    tiles["origin"] = np.minimum.reduceat(width.firsts, starts)
    tiles["extent"] = np.maximum.reduceat(width.firsts, starts) + width.length - tiles["origin"]
    tiles["longest"] = width.length
    # A vector that hangs over a tile's end must still pick inside the tile, so each is padded.
    tiles["table"] = (starts + np.arange(len(starts)) * PADDING) * form.pixel
    place = np.arange(width.count) + np.arange(width.count) // columns * PADDING
    firsts = np.zeros(width.count + len(starts) * PADDING, form.index)
    firsts[place] = width.firsts - tiles["origin"].repeat(tiles["length"])
    weights = np.zeros((width.length, len(firsts)), form.real)
    weights[:, place] = width.weights.T

    def side(taps: Taps) -> Side:
        return Side(
            taps.size, 1, taps.firsts, np.full(taps.count, taps.length), taps.weights.ravel()
        )

    spread = 0 if form.by_channel else _spread(width, form)
    return tables.assemble(
        planes, channels, side(depth), side(height),
        Side(width.size, 1, firsts, firsts[:0], weights.ravel()), tiles,
        rank=resampling.rank, pixel=form.pixel, index=form.index, real=form.real,
        rows_per_step=-(-height.size // height.count),
    )._replace(tap_pitch=len(firsts), spread=spread)  # fmt: skip
