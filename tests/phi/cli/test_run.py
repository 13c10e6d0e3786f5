"""`phi run`, on files as people have them."""

import os
import resource
from pathlib import Path

import numpy as np
import png
import pytest
import tifffile
from PIL import Image

from tests.helpers import random

HALVE = "kernel_size=2 pooling_type=avg"
COPY = "kernel_size=1 pooling_type=avg"


def pixels(channels, dtype):
    top = np.iinfo(dtype).max
    return np.random.default_rng(0).integers(0, top, (6, 8, channels), dtype, endpoint=True)


def save_png(name, image):
    mode = ["L", "LA", "RGB", "RGBA"][image.shape[2] - 1] + f";{8 * image.itemsize}"
    png.from_array(image.reshape(len(image), -1).tolist(), mode).save(name)


def load_png(name):
    width, height, rows, info = png.Reader(bytes=Path(name).read_bytes()).read()
    return np.array(list(rows), f"uint{info['bitdepth']}").reshape(height, width, -1)


def save_tiff(name, image):
    colours = "rgb" if image.shape[2] > 2 else "minisblack"
    alpha = None if image.shape[2] % 2 else ["unassalpha"]
    tifffile.imwrite(name, image.squeeze(), photometric=colours, extrasamples=alpha, byteorder=">")


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
@pytest.mark.parametrize(
    ("suffix", "save", "load"), [("PNG", save_png, load_png), ("tif", save_tiff, tifffile.imread)]
)
def test_an_image_comes_back_in_its_own_dtype(channels, dtype, suffix, save, load, cli):
    image = pixels(channels, dtype)
    save(f"in.{suffix}", image)
    cli(f"run pool2d in.{suffix} {HALVE} -o out.{suffix}")
    blocks = image.reshape(3, 2, 4, 2, channels)
    weights = np.ones(blocks.shape)
    if channels % 2 == 0:
        weights[..., :-1] = blocks[..., -1:]
    expected = np.rint(np.average(blocks, (1, 3), weights)).astype(dtype)
    np.testing.assert_array_equal(np.atleast_3d(load(f"out.{suffix}")), expected, strict=True)


@pytest.mark.parametrize(
    ("name", "mode", "options", "seen_as"),
    [
        ("a.png", "P", {}, "RGB"),
        ("a.png", "P", {"transparency": 0}, "RGBA"),
        ("a.png", "RGB", {"transparency": (1, 2, 3)}, "RGBA"),
        ("a.png", "1", {}, "L"),
        ("a.tif", "P", {}, "RGB"),
        ("a.tif", "RGB", {"compression": "tiff_lzw"}, "RGB"),
        ("a.jpg", "CMYK", {}, "RGB"),
        ("a.jpg", "L", {}, "L"),
        ("a.gif", "P", {}, "RGB"),
        ("lr=0.1 é.bmp", "RGB", {}, "RGB"),
    ],
)
def test_other_ways_to_save_an_image(name, mode, options, seen_as, cli, need):
    if "compression" in options:
        need("imagecodecs")
    Image.fromarray(pixels(3, "uint8")).convert(mode).save(name, **options)
    cli(f"run pool2d '{name}' {COPY} -o out.npy")
    expected = np.atleast_3d(Image.open(name).convert(seen_as)).transpose(2, 0, 1)[None]
    np.testing.assert_array_equal(np.load("out.npy"), expected, strict=True)


def test_planes_of_a_tiff_and_a_cameras_rotation(cli):
    planes = pixels(3, "uint16").transpose(2, 0, 1)
    tifffile.imwrite("a.tif", planes, photometric="rgb", planarconfig="separate")
    cli(f"run pool2d a.tif {COPY} -o out.npy")
    np.testing.assert_array_equal(np.load("out.npy")[0], planes)
    turned = Image.Exif()
    turned[0x0112] = 6  # the orientation: a quarter turn clockwise
    Image.fromarray(pixels(3, "uint8")).save("a.jpg", exif=turned)
    cli(f"run pool2d a.jpg {COPY} -o out.png")
    np.testing.assert_array_equal(load_png("out.png"), np.rot90(Image.open("a.jpg"), -1))


