"""Zarr 2 and 3, and the first level of OME-Zarr 0.4 and 0.5."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from ome_zarr_models.v05.multiscales import Multiscale  # whose fields 0.4 has too

from phi.pyramid.axes import KINDS, UNKNOWN, Axis, measured, unit_named
from phi.pyramid.readers import Chunked
from phi.pyramid.source import Source

_LETTERS = {name: name for name in KINDS} | {"time": "t", "channel": "c"}


def is_zarr(folder: Path) -> bool:
    return any((folder / name).exists() for name in ("zarr.json", ".zarray", ".zgroup"))


def open_zarr(path: Path) -> Source:
    node = zarr.open(path, mode="r")
    if isinstance(node, zarr.Array):
        names = getattr(node.metadata, "dimension_names", None)
        names = names or node.attrs.get("_ARRAY_DIMENSIONS") or [UNKNOWN] * node.ndim  # xarray's
        return Source(_reader(path), [Axis(_letter(name)) for name in names])
    ome = node.attrs.get("ome", node.attrs)
    if "multiscales" not in ome:
        members = ", ".join(sorted(node.keys())[:10]) or "nothing"
        raise ValueError(f"it is a group and no image; name an array or image in it: {members}")
    if "labels" in node:
        warnings.warn("the image's labels are left out; each needs a run of its own", stacklevel=1)
    return _open_image(path, ome)


def _reader(path: Path) -> Chunked:
    array = zarr.open_array(path, mode="r")
    return Chunked(path, array.shape, array.dtype, array.chunks)


def _letter(name: object) -> str:
    return _LETTERS.get(str(name).lower(), UNKNOWN)


def _open_image(path: Path, ome: Mapping[str, Any]) -> Source:
    image = Multiscale.model_validate(ome["multiscales"][0])
    finest = image.datasets[0]
    reader = _reader(path / finest.path)
    if len(image.axes) != len(reader.shape):
        raise ValueError(f"it names {len(image.axes)} axes, and has {len(reader.shape)}")
    sizes, origins = np.ones(len(image.axes)), np.zeros(len(image.axes))
    steps: list[Any] = [*finest.coordinateTransformations, *(image.coordinateTransformations or ())]
    for step in steps:
        if step.type == "scale":
            sizes, origins = sizes * step.scale, origins * step.scale
        else:
            origins = origins + step.translation
    if (sizes < 0).any():
        raise ValueError(f"a scale must not be negative, got {sizes.tolist()}")
    axes = [
        measured(
            _LETTERS.get(str(axis.type)) or _letter(axis.name),
            size,
            (unit_named(axis.unit) or str(axis.unit)) if axis.unit else None,
            origin,
        )
        for axis, size, origin in zip(image.axes, sizes.tolist(), origins.tolist(), strict=True)
    ]
    display = {"omero": ome["omero"]} if "omero" in ome else {}
    if "image-label" in ome:  # its `source` is dropped: that path is relative to the old place
        kept = {key: ome["image-label"].get(key) for key in ("colors", "properties")}
        display["image-label"] = {key: value for key, value in kept.items() if value}
    holds_labels = "image-label" in ome or path.parent.name == "labels"
    return Source(reader, axes, holds_labels, display)
