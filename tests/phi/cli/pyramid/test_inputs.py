"""`phi pyramid` reads each format's cells, axis names and voxel sizes."""

import os

import numpy as np
import pytest
import tifffile

from tests.phi.cli.pyramid.volumes import (
    OUT,
    UM,
    VOLUME,
    Result,
    noise,
    write_nifti,
    write_ome,
    write_slices,
)


def write_pages(volume, **options):
    with tifffile.TiffWriter("in.tif") as file:
        for plane in volume:
            file.write(plane, **options)


def zarr_of(**options):
    return lambda zarr: zarr.create_array("in.zarr", data=VOLUME, **options)


def tiff_of(**options):
    return lambda _: tifffile.imwrite("in.tif", VOLUME, **options)


INPUTS = {
    "zarr 2, column-major": zarr_of(zarr_format=2, chunks=(4, 16, 16), order="F"),
    "zarr, odd chunks": zarr_of(chunks=(5, 13, 23)),
    "zarr, planes": zarr_of(chunks=(1, 40, 50)),
    "zarr, planes across x": zarr_of(chunks=(9, 40, 2)),
    "zarr, one chunk": zarr_of(chunks=(16, 64, 64)),
    "zarr, shards": zarr_of(chunks=(4, 16, 16), shards=(8, 32, 32)),
    "npy": lambda _: np.save("in.npy", VOLUME),
    "npy, column-major": lambda _: np.save("in.npy", np.asfortranarray(VOLUME, ">u2")),
    "tiff": tiff_of(byteorder=">"),
    "tiff, one header": tiff_of(imagej=True, truncate=True),
    "tiff, strips": tiff_of(compression="zlib", predictor=True, rowsperstrip=7, byteorder=">"),
    "tiff, planes": tiff_of(compression="zlib", metadata=None),
    "tiff, tiles": tiff_of(tile=(16, 32), bigtiff=True),
    "tiff, deep tiles": tiff_of(tile=(4, 16, 16), volumetric=True, compression="zlib"),
    "tiff, page by page": lambda _: write_pages(VOLUME),
    "slices": lambda _: write_slices(VOLUME, compression="zlib"),
}


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("kind", INPUTS)
def test_each_kind_of_input(cli, zarr, kind):
    INPUTS[kind](zarr)
    (name,) = os.listdir()
    assert "warning" not in cli(f"pyramid {name} {OUT} --axes zyx --levels 2").err
    Result().check(VOLUME, 2)
    assert sorted(os.listdir()) == sorted([name, OUT])
    assert sorted(os.listdir(OUT)) == ["0", "1", "zarr.json"]


def test_lzw(cli, need):
    need("imagecodecs")
    tifffile.imwrite("in.tif", VOLUME, compression="lzw", rowsperstrip=16)
    cli(f"pyramid in.tif {OUT} --axes zyx")
    Result().check(VOLUME)


@pytest.mark.parametrize("version", ["0.4", "0.5"])
def test_an_ome_zarr_keeps_its_place_and_colours(cli, zarr, version):
    window = {"min": 0, "max": 255, "start": 5, "end": 90}
    omero = {"channels": [{"color": "00FF00", "label": "GFP", "window": window}]}
    outer = [1, 2, 2, 2], [0, 100, 0, 0]
    write_ome(zarr, version, VOLUME[None], "czyx", [1] * 4, [0, 1, 2, 3], outer, omero=omero)
    cli(f"pyramid in.zarr {OUT} --levels 2")
    result = Result()
    result.check(VOLUME[None], (1, 2, 2, 2))
    assert result.scales == [[1, 2, 2, 2], [1, 4, 4, 4]]
    assert result.origins == [[0, 102, 4, 6], [0, 103, 5, 7]]
    assert (result.units, result.ome["omero"]) == ([None, UM, UM, UM], omero)


@pytest.mark.parametrize(
    "options",
    [
        {"dimension_names": ["time", "Y", "X"]},
        {"zarr_format": 2, "attributes": {"_ARRAY_DIMENSIONS": ["t", "y", "x"]}},
    ],
)
def test_a_zarrs_own_names(cli, zarr, options):
    zarr.create_array("in.zarr", data=VOLUME, **options)
    cli(f"pyramid in.zarr {OUT} --levels 2")
    Result().check(VOLUME, (1, 2, 2))


@pytest.mark.parametrize("unit", ["um", "micron", "\\u00B5m"])
def test_an_imagej_hyperstack(cli, unit):
    volume = noise(2, 5, 3, 20, 22)
    notes = {"axes": "TZCYX", "spacing": 2, "unit": unit, "finterval": 30}
    tifffile.imwrite("in.tif", volume, imagej=True, resolution=(4, 2), metadata=notes)
    cli(f"pyramid in.tif {OUT}")
    result = Result()
    result.check(volume.swapaxes(1, 2))
    assert (result.scales, result.units) == ([[30, 1, 2, 0.5, 0.25]], ["second", None, UM, UM, UM])


def test_an_ome_tiff_with_mixed_units(cli):
    volume = noise(5, 2, 20, 22)
    sizes = {"PhysicalSizeZ": 1, "PhysicalSizeY": 250, "PhysicalSizeX": 250}
    notes = {"axes": "ZCYX", "PhysicalSizeYUnit": "nm", "PhysicalSizeXUnit": "nm", **sizes}
    tifffile.imwrite("in.ome.tif", volume, metadata=notes, compression="zlib", tile=(16, 16))
    cli(f"pyramid in.ome.tif {OUT} --levels 2")
    result = Result()
    result.check(volume.swapaxes(0, 1), (1, 1, 2, 2))
    assert result.scales[1] == [1, 1, 500, 500]
    assert result.units == [None, UM, "nanometer", "nanometer"]


@pytest.mark.parametrize("layout", ["contig", "separate"])
def test_a_colour_tiff(cli, layout):
    planes = noise(3, 20, 22)
    stored = planes if layout == "separate" else planes.transpose(1, 2, 0)
    options = {"photometric": "rgb", "compression": "zlib", "rowsperstrip": 8, "metadata": None}
    tifffile.imwrite("in.tif", stored, planarconfig=layout, **options)
    cli(f"pyramid in.tif {OUT}")
    Result().check(planes)
    assert Result().names == "cyx"


def test_a_missing_size_is_told(cli):
    write_slices(VOLUME, resolution=(20000, 20000), resolutionunit="centimeter")
    assert "no voxel size for z" in cli(f"pyramid slices {OUT} --axes zyx").err
    assert (Result().scales, Result().units) == ([[0.5] * 3], [UM] * 3)


def test_a_renamed_axis_loses_its_size(cli):
    notes = {"axes": "ZYX", "spacing": 2, "unit": "um"}
    tifffile.imwrite("in.tif", VOLUME, imagej=True, metadata=notes)
    cli(f"pyramid in.tif {OUT} --axes tyx --voxel-size 3,3")
    assert (Result().scales, Result().units) == ([[1, 3, 3]], [None, UM, UM])


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("name", ["in.nii", "in.nii.gz"])
def test_nifti(cli, name):
    stored = noise(30, 20, 7, 2, dtype="int16")
    write_nifti(name, stored, (0.7, 0.8, 3, 2.5), scaling=(0.5, -1024))
    cli(f"pyramid {name} {OUT} --levels 1")
    result = Result()
    result.check((stored.T * 0.5 - 1024).astype("float32"))
    assert result.scales == [[2.5, 3, 0.8, 0.7]]
    assert result.units == ["second", *["millimeter"] * 3]
    assert sorted(os.listdir(OUT)) == ["0", "zarr.json"]
