"""The strip that one thread of resample.cl takes.

The shapes are those that came out best for their kind of problem on an H100. Short strips keep the
memory that is being written close together, and tall ones share more rows. All give equal values.
"""

import math
from typing import NamedTuple

from phi.kernels.gpu.primitives.staging import BLOCK, MOST_HELD_BYTES, splits_sectors
from phi.kernels.gpu.runtime.launch import even_part
from phi.plans.taps import Resampling

LARGE = 1 << 23  # cells; with fewer, a call takes hardly longer than its launch
SHORT_ROW = 256  # bytes
MOST_STAGED_BYTES = MOST_HELD_BYTES // BLOCK  # for one thread
PHOTO = 4  # the most channels that a photo has
GENTLE, HALVING, STEEP = 1.55, 2.1, 3.9  # ratios of shrinking
SMALL_SIDE = 21  # such a plane is one strip, which keeps the threads of a warp in step
FETCHED_CHANNELS = 96  # with more, a block has too few columns for its fetch to be of use
CACHED_BYTES = 24 << 20  # that stay in the last cache until they are needed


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
    resampling: Resampling, widest: int, source_bytes: int, target_bytes: int,
    selects: bool, is_aligned: bool,
) -> Form:  # fmt: skip
    """`widest` is the cells in the widest access. Only an aligned source allows that."""
    _, _, height, width, channels = resampling
    if is_plain(resampling):
        room = 1 if selects else max(1 << (max(width.length, height.length) - 1).bit_length(), 2)
        return Form(Strip(1, 8, 2, math.gcd(channels, widest, 4)), room)
    strip = (strip_for if is_aligned else _off_alignment)(resampling, widest)
    if is_staged := stages(resampling, strip, target_bytes):
        fitting = MOST_STAGED_BYTES // (4 * strip.columns * strip.pack * target_bytes) * 4
        strip = strip._replace(rows=min(strip.rows, fitting))
    if resampling.rank > 1:  # strips of equal height keep the threads of a warp in step
        strip = strip._replace(rows=even_part(height.count, strip.rows))
    form = Form(strip, stages=is_staged)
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


def minds_alignment(resampling: Resampling) -> bool:
    """Whether a view that starts off alignment takes a narrower pack.

    Its cells are loaded one by one, and with a wide pack each load costs the cache several turns.
    """
    rereads = resampling.width.length > 2
    return rereads and resampling.channels % 4 == 0 and not is_plain(resampling)


def _off_alignment(resampling: Resampling, widest: int) -> Strip:
    pack = 4 if _ratio(resampling) <= 1 and widest == 8 else 2
    return Strip(1, 20 if resampling.width.length > 5 else 8, 2, pack)


