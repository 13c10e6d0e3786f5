"""`phi run` on images: no digit is lost, and colour is weighted by alpha."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from phi.cli.bands import rounded
from tests.phi.cli.image_files import (
    ALPHA,
    DATA,
    EXTRAS,
    GREY,
    HALVE,
    INTEGERS,
    SRGB,
    load_tiff,
    noise,
    save_png,
    save_tiff,
)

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
