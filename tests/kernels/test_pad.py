"""The padding kernels of every device, against the reference and NumPy."""

import numpy as np
import pytest

import phi
from phi.kernels.cpu.primitives import passes
from phi.kernels.gpu.runtime import launch
from phi.plans.dtypes import ALL_DTYPES
from phi.plans.pad import MODES
from phi.testing import Sample
from phi.testing.case import assert_close, channels_last
from phi.testing.pad.cases import WORKED
from phi.testing.pad.samples import SAMPLES
from tests.helpers import bits, check_repeats, random

BY_TITLE = {sample.title: sample for sample in SAMPLES}
IN_NUMPY = {"constant": "constant", "replicate": "edge", "reflect": "reflect", "circular": "wrap"}


def small_set():
    for title, dtype, last in [
        ("an image, by one, reflect", "float16", True),
        ("odd sizes, uneven, replicate", "float32", False),
        ("a volume, circular", "float64", True),
        ("cropped past the far end, constant", "uint8", True),
        ("axes of one cell, replicate", "float16", False),
        ("long sums, reflect", "bfloat16", False),
    ]:
        yield from BY_TITLE[title].cases(dtype, last)


def busy_set(seed, strays):
    sample = Sample("wide", "pad", (2, 1, 9, 601), {"paddings": 3, "mode": "reflect"})
    return sample.cases("float32", seed=seed)


@pytest.mark.slice(3)
@pytest.mark.parametrize("case", WORKED, ids=lambda case: case.title)
def test_worked_case(case, device):
    case.check(device)


@pytest.mark.slice(1)
@pytest.mark.parametrize("last", [False, True])
@pytest.mark.parametrize("dtype", ALL_DTYPES)
@pytest.mark.parametrize("mode", MODES)
def test_samples(mode, dtype, last, device, pytestconfig):
    samples = [sample for sample in SAMPLES if sample.attributes["mode"] == mode]
    # Nearly each is a form of its own on a GPU.
    for sample in samples if device == "cpu" or pytestconfig.option.exhaustive else samples[:3]:
        for case in sample.cases(dtype, last):
            case.check(device)
            check_repeats(case, device, runs=3)


@pytest.mark.slice(1)
@pytest.mark.parametrize("rank", [1, 2, 3])
@pytest.mark.parametrize("mode", MODES)
def test_any_amount_is_numpys(mode, rank, device):
    """The gradient of ones counts how often NumPy copies each cell."""
    rng = np.random.default_rng(rank)
    for _ in range(60):
        sizes = [*rng.integers(1, 6, rank - 1), 2 * rng.integers(2, 9) + 1]
        amounts = rng.integers(1, rng.choice([4, 200 // rank**2]), (rank, 2))
        x = np.arange(1, 1 + 2 * np.prod(sizes), dtype="float32").reshape(2, 1, *sizes)
        expected = np.pad(x, [(0, 0), (0, 0), *amounts], IN_NUMPY[mode])
        y, pullback = phi.vjp("pad", phi.to_device(x, device), amounts, mode)
        np.testing.assert_array_equal(phi.to_numpy(y), expected, strict=True)
        dx = phi.to_numpy(pullback(phi.to_device(np.ones_like(expected), device)))
        assert dx.ravel().tolist() == np.bincount(expected.astype(int).ravel())[1:].tolist()


@pytest.mark.slice(1)
@pytest.mark.parametrize("mode", MODES[1:])
def test_a_long_sum_stays_accurate(mode, device):
    dy = phi.to_device(np.full((1, 1, 2001, 2001), 0.1, "float32"), device)
    dx = phi.to_numpy(phi.pad_grad((1, 1, 1, 1), dy, 1000, mode))
    assert_close(dx, np.full(dx.shape, 2001**2 * float(np.float32(0.1))))


@pytest.mark.usefixtures("scope")
def test_64_bit_indices(gpu, monkeypatch):
    monkeypatch.setattr(launch, "INT32_LIMIT", 0)
    for case in BY_TITLE["a volume, reflect"].cases("float32"):
        case.check(gpu)


@pytest.mark.usefixtures("scope")
@pytest.mark.parametrize("mode", MODES)
def test_a_long_row_is_shared_among_threads(mode, monkeypatch):
    monkeypatch.setattr("phi.kernels.cpu.runtime.threads._thread_count", 7)
    monkeypatch.setattr("phi.kernels.cpu.runtime.threads.BYTES_PER_SHARE", 64)
    monkeypatch.setattr(passes, "TILE_ELEMENTS", 5)
    sample = Sample("tiles", "pad", (1, 1, 3, 301), {"paddings": [1, 2, 47, -9], "mode": mode})
    for case in sample.cases("float32"):
        case.check("cpu")


def test_the_memory_order_is_kept(device):
    x = channels_last(random(2, 8, 6, 16))
    y, pullback = phi.vjp("pad", phi.to_device(x, device), 1, "reflect")
    assert bits(y) == bits(np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)], "reflect"))
    assert phi.to_numpy(y).strides[1] == phi.to_numpy(pullback(y)).strides[1] == x.itemsize
