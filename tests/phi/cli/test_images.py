"""Each way to misread an image, across formats and depths.

Files are made and read byte by byte, or by a library that phi does not use for them. What a file
means is tested with no op, which would only compile a kernel for each dtype.
"""

import os
import zlib
from pathlib import Path

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image

from phi.cli import files
from phi.registry import InvalidArgumentError
from tests.helpers import python
from tests.phi.cli.image_files import (
    ALPHA,
    CMYK,
    COLOUR_MAP,
    DATA,
    DTYPES,
    EXTRAS,
    GREY,
    HALVE,
    HEIGHT,
    INTEGERS,
    ORIENTATION,
    PALETTE,
    PHOTOMETRIC,
    PREMULTIPLIED,
    PROFILE,
    RGB,
    SRGB,
    WIDTH,
    chunk,
    load_tiff,
    noise,
    save_png,
    save_tiff,
)

UPRIGHT = {
    1: lambda a: a, 2: np.fliplr, 3: lambda a: np.rot90(a, 2), 4: np.flipud,
    5: lambda a: a.swapaxes(0, 1), 6: lambda a: np.rot90(a, -1),
    7: lambda a: np.rot90(a, 2).swapaxes(0, 1), 8: np.rot90,
}  # fmt: skip


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def opaque(dtype):
    return np.iinfo(dtype).max if dtype in INTEGERS else 1


def profile_of(space):
    return SRGB[:16] + space + SRGB[20:]


def read(name):
    return files.read(Path(name)).array[0].transpose(1, 2, 0)


def convert(source, target):
    files.write_all({Path(target): files.read(Path(source))})


def exif(orientation):
    tags = Image.Exif()
    tags[ORIENTATION] = orientation
    return tags


@pytest.mark.parametrize("orientation", UPRIGHT)
def test_every_orientation_is_turned_upright(orientation):
    upright, tag = UPRIGHT[orientation], {ORIENTATION: [orientation]}
    for count, photometric in (1, GREY), (3, RGB):
        for dtype in DTYPES:
            save_tiff("a.tif", pixels := noise(count, dtype), photometric, tag)
            assert_array_equal(read("a.tif"), upright(pixels), strict=True)
        for dtype in "uint8", "uint16":
            for place in "before", "after":
                turn = {place: chunk(b"eXIf", exif(orientation).tobytes()[6:])}
                save_png("a.png", pixels := noise(count, dtype), **turn)
                assert_array_equal(read("a.png"), upright(pixels), strict=True)
    colours = noise(3, shape=(256,))
    colour_map = {COLOUR_MAP: colours.T.ravel().astype(int) * 257}
    save_tiff("a.tif", noise(1), PALETTE, tag | colour_map)
    assert_array_equal(read("a.tif"), upright(colours[noise(1)[..., 0]]))
    for name in "a.jpg", "a.webp":
        Image.fromarray(noise(3)).save(name)
        stored = np.asarray(Image.open(name))
        Image.fromarray(noise(3)).save(name, exif=exif(orientation))
        assert_array_equal(read(name), upright(stored))


