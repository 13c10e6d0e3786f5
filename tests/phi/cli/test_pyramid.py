"""`phi pyramid`. Nearly all volumes are of uint16, since each other dtype compiles a kernel."""

import errno
import gzip
import json
import os
import re
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
import tifffile

import phi
from tests.helpers import ROOT

OUT = "out.ome.zarr"
UM = "micrometer"


def noise(*shape, dtype="uint16"):
    return np.random.default_rng(0).integers(1, 250, shape).astype(dtype)


VOLUME = noise(9, 40, 50)


@pytest.fixture(autouse=True)
def zarr(need):
    for package in ("dask", "nibabel", "ome_zarr_models"):
        need(package)
    return need("zarr")


@pytest.fixture
def small_blocks(monkeypatch):
    """So that a small volume has many chunks and tasks, and a plane is a large grain."""
    from phi.pyramid import blocks

    for name, size in {"CHUNK": 4096, "PIECE": 4096, "BLOCK": 8192, "HELD": 12288}.items():
        monkeypatch.setattr(blocks, f"{name}_BYTES", size)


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
    cli(f"pyramid in.npy {OUT} --axes zyx --voxel-size 0.1,1,1")  # a lone plane holds nothing up
    Result().check(volume, *[(1, 2, 2)] * 3)


def test_axes_are_put_in_order(cli):
    np.save("in.npy", volume := noise(20, 2, 18, 3, 4))
    cli(f"pyramid in.npy {OUT} --axes XCYTZ --voxel-size 1,1.25,3nm --levels 2")
    result = Result()
    result.check(volume.transpose(3, 1, 4, 2, 0), (1, 1, 1, 2, 2))
    assert (result.names, result.scales[0]) == ("tczyx", [1, 1, 3, 1.25, 1])
    assert result.units == [None, None, *["nanometer"] * 3]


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


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("chunks", [(1, 40, 50), (9, 40, 1), (9, 40, 50)])
def test_a_large_chunk_is_decoded_once(cli, zarr, monkeypatch, chunks):
    from phi.pyramid.readers import Chunked

    decoded, read = [], Chunked.read

    def counted(self, region):
        spans = zip(region, chunks, strict=True)
        decoded.append(np.prod([-(-span.stop // n) - span.start // n for span, n in spans]))
        return read(self, region)

    monkeypatch.setattr(Chunked, "read", counted)
    array = zarr.create_array("in.zarr", data=VOLUME, chunks=chunks)
    cli(f"pyramid in.zarr {OUT} --axes zyx --levels 1")
    assert sum(decoded) == array.nchunks


@pytest.mark.parametrize(
    "chunks", [(1, 4096, 4096), (4096, 4096, 1), (100, 100, 100), (4096, 8, 8), (37, 500, 700)]
)
def test_what_a_task_holds_is_bounded(zarr, tmp_path, chunks):
    from phi.pyramid.build import plan

    zarr.create_array(tmp_path / "in", shape=(4096,) * 3, chunks=chunks, dtype="uint16")
    pyramid = plan(tmp_path / "in", tmp_path / OUT, names="zyx")
    for step in pyramid.steps(pyramid.source.reader, tmp_path):
        assert 2 * np.prod(step.blocking.part) <= 48 << 20
        assert 2 * np.prod(step.blocking.piece) <= 32 << 20


LABELS = np.array([0, 7, 60000], "uint16")[noise(9, 40, 50) % 3]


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


@pytest.mark.usefixtures("small_blocks")
def test_a_cluster_that_loses_a_worker(cli, need, monkeypatch, request):
    distributed = need("distributed")
    from phi.pyramid.steps import Step

    lost, ended, write = {}, threading.Event(), Step._write

    def write_or_leave(self, region, cells):
        worker = distributed.get_worker()
        if lost.setdefault("worker", worker) is worker:
            write(self, region, cells + 1)  # which the next try must write over
            worker.loop.add_callback(worker.close, executor_wait=False)
            ended.wait()
        else:
            write(self, region, cells)

    request.addfinalizer(ended.set)
    monkeypatch.setattr(Step, "_write", write_or_leave)
    tifffile.imwrite("in.tif", VOLUME, compression="zlib", rowsperstrip=8)
    options = {"n_workers": 2, "threads_per_worker": 1, "processes": False, "protocol": "tcp"}
    options["dashboard_address"] = "127.0.0.1:0"
    with distributed.LocalCluster(host="127.0.0.1", **options) as cluster:
        cli(f"pyramid in.tif {OUT} --axes zyx --levels 2 --scheduler {cluster.scheduler_address}")
        assert len(cluster.scheduler.workers) == 1
    Result().check(VOLUME, 2)


def test_a_worker_that_cannot_see_the_result_says_so(tmp_path):
    from phi.pyramid.build import plan

    np.save(tmp_path / "in.npy", VOLUME[0])
    pyramid = plan(tmp_path / "in.npy", tmp_path / OUT)
    (step,) = pyramid.steps(pyramid.source.reader, tmp_path / "on another machine")
    with pytest.raises(phi.InvalidArgumentError, match="every worker must see the same files"):
        step.make_block(0)
    assert os.listdir(tmp_path) == ["in.npy"]


def test_workers(cli, need):
    need("distributed")
    np.save("in.npy", VOLUME)
    cli(f"pyramid in.npy {OUT} --axes zyx --workers 1")
    Result().check(VOLUME)


def test_a_missing_extra_is_named(cli, monkeypatch):
    for name in ("phi.pyramid.build", "phi.pyramid.formats", "phi.pyramid.formats.nifti"):
        monkeypatch.delitem(sys.modules, name, raising=False)
    monkeypatch.setitem(sys.modules, "nibabel", None)
    assert "install the extra volumes" in cli(f"pyramid in.npy {OUT}", 1).err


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
