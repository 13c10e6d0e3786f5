"""The pooling kernels of every device, against the reference."""

import numpy as np
import pytest

import phi
from phi.kernels.cpu.pool import passes as pool_passes
from phi.kernels.cpu.primitives import passes
from phi.kernels.gpu.runtime import launch
from phi.plans import windows
from phi.plans.dtypes import FLOATS, numpy_dtype
from phi.testing.case import assert_close, channels_last, window
from phi.testing.pool.cases import STRAY_MASKS, WORKED
from phi.testing.pool.samples import SAMPLES, Sample
from tests.helpers import bits, check_repeats, random

KINDS = ("index", "avg", "max", "lp")
BY_TITLE = {sample.title: sample for sample in SAMPLES}


def small_set():
    for title, kind, dtype, last in [
        ("halving, even sizes", "index", "float32", False),
        ("stride 1, counting padding", "avg", "float16", True),
        ("dilated", "max", "bfloat16", False),
        ("volume, uneven", "lp", "float64", True),
        ("adaptive", "index", "float16", True),
        ("global, large", "max", "float32", True),
        ("global", "avg", "float16", False),
        ("large window", "avg", "float32", True),
        ("overlapping, odd sizes", "index", "bfloat16", False),
        ("gaps between windows", "avg", "int64", True),
        ("moving window", "avg", "float32", False),
        ("moving window", "index", "bfloat16", True),
    ]:
        yield from BY_TITLE[title].cases(kind, numpy_dtype(dtype), last)
    checked = STRAY_MASKS[0].call
    shape, _, dy = checked.inputs
    yield checked._replace(inputs=(shape, np.asfortranarray([[[[0, 2], [8, 10]]]]), dy))


def busy_set(seed, strays):
    plane = Sample("wide", (1, 2, 15, 301), window(3, 2, 1))
    for kind, dtype in ("index", "f4"), ("max", "f4"), ("avg", "f4"), ("avg", "uint16"):
        yield from plane.cases(kind, dtype, seed=seed)


def check(sample, kind, device, dtype="float32", last=False):
    for case in sample.cases(kind, numpy_dtype(dtype), last):
        case.check(device)


@pytest.mark.slice(7)
@pytest.mark.parametrize("case", WORKED, ids=lambda case: case.title)
def test_worked_case(case, device):
    case.check(device)


@pytest.mark.slice(3)
@pytest.mark.parametrize("last", [False, True])
@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("title", BY_TITLE)
def test_sample(title, kind, dtype, last, device):
    for case in BY_TITLE[title].cases(kind, numpy_dtype(dtype), last):
        case.check(device)
        check_repeats(case, device)


@pytest.mark.parametrize("kind", ["index", "avg"])
def test_many_shapes_under_one_window(kind, device):
    rng = np.random.default_rng(0)
    for _ in range(30):
        shape = (*rng.integers(1, 4, 2).tolist(), *(2 * rng.integers(1, 20, 2) + 1).tolist())
        check(Sample("any shape", shape, window(3, 2, 1, ceil_mode=True)), kind, device)