def test_a_mirrored_palette_and_a_compressed_deep_tiff(cli, need):
    mirrored = Image.Exif()
    mirrored[0x0112] = 2
    palette = Image.fromarray(pixels(3, "uint8")).convert("P")
    palette.save("a.png", exif=mirrored)
    cli(f"run pool2d a.png {COPY} -o out.png")
    np.testing.assert_array_equal(load_png("out.png"), np.fliplr(palette.convert("RGB")))
    need("imagecodecs")
    Image.fromarray(pixels(1, "uint16")[..., 0]).save("a.tif", compression="tiff_lzw")
    cli(f"run pool2d a.tif {COPY} -o out.png")
    np.testing.assert_array_equal(load_png("out.png"), pixels(1, "uint16"), strict=True)


def test_an_overshoot_is_clipped(cli):
    save_png("edge.png", np.uint8([[0, 0, 255, 255]])[..., None])
    cli("run bicubic_interp edge.png size=1x16 -o out.png")
    row = load_png("out.png").ravel().tolist()
    assert row == sorted(row)
    assert (row[0], row[-1]) == (0, 255)


def test_arrays_and_several_results(cli, device):
    x = random(1, 3, 8, 8)
    np.save("x.npy", np.asfortranarray(x.astype(">f4")))
    run = f"run max_pool2d_with_index x.npy kernel_size=2 --device {device} -o y.npy"
    assert "mask, int32 (1, 3, 4, 4), needs another -o" in cli(run).out
    cli(f"{run} -o mask.npy")
    np.testing.assert_array_equal(np.load("y.npy"), x.reshape(1, 3, 4, 2, 4, 2).max((3, 5)))
    picked = np.take_along_axis(x.reshape(3, -1), np.load("mask.npy").reshape(3, -1), 1)
    np.testing.assert_array_equal(picked.ravel(), np.load("y.npy").ravel())


def test_out_may_be_the_input_or_a_link_and_keeps_its_mode(cli):
    np.save("x.npy", np.ones((1, 1, 4, 4), "float32"))
    os.chmod("x.npy", 0o640)
    os.symlink("x.npy", "link.npy")
    cli(f"run pool2d x.npy {HALVE} -o link.npy")
    assert np.load("x.npy").shape == (1, 1, 2, 2)
    assert os.stat("x.npy").st_mode & 0o777 == 0o640
    assert sorted(os.listdir()) == ["link.npy", "x.npy"]


