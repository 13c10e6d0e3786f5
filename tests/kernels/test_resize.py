"""The resizing kernels of every device, against the reference and against their own transposes."""

import itertools

import numpy as np
import pytest

import phi
from phi.kernels.cpu.primitives import passes
from phi.kernels.gpu.runtime import launch
from phi.plans.dtypes import FLOATS, numpy_dtype
from phi.testing.case import assert_close, channels_last
from phi.testing.resize.cases import WORKED
from phi.testing.resize.samples import SAMPLES, Sample
from tests.helpers import check_repeats, patched, random
from tests.kernels.test_long_axes import WITHOUT_TABLES

BY_TITLE = {sample.title: sample for sample in SAMPLES}
MODES = [
    ("nearest", {}),
    ("nearest", {"nearest_mode": "exact", "float32_coords": True}),
    ("nearest", {"align_corners": True}),
    ("linear", {"align_mode": 1}),
    ("bilinear", {}),
    ("bilinear", {"antialias": True}),
    ("trilinear", {"align_corners": True}),
    ("bicubic", {}),
    ("bicubic", {"antialias": True}),
]


def small_set():
    yield from BY_TITLE["nearest, doubled"].cases("bfloat16")
    yield from BY_TITLE["trilinear"].cases("float64", last=True)
    yield from BY_TITLE["extreme ratios"].cases("float16")
    with patched(WITHOUT_TABLES):
        yield from BY_TITLE["bicubic, a thumbnail"].cases("float32")


def busy_set(seed, strays):
    doubled = Sample("x2", "bilinear_interp", (2, 2, 37, 150), {"scale_factor": 2})
    return doubled.cases("float32", seed=seed)


@pytest.mark.slice(4)
@pytest.mark.parametrize("case", WORKED, ids=lambda case: case.title)
def test_worked_case(case, device):
    case.check(device)


@pytest.mark.slice(1)
@pytest.mark.parametrize("last", [False, True])
@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("title", BY_TITLE)
def test_sample(title, dtype, last, device):
    for case in BY_TITLE[title].cases(numpy_dtype(dtype), last):
        case.check(device)
        check_repeats(case, device)


def test_a_long_sum_is_right_to_the_last_digits_of_float64(device):
    for case in BY_TITLE["extreme ratios"].cases(numpy_dtype("float64"), False):
        case.check(device)


@pytest.mark.slice(1)
@pytest.mark.parametrize(("mode", "attributes"), MODES, ids=str)
@pytest.mark.parametrize("draw", range(8))
def test_the_gradient_is_the_transpose(mode, attributes, draw, device):
    """<f(x), dy> = <x, grad(dy)>."""
    rank = {"linear": 1, "trilinear": 3}.get(mode, 2)
    sizes, counts = np.random.default_rng(draw).integers(1, 24, (2, rank)).tolist()
    x, dy = random(2, 2, *sizes, dtype="float64"), random(2, 2, *counts, dtype="float64")
    y, pullback = phi.vjp(f"{mode}_interp", phi.to_device(x, device), counts, **attributes)
    dx = phi.to_numpy(pullback(phi.to_device(dy, device)))
    assert np.vdot(phi.to_numpy(y), dy) == pytest.approx(np.vdot(x, dx), abs=1e-12)


LONG_PAIRS = [(4097, 16385), (100003, 4099), (2**24 - 1, 5003), (1, 4096), (4096, 1)]


@pytest.mark.slice(1)
@pytest.mark.parametrize("eighth", range(8))
def test_nearest_copies_the_cell_that_integer_arithmetic_names(eighth, device):
    for n, m in [*itertools.product(range(1 + eighth, 65, 8), range(1, 65)), *LONG_PAIRS]:
        y = phi.nearest_interp(phi.to_device(np.arange(n, dtype="float32")[None, None], device), m)
        assert phi.to_numpy(y).ravel().tolist() == [j * n // m for j in range(m)], (n, m)


@pytest.mark.slice(1)
@pytest.mark.parametrize("last", [False, True])
def test_a_plane_to_one_cell_stays_accurate(device, last):
    dy = np.full((1, 2, 1024, 4096), 0.1, "float32")
    dy = phi.to_device(channels_last(dy) if last else dy, device)
    dx = phi.bilinear_interp_grad((1, 2, 1, 1), dy, dy.shape[2:])
    assert_close(phi.to_numpy(dx), np.full(dx.shape, 2**22 * float(np.float32(0.1))))


@pytest.mark.usefixtures("scope")
def test_64_bit_indices(device, monkeypatch):
    monkeypatch.setattr(launch, "INT32_LIMIT", 0)
    monkeypatch.setattr(passes, "INT32_LIMIT", 0)
    for case in BY_TITLE["trilinear"].cases("float32"):
        case.check(device)


@pytest.mark.usefixtures("scope")
def test_tables_reach_a_gpu_once_for_a_plan(gpu, monkeypatch):
    x = phi.to_device(random(1, 1, 6), gpu)
    backend = next(d.backend for d in phi.registry.list_devices() if d.name == gpu)
    upload, uploads = backend.upload, []
    monkeypatch.setattr(backend, "upload", lambda *a, **k: uploads.append(1) or upload(*a, **k))
    counts = []
    for _ in range(3):
        phi.nearest_interp(x, 2)
        counts.append(len(uploads))
    assert counts == [2, 2, 2]
