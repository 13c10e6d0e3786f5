"""A sample's bits do not depend on the batch that it is in, nor on the form that serves it."""

import numpy as np
import pytest

import phi
from phi.resolve import as_tuple
from phi.testing.case import window
from phi.testing.sample import arranged
from tests.helpers import bits, patched, random
from tests.kernels.scatter_methods import METHODS, using

BATCH = 37
AVG, LP = {"pooling_type": "avg"}, {"pooling_type": "lp"}


def uniform(*shape, low=-1.0):
    return np.random.default_rng(2).uniform(low, 1, (BATCH, *shape)).astype("float32")


def whole(stop, *shape):
    """Skewed, so that some sums are long."""
    return (uniform(*shape, low=0) ** 4 * stop).astype("int64")


# The shape of a sample, the other inputs, and the attributes.
CALLS = {
    "avg, small": ("pool2d", (3, 19, 22), (), window(3, 1, 1, **AVG)),
    "avg, large": ("pool2d", (2, 70, 75), (), window(33, 20, **AVG)),
    "avg, global": ("pool2d", (2, 150, 150), (), {"global_pooling": True, **AVG}),
    "avg, tiny planes": ("pool2d", (5, 7, 7), (), {"global_pooling": True, **AVG}),
    "avg, adaptive": ("pool2d", (3, 31, 45), (), window(6, adaptive=True, **AVG)),
    "avg, moving": ("pool1d", (2, 5000), (), window(333, 1, 100, **AVG)),
    "max, moving": ("pool2d", (2, 50, 50), (), window(21, 1, 10)),
    "avg, stacked planes": ("pool2d", (17, 7, 7), (), window(3, 2, 1, **AVG)),
    "lp, stacked planes": ("pool2d", (17, 7, 7), (), window(3, 2, 1, **LP)),
    "lp": ("pool3d", (2, 6, 7, 8), (), window(3, 2, 1, **LP)),
    "bilinear": ("bilinear_interp", (1, 33, 20), (), {"size": (50, 44)}),
    "bicubic, thumbnail": ("bicubic_interp", (3, 90, 200), (), {"size": 7, "antialias": True}),
    "linear": ("linear_interp", (1, 999), (), {"scale_factor": 2}),
    "resize": ("resize_nd", (90, 77), (), {"size": (11, 130), "axes": (1, 2), "method": "cubic"}),
    "downsample": ("downsample_nd", (5000,), (), {"factors": 37, "axes": 1}),
    "pad": ("pad", (2, 9, 8), (), {"paddings": 40, "mode": "reflect"}),
    "unpool": ("unpool2d", (2, 6, 6), (whole(169, 2, 6, 6),), {"kernel_size": 3, "strides": 2}),
    "take": ("take_along_axis", (100, 3), (whole(100, 5000, 1),), {"axis": 1}),
    "gather": ("gather_nd", (100, 64), (whole(100, 700, 1),), {"batch_dims": 1}),
    "grid": ("grid_sample", (3, 20, 20), (uniform(50, 60, 2) ** 3,), {}),
    "grid, many channels": ("grid_sample", (40, 9, 9), (uniform(30, 40, 2) ** 3,), {}),
    "attention": (
        "deformable_attention", (80, 2, 32), (uniform(99, 2, 2, 4, 2, low=0), uniform(99, 2, 2, 4)),
        {"spatial_shapes": [(8, 8), (4, 4)]},
    ),
}  # fmt: skip


def outcome(op, inputs, attributes, device, samples):
    """The results and the gradients of these samples."""
    inputs = [phi.to_device(a[samples] if a.ndim > 1 else a, device) for a in inputs]
    if not phi.registry.lookup.get_op(op).grad:
        return [phi.to_numpy(phi.call(op, *inputs, **attributes))]
    y, pullback = phi.vjp(op, *inputs, **attributes)
    dy = random(BATCH, *y.shape[1:], seed=3)[samples]
    gradients = as_tuple(pullback(phi.to_device(dy, device)))
    return [phi.to_numpy(array) for array in (y, *gradients) if array is not None]