class Trap:
    def __reduce__(self):
        return os.mkdir, ("unpickled",)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"pool2d nothing.npy {HALVE}", "cannot read 'nothing.npy': No such file"),
        (f"pool2d . {HALVE}", "cannot read '.': Is a directory"),
        (f"pool2d cut.npy {HALVE}", "cannot read 'cut.npy'"),
        (f"pool2d empty.npy {HALVE}", "cannot read 'empty.npy'"),
        (f"pool2d pickle.npy {HALVE}", "Object arrays cannot be loaded"),
        (f"pool2d words.npy {HALVE}", "no kernel for str"),
        (f"pool2d cut.png {HALVE}", "cannot read 'cut.png'"),
        (f"pool2d text.jpg {HALVE}", "cannot read 'text.jpg'"),
        (f"pool2d stack.tif {HALVE}", "it holds several images"),
        (f"pool2d inks.tif {HALVE}", "must be grey or RGB"),
        (f"pool2d deep.ppm {HALVE}", "is no PNG, TIFF, JPEG"),
        (f"pool2d film.gif {HALVE}", "it holds several images"),
        ("pool2d x.npy kernel_size=9", "window of 9 cells"),
        ("pool2d x.npy kernel_size=2 out=y", "there is no attribute 'out'"),
        (f"pool2d x.npy x.npy {HALVE}", "pool2d takes (x)"),
        ("nearest_interp x.npy size=2000000000", "does not fit in any memory"),
        (f"pool2d x.npy {HALVE}", "an image has shape (1, C, H, W), got (2, 3, 2, 2)"),
        (f"pool2d a.png {HALVE} -o more.png", "gives (y), got 2 files"),
        ("max_pool2d_with_index a.png kernel_size=2 -o mask.png", ".png cannot hold int32"),
        ("max_pool2d_with_index a.png kernel_size=2 -o no/mask.npy", "cannot write 'no/mask.npy'"),
        ("max_pool2d_with_index a.png kernel_size=2 -o mask.txt", "must end in one of .npy"),
        ("max_pool2d_with_index a.png kernel_size=2 -o ./out.png", "it is named twice"),
    ],
)
def test_a_failed_run_says_why_and_leaves_out_as_it_was(line, message, cli):
    np.save("x.npy", random(2, 3, 4, 4))
    np.save("pickle.npy", np.array([Trap()]))
    np.save("words.npy", np.full((1, 1, 2, 2), "a"))
    save_png("a.png", pixels(3, "uint8"))
    tifffile.imwrite("stack.tif", pixels(5, "uint8"), photometric="minisblack")
    tifffile.imwrite("inks.tif", pixels(4, "uint16"), photometric="separated")
    first, *others = (Image.fromarray(plane) for plane in pixels(3, "uint8").T)
    first.save("film.gif", save_all=True, append_images=others)
    for name, content in {
        "cut.npy": Path("x.npy").read_bytes()[:-9],
        "cut.png": Path("a.png").read_bytes()[:-60],
        "empty.npy": b"",
        "deep.ppm": b"P6 1 1 65535 aabbcc",
        "text.jpg": b"hello",
        "out.png": b"precious",
    }.items():
        Path(name).write_bytes(content)
    before = sorted(os.listdir())
    done = cli(f"run -o out.png {line}", code=1)
    assert message in done.err
    assert done.err.count("\n") == 1
    assert Path("out.png").read_bytes() == b"precious"
    assert sorted(os.listdir()) == before


@pytest.mark.parametrize(
    ("target", "dtype"),
    [("y.npy", "uint8"), ("y.tif", "uint8"), ("y.jpg", "uint8"), ("y.png", "uint8"),
     ("y.png", "uint16"), ("y.tif", "uint16")],
)  # fmt: skip
@pytest.mark.parametrize("side", [20, 300])
def test_a_write_that_comes_up_short_leaves_the_old_file(target, dtype, side, cli):
    np.save("x.npy", np.random.default_rng(0).integers(256, size=(1, 3, side, side), dtype=dtype))
    line = f"run nearest_interp x.npy scale_factor=1 -o {target}"
    cli(line)
    whole, limits = Path(target).stat().st_size, resource.getrlimit(resource.RLIMIT_FSIZE)
    for room in (0, 130, whole // 2, whole - 1):
        Path(target).write_bytes(b"precious")
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
        try:
            done = cli(line, code=1)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert f"cannot write '{target}': File too large" in done.err
        assert Path(target).read_bytes() == b"precious"
        assert sorted(os.listdir()) == ["x.npy", target]


def test_only_a_plain_file_is_replaced(cli):
    os.mkfifo("y.npy")
    assert "it is not a plain file" in cli(f"run pool2d x.npy {HALVE} -o y.npy", code=1).err


def test_only_the_wanted_results_take_files(cli):
    np.save("index.npy", [[1], [1]])
    np.save("dy.npy", np.float32([5, 7]))
    cli("run scatter_nd_add_grad index.npy 2 dy.npy wanted=dupdates -o out.npy")
    assert np.load("out.npy").tolist() == [7, 7]
