"""The names and voxel sizes of a TIFF's axes: from OME's XML, ImageJ's notes or the plain tags."""

from typing import Any
from xml.etree import ElementTree

from tifffile import RESUNIT

from phi.pyramid.axes import UNKNOWN, Axis, measured, unit_named

Sizes = dict[str, tuple[Any, str | None]]

_LETTERS = {"T": "t", "C": "c", "S": "c", "Z": "z", "Y": "y", "X": "x"}  # S is a pixel's colours
# Dots per inch are left out, as they are a printer's and say nothing of the specimen.
_MICROMETERS = {RESUNIT.CENTIMETER: 1e4, RESUNIT.MILLIMETER: 1e3, RESUNIT.MICROMETER: 1.0}


def axes_of(series: Any, codes: str) -> list[Axis]:
    page = series.keyframe
    sizes = {"ome": _ome_sizes, "imagej": _imagej_sizes}.get(series.kind, _tag_sizes)(page)
    names = [_LETTERS.get(code, UNKNOWN) for code in codes]
    return [measured(name, *sizes.get(name, (None, None))) for name in names]


def _ome_sizes(page: Any) -> Sizes:
    image = ElementTree.fromstring(page.parent.ome_metadata).find(".//{*}Pixels")
    pixels = {} if image is None else image.attrib
    fields = {name: (f"PhysicalSize{name.upper()}", "um") for name in "zyx"}
    return {
        name: (pixels.get(key), unit_named(pixels.get(f"{key}Unit", usual)))
        for name, (key, usual) in (fields | {"t": ("TimeIncrement", "s")}).items()
    }


def _imagej_sizes(page: Any) -> Sizes:
    notes = page.parent.imagej_metadata
    unit = notes.get("unit")
    lengths = _pixel_size(page, 1.0) | {"z": notes.get("spacing", 1.0)}  # ImageJ leaves a 1 out
    sizes: Sizes = {"t": (notes.get("finterval"), unit_named(notes.get("tunit", "s")))}
    if unit or "spacing" in notes:
        sizes |= {n: (size, unit_named(notes.get(f"{n}unit", unit))) for n, size in lengths.items()}
    return sizes


def _tag_sizes(page: Any) -> Sizes:
    if page.resolutionunit not in _MICROMETERS:
        return {}
    lengths = _pixel_size(page, _MICROMETERS[page.resolutionunit])
    return {name: (size, "micrometer") for name, size in lengths.items()}


def _pixel_size(page: Any, unit: float) -> dict[str, float]:
    ratios = {name: page.tags.valueof(f"{name.upper()}Resolution", (0, 1)) for name in "yx"}
    return {name: unit * units / pixels for name, (pixels, units) in ratios.items() if pixels}
