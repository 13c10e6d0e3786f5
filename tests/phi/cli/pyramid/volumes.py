"""Input volumes for `phi pyramid`, and a reader of its result.

Nearly all volumes are of uint16, since each other dtype compiles a kernel.
"""

import os
from pathlib import Path

import numpy as np
import tifffile

import phi

OUT = "out.ome.zarr"
UM = "micrometer"


def noise(*shape, dtype="uint16"):
    return np.random.default_rng(0).integers(1, 250, shape).astype(dtype)


VOLUME = noise(9, 40, 50)


class Result:
    def __init__(self, path=OUT):
        import zarr

        self.group = zarr.open_group(path, mode="r")
        self.ome = self.group.attrs["ome"]
        (self.image,) = self.ome["multiscales"]
        self.names = "".join(axis["name"] for axis in self.image["axes"])
        self.units = [axis.get("unit") for axis in self.image["axes"]]
        steps = [level["coordinateTransformations"] for level in self.image["datasets"]]
        self.scales = [scale["scale"] for scale, _ in steps]
        self.origins = [shift["translation"] for _, shift in steps]
        self.levels = [self.group[level["path"]][...] for level in self.image["datasets"]]

    def check(self, volume, *factors, method="avg"):
        expected = [volume]
        for step in factors:
            expected.append(phi.downsample(expected[-1], step, method))
        for level, right in zip(self.levels, expected, strict=True):
            np.testing.assert_array_equal(level, right, strict=True)


def write_ome(zarr, version, data, names, scale, shift, outer=None, **more):
    kinds = {"t": "time", "c": "channel"}
    axes = [
        {"name": n, "type": kinds[n]} if n in kinds else {"name": n, "type": "space", "unit": UM}
        for n in names
    ]

    def steps(scale, shift):
        return [{"type": "scale", "scale": scale}, {"type": "translation", "translation": shift}]

    level = {"path": "s0", "coordinateTransformations": steps(scale, shift)}
    image = {"axes": axes, "datasets": [level]}
    if outer:
        image["coordinateTransformations"] = steps(*outer)
    if version == "0.4":
        attributes = {"multiscales": [image | {"version": version}], **more}
    else:
        attributes = {"ome": {"version": version, "multiscales": [image], **more}}
    group = zarr.create_group(
        "in.zarr", zarr_format=2 if version == "0.4" else 3, attributes=attributes
    )
    group.create_array("s0", data=data)


def write_nifti(name, data, sizes=(1, 1, 1), scaling=None, intent=None):
    import nibabel

    image = nibabel.Nifti1Image(data, np.eye(4))
    image.header.set_zooms(sizes)
    image.header.set_xyzt_units("mm", "sec")
    if scaling:
        image.header.set_slope_inter(*scaling)
    if intent:
        image.header.set_intent(intent)
    image.to_filename(name)


def write_slices(volume, **options):
    os.mkdir("slices")
    for number, plane in enumerate(volume, 5):  # so that 10 follows 9
        tifffile.imwrite(f"slices/z{number}.tif", plane, **options)
    Path("slices/._z5.tif").write_bytes(b"a Mac's notes")
    Path("slices/notes.txt").write_text("40x")


LABELS = np.array([0, 7, 60000], "uint16")[noise(9, 40, 50) % 3]
