"""The PNG files that Pillow gets wrong.

It cuts 16 bits to 8, and it misses the transparent colour in a file of under 8 bits.
"""

import io
import zlib
from typing import BinaryIO

import numpy as np
import png

from phi.cli.bands import Array

DEPTH_AT, HEADER_END = 24, 33  # bytes into the file


def depth_of(file: BinaryIO) -> int:
    file.seek(DEPTH_AT)
    return file.read(1)[0]


def read_png(file: BinaryIO) -> Array:
    """Read a PNG with no palette, as (H, W, C) of 8 or 16 bits. Transparency becomes alpha."""
    file.seek(0)
    width, height, rows, info = png.Reader(file=file).read()
    dtype = "uint16" if info["bitdepth"] == 16 else "uint8"
    stored: Array = np.array(list(rows), dtype).reshape(height, width, info["planes"])
    top = np.iinfo(dtype).max
    pixels: Array = stored * (top // (2 ** info["bitdepth"] - 1))
    if "transparent" not in info:
        return pixels
    is_seen: Array = (stored != info["transparent"]).any(2)
    return np.dstack([pixels, is_seen.astype(dtype) * top])


def write_deep_png(file: BinaryIO, pixels: Array, profile: bytes | None) -> None:
    height, width, count = pixels.shape
    writer = png.Writer(width, height, greyscale=count < 3, alpha=count % 2 == 0, bitdepth=16)
    draft = io.BytesIO()
    writer.write_packed(draft, (row.astype(">u2").tobytes() for row in pixels))
    file.write(draft.getbuffer()[:HEADER_END])
    if profile:  # png.Writer cannot write a profile
        png.write_chunk(file, b"iCCP", b"ICC Profile\0\0" + zlib.compress(profile))
    file.write(draft.getbuffer()[HEADER_END:])
