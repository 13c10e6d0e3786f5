"""`phi.resize` on arrays as people have them. tests/kernels/test_rescale.py judges its values."""

import numpy as np
import pytest

import phi
from phi.testing.data import values

PHOTO = values(np.random.default_rng(0), (20, 30, 3), "uint8")


def resize(x, **more):
    return phi.resize(x, (13, 41), channel_axis=-1, **more)


def test_any_layout_gives_the_same_bits(tmp_path):
    np.save(tmp_path / "x.npy", PHOTO)
    wider = np.pad(PHOTO, 1)[::-1].copy()[::-1]
    planar = np.moveaxis(np.moveaxis(PHOTO, -1, 0).copy(), 0, -1)
    for x in (np.load(tmp_path / "x.npy", "r"), wider[1:-1, 1:-1, 1:-1], planar, PHOTO.copy("F")):
        np.testing.assert_array_equal(resize(x), resize(PHOTO), strict=True)
    assert resize(planar).strides == (41, 1, 13 * 41)
    assert phi.resize(PHOTO[:, :1].copy("F"), 5).flags.f_contiguous
    first = phi.resize(np.moveaxis(PHOTO, -1, 0), (13, 41), channel_axis=0)
    np.testing.assert_array_equal(np.moveaxis(first, 0, -1), resize(PHOTO))


def test_big_endian():
    wide = PHOTO * np.uint16(251)
    swapped = resize(wide.astype(">u2"), method="nearest")
    np.testing.assert_array_equal(swapped, resize(wide, method="nearest"), strict=True)


def test_zarr_and_xarray(need, tmp_path):
    stored = need("zarr").create_array(tmp_path / "x.zarr", data=PHOTO, chunks=(7, 8, 3))
    labelled = need("xarray").DataArray(PHOTO, dims=("y", "x", "c"))
    for x in (stored, labelled, labelled.variable):
        np.testing.assert_array_equal(resize(x), resize(PHOTO), strict=True)
        np.testing.assert_array_equal(phi.downsample(x, 1), PHOTO, strict=True)


def test_sizes():
    assert phi.resize(PHOTO, scale_factor=0.35, channel_axis=2).shape == (7, 10, 3)
    assert phi.resize(PHOTO, 4).shape == (4, 4, 4)
    assert phi.resize(PHOTO[..., :0], np.array([2, 3]), channel_axis=np.int8(-1)).shape == (2, 3, 0)
    for x in (PHOTO, PHOTO[0, 0, 0, ...]):
        same = phi.resize(x, x.shape)
        assert np.array_equal(same, x)
        assert not np.shares_memory(same, x)


@pytest.mark.parametrize(
    ("x", "arguments", "message"),
    [
        (PHOTO, {"size": (8, 8)}, r"size has 2 values and x has 3 axes; .* channel_axis=-1"),
        (PHOTO, {"scale_factor": [2, 2]}, "scale_factor has 2 values and x has 3 axes"),
        (PHOTO, {"size": (8, 8, 3), "channel_axis": 2}, "size must be one int, or 2"),
        (PHOTO, {"size": 8, "channel_axis": 3}, "channel_axis must be one of the 3 axes of x"),
        (PHOTO, {"size": 8, "channel_axis": True}, "channel_axis must be an int"),
        (PHOTO, {}, "exactly one of size and scale_factor"),
        (PHOTO, {"size": 0.5}, "size must be an int"),
        (PHOTO.astype(complex), {"size": 8}, "complex128"),
        (np.ma.zeros(4), {"size": 8}, "x is a masked array"),
        ([1, 2], {"size": 8}, "x must be a NumPy, CuPy or PyOpenCL array"),
    ],
)
def test_refusals(x, arguments, message):
    with pytest.raises(phi.PhiError, match=f"^resize: (?!resize).*{message}"):
        phi.resize(x, **arguments)
