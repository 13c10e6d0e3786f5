"""What `phi pyramid` writes: the levels, their axes, and the method that shrinks them."""

import json
import re
from pathlib import Path

import numpy as np
import tifffile

import phi
from tests.helpers import ROOT
from tests.phi.cli.pyramid.volumes import (
    LABELS,
    OUT,
    VOLUME,
    Result,
    noise,
    write_nifti,
    write_ome,
    write_slices,
)


def test_another_library_validates_and_reads_it(cli, need):
    ngff, _ = need("ngff_zarr"), need("jsonschema")
    np.save("in.npy", volume := noise(2, 3, 4, 20, 22))
    cli(f"pyramid in.npy {OUT} --axes tczyx --voxel-size 1,0.5,0.5um --levels 3")
    attributes = json.loads(Path(OUT, "zarr.json").read_text())["attributes"]
    ngff.validate(attributes, version="0.5", strict=True)
    *_, last = ngff.from_ngff_zarr(OUT, validate=True).images
    expected = phi.downsample(phi.downsample(volume, (1, 1, 1, 2, 2)), (1, 1, 2, 2, 2))
    np.testing.assert_array_equal(last.data.compute(), expected, strict=True)
    assert [last.scale[name] for name in "zyx"] == [2, 2, 2]
    assert [last.translation[name] for name in "zyx"] == [0.5, 0.75, 0.75]


def test_a_thick_axis_waits(cli):
    np.save("in.npy", VOLUME)
    shown = cli(f"pyramid in.npy {OUT} --axes zyx --voxel-size 2,0.5,0.5 --levels 4")
    result = Result()
    result.check(VOLUME, (1, 2, 2), (1, 2, 2), 2)
    assert result.scales == [[2, 0.5, 0.5], [2, 1, 1], [2, 2, 2], [4, 4, 4]]
    assert result.origins == [[0, 0, 0], [0, 0.25, 0.25], [0, 0.75, 0.75], [1, 1.75, 1.75]]
    assert result.units == [None] * 3
    assert re.search(r"level 3 .* 100%", shown.err)


def test_levels_end_when_they_are_small(cli):
    np.save("in.npy", volume := noise(1, 3, 260))
    cli(f"pyramid in.npy {OUT} --axes zyx --voxel-size 0.1,1,1")  # z has one cell: it is ignored
    Result().check(volume, *[(1, 2, 2)] * 3)


def test_axes_are_put_in_order(cli):
    np.save("in.npy", volume := noise(20, 2, 18, 3, 4))
    cli(f"pyramid in.npy {OUT} --axes XCYTZ --voxel-size 1,1.25,3nm --levels 2")
    result = Result()
    result.check(volume.transpose(3, 1, 4, 2, 0), (1, 1, 1, 2, 2))
    assert (result.names, result.scales[0]) == ("tczyx", [1, 1, 3, 1.25, 1])
    assert result.units == [None, None, *["nanometer"] * 3]


def test_labels_stay_labels(cli):
    np.save("in.npy", LABELS)
    cli(f"pyramid in.npy {OUT} --axes zyx --method mode --levels 3")
    result = Result()
    result.check(LABELS, 2, 2, method="mode")
    assert set(np.concatenate(result.levels[1:], None)) == {0, 7, 60000}


def test_a_label_image_gets_the_mode_and_stays_one(cli, zarr):
    colors = [{"label-value": 7, "rgba": [255, 0, 0, 255]}]
    label = {"image-label": {"version": "0.4", "colors": colors, "source": {"image": "../../"}}}
    write_ome(zarr, "0.4", LABELS, "zyx", [1] * 3, [0] * 3, **label)
    cli(f"pyramid in.zarr {OUT} --levels 2")
    Result().check(LABELS, 2, method="mode")
    assert Result().ome["image-label"] == {"colors": colors}
    cli("pyramid in.zarr mean.zarr --method avg")
    assert "image-label" not in Result("mean.zarr").ome


def test_masks_and_atlases_get_the_mode(cli):
    np.save("in.npy", LABELS[0] > 0)
    write_nifti("in.nii", LABELS, intent="label")
    for name in ("in.npy", "in.nii"):
        cli(f"pyramid {name} {name}.zarr")
        assert Result(f"{name}.zarr").image["type"] == "mode"


def test_the_commands_in_the_docs(cli, zarr):
    notes = {"axes": "ZCYX", "spacing": 2, "unit": "um"}
    tifffile.imwrite("stack.tif", noise(4, 2, 8, 8), imagej=True, metadata=notes)
    write_slices(VOLUME)
    np.save("cells.npy", LABELS)
    page = (ROOT / "docs/volumes.md").read_text("utf-8")
    lines = "".join(re.findall(r"```console\n(.*?)```", page, re.S)).splitlines()
    for line in lines:
        cli(line.removeprefix("phi "))
    assert len([*Path().glob("*.ome.zarr")]) == len(lines) > 0
