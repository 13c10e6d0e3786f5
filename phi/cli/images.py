"""Images as arrays of shape (H, W, C), in their own dtype.

Pillow would cut 16-bit colour to 8 bits without a word, so deep PNG and TIFF files go round it.
"""

from typing import Any, BinaryIO

import numpy as np
import png
import tifffile
from numpy.typing import NDArray
from PIL import Image, ImageOps

Array = NDArray[Any]

TIFF_SUFFIXES = (".tif", ".tiff")
# Pillow's modes whose values are not grey or RGB levels, and what each is read as.
CONVERSIONS = {"1": "L", "P": "RGB", "CMYK": "RGB", "YCbCr": "RGB", "LAB": "RGB", "PA": "RGBA"}
SEE_THROUGH = {"1": "LA", "L": "LA", "P": "RGBA", "RGB": "RGBA"}  # where one colour is transparent
ONE_ONLY = "it holds several images; save them as one array in a .npy file"


def read_image(file: BinaryIO, suffix: str) -> Array:
    if suffix == ".png":
        width, height, rows, info = png.Reader(file=file).read()
        if info["bitdepth"] == 16:
            return np.array(list(rows), np.uint16).reshape(height, width, -1)
    elif suffix in TIFF_SUFFIXES and (pixels := _deep_tiff(file)) is not None:
        return pixels
    file.seek(0)
    with Image.open(file) as image:
        if getattr(image, "n_frames", 1) > 1 and image.format != "MPO":  # a photo with a preview
            raise ValueError(ONE_ONLY)
        mode = (SEE_THROUGH if "transparency" in image.info else CONVERSIONS).get(image.mode)
        upright = ImageOps.exif_transpose(image)
        return np.atleast_3d(np.asarray(upright.convert(mode) if mode else upright))


def _deep_tiff(file: BinaryIO) -> Array | None:
    """None for one that Pillow reads in full."""
    with tifffile.TiffFile(file) as tiff:
        page, dtype = tiff.pages.first, tiff.series[0].dtype
        if len(tiff.pages) > 1 or tiff.series[0].size != page.size:
            raise ValueError(ONE_ONLY)
        is_plain = page.photometric in (tifffile.PHOTOMETRIC.MINISBLACK, tifffile.PHOTOMETRIC.RGB)
        if dtype in ("uint8", "bool") or (is_plain and dtype == "uint16" and page.axes == "YX"):
            return None
        if not is_plain or page.tags.valueof("Orientation", 1) != 1:
            raise ValueError(f"a TIFF of {dtype} must be upright, and grey or RGB")
        pixels = page.asarray()
        return np.moveaxis(pixels, 0, -1) if page.axes == "SYX" else np.atleast_3d(pixels)


def write_image(file: BinaryIO, suffix: str, pixels: Array) -> None:
    height, width, channels = pixels.shape
    is_grey, has_alpha = channels < 3, channels % 2 == 0
    plain = pixels[..., 0] if channels == 1 else pixels
    if suffix in TIFF_SUFFIXES:
        colours, alpha = "minisblack" if is_grey else "rgb", ["unassalpha"] if has_alpha else None
        tifffile.imwrite(file, plain, photometric=colours, extrasamples=alpha, metadata=None)
    elif pixels.dtype == np.uint8:
        Image.fromarray(plain).save(file, Image.registered_extensions()[suffix], quality=95)
    elif pixels.dtype == np.uint16 and suffix == ".png":
        writer = png.Writer(width, height, greyscale=is_grey, alpha=has_alpha, bitdepth=16)
        writer.write_packed(file, (row.astype(">u2").tobytes() for row in pixels))
    else:
        raise ValueError(f"{suffix} cannot hold {pixels.dtype}; use .tif or .npy")
