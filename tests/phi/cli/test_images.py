"""Each way to misread an image, across formats and depths.

Files are put together and taken apart here, byte by byte, or by a library that phi does not use
for them. What a file means is tested with no op, which would only compile a kernel for each dtype.
"""

import io
import os
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image, ImageCms
from PIL.TiffImagePlugin import ImageFileDirectory_v2

from phi.cli import files
from phi.cli.bands import rounded
from phi.registry import InvalidArgumentError
from tests.helpers import python

INTEGERS = [f"{sign}int{bits}" for sign in ("u", "") for bits in (8, 16, 32, 64)]
DTYPES = [*INTEGERS, "float16", "float32", "float64"]
HALVE = "kernel_size=2 pooling_type=avg"
GREY, RGB, PALETTE, CMYK = 1, 2, 3, 5
DATA, PREMULTIPLIED, ALPHA = 0, 1, 2
WIDTH, HEIGHT, BITS, PHOTOMETRIC, STRIPS, ORIENTATION, BANDS = 256, 257, 258, 262, 273, 274, 277
COLOUR_MAP, EXTRAS, SAMPLE_FORMAT, PROFILE = 320, 338, 339, 34675
SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
UPRIGHT = {
    1: lambda a: a, 2: np.fliplr, 3: lambda a: np.rot90(a, 2), 4: np.flipud,
    5: lambda a: a.swapaxes(0, 1), 6: lambda a: np.rot90(a, -1),
    7: lambda a: np.rot90(a, 2).swapaxes(0, 1), 8: np.rot90,
}  # fmt: skip


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def noise(count, dtype="uint8", shape=(4, 6)):
    random = np.random.default_rng(0)
    if dtype not in INTEGERS:
        return random.random((*shape, count)).astype(dtype)
    return random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, (*shape, count), dtype, True)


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


def save_tiff(name, pixels, photometric=RGB, tags=None):
    """One plain strip. A tag is a list of numbers, or bytes."""
    height, width, count = pixels.shape
    kind = " uif".index(pixels.dtype.kind)
    tags = {
        WIDTH: [width], HEIGHT: [height], BITS: [8 * pixels.itemsize] * count, STRIPS: [8],
        PHOTOMETRIC: [photometric], BANDS: [count], 279: [pixels.nbytes],
        SAMPLE_FORMAT: [kind] * count, **(tags or {}),
    }  # fmt: skip
    body, entries = pixels.tobytes(), b""
    for code, value in sorted(tags.items()):
        is_bytes = isinstance(value, bytes)
        data = value if is_bytes else np.array(value, "<u2").tobytes()
        if len(data) > 4:
            data, body = struct.pack("<I", 8 + len(body)), body + data
        entries += struct.pack("<HHI4s", code, 7 if is_bytes else 3, len(value), data)
    directory = struct.pack("<H", len(tags)) + entries + bytes(4)
    Path(name).write_bytes(b"II*\0" + struct.pack("<I", 8 + len(body)) + body + directory)


def load_tiff(name):
    """The pixels and the tags of an uncompressed file."""
    file = io.BytesIO(content := Path(name).read_bytes())
    tags = ImageFileDirectory_v2(file.read(8))
    file.seek(tags.next)
    tags.load(file)
    dtype = f"<{' uif'[tags.get(SAMPLE_FORMAT, [1])[0]]}{tags[BITS][0] // 8}"
    return np.ndarray(
        (tags[HEIGHT], tags[WIDTH], tags[BANDS]), dtype, content, tags[STRIPS][0]
    ), tags


def chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def save_png(name, pixels, depth=None, before=b"", after=b"", size=None):
    height, width, count = pixels.shape
    depth = depth or 8 * pixels.itemsize
    bits = pixels[..., None] >> np.arange(depth)[::-1] & 1
    rows = b"".join(b"\0" + np.packbits(row).tobytes() for row in bits)
    header = struct.pack(">IIBB3x", *size or (width, height), depth, [0, 4, 2, 6][count - 1])
    parts = chunk(b"IHDR", header), before, chunk(b"IDAT", zlib.compress(rows)), after
    Path(name).write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(parts) + chunk(b"IEND", b""))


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


FILL = 2**31 - 9
SELECTIONS = {
    "nearest_interp a.tif scale_factor=2": lambda a: a.repeat(2, 0).repeat(2, 1),
    "pool2d a.tif kernel_size=2": lambda a: a.reshape(2, 2, 3, 2, 2).max((1, 3)),
    f"pad a.tif paddings=1 value={FILL}": lambda a: np.pad(
        a, [(1, 1), (1, 1), (0, 0)], constant_values=FILL
    ),
    "index_select a.tif index.npy axis=2": lambda a: a[[2, 0]],
}


