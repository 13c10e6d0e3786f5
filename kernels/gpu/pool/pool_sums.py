"""The launch of pool_sums.cl, and the part of the result that a block takes."""

import functools
import math
from typing import NamedTuple

from phi.kernels.gpu.pool.launches import FEW_CHANNELS, Grid, Launcher, Steps, pitch_under
from phi.kernels.gpu.primitives.ahead import ANY_SHARE, ahead_for
from phi.kernels.gpu.primitives.staging import SECTOR, stage_for
from phi.kernels.gpu.runtime.launch import Launch
from phi.plans.windows import Pooling

MOST_STRIPS = 16  # in a block
CELLS = 288  # that a block with few channels holds of each row
SHORT_SIDE = 8  # of a result
NEVER = math.inf


class Shape(NamedTuple):
    """The rows of a strip, the results that a thread makes along one, and a block's own sizes.

    A block holds `cells` sums for each row of a strip.
    """

    rows: int
    columns: int
    pack: int
    channels: int
    threads: int
    cells: int


def uses_sums(launcher: Launcher, backward: bool) -> bool:
    """Whether the kernel can serve a small window, and would beat the tiles."""
    plan, pooling = launcher.plan, launcher.pooling
    if plan.pooling_type != "avg" or not plan.is_float or plan.dtype == "float64":
        return False
    if pooling.rank != 2 or pooling.dilated or max(a.stride for a in pooling.axes) > 2 - backward:
        return False
    rule = _least_across_channels if pooling.channels > FEW_CHANNELS else _least_along_rows
    rows, columns = _result_sides(launcher, backward)
    least = rule(pooling, rows, columns, launcher.widest == 8)
    return min(pooling.height.kernel, pooling.width.kernel) >= least


def _least_across_channels(pooling: Pooling, rows: int, columns: int, is_half: bool) -> float:
    """The smallest window for which the kernel pays."""
    _, _, height, width, channels = pooling
    if not _fills(channels, _chunk_of(channels)) or (is_half and channels % 8):
        return NEVER
    is_small = min(rows, columns) <= SHORT_SIDE or min(height.size, width.size) <= 10
    if width.stride == 1:
        return NEVER if is_small else 11 if is_half else 7
    if is_small:
        return NEVER if min(rows, columns) <= 4 else 11 if is_half else 7
    return 8 if is_half else 5


def _least_along_rows(pooling: Pooling, rows: int, columns: int, is_half: bool) -> float:
    """The same, with few channels."""
    *_, width, channels = pooling
    shorter, least = min(rows, columns), 6 if channels > 1 else 5
    is_plain_half = is_half and channels == 1  # these have the leanest tiles
    if width.stride > 1:
        return NEVER if shorter < 4 else 9 if shorter == 4 and is_plain_half else least
    if shorter <= SHORT_SIDE:
        return NEVER if shorter < 7 or is_plain_half else 7
    if columns % 16 == 0 and columns * channels < CELLS:  # staged rows would share banks
        return NEVER
    if channels > 1:
        return least
    has_pairs = width.size % 2 == width.count % 2 == 0
    if columns % 4 == 0:  # tiles store such rows in whole packs
        return NEVER if has_pairs else 9
    return 7 if columns > 12 else NEVER if has_pairs and is_half else least


def _chunk_of(channels: int) -> int:
    """The channels that one block takes, where they are many."""
    return 32 if _fills(channels, 32) else 16 if channels > 8 else 8


def _fills(channels: int, chunk: int) -> bool:
    """Whether at most a quarter of the threads idle."""
    return channels >= 3 * (-channels % chunk)


def _result_sides(launcher: Launcher, backward: bool) -> list[int]:
    return [axis.size if backward else axis.count for axis in launcher.pooling.axes[1:]]


