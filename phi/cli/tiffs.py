"""TIFF files: which page is the image, and what its samples are."""

import math
from collections.abc import Iterator
from typing import BinaryIO, Literal

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffFile, TiffPage

from phi.cli.bands import Array, Bands, unpremultiply

SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
ALPHAS = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)


def sole_image(tiff: TiffFile) -> TiffPage | None:
    """The one page that is no overview or thumbnail. None if the file holds several images."""
    if tiff.pages and tiff.pages.first.is_svs:  # a slide, whose overviews are not marked as such
        return tiff.pages.first
    full, reduced = list[TiffPage](), list[TiffPage]()
    for page in _pages(tiff):
        (reduced if page.is_reduced else full).append(page)
        if len(full) > 1:
            return None
    if not full + reduced:
        raise ValueError("it is damaged: it has no image")
    image = max(full or reduced, key=lambda page: page.size)
    # A stack may have a single page, and give its length only in a description.
    is_stack = image.imagedepth > 1 or tiff.series[0].size > image.size
    return None if is_stack else image


def _pages(tiff: TiffFile) -> Iterator[TiffPage]:
    for page in (each.aspage() for each in tiff.pages):
        yield page
        if page.is_reduced:  # the full image may be a sub-page of its thumbnail
            yield from (each.aspage() for each in page.pages or ())


def check_whole(page: TiffPage) -> None:
    """Raise if the file is cut short, since decoders silently fill in what is missing."""
    tiff, pieces = page.parent, list(zip(page.dataoffsets, page.databytecounts, strict=False))
    end = max((start + count for start, count in pieces), default=0)
    is_cut = page.compression != COMPRESSION.NONE and end > tiff.filehandle.size
    if is_cut or (len(pieces) < math.prod(page.chunked) and not page.is_contiguous):
        raise ValueError("it is damaged: some of its pixels are missing")
    tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
    next_page = tiff.filehandle.read(tiff.tiff.offsetsize)
    order: Literal["little", "big"] = "little" if tiff.byteorder == "<" else "big"
    if int.from_bytes(next_page, order) >= tiff.filehandle.size:
        raise ValueError("it is damaged: some of its pages are missing")


def holds_levels(page: TiffPage) -> bool:
    """Whether its samples are grey or RGB as they stand, and not a code for colours."""
    is_plain = page.photometric in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB)
    return is_plain and page.dtype != np.bool_ and page.bitspersample not in range(8)


def samples(page: TiffPage) -> Array:
    """As (1, C, H, W), whether the bands lie in planes or side by side."""
    planes, _, height, width, side_by_side = page.shaped
    stored = page.asarray().reshape(planes, height, width, side_by_side)
    return stored.transpose(0, 3, 1, 2).reshape(1, -1, height, width)


def read_levels(page: TiffPage) -> tuple[Array, Bands]:
    """Read a grey or RGB page. Premultiplied alpha is undone, but the orientation is not."""
    pixels = samples(page)
    colours = 3 if page.photometric == PHOTOMETRIC.RGB else 1
    if pixels.shape[1] < colours:
        raise ValueError("it is damaged: it is RGB, but has under three bands")
    extras = dict(zip(range(colours, pixels.shape[1]), page.extrasamples, strict=False))
    alpha = next((band for band, kind in extras.items() if kind in ALPHAS), None)
    bands = Bands(colours, alpha, page.iccprofile)
    if alpha is not None and extras[alpha] == EXTRASAMPLE.ASSOCALPHA:
        _straighten(pixels, bands)
    return pixels, bands


def _straighten(pixels: Array, bands: Bands) -> None:
    """Undo premultiplied alpha, in place."""
    if pixels.dtype.kind == "f":
        unpremultiply(pixels, bands)
        return
    limits, wide = np.iinfo(pixels.dtype), np.int64 if pixels.itemsize < 4 else object
    alpha = pixels[:, bands.alpha].astype(wide)
    for colour in pixels.swapaxes(0, 1)[: bands.colours]:
        straight = (colour.astype(wide) * limits.max + alpha // 2) // np.maximum(alpha, 1)
        colour[...] = straight.clip(limits.min, limits.max) * (alpha > 0)


def write_tiff(file: BinaryIO, pixels: Array, bands: Bands) -> None:
    """`pixels` is (H, W, C)."""
    count = pixels.shape[2]
    extras = range(bands.colours, count)
    tifffile.imwrite(
        file,
        pixels[..., 0] if count == 1 else pixels,
        photometric="rgb" if bands.colours == 3 else "minisblack",
        planarconfig="contig" if count > 1 else None,
        extrasamples=["unassalpha" if band == bands.alpha else "unspecified" for band in extras],
        iccprofile=bands.fitting_profile,
        metadata=None,
    )