@pytest.mark.slice(1)
@pytest.mark.parametrize("dtype", ["uint32", "int32", "uint64", "int64"])
@pytest.mark.parametrize("line", SELECTIONS)
def test_a_selection_keeps_every_digit_and_invisible_pixels(line, dtype, cli):
    pixels = noise(2, dtype)
    pixels[::2, :, 1] = 0
    save_tiff("a.tif", pixels, GREY, {EXTRAS: [ALPHA]})
    np.save("index.npy", [2, 0])
    cli(f"run {line} -o b.tif")
    assert_array_equal(load_tiff("b.tif")[0], SELECTIONS[line](pixels), strict=True)


def test_a_fill_that_the_dtype_lacks_is_clipped_and_weighs_nothing(cli):
    save_png("a.png", np.uint8([[[50, 0], [60, 9]]]))
    cli("run pad a.png paddings=0,0,0,1 value=300.5 -o b.png")
    assert np.asarray(Image.open("b.png")).tolist() == [[[50, 0], [60, 9], [255, 255]]]


@pytest.mark.parametrize("dtype", ["uint32", "int32", "uint64", "int64"])
def test_a_mean_of_wide_integers_is_exact(dtype, cli):
    base = 2**31 - 99
    save_tiff("a.tif", base + np.tile(np.array([[[0], [1]], [[2], [9]]], dtype), (1, 2, 3)))
    cli(f"run pool2d a.tif {HALVE} -o b.tif")
    assert_array_equal(load_tiff("b.tif")[0], np.array([[[base + 3] * 3] * 2], dtype), strict=True)


def test_a_result_that_has_lost_digits_is_refused():
    assert rounded(np.array([2.0**53 - 1]), np.dtype("int64")).tolist() == [2**53 - 1]
    with pytest.raises(OverflowError, match="would lose digits"):
        rounded(np.array([-(2.0**53)]), np.dtype("int64"))


def test_coordinates_follow_a_wide_image_into_float64(cli):
    save_tiff("a.tif", np.uint32([[[20_000_001], [20_000_005]]]), GREY)
    np.save("grid.npy", np.zeros((1, 1, 1, 2), "float32"))
    cli("run grid_sample a.tif grid.npy -o b.tif")
    assert load_tiff("b.tif")[0].tolist() == [[[20_000_003]]]


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "int16", "uint32", "float32", "float64"])
def test_colour_is_weighted_by_alpha_and_data_is_not(dtype, cli):
    hidden = 99 if dtype in INTEGERS else np.nan
    seen = [[[10, 60, 8], [50, 20, 4]], [[hidden, 0, 0], [hidden, 0, 100]]]
    pixels = np.hstack([seen, np.full((2, 2, 3), [hidden, 0, 6])]).astype(dtype)
    save_tiff("a.tif", pixels, GREY, {EXTRAS: [ALPHA, DATA]})
    cli(f"run pool2d a.tif {HALVE} -o b.tif")
    assert load_tiff("b.tif")[0].tolist() == [[[20, 20, 28], [0, 0, 6]]]


def test_a_filter_that_overshoots_keeps_a_flat_colour_and_the_profile(cli):
    pixels = np.uint8([[[0, 0, 90, 0]] * 2 + [[200, 100, 0, 255]] * 2])
    Image.fromarray(pixels).save("a.webp", lossless=True, exact=True, icc_profile=SRGB)
    cli("run bicubic_interp a.webp size=1x16 -o b.png")
    with Image.open("b.png") as image:
        row = np.asarray(image)[0]
        assert image.info["icc_profile"] == SRGB
    assert np.unique(row[row[:, 3] > 0, :3], axis=0).tolist() == [[200, 100, 0]]


def test_bands_that_are_picked_from_data_are_not_alpha(cli):
    save_tiff("a.tif", pixels := noise(6, "uint64"), GREY, {EXTRAS: [DATA] * 5})
    np.save("index.npy", [5, 0, 1, 2])
    cli("run index_select a.tif index.npy axis=1 -o b.tif")
    picked, tags = load_tiff("b.tif")
    assert_array_equal(picked, pixels[..., [5, 0, 1, 2]])
    assert tags[EXTRAS] == (DATA,)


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
