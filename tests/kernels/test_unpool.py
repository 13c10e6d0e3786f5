"""The unpooling kernels of every device, against the reference."""

import pytest

import phi
from phi.kernels.gpu.runtime import launch
from phi.plans.dtypes import ALL_DTYPES, numpy_dtype
from phi.testing.case import channels_last
from phi.testing.unpool.samples import SAMPLES as UNPOOLINGS
from tests.helpers import bits, check_repeats, random


def small_set():
    for number, sample in enumerate(UNPOOLINGS[:6]):
        yield from sample.cases("float32", last=number % 2 == 1, strays=True)


def busy_set(seed, strays):
    return UNPOOLINGS[0].cases("float32", strays=strays, seed=seed)


@pytest.mark.slice(1)
@pytest.mark.parametrize("last", [False, True])
@pytest.mark.parametrize("dtype", ALL_DTYPES)
@pytest.mark.parametrize("sample", UNPOOLINGS, ids=lambda sample: sample.title)
def test_sample(sample, dtype, last, device):
    for strays in (False, True):
        for case in sample.cases(numpy_dtype(dtype), last, strays):
            case.check(device)
            check_repeats(case, device, runs=3 if strays else 20)


@pytest.mark.usefixtures("scope")
def test_64_bit_indices(gpu, monkeypatch):
    monkeypatch.setattr(launch, "INT32_LIMIT", 0)
    for case in UNPOOLINGS[5].cases("float32"):
        case.check(gpu)


@pytest.mark.slice(1)
@pytest.mark.parametrize("arrange", [lambda a: a, channels_last])
def test_one_large_plane_is_shared_among_threads(arrange, device, monkeypatch):
    monkeypatch.setattr("phi.kernels.cpu.runtime.threads._thread_count", 7)
    x = phi.to_device(arrange(random(1, 2, 700, 700)), device)
    y, mask = phi.max_pool2d_with_index(x, 2)
    unpooled, pullback = phi.vjp("unpool2d", y, mask, 2)
    assert bits(unpooled) == bits(phi.max_pool2d_with_index_grad(x, mask, y, 2))
    assert unpooled.strides == x.strides
    assert bits(pullback(x)) == bits(y)
