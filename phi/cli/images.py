"""Images as arrays of shape (H, W, C), in their own dtype.

Pillow would cut 16-bit colour to 8 bits without a word, so deep PNG and TIFF files go round it.
"""

from pathlib import Path
from typing import Any, BinaryIO

import imageio.v3 as imageio
import numpy as np
import png
import tifffile
from numpy.typing import NDArray

Array = NDArray[Any]

TIFF_SUFFIXES = (".tif", ".tiff")
# Pillow's modes whose values are not grey or RGB levels, and what each is read as.
CONVERSIONS = {"1": "L", "CMYK": "RGB", "YCbCr": "RGB", "LAB": "RGB", "PA": "RGBA"}
ONE_ONLY = "it holds several images; save them as one array in a .npy file"


def read_image(file: BinaryIO, suffix: str) -> Array:
    if suffix == ".png":
        width, height, rows, info = png.Reader(file=file).read()
        if info["bitdepth"] == 16:
            return np.array(list(rows), np.uint16).reshape(height, width, -1)
    elif suffix in TIFF_SUFFIXES:
        with tifffile.TiffFile(file) as tiff:
            first = tiff.series[0]
            if first.axes not in ("YX", "YXS", "SYX") or len(tiff.series) > 1:
                raise ValueError(ONE_ONLY)
            if first.dtype not in ("uint8", "bool"):
                pixels = first.asarray()
                return np.moveaxis(pixels, 0, -1) if first.axes == "SYX" else np.atleast_3d(pixels)
    file.seek(0)
    with imageio.imopen(file, "r", plugin="pillow") as image:
        about = image.metadata(index=0)
        if (image.properties().n_images or 1) > 1:
            raise ValueError(ONE_ONLY)
        see_through = about["mode"] == "P" and "transparency" in about
        mode = "RGBA" if see_through else CONVERSIONS.get(about["mode"])
        options: dict[str, Any] = {"mode": mode, "rotate": True}
        return np.atleast_3d(image.read(index=0, **options))


def write_image(path: Path, pixels: Array) -> None:
    height, width, channels = pixels.shape
    is_grey, has_alpha = channels < 3, channels % 2 == 0
    plain = pixels[..., 0] if channels == 1 else pixels
    if path.suffix in TIFF_SUFFIXES:
        colours, alpha = "minisblack" if is_grey else "rgb", ["unassalpha"] if has_alpha else None
        tifffile.imwrite(path, plain, photometric=colours, extrasamples=alpha, metadata=None)
    elif pixels.dtype == np.uint8:
        imageio.imwrite(path, plain, plugin="pillow", is_batch=False)
    elif pixels.dtype == np.uint16 and path.suffix == ".png":
        writer = png.Writer(width, height, greyscale=is_grey, alpha=has_alpha, bitdepth=16)
        with path.open("wb") as file:
            writer.write_packed(file, (row.astype(">u2").tobytes() for row in pixels))
    else:
        raise ValueError(f"{path.suffix} cannot hold {pixels.dtype}; use .tif or .npy")
