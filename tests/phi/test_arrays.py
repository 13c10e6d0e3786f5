"""Arrays as people really have them, and moves between devices."""

import ml_dtypes
import numpy as np
import pytest

import phi
from phi.testing.case import channels_last
from tests.helpers import bits, random

X = random(2, 6, 6, 8)


def unaligned(array):
    moved = np.empty(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    moved[...] = array
    return moved


def read_only(array):
    return np.frombuffer(array.tobytes(), array.dtype).reshape(array.shape)


FORMS = {
    "sliced": lambda a: np.repeat(a, 2, axis=-1)[..., ::2],
    "reversed": lambda a: a[::-1, :, ::-1].copy()[::-1, :, ::-1],
    "fortran": np.asfortranarray,
    "cropped channels-last": lambda a: channels_last(np.tile(a, 2))[..., : a.shape[-1]],
    "unaligned": unaligned,
    "read-only": read_only,
    "big-endian": lambda a: a.astype(a.dtype.newbyteorder(">")),
}


def all_calls(form):
    """Forward and gradient results, with every input in this form."""
    y, mask = phi.max_pool2d_with_index(form(X), 2)
    dy = form(random(*y.shape, seed=1))
    dx = phi.max_pool2d_with_index_grad(form(X), form(phi.to_numpy(mask)), dy, 2)
    resized = phi.nearest_interp(form(X), scale_factor=2)
    return y, mask, dx, resized, phi.pool2d_grad(form(X), None, dy, 2, pooling_type="avg")


@pytest.mark.parametrize("form", FORMS)
def test_any_array_gives_what_its_contiguous_copy_gives(form, device):
    found = all_calls(lambda array: phi.to_device(FORMS[form](array), device))
    assert bits(found) == bits(all_calls(lambda array: phi.to_device(array, device)))
    assert all(array.dtype.isnative for array in found)


def test_views_made_on_a_gpu(gpu):
    def view(array):
        padded = np.pad(array[:, ::-1], [(1, 0), (0, 0), (0, 0), (1, 2)])
        return phi.to_device(padded, gpu)[1:, ::-1, :, 1:-2]

    assert bits(view(X)) == bits(X)
    assert bits(all_calls(view)) == bits(all_calls(lambda array: phi.to_device(array, gpu)))


def test_a_memory_map_and_a_broadcast(tmp_path):
    np.save(tmp_path / "x.npy", X)
    y = phi.pool2d(np.load(tmp_path / "x.npy", mmap_mode="r"), 2)
    assert type(y) is np.ndarray
    assert bits(y) == bits(phi.pool2d(X, 2))
    repeated = np.broadcast_to(X[:1, :1], X.shape)
    assert bits(phi.pool2d(repeated, 2)) == bits(phi.pool2d(repeated.copy(), 2))


def test_a_masked_array_is_refused():
    phi.pool2d(X, 2)
    with pytest.raises(phi.InvalidArgumentError, match="x is a masked array, and its mask would"):
        phi.pool2d(np.ma.masked_less(X, 0), 2)


@pytest.mark.slice(1)
@pytest.mark.parametrize("window", [{"kernel_size": 2}, {"global_pooling": True}])
def test_channels_last_stays_channels_last(device, window):
    x = phi.to_device(channels_last(X), device)
    y = phi.pool2d(x, pooling_type="avg", **window)
    dx = phi.pool2d_grad(x.shape, None, y, pooling_type="avg", **window)
    assert phi.to_numpy(y).transpose(0, 2, 3, 1).flags.c_contiguous
    assert dx.strides == x.strides


@pytest.mark.usefixtures("scope")
def test_a_dense_input_reaches_the_kernel_uncopied():
    seen = []
    register = phi.registry.register_kernel("pool2d", "cpu", "float32", override=True)
    register(lambda plan, dtype: lambda x, y: seen.append(x))
    for x in (X, channels_last(X), read_only(X)):
        phi.pool2d(x, 2)
        assert seen[-1] is x


@pytest.mark.parametrize("shape", [(0, 3, 4, 4), (2, 0, 4, 4)])
def test_no_samples_or_channels_give_empty_results(device, shape):
    x = phi.to_device(np.zeros(shape, "float32"), device)
    y, mask = phi.max_pool2d_with_index(x, 2)
    assert phi.to_numpy(y).shape == mask.shape == (*shape[:2], 2, 2)
    assert phi.max_pool2d_with_index_grad(x, mask, y, 2, check_indices=True).shape == shape


@pytest.mark.parametrize("dtype", [ml_dtypes.bfloat16, "float64", "uint8", "bool"])
@pytest.mark.parametrize("order", [np.ascontiguousarray, channels_last, np.asfortranarray])
def test_moves_keep_values_and_memory_order(device, order, dtype):
    x = order(abs(X).astype(dtype))
    moved = phi.to_device(x, device.upper())
    assert phi.device_of(moved) == device
    assert phi.to_device(moved, device) is moved
    back = phi.to_device(moved, "cpu")
    assert (back.dtype, back.strides, moved.strides) == (x.dtype, x.strides, x.strides)
    assert bits(back) == bits(x)


def test_gpu_means_the_first_usable_one(gpu):
    first = next(d.name for d in phi.registry.list_devices()[1:] if d.available)
    assert phi.device_of(phi.to_device(X, "gpu")) == first
    with pytest.raises(phi.InvalidArgumentError, match="numbers only, got dtype object"):
        phi.to_device(np.array([None]), gpu)


def test_an_unknown_device_is_refused():
    with pytest.raises(phi.NotFoundError, match=r"no device 'cude'\. Did you mean cuda"):
        phi.to_device(X, "cude")
    with pytest.raises(phi.InvalidArgumentError, match="device must be a name"):
        phi.to_device(X, 0)
