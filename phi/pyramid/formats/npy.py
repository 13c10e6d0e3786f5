"""NumPy's own files, which name no axes."""

from pathlib import Path

import numpy as np

from phi.pyramid.axes import UNKNOWN, Axis
from phi.pyramid.readers import Raw, column_major
from phi.pyramid.source import Source


def open_npy(path: Path) -> Source:
    mapped = np.lib.format.open_memmap(path, "r")  # which checks the length, and refuses a pickle
    axes = [Axis(UNKNOWN)] * mapped.ndim
    if mapped.flags.c_contiguous:
        return Source(Raw(path, mapped.offset, mapped.shape, mapped.dtype), axes)
    return Source(column_major(Raw(path, mapped.offset, mapped.shape[::-1], mapped.dtype)), axes)