@pytest.mark.parametrize(
    ("count", "depth"), [(1, 1), (1, 2), (1, 4), (1, 8), (1, 16), (3, 8), (3, 16)]
)
def test_a_transparent_colour_becomes_alpha(count, depth):
    most, top = 2**depth - 1, 65535 if depth == 16 else 255
    key = [most, 0, 1][:count]
    pixels = np.array([[key, [most - 1, 0, 1][:count], [0] * count]])
    save_png("a.png", pixels, depth, chunk(b"tRNS", np.array(key, ">u2").tobytes()))
    assert_array_equal(read("a.png"), np.dstack([pixels * top // most, [[0, top, top]]]))
    assert read("a.png").dtype == np.min_scalar_type(top)
    save_png("a.png", pixels, depth)
    assert_array_equal(read("a.png"), pixels * top // most)


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "uint32", "uint64", "float32", "float64"])
@pytest.mark.parametrize(("colours", "photometric"), [(1, GREY), (3, RGB)])
def test_premultiplied_alpha_is_undone(dtype, colours, photometric):
    top = opaque(dtype)
    part, times = (top // 5, 5) if dtype in INTEGERS else (0.25, 4)
    dim = 7 if dtype in INTEGERS else 0.125
    pixel = lambda colour, alpha: [colour] * colours + [9, alpha]  # noqa: E731
    stored = np.array([[pixel(dim, part), pixel(dim, top), pixel(0, 0)]], dtype)
    save_tiff("a.tif", stored, photometric, {EXTRAS: [DATA, PREMULTIPLIED]})
    convert("a.tif", "b.tif")
    pixels, tags = load_tiff("b.tif")
    assert pixels.tolist() == [[pixel(dim * times, part), pixel(dim, top), pixel(0, 0)]]
    assert tags[EXTRAS] == (DATA, ALPHA)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    ("photometric", "extras"),
    [(GREY, [DATA]), (GREY, [DATA] * 2), (GREY, [DATA] * 6), (GREY, [ALPHA]), (RGB, [DATA]),
     (RGB, [ALPHA]), (RGB, [DATA, ALPHA, DATA])],
)  # fmt: skip
def test_extra_bands_keep_their_values_and_their_meaning(dtype, photometric, extras):
    stored = noise(len(extras) + (3 if photometric == RGB else 1), dtype)
    save_tiff("a.tif", stored, photometric, {EXTRAS: extras})
    convert("a.tif", "b.tif")
    pixels, tags = load_tiff("b.tif")
    assert_array_equal(pixels, stored, strict=True)
    assert (tags[PHOTOMETRIC], list(tags[EXTRAS])) == (photometric, extras)


def test_a_band_of_data_beside_inks():
    save_tiff("a.tif", np.uint8([[[255, 0, 0, 0, 9]]]), CMYK, {EXTRAS: [DATA]})
    convert("a.tif", "b.tif")
    pixels, tags = load_tiff("b.tif")
    assert (pixels.tolist(), tags[EXTRAS]) == ([[[0, 255, 255, 9]]], (DATA,))


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float32", "inks"])
@pytest.mark.parametrize("layout", ["after", "before", "below", "above", "slide"])
def test_overviews_and_thumbnails_are_passed_over(dtype, layout):
    stored = expected = noise(3, "uint8" if dtype == "inks" else dtype)
    kind = {"photometric": "rgb", "metadata": None}
    if dtype == "inks":
        stored, kind["photometric"] = np.dstack([~expected, 0 * expected[..., 0]]), "separated"
    full, small = {"data": stored}, {"data": stored[::2, ::2], "subfiletype": 1}
    pages = {
        "after": [full, small, small],
        "before": [small, full],
        "below": [full | {"subifds": 1}, small],
        "above": [small | {"subifds": 1}, full],
        "slide": [full | {"description": "Aperio Image Library"}, small | {"subfiletype": 0}],
    }
    with tifffile.TiffWriter("a.tif") as writer:
        for page in pages[layout]:
            writer.write(**page, **kind)
    if (dtype, layout) == ("inks", "above"):  # out of Pillow's reach, and never the thumbnail
        with pytest.raises(InvalidArgumentError, match="must be grey or RGB"):
            read("a.tif")
    else:
        assert_array_equal(read("a.tif"), expected, strict=True)


@pytest.mark.parametrize("compression", ["tiff_lzw", "packbits", "tiff_adobe_deflate"])
@pytest.mark.parametrize(("count", "dtype"), [(3, "uint8"), (1, "uint16"), (1, "float32")])
def test_a_tiff_that_libtiff_compressed(compression, count, dtype, need):
    if compression == "tiff_lzw":
        need("imagecodecs")
    Image.fromarray(noise(count, dtype).squeeze()).save("a.tif", compression=compression)
    assert_array_equal(read("a.tif"), noise(count, dtype), strict=True)


@pytest.mark.parametrize(("count", "space"), [(1, b"GRAY"), (3, b"RGB ")])
def test_a_profile_goes_from_each_format_to_each(count, space):
    profile, shallow, deep = profile_of(space), noise(count), noise(count, "uint16")
    for name in "8.png", "8.jpg", "8.tif":
        Image.fromarray(shallow.squeeze()).save(name, icc_profile=profile)
    save_png("16.png", deep, before=chunk(b"iCCP", b"a\0\0" + zlib.compress(profile)))
    save_tiff("16.tif", deep, GREY if count == 1 else RGB, {PROFILE: profile})
    for source in os.listdir():
        for target in ["out.png", "out.tif", "out.jpg"][: 3 if source[0] == "8" else 2]:
            convert(source, target)
            with Image.open(target) as image:
                image.load()
                assert image.info["icc_profile"] == profile, (source, target)


@pytest.mark.parametrize("source", ["a.jpg", "a.tif"])
@pytest.mark.parametrize("target", ["b.png", "b.jpg", "b.tif"])
def test_a_profile_for_inks_is_not_put_on_rgb(source, target):
    Image.new("CMYK", (8, 8)).save(source, icc_profile=profile_of(b"CMYK"))
    convert(source, target)
    with Image.open(target) as image:
        assert (image.mode, image.info.get("icc_profile")) == ("RGB", None)


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.jpg", "a.npy", "download", "a.png[page=1]"])
def test_a_file_is_read_by_its_content(name):
    for save in save_png, save_tiff:
        save(name, noise(3, "uint16"))
        assert_array_equal(read(name), noise(3, "uint16"), strict=True)
    for kind in "JPEG", "BMP", "GIF", "WEBP":
        Image.new("RGB", (8, 8), (90, 90, 90)).save(name, kind, lossless=True)
        assert_array_equal(read(name), np.full((8, 8, 3), 90))
    with open(name, "wb") as file:
        np.save(file, [1.5])
    array, bands = files.read(Path(name))
    assert (array.tolist(), bands) == ([1.5], None)


def test_a_slide_is_read():
    tile = zlib.compress(b"\7" * 1024**2)
    tifffile.imwrite(
        "a.tif", iter([tile] * 190), shape=(10_000, 19_000), dtype="uint8", tile=(1024, 1024),
        compression="zlib",
    )  # fmt: skip
    pixels = read("a.tif")
    assert (pixels.shape, pixels.min(), pixels.max()) == ((10_000, 19_000, 1), 7, 7)
    # Pillow gets as far as finding that the pixels are missing.
    save_png("a.png", noise(1), size=(19_000, 10_000))
    with pytest.raises(InvalidArgumentError, match="truncated"):
        read("a.png")


def save_bad_files():
    save_tiff("wide.tif", noise(1, "int64"), GREY)
    save_tiff("field.tif", noise(4, shape=(6, 8)), RGB, {EXTRAS: [DATA]})
    save_tiff("vast.tif", noise(3), RGB, {WIDTH: [60_000], HEIGHT: [60_000]})
    save_png("vast.png", noise(3), size=(60_000, 60_000))
    save_png("short.png", noise(3, "uint16"), size=(6, 5))
    stack = noise(5, "uint16", (16, 16)).T
    tifffile.imwrite("one-page.tif", stack, imagej=True, truncate=True)
    tifffile.imwrite("pages.tif", stack, metadata=None)
    Path("cut-stack.tif").write_bytes(Path("pages.tif").read_bytes()[:1500])
    tifffile.imwrite("tiles.tif", noise(3, shape=(32, 32)), tile=(16, 16), compression="zlib")
    Path("cut.tif").write_bytes(Path("tiles.tif").read_bytes()[:-9])
    with tifffile.TiffFile("tiles.tif", mode="r+") as tiff:
        tiff.pages.first.tags[HEIGHT].overwrite(64)
    save_tiff("noisy.tif", noise(4), CMYK, {259: [8]})  # said to be deflated, so libtiff complains
    Path("header.tif").write_bytes(b"II*\0\xff\xff\0\0")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("wide.tif", "would lose digits"),
        ("field.tif", ".png cannot hold bands of data"),
        ("vast.tif", "must be 1 to 8,589,934,592"),
        ("vast.png", "must be 1 to 8,589,934,592"),
        ("short.png", "cannot read"),
        ("one-page.tif", "several images"),
        ("pages.tif", "several images"),
        ("cut-stack.tif", "pages are missing"),
        ("cut.tif", "pixels are missing"),
        ("tiles.tif", "pixels are missing"),
        ("noisy.tif", "it is damaged"),
        ("header.tif", "it has no image"),
    ],
)
def test_a_bad_file_gets_one_line(name, message, cli):
    save_bad_files()
    Path("out.png").write_bytes(b"precious")
    done = cli(f"run pool2d {name} {HALVE} -o out.png", code=1)
    assert message in done.err
    assert done.err.count("\n") == 1
    assert Path("out.png").read_bytes() == b"precious"


def test_decoders_load_late_and_say_nothing():
    """In a process of its own, where logs and C libraries reach the standard error."""
    save_bad_files()
    code = f"""
import contextlib, os, pathlib, sys, phi.cli.files
os.dup2(1, 2)
print(sorted({{"PIL", "png", "tifffile", "imagecodecs"}} & set(sys.modules)), flush=True)
for path in pathlib.Path({os.getcwd()!r}).iterdir():
    with contextlib.suppress(phi.PhiError):
        phi.cli.files.read(path)
print("heard", file=sys.stderr)
"""
    assert python(code) == "[]\nheard"
