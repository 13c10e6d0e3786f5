"""Arrays in files. A .npy file holds one as it is, and an image is of shape (1, C, H, W)."""

import contextlib
import functools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from phi.cli.bands import Array, Bands
from phi.drafts import drafted
from phi.file_errors import blaming
from phi.registry.extras import imports_for

WRITTEN_SUFFIXES = (".npy", ".png", ".tif", ".tiff", ".jpg", ".jpeg")


class Content(NamedTuple):
    """An array, and if it is an image or was made from one, what its bands mean."""

    array: Array
    bands: Bands | None = None


def read(path: Path) -> Content:
    with blaming("read", path), path.open("rb") as file:
        if file.peek().startswith(np.lib.format.MAGIC_PREFIX):
            return Content(np.lib.format.read_array(file, allow_pickle=False))
        with imports_for("reading an image"):
            from phi.cli.images import read_image

        pixels, bands = read_image(file, path.suffix.lower())
        return Content(np.asarray(pixels, pixels.dtype.name), bands)


def check_targets(paths: Sequence[Path]) -> None:
    """Refuse, before any work is done, what could not be written."""
    for path in paths:
        with blaming("write", path):
            if path.suffix.lower() not in WRITTEN_SUFFIXES:
                raise ValueError(f"its name must end in one of {', '.join(WRITTEN_SUFFIXES)}")
            if path.exists() and not path.is_file():
                raise ValueError("it is a folder" if path.is_dir() else "it is not a plain file")
            if sum(other.resolve() == path.resolve() for other in paths) > 1:
                raise ValueError("it is named twice")


def write_all(contents: Mapping[Path, Content]) -> None:
    """Every file is written in full beside its target before any target is replaced."""
    with contextlib.ExitStack() as cleanup:
        publishers = {}
        for path, content in contents.items():
            with blaming("write", path):
                write = functools.partial(_write, path, content)
                publishers[path] = cleanup.enter_context(drafted(path, write))
        for path, publish in publishers.items():
            with blaming("write", path):
                publish()


def _write(path: Path, content: Content, file: BinaryIO) -> None:
    array, suffix = content.array, path.suffix.lower()
    if suffix == ".npy":
        np.save(file, array, allow_pickle=False)
    elif array.ndim == 4 and len(array) == 1 and array.size:
        with imports_for("writing an image"):
            from phi.cli.images import write_image

        write_image(file, suffix, array, content.bands or Bands.usual(array.shape[1]))
    else:
        raise ValueError(f"an image has shape (1, C, H, W), got {array.shape}; use .npy")
