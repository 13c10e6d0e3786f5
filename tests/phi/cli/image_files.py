"""Writes and reads TIFF and PNG files without the code that phi uses for them."""

import io
import struct
import zlib
from pathlib import Path

import numpy as np
from PIL import ImageCms
from PIL.TiffImagePlugin import ImageFileDirectory_v2

INTEGERS = [f"{sign}int{bits}" for sign in ("u", "") for bits in (8, 16, 32, 64)]
DTYPES = [*INTEGERS, "float16", "float32", "float64"]
HALVE = "kernel_size=2 pooling_type=avg"
GREY, RGB, PALETTE, CMYK = 1, 2, 3, 5
DATA, PREMULTIPLIED, ALPHA = 0, 1, 2
WIDTH, HEIGHT, BITS, PHOTOMETRIC, STRIPS, ORIENTATION, BANDS = 256, 257, 258, 262, 273, 274, 277
COLOUR_MAP, EXTRAS, SAMPLE_FORMAT, PROFILE = 320, 338, 339, 34675
SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def noise(count, dtype="uint8", shape=(4, 6)):
    random = np.random.default_rng(0)
    if dtype not in INTEGERS:
        return random.random((*shape, count)).astype(dtype)
    return random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, (*shape, count), dtype, True)


def save_tiff(name, pixels, photometric=RGB, tags=None):
    """One plain strip. A tag is a list of numbers, or bytes."""
    height, width, count = pixels.shape
    kind = " uif".index(pixels.dtype.kind)
    tags = {
        WIDTH: [width], HEIGHT: [height], BITS: [8 * pixels.itemsize] * count, STRIPS: [8],
        PHOTOMETRIC: [photometric], BANDS: [count], 279: [pixels.nbytes],
        SAMPLE_FORMAT: [kind] * count, **(tags or {}),
    }  # fmt: skip
    body, entries = pixels.tobytes(), b""
    for code, value in sorted(tags.items()):
        is_bytes = isinstance(value, bytes)
        data = value if is_bytes else np.array(value, "<u2").tobytes()
        if len(data) > 4:
            data, body = struct.pack("<I", 8 + len(body)), body + data
        entries += struct.pack("<HHI4s", code, 7 if is_bytes else 3, len(value), data)
    directory = struct.pack("<H", len(tags)) + entries + bytes(4)
    Path(name).write_bytes(b"II*\0" + struct.pack("<I", 8 + len(body)) + body + directory)


def load_tiff(name):
    """The pixels and the tags of an uncompressed file."""
    file = io.BytesIO(content := Path(name).read_bytes())
    tags = ImageFileDirectory_v2(file.read(8))
    file.seek(tags.next)
    tags.load(file)
    dtype = f"<{' uif'[tags.get(SAMPLE_FORMAT, [1])[0]]}{tags[BITS][0] // 8}"
    return np.ndarray(
        (tags[HEIGHT], tags[WIDTH], tags[BANDS]), dtype, content, tags[STRIPS][0]
    ), tags


def chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def save_png(name, pixels, depth=None, before=b"", after=b"", size=None):
    height, width, count = pixels.shape
    depth = depth or 8 * pixels.itemsize
    bits = pixels[..., None] >> np.arange(depth)[::-1] & 1
    rows = b"".join(b"\0" + np.packbits(row).tobytes() for row in bits)
    header = struct.pack(">IIBB3x", *size or (width, height), depth, [0, 4, 2, 6][count - 1])
    parts = chunk(b"IHDR", header), before, chunk(b"IDAT", zlib.compress(rows)), after
    Path(name).write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(parts) + chunk(b"IEND", b""))
