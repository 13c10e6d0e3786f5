"""`phi.resize` beside Pillow and OpenCV, and the mode beside SciPy, on a real photo."""

import numpy as np
import pytest

import phi

PILLOW = {"nearest": "NEAREST", "linear": "BILINEAR", "cubic": "BICUBIC", "lanczos": "LANCZOS"}


@pytest.fixture
def photo(need):
    need("skimage")
    from skimage import data

    return data.astronaut()[:311, :401]  # primes, so that no centre lies on the edge of a cell


def resized(x, device, *arguments, **attributes):
    return phi.to_numpy(phi.resize(phi.to_device(x, device), *arguments, **attributes))


@pytest.mark.slice(1)
@pytest.mark.parametrize("size", [(120, 200), (640, 98), (20, 802)])
@pytest.mark.parametrize("method", PILLOW)
def test_pillow(method, size, photo, device, need):
    need("PIL")
    from PIL import Image

    planes = (Image.fromarray(plane.astype("float32")) for plane in photo.transpose(2, 0, 1))
    right = np.dstack([p.resize(size[::-1], Image.Resampling[PILLOW[method]]) for p in planes])
    floats, whole = (
        resized(x, device, size, method=method, channel_axis=-1)
        for x in (photo.astype("f4"), photo)
    )
    np.testing.assert_allclose(floats, right, rtol=0, atol=2e-4)
    np.testing.assert_allclose(whole, right.clip(0, 255), rtol=0, atol=0.5 + 2e-4)


@pytest.mark.slice(1)
@pytest.mark.parametrize("size", [(120, 200), (310, 57), (1, 1)])
def test_opencv(size, photo, device, need):
    cv2, x = need("cv2"), photo.astype("float32")
    y = resized(x, device, size, method="area", channel_axis=2)
    right = cv2.resize(photo.astype("float64"), size[::-1], interpolation=cv2.INTER_AREA)
    np.testing.assert_allclose(y, right, rtol=0, atol=2e-4)
    assert y.mean(dtype="float64") == pytest.approx(photo.mean(), rel=1e-6)


@pytest.mark.slice(1)
@pytest.mark.parametrize("factors", [(2, 2, 1), (2, 2, 2), (3, 3, 3), (6, 10, 6)])
@pytest.mark.parametrize("dtype", ["uint8", "int32", "uint64"])
def test_scipy(dtype, factors, photo, device, need):
    need("scipy")
    from scipy import stats

    labels = (photo[:300, :360] // 40).astype(dtype).reshape(30, 30, 360)
    split = [n for size, f in zip(labels.shape, factors, strict=True) for n in (size // f, f)]
    blocks = labels.reshape(split).transpose(0, 2, 4, 1, 3, 5).reshape(*split[::2], -1)
    y = phi.downsample(phi.to_device(labels, device), factors, "mode")
    np.testing.assert_array_equal(phi.to_numpy(y), stats.mode(blocks, axis=-1).mode)
