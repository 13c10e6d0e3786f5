"""Opening an input of any format. Only headers are read."""

from pathlib import Path

from phi.pyramid.formats.nifti import open_nifti
from phi.pyramid.formats.npy import open_npy
from phi.pyramid.formats.tiff import TIFF_SUFFIXES, open_slices, open_tiff
from phi.pyramid.formats.zarrs import is_zarr, open_zarr
from phi.pyramid.source import Source

_OPENERS = {".npy": open_npy, ".nii": open_nifti, ".nii.gz": open_nifti}
_OPENERS |= dict.fromkeys(TIFF_SUFFIXES, open_tiff)


def open_source(path: Path) -> Source:
    path.stat()  # says so if it is missing
    if path.is_dir():
        return open_zarr(path) if is_zarr(path) else open_slices(path)
    for suffix, opener in _OPENERS.items():
        if path.name.lower().endswith(suffix):
            return opener(path)
    raise ValueError(
        f"it must be a Zarr folder, a folder of TIFF slices, or end in {', '.join(_OPENERS)}"
    )
