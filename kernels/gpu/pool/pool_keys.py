"""The launch of pool_keys.cl, and the part of the result that a block takes."""

import math
from dataclasses import replace
from typing import NamedTuple

from phi.kernels.gpu.pool.launches import Grid, Launcher, Steps, pitch_under
from phi.plans.axis import Axis
from phi.plans.dtypes import numpy_dtype

KEYED = ("float32", "float16", "bfloat16")
MOST_ROWS, MOST_COLUMNS = 32, 256  # that a strip reads, since a key has 13 bits for the place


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
    # Tiles do well with floats, unless few channels leave their loads scattered.
    least = 36 if plan.dtype == "float32" and not 1 < pooling.channels <= 4 else 16
    if launcher.widest == 8 and pooling.channels == 1 and pooling.width.stride == 1:
        least = 11 * 11  # tiles also do well with row-major halves
    return pooling.overlap >= least and all(
        axis.kernel >= 7 and axis.stride <= 2 and axis.dilation == 1 and _has_no_empty_window(axis)
        for axis in pooling.axes[1:]
    )


def _has_no_empty_window(axis: Axis) -> bool:
    return axis.begin < axis.span and (axis.count - 1) * axis.stride - axis.begin < axis.size


def shape_for(launcher: Launcher) -> Shape:
    _, _, height, width, channels = launcher.pooling
    if channels % 16 == 0 and launcher.widest == 8:  # so that a block has whole sectors
        return Shape(_run_for(height, 8), _run_for(width, 8), 16, 256, (32 << 10) - 256)
    threads = 128 if channels == 1 else 256
    return Shape(_run_for(height, 12), _run_for(width, 8), min(channels, 8), threads, 24 << 10)


def _run_for(axis: Axis, most: int) -> int:
    """How many windows a thread takes along an axis, so that the least work is done in all."""

    def work(run: int) -> int:
        return -(-axis.count // run) * (run * (axis.stride + 2) + axis.span)

    runs = (run for run in (12, 8, 6, 4) if (run - 1) * axis.stride + axis.span <= MOST_ROWS)
    return min((run for run in runs if run <= most), key=work)


def keyed_forward(launcher: Launcher, write_y: bool) -> Steps:
    planes, _, height, width, channels = launcher.pooling
    shape = shape_for(launcher)
    held = shape.held_bytes // (2 * numpy_dtype(launcher.plan.dtype).itemsize)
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
    launch = launcher.launch(
        "pool_keys", Grid(blocks * shape.threads, 1, 1, 1, 1), constants, block_size=shape.threads,
        index=launcher.index(max(below_plane, blocks * shape.threads)), more_sizes=sizes,
    )  # fmt: skip
    return Steps([replace(launch, least_block=1, keeps_blocks=True)])