@pytest.mark.parametrize(
    ("kind", "kernel", "dtype", "last"),
    [("index", 5, "float32", True), ("max", 6, "bfloat16", True), ("avg", 5, "float16", True),
     ("avg", 7, "float32", False)],
)  # fmt: skip
def test_windows_that_overlap_much(kind, kernel, dtype, last, gpu):
    check(Sample("crowded", (2, 8, 15, 14), window(kernel, 1, kernel // 2)), kind, gpu, dtype, last)


@pytest.mark.slice(2)
@pytest.mark.parametrize("channels", [2, 3, 4])
@pytest.mark.parametrize(
    ("kind", "dtype"), [("index", "float32"), ("avg", "float64"), ("lp", "float32"), ("avg", "u1")]
)
def test_large_windows_over_a_few_channels(kind, dtype, channels):
    for shape, attributes in [
        ((25, 47), window([3, 19], [2, 13], [1, 20], ceil_mode=True)),
        ((21, 30), {"global_pooling": True}),
        ((9, 95), window([2, 7], adaptive=True)),
    ]:
        check(Sample("pixels", (2, channels, *shape), attributes), kind, "cpu", dtype, last=True)


@pytest.mark.slice(3)
@pytest.mark.usefixtures("scope")
@pytest.mark.parametrize("shape", [(2, 3, 41, 53), (3, 21, 5, 6, 9), (1, 1, 1999)])
@pytest.mark.parametrize("last", [False, True])
@pytest.mark.parametrize(
    ("kind", "dtype"),
    [("index", "bfloat16"), ("max", "float32"), ("avg", "float64"), ("avg", "float32"),
     ("lp", "float32"), ("avg", "int64"), ("avg", "uint8")],
)  # fmt: skip
def test_few_large_windows_are_cut_up_for_threads(kind, dtype, last, shape, monkeypatch):
    monkeypatch.setattr(pool_passes, "SECTION_ELEMENTS", 100)
    monkeypatch.setattr(pool_passes, "LONG_RUN", 1)
    for attributes in {"global_pooling": True}, window(2, adaptive=True):
        check(Sample("few", shape, attributes), kind, "cpu", numpy_dtype(dtype).name, last)


@pytest.mark.slice(1)
@pytest.mark.parametrize("norm", [1, 2.5])
def test_other_norms(norm, device):
    check(Sample("lp", (2, 3, 9, 11), window(3, 2, 1, norm_type=norm)), "lp", device)


@pytest.mark.slice(1)
@pytest.mark.parametrize("last", [False, True])
def test_a_long_sum_stays_accurate(device, last):
    x = np.full((1, 2, 1500, 1500), 0.1, "float32")
    x = phi.to_device(channels_last(x) if last else x, device)
    y = phi.pool2d(x, global_pooling=True, pooling_type="avg")
    assert_close(phi.to_numpy(y), np.full(y.shape, 0.1, "float32"))


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_every_half_is_read_exactly_and_every_tie_rounds_to_even(dtype, device):
    every = np.arange(2**16, dtype="uint16").view(numpy_dtype(dtype))
    with np.errstate(all="ignore"):
        pairs = np.stack([every, every, every, np.roll(every, 1)], axis=1).reshape(1, 1, -1)
        expected = (pairs.astype("float64").reshape(-1, 2).sum(1) / 2).astype(every.dtype)
    found = phi.to_numpy(phi.pool1d(phi.to_device(pairs, device), 2, pooling_type="avg"))
    np.testing.assert_array_equal(found.ravel().astype("float32"), expected.astype("float32"))


@pytest.mark.slice(1)
@pytest.mark.usefixtures("scope")
@pytest.mark.parametrize("kind", ["max", "lp"])
def test_gradients_made_in_batches_of_planes(kind, device, monkeypatch):
    monkeypatch.setattr(windows, "LEAST_SCRATCH", 1)
    forward, backward = Sample("batches", (7, 9, 8, 12), window(3, 1, 1)).cases(kind, "float32")
    backward.check(device)
    x = phi.to_device(forward.inputs[0], device)
    phi.call(backward.op, x, None, phi.to_device(backward.inputs[2], device), **backward.attributes)
    assert bits(x) == bits(forward.inputs[0])


@pytest.mark.usefixtures("scope")
@pytest.mark.slice(1)
@pytest.mark.parametrize("title", ["overlapping, odd sizes", "adaptive, large windows"])
def test_64_bit_indices(title, device, monkeypatch):
    monkeypatch.setattr(launch, "INT32_LIMIT", 0)
    monkeypatch.setattr(passes, "INT32_LIMIT", 0)
    check(BY_TITLE[title], "max", device)


def test_a_checked_mask_that_is_right_passes(device):
    x = phi.to_device(random(2, 3, 5, 6, 7), device)
    attributes = window(2, 2, [1, 3, 1, 1, 1, 1], dilations=[1, 1, 2])
    y, mask = phi.max_pool3d_with_index(x, **attributes)
    assert (phi.to_numpy(mask) == -1).any()
    checked = phi.max_pool3d_with_index_grad(x, mask, y, check_indices=True, **attributes)
    assert bits(checked) == bits(phi.max_pool3d_with_index_grad(x, mask, y, **attributes))


@pytest.mark.parametrize(("kind", "dtype"), [("index", "float32"), ("avg", "float16")])
def test_whole_planes_in_row_major_order(kind, dtype, device):
    for shape in [(3, 47, 7, 7), (1, 65, 8, 8), (1, 1, 7, 7)]:
        check(Sample("global", shape, {"global_pooling": True}), kind, device, dtype)
