"""Arrays in files. A .npy file holds one as it is, and an image is of shape (1, C, H, W)."""

import contextlib
import functools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from phi.drafts import drafted
from phi.registry import InvalidArgumentError

Array = NDArray[Any]

WRITTEN_SUFFIXES = (".npy", ".png", ".tif", ".tiff", ".jpg", ".jpeg")
READ_SUFFIXES = (*WRITTEN_SUFFIXES, ".bmp", ".gif", ".webp")


def is_image(path: Path) -> bool:
    return path.suffix.lower() != ".npy"


def read(path: Path) -> Array:
    with _blaming("read", path), path.open("rb") as file:
        if path.suffix.lower() not in READ_SUFFIXES:
            raise ValueError(f"its name must end in one of {', '.join(READ_SUFFIXES)}")
        if not is_image(path):
            return np.lib.format.read_array(file, allow_pickle=False)
        from phi.cli.images import read_image

        pixels = read_image(file, path.suffix.lower())
        return np.asarray(pixels, pixels.dtype.name).transpose(2, 0, 1)[None]


def check_targets(paths: Sequence[Path]) -> None:
    """Refuse, before any work is done, what could not be written."""
    for path in paths:
        with _blaming("write", path):
            if path.suffix.lower() not in WRITTEN_SUFFIXES:
                raise ValueError(f"its name must end in one of {', '.join(WRITTEN_SUFFIXES)}")
            if path.exists() and not path.is_file():
                raise ValueError("it is a folder" if path.is_dir() else "it is not a plain file")
            if sum(other.resolve() == path.resolve() for other in paths) > 1:
                raise ValueError("it is named twice")


def write_all(arrays: Mapping[Path, Array]) -> None:
    """Every file is written in full beside its target before any target is replaced."""
    with contextlib.ExitStack() as cleanup:
        publishers = {}
        for path, array in arrays.items():
            with _blaming("write", path):
                write = functools.partial(_write, path, array)
                publishers[path] = cleanup.enter_context(drafted(path, write))
        for path, publish in publishers.items():
            with _blaming("write", path):
                publish()


def _write(path: Path, array: Array, file: BinaryIO) -> None:
    if not is_image(path):
        np.save(file, array, allow_pickle=False)
    elif array.ndim == 4 and len(array) == 1 and 1 <= array.shape[1] <= 4:
        from phi.cli.images import write_image

        write_image(file, path.suffix.lower(), array[0].transpose(1, 2, 0))
    else:
        raise ValueError(f"an image has shape (1, 1 to 4, H, W), got {array.shape}; use .npy")


@contextlib.contextmanager
def _blaming(action: str, path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # on damaged data, decoders raise errors of every class
        reason = getattr(error, "strerror", None) or str(error) or type(error).__name__
        raise InvalidArgumentError(f"cannot {action} {str(path)!r}: {reason}") from None