def shape_for(launcher: Launcher, backward: bool) -> Shape:
    """The one that came out best for its kind of problem on an H100."""
    *_, width, channels = launcher.pooling
    if channels > FEW_CHANNELS:
        chunk = _chunk_of(channels)
        threads = max(8 * chunk, 128)
        return Shape(8, 8, math.gcd(channels, 4), chunk, threads, threads * 11 // 2)
    is_half, sides = launcher.widest == 8, _result_sides(launcher, backward)

    def work(run: int) -> float:
        """Longer runs share more of their sums, which matters most for halves."""
        padded = math.prod(side + -side % run for side in sides if side > SHORT_SIDE)
        return padded * (1 if run == 12 else 0.9 if is_half else 1.2)

    run = 12 if channels % 2 == 0 else min((12, 16), key=work)
    rows, columns = (run if side > SHORT_SIDE else side + side % 2 for side in sides)
    pack = math.gcd((width.count if backward else width.size) * channels, 2)
    is_light = is_half or pack > 1 or min(sides) <= SHORT_SIDE
    return Shape(rows, columns, pack, channels, 128 if is_light else 256, CELLS)


def summed(launcher: Launcher, backward: bool) -> Steps:
    shape = shape_for(launcher, backward)
    make = functools.partial(_in_blocks, launcher, backward, shape)
    return Steps([Launch.shrinkable(make, shape.threads)])


def _in_blocks(launcher: Launcher, backward: bool, shape: Shape, block: int) -> Launch:
    planes, _, height, width, channels = launcher.pooling
    rows, columns = _result_sides(launcher, backward)
    rows_in, columns_in = _result_sides(launcher, not backward)
    spare = 2 * (shape.channels % shape.pack)  # for packs that begin before a piece, and end after

    def pitch_for(groups: int) -> int:
        return pitch_under(width, groups * shape.columns) + spare

    # A smaller block holds less, for a device with little shared memory.
    cells = max(shape.cells * block // shape.threads, pitch_for(1) * shape.channels)
    cells += cells % 2  # the sums are cleared four at a time, and a strip has an even height
    room, groups = cells // shape.channels, -(-columns // shape.columns)
    together = min(room // pitch_for(groups), MOST_STRIPS)
    most_groups = together * groups or (room - pitch_for(1)) // (shape.columns * width.stride) + 1
    target, own = (planes, rows, columns, channels), (shape.rows, shape.columns, channels)
    staging = stage_for(target, own, block, True, most_groups).staging
    pitch, chunks = pitch_for(staging.piece_threads), -(-channels // shape.channels)
    blocks = -(-staging.strips // staging.together) * staging.pieces * chunks
    sums, rows_read = shape.rows * cells, (shape.rows - 1) * height.stride + height.span
    held = sums // width.stride + SECTOR * (shape.rows + 2)
    constants = {
        "KH": height.span, "KW": width.span, "SH": height.stride, "SW": width.stride,
        "TH": shape.rows, "TW": shape.columns, "PACK_SIZE": shape.pack, "CHANNELS": shape.channels,
        "SUMS": sums, "HELD": held * (channels <= FEW_CHANNELS), "BACKWARD": backward,
        "FACTORS": MOST_STRIPS * (rows_read + 3) if backward else room, "KEEPS_SHRUNK": False,
    }  # fmt: skip
    sizes = {
        "staging": staging, "pitch": pitch, "chunks": chunks,
        "held_rows": staging.together * shape.rows,
        "readers": -(-min(pitch, columns_in) * shape.channels // shape.pack),
        "ahead": ahead_for(planes * rows_in * columns_in * channels, blocks, ANY_SHARE),
    }  # fmt: skip
    below_last_plane = (planes * rows_in + 2 * rows_read) * columns_in * channels
    return launcher.launch(
        "pool_sums", Grid(blocks * block, 1, 1, 1, 1), constants, block_size=block,
        index=launcher.index(max(below_last_plane, blocks * block)), more_sizes=sizes,
    )  # fmt: skip