@pytest.mark.slice(3)
@pytest.mark.parametrize("last", [False, True])
@pytest.mark.parametrize("title", CALLS)
def test_a_sample_has_the_same_bits_in_any_batch(title, last, device):
    op, shape, others, attributes = CALLS[title]
    check_samples(op, (arranged(random(BATCH, *shape), last), *others), attributes, device)


@pytest.mark.slice(2)
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("reduce", ["add", "mean", "mul", "shared index"])
@pytest.mark.parametrize(
    ("rows", "entries", "width"), [(9, 41, 1), (700, 3001, 1), (50, 1203, 40), (6000, 9001, 3)]
)
def test_so_does_its_scatter(rows, entries, width, reduce, method, device):
    """Its terms differ so much in size that any other order or scale would round them otherwise."""
    index, terms = whole(rows, entries, 1), uniform(entries, width)
    index[::3, ::7] = rows  # which is skipped
    terms = 1 + terms / 64 if reduce == "mul" else np.ldexp(terms, whole(60, entries, 1)[::-1])
    op, attributes = "put_along_axis", {"axis": 1, "check_indices": False}
    if reduce == "shared index":
        op, index = "index_add", index[1, :, 0]
    else:
        attributes["reduce"] = reduce
    with using(method):
        check_samples(op, (random(BATCH, rows, width), index, terms), attributes, device)


def check_samples(op, inputs, attributes, device):
    together = outcome(op, inputs, attributes, device, slice(None))
    for samples in slice(0, 1), slice(BATCH - 1, BATCH), slice(5, 8):
        apart = outcome(op, inputs, attributes, device, samples)
        for number, (some, every) in enumerate(zip(apart, together, strict=True)):
            assert bits(some) == bits(every[samples]), (samples, number)


def test_a_box_has_the_same_bits_beside_any_others(device):
    x, corners = random(3, 8, 20, 20), np.sort(uniform(2, 2, low=0) * 19, 1).reshape(BATCH, 4)
    boxes = np.column_stack([np.arange(BATCH) % 3, corners]).astype("float32")
    dy, results = random(BATCH, 8, 5, 5), []
    for samples, own in (slice(None), slice(None)), (slice(0, 1), slice(0, None, 3)):
        inputs = (phi.to_device(a, device) for a in (x[samples], boxes[own].copy(), dy[own].copy()))
        y, pullback = phi.vjp("roi_align", next(inputs), next(inputs), 5)
        results.append([phi.to_numpy(y), phi.to_numpy(as_tuple(pullback(next(inputs)))[0])])
    (y, dx), (own_y, own_dx) = results
    assert bits((y[::3], dx[:1])) == bits((own_y, own_dx))


@pytest.mark.slice(1)
@pytest.mark.parametrize("title", ["bilinear", "bicubic, thumbnail"])
def test_a_tuned_resizing_has_the_bits_of_a_plain_one(title, gpu):
    op, shape, _, attributes = CALLS[title]
    x = random(BATCH, *shape)
    plain = outcome(op, [x], attributes, gpu, slice(None))
    with patched({"phi.kernels.gpu.primitives.strips.LARGE": 0}):
        assert bits(tuple(outcome(op, [x], attributes, gpu, slice(None)))) == bits(tuple(plain))


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16"])
def test_so_does_one_whose_sums_underflow(dtype, gpu):
    signs = np.random.default_rng(0).integers(-1, 2, (1, 1, 20, 21))
    x = phi.to_device(signs.astype(dtype) * np.finfo(dtype).smallest_subnormal, gpu)
    plain = bits(phi.bilinear_interp(x, size=[31, 29]))
    with patched({"phi.kernels.gpu.primitives.strips.LARGE": 0}):
        assert bits(phi.bilinear_interp(x, size=[31, 29])) == plain
