from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

import phi
from phi.testing.case import assert_close
from phi.testing.data import values


def by_blocks(x, factors, method):
    """Block by block, in Python's own numbers."""
    shape = [-(-size // factor) for size, factor in zip(x.shape, factors, strict=True)]
    y = np.empty(shape, x.dtype.newbyteorder("=") if x.dtype.kind in "iub" else "float64")
    for at in np.ndindex(*shape):
        block = x[tuple(slice(i * f, i * f + f) for i, f in zip(at, factors, strict=True))]
        cells = np.ravel(block).tolist()
        mean = sum(map(Fraction, cells)) / len(cells)
        y[at] = max(cells) if method == "max" else mean if x.dtype.kind == "f" else round(mean)
    return y


def check(x, factors, method="avg", device="cpu"):
    y = phi.downsample(phi.to_device(x, device), factors, method)
    assert phi.device_of(y) == device
    compare = assert_close if x.dtype.kind == "f" else np.testing.assert_array_equal
    compare(phi.to_numpy(y), by_blocks(x, factors, method))
    assert y.dtype == x.dtype.newbyteorder("=")
    return phi.to_numpy(y)


@pytest.mark.parametrize(
    ("shape", "factors", "dtype", "method"),
    [
        ((), (), "float32", "avg"),
        ((9,), (2,), "float32", "max"),
        ((3, 4), (1, 1), "int8", "avg"),
        ((3, 0, 5), (2, 2, 2), "uint16", "avg"),
        ((2, 7, 9, 3), (1, 2, 100, 1), "bool", "max"),
        ((5, 6, 7), (2, 2, 2), "uint16", "avg"),
        ((2, 5, 2, 1, 5, 6, 7), (1, 2, 1, 3, 2, 2, 2), "uint16", "avg"),
    ],
)
def test_any_rank(shape, factors, dtype, method, device):
    check(values(np.random.default_rng(0), shape, dtype), factors, method, device)


def test_the_result_keeps_any_memory_order(device):
    x = values(np.random.default_rng(0), (5, 6, 7), "uint16")
    for order in [(2, 1, 0), (1, 2, 0), (0, 2, 1)]:
        y = check(x.transpose(order), (2, 2, 2), device=device)
        assert y.transpose(np.argsort(order)).flags.c_contiguous


def test_arrays_as_people_have_them(tmp_path):
    x = values(np.random.default_rng(0), (10, 6, 7), "uint16")
    np.save(tmp_path / "x.npy", x)
    mapped = np.load(tmp_path / "x.npy", mmap_mode="r")
    for array in (x[::-2, 1:], x.astype(">u2"), np.broadcast_to(x[0], x.shape), mapped):
        check(array, (2, 2, 2))
    assert not np.shares_memory(phi.downsample(x, 1), x)


def test_an_mri_volume_as_it_is_loaded(need, device):
    nibabel = need("nibabel")
    image = nibabel.load(Path(nibabel.__file__).parent / "tests" / "data" / "anatomical.nii")
    volume = np.asanyarray(image.dataobj)
    assert (volume.dtype.str, volume.flags.f_contiguous) == (">i2", True)
    assert check(volume, (2, 2, 2), device=device).flags.f_contiguous


@pytest.mark.parametrize(
    ("x", "arguments", "message"),
    [
        (np.zeros((4, 4)), [(2, 2, 2)], "factors must be one int, or 2"),
        (np.zeros(4), [0], "factors must be at least 1"),
        (np.zeros(4), [2.0], "factors must be an int"),
        (np.zeros(4), [2, "median"], "method must be one of 'avg', 'max'"),
        (np.zeros(4, bool), [2], "method must be 'max' for bool"),
        (np.zeros(4), [2, "mode"], "method 'mode' is for integers and bool, got float64"),
        (np.zeros(4, complex), [1], "no kernel for complex128"),
        (np.ma.zeros(4), [2], "its mask would be lost"),
        ([1, 2], [2], "must be a NumPy, CuPy or PyOpenCL array"),
    ],
)
def test_refusals(x, arguments, message):
    with pytest.raises(phi.PhiError, match=f"^downsample: .*{message}"):
        phi.downsample(x, *arguments)


def test_a_channel_axis_takes_no_factor():
    x = values(np.random.default_rng(0), (5, 6, 7), "uint16")
    for axis, factors in ((-1, (2, 2, 1)), (0, (1, 2, 2))):
        expected = by_blocks(x, factors, "avg")
        for given in (2, (2, 2)):
            np.testing.assert_array_equal(phi.downsample(x, given, channel_axis=axis), expected)


def test_integers_have_nothing_to_skip():
    x = values(np.random.default_rng(0), (5, 6, 7), "uint16")
    np.testing.assert_array_equal(phi.downsample(x, 2, skipna=True), phi.downsample(x, 2))
