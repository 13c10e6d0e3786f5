"""The strip that one thread of resample.cl takes.

The shapes are those that came out best for their kind of problem on an H100. Short strips keep the
memory that is being written close together, and tall ones share more rows. All give equal values.
"""

import math
from typing import NamedTuple

from phi.kernels.gpu.primitives.staging import splits_sectors
from phi.kernels.gpu.runtime.launch import even_part
from phi.plans.taps import Resampling, Taps

LARGE = 1 << 23  # cells; with fewer, a call takes hardly longer than its launch
SHORT_ROW = 256  # bytes
PHOTO = 4  # the most channels that a photo has


class Strip(NamedTuple):
    """It loads a `batch` of source rows at once, for `pack` channels."""

    columns: int
    rows: int
    batch: int
    pack: int = 1


class Form(NamedTuple):
    strip: Strip
    room: int = 0  # the taps that a plain form has room for
    read: int = 1  # the columns in one load
    is_loose: bool = False  # see `read_loose` in reading.h
    stages: bool = False


def form_for(
    resampling: Resampling, widest: int, source_bytes: int, target_bytes: int, selects: bool
) -> Form:
    """`widest` is the cells in the widest access."""
    _, _, height, width, channels = resampling
    if is_plain(resampling):
        room = 1 if selects else max(1 << (max(width.length, height.length) - 1).bit_length(), 2)
        return Form(Strip(1, 8, 2, math.gcd(channels, widest, 4)), room)
    strip = strip_for(resampling, widest)
    if resampling.rank > 1:  # strips of equal height keep the threads of a warp in step
        strip = strip._replace(rows=even_part(height.count, strip.rows))
    form = Form(strip, stages=stages(resampling, strip, target_bytes))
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
    rule = {1: _row_major, 3: _of_three_channels}.get(resampling.channels, _across_channels)
    strip = rule(resampling, widest)
    return strip._replace(rows=strip.rows // 2) if widest < 4 else strip


def _along_a_line(resampling: Resampling, widest: int) -> Strip:
    """Its rows are planes."""
    *_, width, channels = resampling
    pack, is_half = math.gcd(channels, widest), widest == 8
    if channels > 2:
        return Strip(1, 1, 1, pack) if pack > 1 else Strip(1, 4, 2)
    grows = width.count >= width.size
    if is_half and channels == 1:
        is_steep = width.size >= 4 * width.count  # two columns would load all the cells between
        return Strip(4, 8, 2) if grows else Strip(1 if is_steep else 2, 8, 4)
    if grows and (is_half or channels == 1):
        return Strip(4, 4 if is_half else 2, 2, pack)
    return Strip(1, 4 if is_half or channels == 1 else 2, 2, pack)


def _row_major(resampling: Resampling, widest: int) -> Strip:
    width, is_half = resampling.width, widest == 8
    if width.count >= width.size:
        return _growing(resampling.height.count, width.length, is_half)
    if is_half and resampling.rank == 3:  # a row costs more here, so strips share more
        if width.length > 4 and 2.1 < width.size / width.count < 3.9:
            return Strip(2, 8, 4)
        if width.length == 2 and width.size < 1.55 * width.count:
            return Strip(2, 16, 4)
    return _shrinking(width, is_half)


def _growing(rows: int, taps: int, is_half: bool) -> Strip:
    if not is_half:
        if taps == 1:
            return Strip(2, 8, 4)
        return Strip(2, 16, 2) if taps > 3 and 21 < rows <= 66 else Strip(4, 8, 2)
    # A small plane in one strip keeps the threads of a warp in step.
    if rows <= (66 if taps > 3 else 21):
        return Strip(4, 32, 2)
    if taps == 1:
        return Strip(2, 32, 4) if rows <= 66 else Strip(4, 8, 2)
    return Strip(4, 16, 2)


def _shrinking(width: Taps, is_half: bool) -> Strip:
    ratio = width.size / width.count
    if width.count <= 8 and 4 < width.length <= 12:
        return Strip(4 if is_half else 2, 8, 2)
    if ratio > 2.7 and width.length > 4:
        return Strip(2 if is_half and ratio < 3.9 else 1, 32 if width.length > 7 else 16, 4)
    if width.length > 8:
        return Strip(2, 16, 4)
    if ratio > (2.1 if is_half else 1.55):
        return Strip(1, 8, 4)
    if is_half and width.length > 2:
        return Strip(2, 16 if width.length > 3 and ratio <= 1.55 else 8, 2)
    return Strip(2, 8, 4)


def _of_three_channels(resampling: Resampling, widest: int) -> Strip:
    width = resampling.width
    if width.size <= 2.1 * width.count and width.length <= 8:
        return Strip(2 if widest == 8 else 1, 8, 2, 3)
    return Strip(1, 16, 4, 3 if widest == 8 else 1)


def _across_channels(resampling: Resampling, widest: int) -> Strip:
    *_, width, channels = resampling
    pack, four, is_half = math.gcd(channels, widest), math.gcd(channels, widest, 4), widest == 8
    if width.count >= width.size:
        if width.length == 1 and pack > 2:
            return Strip(1, 4, 2, pack)
        if width.length > 3:
            return Strip(1, 16, 2, pack) if is_half else Strip(1, 8, 1, pack)
        return Strip(2 if channels == 4 and is_half else 1, 8 if pack > 2 else 16, 2, pack)
    if width.length <= 3:
        return Strip(1, 4, 2, four)
    is_steep = width.size > 2.1 * width.count
    if is_steep and pack == 8 and width.length > 4:
        is_long = width.length > 8 and resampling.rank == 2
        return Strip(1, 16, 4, pack) if is_long else Strip(1, 16, 2, four)
    if is_steep or pack == 1:
        return Strip(1, 4 if width.length == 4 and is_half else 16, 4, four)
    if is_half and resampling.rank == 3:
        return Strip(1, 8, 2, pack)
    if is_half:
        return Strip(1, 8, 2, four) if width.length < 8 else Strip(1, 32, 2, pack)
    return Strip(1, 16, 1 if width.length < 6 else 2, four)


def stages(resampling: Resampling, strip: Strip, itemsize: int) -> bool:
    """It must where a strip may pass the end of a row. It pays where there is much to write."""
    *_, width, channels = resampling
    row_bytes, is_ragged = width.count * itemsize, width.count % strip.columns > 0
    is_narrow = channels == 1 and resampling.rank > 1 and splits_sectors(row_bytes)
    writes_much = width.count > width.size and (width.length == 1 or row_bytes < SHORT_ROW)
    return is_ragged or strip.pack == 3 or (is_narrow and writes_much)


def columns_read(resampling: Resampling, strip: Strip, widest: int) -> int:
    """Those in one load. Wide ones pay where neighbouring results read far apart."""
    *_, width, channels = resampling
    if channels > 1:
        return 1
    if width.count >= width.size:
        return math.gcd(width.size, 2) if widest == 8 and width.length > 1 else 1
    return math.gcd(width.size, widest, 4 if strip.columns * width.length > 8 else 2)


def reads_loose(resampling: Resampling, strip: Strip) -> bool:
    """Whether a line of halves is one run of memory, and so long that it pays."""
    return strip.pack == resampling.channels and resampling.width.length * strip.pack > 1


def fetches_ahead(resampling: Resampling) -> bool:
    """Not where there is so much to read that the loads alone keep memory busy."""
    *_, width, channels = resampling
    return width.size <= 1.6 * width.count or (channels == 1 and width.length > 3)
