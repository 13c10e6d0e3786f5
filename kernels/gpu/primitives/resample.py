"""The tables and the launches of resample.cl."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from phi.kernels.gpu.runtime.device import GpuDevice, Tables
from phi.kernels.gpu.runtime.launch import Launch, cell_constants, index_dtype, widest_pack
from phi.plans.dtypes import sum_dtype
from phi.plans.taps import Resampling, Taps

Table = NDArray[Any]

LARGE = 1 << 23  # cells; with fewer, a call takes hardly longer than its launch
PHOTO = 4  # the most channels that a photo has


class Strip(NamedTuple):
    """What one thread takes. These are constants of the kernel."""

    PACK_SIZE: int
    TW: int
    SHARING: int
    READ_COLUMNS: int
    REPEAT: int
    BATCH: int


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


def is_plain(resampling: Resampling) -> bool:
    """Whether to use a plain form, since sizes like these tend to change from call to call.

    A plain form has room for more taps than it may need. It gives the same bits as any other.
    """
    is_small = max(resampling.source_size, resampling.target_size) < LARGE
    is_photo = resampling.rank == 2 and resampling.planes * resampling.channels <= PHOTO
    return (is_small or is_photo) and not resampling.is_regular


def strip_for(resampling: Resampling, widest: int, selects: bool) -> tuple[Strip, int]:
    """The strip that came out best for its kind of problem on Hopper GPUs, and its rows.

    Short strips keep the memory that is being written close together. Tall ones share more rows.
    """
    planes, _, height, width, channels = resampling
    grows, is_long = width.count >= width.size, channels > 1 and height.length > 4
    pack_size = math.gcd(channels, widest, 4 if is_long else 0)
    most_columns = 1 if channels > 1 or width.size > 2 * width.count else 4 if grows else 2
    columns = math.gcd(width.count, widest, most_columns)
    most_read = 1 if channels > 1 or selects or grows else 4 if columns * width.length > 8 else 2
    is_tall = is_long and resampling.rank == 2
    strip = Strip(
        PACK_SIZE=pack_size,
        TW=columns,
        SHARING=1 if selects else columns,
        READ_COLUMNS=math.gcd(width.size, widest, most_read),
        REPEAT=min(max(4 // (columns * pack_size), 1), planes) if resampling.rank == 1 else 1,
        BATCH=1 if resampling.rank == 1 else 4 if is_tall and width.length <= 8 else 2,
    )
    is_costly = resampling.rank == 3 or height.length > 2
    rows = 16 if is_tall else 8 if is_costly else 4
    is_narrow = widest == 8 or (channels > 1 and pack_size == 1)
    return strip, 2 * rows if is_narrow and height.count > height.size else rows


def _prepare(
    resampling: Resampling, dtype: str, selects: bool, reads_cells: bool, writes_cells: bool
) -> tuple[Launch, tuple[Table, Table]]:
    """The launch of one pass, and its tables of numbers and of weights."""
    planes, depth, height, width, channels = resampling
    strip, strip_rows = strip_for(resampling, widest_pack(dtype), selects)
    room = 0
    if is_plain(resampling):
        strip = Strip(
            math.gcd(channels, widest_pack(dtype), 4), 1, 1, 1, 1, min(resampling.rank, 2)
        )
        room = 1 if selects else max(1 << (max(width.length, height.length) - 1).bit_length(), 2)
    steps, first_steps, row_weights, ring = _steps(
        height, strip.BATCH, room * (resampling.rank > 1)
    )
    line_firsts, column_weights = _lines(width, strip.SHARING, strip.READ_COLUMNS)

    packs, columns = channels // strip.PACK_SIZE, width.count // strip.TW
    per_strip = packs * columns * depth.count * -(-planes // strip.REPEAT)
    first_steps = first_steps[::strip_rows]

    numbers, number_starts = _joined(
        steps, first_steps=first_steps, line_firsts=line_firsts, slice_firsts=depth.firsts
    )
    weights, weight_starts = _joined(
        row_weights, column_weights=column_weights, slice_weights=depth.weights
    )
    index = index_dtype(resampling.source_size, resampling.target_size, numbers.size, weights.size)
    constants = {
        **cell_constants(dtype),
        **strip._asdict(),
        "RANK": resampling.rank,
        "CHANNELS_LAST": channels > 1,
        "RING": ring,
        "LINE": max(len(column_weights), room),
        "SHORT_LINES": room > 0,
        "SELECTS": selects,
        "READS_CELLS": reads_cells or dtype == sum_dtype(dtype),
        "WRITES_CELLS": writes_cells or dtype == sum_dtype(dtype),
    }
    sizes = {
        "threads": per_strip * len(first_steps), "planes": planes, "channels": channels,
        "packs": packs, "columns": columns, "strips": len(first_steps), "slices": depth.count,
        "strip_rows": strip_rows, "depth_taps": depth.length, "line": len(column_weights),
        "source_depth": depth.size, "source_height": height.size, "source_width": width.size,
        "target_height": height.count, "target_width": width.count,
        **number_starts, **weight_starts,
    }  # fmt: skip
    launch = Launch.of(
        "primitives/resample", constants,
        threads=sizes["threads"], block_size=128, index=index, sizes=sizes,
    )  # fmt: skip
    return launch, (numbers.astype(index), weights.astype(sum_dtype(dtype)))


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


def _steps(height: Taps, batch: int, least_ring: int) -> tuple[Table, Table, Table, int]:
    """The walk over the source rows that are needed, and the rows that its ring must hold.

    The tables are the steps, and for each row of the result its first step and the ring's weights.
    """
    rows, taps = np.nonzero(height.weights)
    sources, step_of = np.unique(height.firsts[rows] + taps, return_inverse=True)
    lasts = np.zeros(height.count, np.int64)
    np.maximum.at(lasts, rows, step_of)
    lasts = np.maximum.accumulate(lasts)
    ring = max(_rounded(int((lasts[rows] - step_of).max(initial=0)) + 1, 1), least_ring)
    weights = np.zeros((height.count, ring if ring <= 2 else -(-ring // 4) * 4))
    weights[rows, ring - 1 - (lasts[rows] - step_of)] = height.weights[rows, taps]
    sources = np.pad(sources if len(sources) else [0], (0, batch), "edge")
    completed = np.searchsorted(lasts, np.arange(len(sources)), "right")
    return np.stack([sources, completed], axis=1), np.maximum(lasts - ring + 1, 0), weights, ring


def _rounded(taps: int, multiple: int) -> int:
    """Large counts of taps are made even, so that there are fewer forms to compile."""
    multiple = max(multiple, 2) if taps > 4 else multiple
    return -(-taps // multiple) * multiple


def _joined(first: Table, **others: Table) -> tuple[Table, dict[str, int]]:
    """The tables as one, each on a 16-byte boundary, and where all but the first start."""
    padded = [np.pad(table.ravel(), (0, -table.size % 4)) for table in (first, *others.values())]
    starts = itertools.accumulate(map(len, padded[:-1]))
    return np.concatenate(padded), dict(zip(others, starts, strict=True))
