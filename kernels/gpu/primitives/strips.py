"""The strip that one thread of resample.cl takes.

The shapes are those that came out best for their kind of problem on an H100. Short strips keep the
memory that is being written close together, and tall ones share more rows. No shape changes a bit.
"""

import math
from typing import NamedTuple

from phi.kernels.gpu.primitives.staging import splits_sectors
from phi.plans.taps import Resampling, Taps

LARGE = 1 << 23  # cells; with fewer, a call takes hardly longer than its launch
PHOTO = 4  # the most channels that a photo has


class Strip(NamedTuple):
    """It loads a `batch` of source rows at once, for `pack` channels."""

    columns: int
    rows: int
    batch: int
    pack: int = 1


class Form(NamedTuple):
    strip: Strip
    fetched: int  # the most cells for each thread that it pays to fetch ahead
    room: int = 0  # the taps that a plain form has room for
    read: int = 1  # the columns in one load
    is_loose: bool = False  # see `read_loose` in reading.h
    stages: bool = False


def form_for(
    resampling: Resampling, widest: int, source_bytes: int, target_bytes: int, selects: bool
) -> Form:
    """`widest` is the cells in the widest access."""
    _, _, height, width, channels = resampling
    fetched = fetched_bytes(resampling) // source_bytes
    if is_plain(resampling):
        room = 1 if selects else max(1 << (max(width.length, height.length) - 1).bit_length(), 2)
        return Form(Strip(1, 8, 2, math.gcd(channels, widest, 4)), fetched, room)
    strip = strip_for(resampling, widest)
    if resampling.rank > 1:  # strips of equal height keep the threads of a warp in step
        strip = strip._replace(rows=-(-height.count // -(-height.count // strip.rows)))
    form = Form(strip, fetched, stages=stages(resampling, strip, target_bytes))
    if selects:
        return form
    is_loose = source_bytes == 2 and reads_loose(resampling, strip)
    return form._replace(read=columns_read(resampling, strip, widest), is_loose=is_loose)


def is_plain(resampling: Resampling) -> bool:
    """Whether to use a plain form, since sizes like these tend to change from call to call.

    A plain form has room for more taps than it may need.
    """
    is_photo = resampling.rank == 2 and resampling.planes * resampling.channels <= PHOTO
    cells = max(resampling.source_size, resampling.target_size)
    return cells < (2 * LARGE if is_photo else LARGE) and not resampling.is_regular


def strip_for(resampling: Resampling, widest: int) -> Strip:
    if resampling.rank == 1:
        return _along_a_line(resampling, widest)
    strip = (_row_major if resampling.channels == 1 else _across_channels)(resampling, widest)
    return strip._replace(rows=strip.rows // 2) if widest < 4 else strip


def reads_loose(resampling: Resampling, strip: Strip) -> bool:
    return strip.pack == resampling.channels and resampling.width.length * strip.pack >= 5


def _along_a_line(resampling: Resampling, widest: int) -> Strip:
    *_, width, channels = resampling
    if channels > 1:
        return Strip(1, 4, 2, math.gcd(channels, widest))
    return Strip(1 if 3 * width.count <= 2 * width.size else 4, 8, 4)


def _row_major(resampling: Resampling, widest: int) -> Strip:
    width, is_half = resampling.width, widest == 8
    strip = (_growing if width.count >= width.size else _shrinking)(width, is_half)
    # A small plane in one strip keeps the threads of a warp in step.
    is_tall = is_half or (resampling.rank == 3 and strip.columns == 1)
    return strip._replace(rows=32) if is_tall and 16 < resampling.height.count <= 32 else strip


def _growing(width: Taps, is_half: bool) -> Strip:
    if width.length == 1 and width.count <= 2 * width.size:
        return Strip(4, 8, 2) if is_half else Strip(2, 8, 4)
    if width.length == 1 and not is_half:
        return Strip(2, 16, 4)
    return Strip(4, 16 if is_half or (width.length > 3 and width.count % 4) else 8, 2)


def _shrinking(width: Taps, is_half: bool) -> Strip:
    if width.count <= 8 and width.length > 4:
        return Strip(4 if width.length <= 12 else 1, 8, 2)
    if 8 < width.length <= 12:
        return Strip(2, 32, 2)
    if 2 * width.count < width.size + (not is_half) or width.length > 12:
        return Strip(1, 8 if width.length <= 8 else 16, 4)
    return Strip(2, 8, 4 if width.length <= 3 else 2)


def _across_channels(resampling: Resampling, widest: int) -> Strip:
    *_, width, channels = resampling
    pack, four, is_half = math.gcd(channels, widest), math.gcd(channels, widest, 4), widest == 8
    if channels == 3:
        if width.size >= 2 * width.count and (not is_half or width.length > 8):
            return Strip(1, 16, 4)
        shares_a_line = is_half and width.length <= 4 and width.size <= 4 * width.count
        return Strip(2 if shares_a_line else 1, 8, 2, 3)
    if width.count >= width.size:
        if channels == 4 and is_half:
            return Strip(2, 8 if width.length <= 3 else 16, 2, pack)
        if width.length > 3:
            return Strip(1, 16, 2, pack) if is_half else Strip(1, 8, 1, pack)
        if width.length == 1 and pack > 2:
            return Strip(1, 4, 2, pack)
        return Strip(1, 8 if pack > 2 else 16, 4 if resampling.rank == 2 else 2, pack)
    if width.length <= 3:
        return Strip(1, 4, 4, four) if width.length == 1 else Strip(1, 4, 2, pack)
    if width.length == 4:
        return Strip(1, 4, 2, four) if is_half else Strip(1, 16, 1, four)
    return Strip(1, 16, 2 if width.size <= 2 * width.count else 4, four)


def stages(resampling: Resampling, strip: Strip, itemsize: int) -> bool:
    """It must where a strip may pass the end of a row. It pays where there is much to write."""
    *_, width, channels = resampling
    is_narrow = channels == 1 and resampling.rank > 1 and splits_sectors(width.count * itemsize)
    writes_much = width.length == 1 or (itemsize == 2 and width.count > 2 * width.size)
    is_ragged = width.count % strip.columns > 0 or strip.pack == 3
    return is_ragged or (is_narrow and writes_much and width.count > width.size)


def columns_read(resampling: Resampling, strip: Strip, widest: int) -> int:
    """Those in one load. Wide ones pay where neighbouring results read far apart."""
    *_, width, channels = resampling
    if channels > 1 or width.count >= width.size:
        return 1
    return math.gcd(width.size, widest, 4 if strip.columns * width.length > 8 else 2)


def fetched_bytes(resampling: Resampling) -> int:
    """The most for each thread that it pays to fetch ahead."""
    return 120 if resampling.channels > 1 or resampling.width.length <= 2 else 200