def strip_for(resampling: Resampling, widest: int) -> Strip:
    if resampling.rank == 1:
        return _along_a_line(resampling, widest)
    rule = {1: _row_major, 3: _of_three_channels}.get(resampling.channels, _across_channels)
    strip = rule(resampling, widest)
    return strip._replace(rows=strip.rows // 2) if widest < 4 else strip


def _along_a_line(resampling: Resampling, widest: int) -> Strip:
    """Its rows are planes."""
    channels = resampling.channels
    pack, is_half = math.gcd(channels, widest), widest == 8
    if channels > 2:
        return Strip(1, 1, 1, pack) if pack > 1 else Strip(1, 4, 2)
    ratio, rows = _ratio(resampling), 8 // channels if is_half else 4 // channels
    if resampling.planes == 1 and ratio < STEEP:  # with one row, only columns keep a thread busy
        if channels == 2:
            return Strip(4 if is_half and ratio <= 1 else 2, 1, 1, pack)
        return Strip(8 if is_half and ratio < 0.4 else 4 if ratio < GENTLE else 2, 1, 1)
    if is_half and channels == 1 and ratio < STEEP:
        return Strip(4 if ratio < GENTLE else 2, rows, 2)
    return Strip(4 if ratio <= 1 and (is_half or channels == 1) else 1, rows, 2, pack)


def _row_major(resampling: Resampling, widest: int) -> Strip:
    _, _, height, width, _ = resampling
    is_half, ratio, taps = widest == 8, _ratio(resampling), width.length
    if ratio <= 1:
        return _growing(height.count, taps, is_half)
    if resampling.rank == 3 and ratio < STEEP:  # several slices are loaded for each row
        if is_half:
            return Strip(2, 32 if ratio < GENTLE else 8 if taps > 4 else 4, 2)
        return Strip(2, 20, 2) if taps > 3 else Strip(1, 8 if ratio < GENTLE else 2, 1)
    if max(height.count, width.count) <= SMALL_SIDE and taps > 4 and ratio < STEEP:
        if width.count in (7, 8) and taps > 8:
            return Strip(4, SMALL_SIDE, 4 if taps <= 10 else 2)
        return Strip(2, SMALL_SIDE, 4 if is_half and taps > 10 else 2)
    return _shrinking(ratio, taps, is_half)


def _growing(rows: int, taps: int, is_half: bool) -> Strip:
    if not is_half:
        if taps == 1:
            return Strip(2, 8, 4)
        return Strip(4, 12 if taps > 3 and rows <= 66 else 8, 2)
    if rows <= (66 if taps > 3 else SMALL_SIDE):
        return Strip(4, 32, 2)
    if taps == 1:
        return Strip(2, 32, 4) if rows <= 66 else Strip(4, 8, 2)
    return Strip(4, 20 if taps > 3 else 16, 2)


def _shrinking(ratio: float, taps: int, is_half: bool) -> Strip:
    if taps > 8:
        return (
            Strip(1, 32, 4) if ratio >= STEEP else Strip(2, 32, 4) if is_half else Strip(2, 20, 2)
        )
    if ratio > 2.7 and taps > 3:
        return Strip(1, 20 if taps > 6 and ratio < STEEP else 4, 4)
    if ratio < GENTLE and taps > (2 if is_half else 4):
        return Strip(2, 20 if is_half and taps > 4 else 12, 2)
    if not is_half and ratio >= GENTLE and taps > 2:
        return Strip(1, 8, 2) if taps > 6 else Strip(2 if ratio <= HALVING else 1, 4, 2)
    if ratio > (HALVING if is_half else GENTLE):
        return Strip(1, 8, 4)
    return Strip(2, 8, 2 if taps > 2 else 4)


def _of_three_channels(resampling: Resampling, widest: int) -> Strip:
    ratio, taps = _ratio(resampling), resampling.width.length
    if widest < 8:
        if ratio > HALVING or taps > 6:
            return Strip(1, 20, 4)
        return Strip(1, 4, 1, 3) if 1 < ratio < GENTLE and taps <= 4 else Strip(1, 8, 2, 3)
    if taps > 4 and ratio >= STEEP:
        return Strip(1, 16, 4, 3)
    if taps > 4:  # a photo that shrinks much has too few results to fill a GPU with tall strips
        return Strip(2, 12 if ratio > (3.2 if taps > 7 else HALVING) else 20, 2, 3)
    return Strip(1, 8, 2, 3) if ratio > HALVING else Strip(2, 12 if ratio <= 1 else 8, 2, 3)


def _across_channels(resampling: Resampling, widest: int) -> Strip:
    *_, width, channels = resampling
    pack, is_half = math.gcd(channels, widest), widest == 8
    if _ratio(resampling) > 1:
        return _fewer_halves(resampling) if is_half else _fewer_floats(resampling, pack)
    if width.length == 1 and pack > 2:
        return Strip(1, 4, 2, pack)
    if width.length > 3:
        is_tall = is_half and (pack < 8 or width.count > 1.4 * width.size)
        return Strip(1, 16 if is_tall else 8, 2, pack)
    return Strip(2 if channels == 4 and is_half else 1, 8 if pack > 2 else 16, 2, pack)


def _fewer_halves(resampling: Resampling) -> Strip:
    """Shrinking, channels-last."""
    ratio, taps, channels = _ratio(resampling), resampling.width.length, resampling.channels
    pack, four = math.gcd(channels, 8), math.gcd(channels, 4)
    if resampling.rank == 3:
        return Strip(1, 20, 1, pack) if taps > 3 and ratio <= HALVING else Strip(1, 8, 2, four)
    if channels == 4 and taps > 2 and ratio < STEEP:
        return Strip(2, 32, 2, 4) if taps > 3 else Strip(2, 8, 4, 4)
    if taps > 8 and pack == 8 and ratio >= STEEP:
        return Strip(1, 16, 4, pack)
    if pack == 1 and taps > 3:
        return Strip(1, 16, 4)
    if taps > 6:
        return Strip(1, 32, 2, pack if ratio <= HALVING else four)
    return Strip(1, 8 if taps > 3 and ratio < GENTLE else 4, 2, four)


def _fewer_floats(resampling: Resampling, pack: int) -> Strip:
    """Shrinking, channels-last. A narrow pack leaves registers for more threads."""
    ratio, taps, channels = _ratio(resampling), resampling.width.length, resampling.channels
    if resampling.rank == 3:
        return Strip(1, 20 if taps > 3 else 4, 1, pack)
    if taps <= 3:
        return Strip(1, 4, 2, pack)
    if pack == 1 or ratio >= STEEP:
        return Strip(1, 16, 4, pack)
    if channels <= 4:
        return Strip(1, 8, 2, 2) if ratio < GENTLE else Strip(1, 20, 2, pack)
    if taps > 8 or channels > FETCHED_CHANNELS:
        return Strip(1, 20, 2, 2 if taps > 10 else pack)
    return Strip(1, 4, 2, 2 if ratio <= 2.5 else pack)


def _ratio(resampling: Resampling) -> float:
    """Over 1 where it shrinks."""
    return resampling.width.size / resampling.width.count


def stages(resampling: Resampling, strip: Strip, itemsize: int) -> bool:
    """It must where a strip may pass the end of a row. It pays where there is much to write."""
    *_, width, channels = resampling
    row_bytes, is_ragged = width.count * itemsize, width.count % strip.columns > 0
    is_narrow = channels == 1 and resampling.rank > 1 and splits_sectors(row_bytes)
    writes_much = _ratio(resampling) < 1 and (width.length == 1 or row_bytes < SHORT_ROW)
    return is_ragged or strip.pack == 3 or (is_narrow and writes_much)


def columns_read(resampling: Resampling, strip: Strip, widest: int) -> int:
    """Those in one load. Wide ones pay where neighbouring results read far apart."""
    *_, width, channels = resampling
    if channels > 1:
        return 1
    if _ratio(resampling) <= 1:
        return math.gcd(width.size, 2) if widest == 8 and width.length > 1 else 1
    return math.gcd(width.size, widest, 4 if strip.columns * width.length > 8 else 2)


def reads_loose(resampling: Resampling, strip: Strip) -> bool:
    """Whether a line of halves is one run of memory, and so long that it pays."""
    return strip.pack == resampling.channels and resampling.width.length * strip.pack > 1


def is_roomy(resampling: Resampling, widest: int) -> bool:
    """Whether a thread has so many wide loads that they need registers to stay together."""
    has_many = resampling.rank == 3 or resampling.channels > (4 if widest == 8 else 1)
    return has_many and _ratio(resampling) > 1 and not is_plain(resampling)


def fetches_ahead(resampling: Resampling, strip: Strip, widest: int) -> bool:
    """Not where there is so much to read that the loads alone keep memory busy."""
    ratio, taps, channels = _ratio(resampling), resampling.width.length, resampling.channels
    # Blocks go along a strip's signals side by side, but the fetch takes them one after another.
    signals = min(strip.rows, resampling.planes) if resampling.rank == 1 else 0
    if signals > 1 and signals * resampling.width.size * channels * (16 // widest) > CACHED_BYTES:
        return False
    if channels == 1:
        return ratio <= 1.6 or taps > 3 or (resampling.rank == 1 and ratio < STEEP)
    has_short_strips = widest < 8 and resampling.rank == 2 and 4 < channels <= FETCHED_CHANNELS
    return ratio <= (2.5 if has_short_strips and 3 < taps <= 8 else 1.6)
