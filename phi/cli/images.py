"""Images as arrays of shape (1, C, H, W), in their own dtype.

Pillow decodes palettes and colour spaces, but holds at most four bands, and colour only in 8 bits.
So grey and RGB TIFFs are read by tifffile, and 16-bit PNGs by pypng.
"""

import contextlib
import os
import sys
import warnings
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image, PngImagePlugin, UnidentifiedImageError
from tifffile import TiffFile, TiffPage

from phi.cli import pngs, tiffs
from phi.cli.bands import Array, Bands

MOST_VALUES = 2**33  # pixels times bands
Image.MAX_IMAGE_PIXELS = MOST_VALUES  # Pillow's own limit refuses a microscope slide
PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY  # allows profiles of over 1 MiB

FORMATS = ("PNG", "JPEG", "BMP", "GIF", "WEBP")
TIFF_SUFFIXES = (".tif", ".tiff")
SUFFIXES = (*TIFF_SUFFIXES, ".png", ".jpg", ".jpeg", ".bmp", ".gif", ".webp")
# Pillow's modes whose values are not grey or RGB levels, and what each is read as.
CONVERSIONS = {"1": "L", "P": "RGB", "CMYK": "RGB", "YCbCr": "RGB", "LAB": "RGB", "PA": "RGBA"}
SEE_THROUGH = {"L": "LA", "P": "RGBA", "RGB": "RGBA"}  # where one colour is transparent
ONE_ONLY = "it holds several images; save them as one array in a .npy file"


def read_image(file: BinaryIO, suffix: str) -> tuple[Array, Bands]:
    is_tiff = file.read(4) in tiffs.SIGNATURES
    file.seek(0)
    with _quietly():
        try:
            return _read_tiff(file) if is_tiff else _read_other(file, suffix)
        except (ValueError, MemoryError):
            raise
        except Exception as error:  # such as "decoder error -2", which alone tells a user nothing
            raise ValueError(f"it is damaged, or of a kind that is not read ({error})") from None


def _read_tiff(file: BinaryIO) -> tuple[Array, Bands]:
    with TiffFile(file) as tiff:
        page = tiffs.sole_image(tiff)
        if page is None:
            raise ValueError(ONE_ONLY)
        _check_size(page.size)
        tiffs.check_whole(page)
        if not tiffs.holds_levels(page):
            return _read_coded_tiff(file, page)
        pixels, bands = tiffs.read_levels(page)
        return _upright(pixels, page.tags.valueof("Orientation")), bands


def _read_coded_tiff(file: BinaryIO, page: TiffPage) -> tuple[Array, Bands]:
    refusal = f"a TIFF of {page.dtype} with these bands and pages must be grey or RGB"
    if page.dtype not in ("uint8", "bool") or page.is_subifd:
        raise ValueError(refusal)
    with _open(file, ["TIFF"], refusal) as image:
        image.seek(page.index)
        pixels, bands = _read_opened(image, file)
    if page.samplesperpixel > len(image.getbands()):  # Pillow leaves out bands of data
        data = tiffs.samples(page)[:, len(image.getbands()) :]
        pixels = np.concatenate([pixels, _upright(data, page.tags.valueof("Orientation"))], 1)
    return pixels, bands


def _read_other(file: BinaryIO, suffix: str) -> tuple[Array, Bands]:
    # Pillow loses bits in some rarer formats. So those are read only if the file has one of our
    # suffixes, as a misnamed download may. EPS is never read, because it is a program.
    Image.init()
    formats = [
        name for name in Image.ID if name != "EPS" and (suffix in SUFFIXES or name in FORMATS)
    ]
    refusal = "it is damaged, or is no PNG, TIFF, JPEG, BMP, GIF, WebP or .npy file"
    with _open(file, formats, refusal) as image:
        if getattr(image, "n_frames", 1) > 1 and image.format != "MPO":  # a photo with a preview
            raise ValueError(ONE_ONLY)
        _check_size(image.width * image.height * len(image.getbands()))
        return _read_opened(image, file)


def _open(file: BinaryIO, formats: list[str], refusal: str) -> Image.Image:
    try:
        return Image.open(file, formats=formats)
    except UnidentifiedImageError:
        raise ValueError(refusal) from None


def _read_opened(image: Image.Image, file: BinaryIO) -> tuple[Array, Bands]:
    image.load()  # which turns a TIFF upright, and finds the EXIF at the end of a PNG
    has_key = "transparency" in image.info
    depth = pngs.depth_of(file) if image.format == "PNG" and image.mode != "P" else 8
    if depth > 8 or (depth < 8 and has_key):
        stored = pngs.read_png(file)
    else:
        mode = (SEE_THROUGH if has_key else CONVERSIONS).get(image.mode)
        stored = np.asarray(image.convert(mode) if mode else image)
    pixels = np.atleast_3d(stored).transpose(2, 0, 1)[None]
    bands = Bands.usual(pixels.shape[1], image.info.get("icc_profile"))
    return _upright(pixels, image.getexif().get(ExifTags.Base.Orientation)), bands


def _check_size(values: int) -> None:
    if not 0 < values <= MOST_VALUES:
        raise ValueError(f"its pixels times its bands must be 1 to {MOST_VALUES:,}, got {values:,}")


def _upright(pixels: Array, orientation: object) -> Array:
    """Flip and transpose the pixels as the TIFF or EXIF orientation, 1 to 8, says."""
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(2, 3)
    down = -1 if orientation in (3, 4, 7, 8) else 1
    across = -1 if orientation in (2, 3, 6, 7) else 1
    return pixels[..., ::down, ::across]


def write_image(file: BinaryIO, suffix: str, array: Array, bands: Bands) -> None:
    pixels, count = array[0].transpose(1, 2, 0), array.shape[1]
    with _quietly():
        if suffix in TIFF_SUFFIXES:
            tiffs.write_tiff(file, pixels, bands)
        elif count > 4 or bands.alpha != Bands.usual(count).alpha:
            raise ValueError(f"{suffix} cannot hold bands of data; use .tif or .npy")
        elif pixels.dtype == np.uint8:
            image = Image.fromarray(pixels[..., 0] if count == 1 else pixels)
            kind = "PNG" if suffix == ".png" else "JPEG"
            image.save(file, kind, quality=95, icc_profile=bands.fitting_profile)
        elif pixels.dtype == np.uint16 and suffix == ".png":
            pngs.write_deep_png(file, pixels, bands.fitting_profile)
        else:
            raise ValueError(f"{suffix} cannot hold {pixels.dtype}; use .tif or .npy")


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """Silence codecs, also what they print from C. They raise an error for anything serious."""
    with warnings.catch_warnings(action="ignore"), contextlib.ExitStack() as restore:
        if sys.__stderr__:  # if stderr was closed, descriptor 2 may now be the image file
            saved = os.dup(2)
            restore.callback(os.close, saved)
            restore.callback(os.dup2, saved, 2)
            with open(os.devnull, "wb") as nowhere:
                os.dup2(nowhere.fileno(), 2)
        yield
