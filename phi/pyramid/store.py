"""The OME-Zarr result. It is made under another name, and gets its metadata and its name last."""

import contextlib
import os
import secrets
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from ome_zarr_models.v05.axes import Axis
from ome_zarr_models.v05.image import ImageAttrs
from ome_zarr_models.v05.multiscales import Dataset, Multiscale
from zarr.codecs import BloscCodec

import phi
from phi.pyramid.axes import KINDS
from phi.pyramid.blocks import chunk_shape
from phi.pyramid.levels import Level
from phi.pyramid.readers import Chunked


def check_free(target: Path) -> None:
    if os.path.lexists(target):
        raise ValueError("it is there already, and is never replaced")
    if not target.parent.is_dir():
        raise ValueError("its folder is not there")


@contextlib.contextmanager
def drafting(target: Path) -> Iterator[Path]:
    """A new folder beside the target, which is removed unless it has been published."""
    draft = target.with_name(f"{target.name}.{secrets.token_hex(4)}.unfinished")
    draft.mkdir()
    try:
        yield draft
    finally:
        discard(draft)


def discard(draft: Path) -> None:
    shutil.rmtree(draft, ignore_errors=True)


def describe_level(path: Path, level: Level, dtype: np.dtype[Any]) -> Chunked:
    return Chunked(path, level.shape, dtype, chunk_shape(level, dtype.itemsize))


def create_level(array: Chunked, level: Level) -> None:
    zarr.create_array(
        array.path,
        shape=array.shape,
        dtype=array.dtype,
        chunks=array.grain,
        compressors=BloscCodec(cname="zstd", clevel=1, shuffle="shuffle"),
        dimension_names=[axis.name for axis in level.axes],
    )


def metadata(
    name: str, levels: Sequence[Level], method: str, display: Mapping[str, Any]
) -> dict[str, Any]:
    image = Multiscale(
        name=name,
        type=method,
        metadata={"method": "phi.downsample", "version": phi.__version__},
        axes=[Axis(name=x.name, type=KINDS[x.name], unit=x.unit) for x in levels[0].axes],
        datasets=tuple(
            Dataset.build(
                path=str(number),
                scale=[axis.scale for axis in level.axes],
                translation=[axis.origin for axis in level.axes],
            )
            for number, level in enumerate(levels)
        ),
    )
    ome = ImageAttrs(version="0.5", multiscales=[image], **display)
    return {"ome": ome.model_dump(mode="json", exclude_none=True)}


def publish(draft: Path, target: Path, attributes: dict[str, Any]) -> None:
    for stray in draft.rglob("*.partial"):  # a chunk that a lost worker was writing
        stray.unlink()
    zarr.create_group(draft, zarr_format=3, attributes=attributes)
    check_free(target)
    draft.rename(target)  # fails if another process just made the target, unless it is empty
