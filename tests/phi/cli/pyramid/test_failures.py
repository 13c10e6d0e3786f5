"""When `phi pyramid` fails, it says why, leaves nothing behind and replaces nothing."""

import errno
import gzip
import os
import re
import sys
from pathlib import Path

import numpy as np
import pytest
import tifffile

import phi
from tests.phi.cli.pyramid.volumes import (
    OUT,
    VOLUME,
    write_nifti,
    write_slices,
)


def cut_short(name):
    os.truncate(name, os.path.getsize(name) * 2 // 3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "ambiguous: the shape is 9x40x50.* --axes zyx"),
        ("--axes yx", "a letter for each axis"),
        ("--axes zzx", "each once"),
        ("--axes tcx", "y, x and any of"),
        ("--axes zyx --voxel-size 1,1", "a size for each of z, y, x, got 2"),
        ("--axes zyx --voxel-size 1,0,1", "positive numbers"),
        ("--axes zyx --voxel-size big", "positive numbers"),
        ("--axes zyx --voxel-size 1,1,1min", "no unit 'min'"),
        ("--axes zyx --levels 8", "at most 7"),
        ("--axes zyx --method median", "method.*'median'"),
        ("--axes zyx --workers 2 --scheduler here", "not both"),
        ("--axes zyx --scheduler 127.0.0.1", "missing port"),
        ("--axes zyx --scheduler nonsense://127.0.0.1", "cannot reach the scheduler"),
    ],
)
def test_bad_options(cli, need, arguments, message):
    need("distributed")
    np.save("in.npy", VOLUME)
    assert re.search(message, cli(f"pyramid in.npy {OUT} {arguments}", 1).err)
    assert os.listdir() == ["in.npy"]


def test_bad_files(cli, zarr):
    np.save("complex.npy", np.zeros((4, 4), complex))
    np.save("line.npy", np.zeros(4))
    np.save("pickle.npy", np.array([[None]]))
    np.save("short.npy", VOLUME)
    tifffile.imwrite("pages.tif", VOLUME, metadata=None)
    tifffile.imwrite("short.tif", VOLUME, compression="zlib", metadata=None)
    tifffile.imwrite("short-imagej.tif", VOLUME, imagej=True, truncate=True)
    write_nifti("short.nii", VOLUME)
    write_nifti("short.nii.gz", VOLUME)
    for name in Path().glob("short*"):
        cut_short(name)
    Path("shorter.nii.gz").write_bytes(gzip.compress(Path("short.nii").read_bytes()))
    write_slices([VOLUME[0], VOLUME[1, :5]])
    zarr.create_group("group.zarr").create_array("[red]\x1b", data=VOLUME)
    zarr.create_array("damaged.zarr", data=VOLUME[0])
    cut_short("damaged.zarr/c/0/0")
    zarr.create_array("words.zarr", shape=(2, 2), dtype=str)
    Path("text.tif").write_text("no image")
    Path("photo.czi").touch()
    os.mkdir("empty")
    before = sorted(os.listdir())
    for name, message in {
        "absent.npy": "No such file",
        "complex.npy": "complex128",
        "line.npy": "2 to 5 axes",
        "pickle.npy": "Python objects",
        "short.npy": "cannot read",
        "pages.tif": "calls them ?yx",
        "short.tif": "cut short",
        "short-imagej.tif": "cut short",
        "short.nii": "cut short",
        "short.nii.gz": "cannot read",
        "shorter.nii.gz": "cut short",
        "slices": "z6.tif': it is (5, 50)",
        "group.zarr": r"name an array or image in it: [red]\x1b",
        "damaged.zarr": "cannot read",
        "words.zarr": "no kernel for",
        "text.tif": "not a TIFF",
        "photo.czi": "it must be a Zarr folder",
        "empty": "no TIFF files",
    }.items():
        assert message in cli(f"pyramid {name} {OUT} --levels 1", 1).err, name
    assert sorted(os.listdir()) == before


def test_nothing_is_replaced(cli, monkeypatch):
    from phi.pyramid.steps import Step

    np.save("in.npy", VOLUME[0])
    os.symlink("nowhere", "link")
    for name in ("in.npy", "link", "."):
        assert "there already" in cli(f"pyramid in.npy {name}", 1).err
    assert "its folder is not there" in cli("pyramid in.npy no/out.zarr", 1).err
    monkeypatch.setattr(Step, "make_block", lambda *_: Path(OUT).write_text("came meanwhile"))
    assert "there already" in cli(f"pyramid in.npy {OUT}", 1).err
    assert Path(OUT).read_text() == "came meanwhile"
    assert sorted(os.listdir()) == ["in.npy", "link", OUT]


@pytest.mark.parametrize(
    ("error", "code", "message"),
    [(KeyboardInterrupt(), 130, ""), (OSError(errno.ENOSPC, "No space left"), 1, "No space left")],
)
def test_an_interrupted_run_is_no_pyramid(cli, monkeypatch, error, code, message):
    np.save("in.npy", VOLUME)
    left_by_a_kill, downsample = [], phi.downsample

    def fail(x, *arguments):
        if x.size:
            left_by_a_kill.extend([*Path().glob("out*"), *Path().glob("out*/zarr.json")])
            raise error
        return downsample(x, *arguments)

    monkeypatch.setattr(phi, "downsample", fail)
    assert message in cli(f"pyramid in.npy {OUT} --axes zyx --levels 2", code).err
    assert [path.suffix for path in left_by_a_kill] == [".unfinished"]
    assert os.listdir() == ["in.npy"]


def test_a_missing_extra_is_named(cli, monkeypatch):
    for name in ("phi.pyramid.build", "phi.pyramid.formats", "phi.pyramid.formats.nifti"):
        monkeypatch.delitem(sys.modules, name, raising=False)
    monkeypatch.setitem(sys.modules, "nibabel", None)
    assert "install the extra volumes" in cli(f"pyramid in.npy {OUT}", 1).err
