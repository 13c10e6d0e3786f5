"""The launch of pool_keys.cl, and the part of the result that a block takes."""

import functools
import math
from typing import NamedTuple

from phi.kernels.gpu.pool.launches import FEW_CHANNELS, Grid, Launcher, Steps, pitch_under
from phi.kernels.gpu.runtime.launch import Launch
from phi.plans.axis import Axis
from phi.plans.dtypes import numpy_dtype
from phi.plans.windows import Pooling

KEYED = ("float32", "float16", "bfloat16")
MOST_ROWS, MOST_COLUMNS = 32, 256  # that a strip reads, since a key has 13 bits for the place
LEAST_HELD_BYTES, MOST_HELD_BYTES = 24 << 10, 46 << 10


class Shape(NamedTuple):
    """The rows of a strip, the windows that a thread takes along a row, and a block's own sizes."""

    rows: int
    columns: int
    channels: int
    threads: int
    held_bytes: int


def uses_keys(launcher: Launcher) -> bool:
    """Whether the kernel can serve a small window, and would beat pool_tile.cl."""
    plan, pooling = launcher.plan, launcher.pooling
    if plan.pooling_type != "max" or plan.dtype not in KEYED or pooling.rank != 2:
        return False
    return pooling.overlap >= _least_overlap(pooling, launcher.widest == 8) and all(
        axis.kernel >= 7 and axis.stride <= 2 and axis.dilation == 1 and _has_no_empty_window(axis)
        for axis in pooling.axes[1:]
    )


def _least_overlap(pooling: Pooling, is_half: bool) -> int:
    """Tiles do well where they load whole packs, and with floats better than with halves."""
    *_, width, channels = pooling
    if channels == 1 and width.stride == 1:
        return 11 * 11 if width.size % 2 == 0 else 9 * 9 if is_half else 6 * 6
    if is_half or 1 < channels <= FEW_CHANNELS:
        return 4 * 4
    return 11 * 11 if width.stride == 1 else 6 * 6


def _has_no_empty_window(axis: Axis) -> bool:
    return axis.begin < axis.span and (axis.count - 1) * axis.stride - axis.begin < axis.size


def shape_for(launcher: Launcher) -> Shape:
    _, _, height, width, channels = launcher.pooling
    if channels % 16 == 0 and launcher.widest == 8:  # so that a block has whole sectors
        return Shape(_run_for(height, 8), _run_for(width, 8), 16, 256, MOST_HELD_BYTES)
    threads = 128 if channels == 1 else 256
    held_bytes = MOST_HELD_BYTES if channels > FEW_CHANNELS else LEAST_HELD_BYTES
    return Shape(_run_for(height, 12), _run_for(width, 8), min(channels, 8), threads, held_bytes)


def _run_for(axis: Axis, most: int) -> int:
    """How many windows a thread takes along an axis, so that the least work is done in all."""

    def work(run: int) -> int:
        return -(-axis.count // run) * (run * (axis.stride + 2) + axis.span)

    runs = (run for run in (12, 8, 6, 4) if (run - 1) * axis.stride + axis.span <= MOST_ROWS)
    return min((run for run in runs if run <= most), key=work)


def keyed_forward(launcher: Launcher, write_y: bool) -> Steps:
    shape = shape_for(launcher)
    make = functools.partial(_in_blocks, launcher, write_y, shape)
    return Steps([Launch.shrinkable(make, shape.threads)])


def _in_blocks(launcher: Launcher, write_y: bool, shape: Shape, block: int) -> Launch:
    planes, _, height, width, channels = launcher.pooling
    # A smaller block holds less, for a device with little shared memory.
    held_bytes = shape.held_bytes if block == shape.threads else LEAST_HELD_BYTES
    held = held_bytes // (2 * numpy_dtype(launcher.plan.dtype).itemsize)
    most = min(held // (shape.rows * shape.channels), MOST_COLUMNS)
    most_groups = (most - pitch_under(width, shape.columns)) // (shape.columns * width.stride) + 1
    pieces = -(-width.count // (most_groups * shape.columns))
    written = -(-width.count // pieces)
    groups = -(-written // shape.columns)
    pitch = pitch_under(width, groups * shape.columns) * shape.channels
    plane_strips = -(-height.count // shape.rows)
    together, chunks = held // (shape.rows * pitch), -(-channels // shape.channels)
    sizes = {
        "strips": planes * plane_strips, "together": together, "groups": groups, "pitch": pitch,
        "chunks": chunks, "pieces": pieces, "plane_strips": plane_strips, "written": written,
        "read": min((written - 1) * width.stride + width.span, width.size),
        "held_rows": together * shape.rows,
    }  # fmt: skip
    constants = {
        "KH": height.span, "KW": width.span, "SH": height.stride, "SW": width.stride,
        "TH": shape.rows, "TW": shape.columns, "CHANNELS": shape.channels, "HELD": held,
        "WRITE_Y": write_y, "PACK_SIZE": 1,
    }  # fmt: skip
    blocks = math.prod([-(-sizes["strips"] // together), pieces, chunks])
    below_plane = (height.size + MOST_ROWS) * width.size * channels
    return launcher.launch(
        "pool_keys", Grid(blocks * block, 1, 1, 1, 1), constants, block_size=block,
        index=launcher.index(max(below_plane, blocks * block)), more_sizes=sizes,
    )  # fmt: skip
