"""The unpooling kernels of every device, against the reference."""

import itertools

import pytest

import phi
from phi.kernels.gpu.runtime import launch
from phi.plans.dtypes import ALL_DTYPES, numpy_dtype
from phi.testing.case import channels_last
from phi.testing.scatter_samples import UNPOOLINGS
from tests.helpers import bits, check_repeats, random


def pytest_generate_tests(metafunc):
    if "sample" not in metafunc.fixturenames:
        return
    if metafunc.config.getoption("exhaustive"):
        chosen = list(itertools.product(UNPOOLINGS, ALL_DTYPES, (False, True)))
    else:
        chosen = [(sample, "float32", n % 2 == 1) for n, sample in enumerate(UNPOOLINGS)]
        chosen += (UNPOOLINGS[0], "bfloat16", True), (UNPOOLINGS[1], "bool", False)
    metafunc.parametrize("sample,dtype,last", chosen, ids=lambda v: getattr(v, "title", None))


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


@pytest.mark.parametrize("arrange", [lambda a: a, channels_last])
def test_one_large_plane_is_shared_among_threads(arrange, device, monkeypatch):
    monkeypatch.setattr("phi.kernels.cpu.runtime.threads._thread_count", 7)
    x = phi.to_device(arrange(random(1, 2, 700, 700)), device)
    y, mask = phi.max_pool2d_with_index(x, 2)
    unpooled, pullback = phi.vjp("unpool2d", y, mask, 2)
    assert bits(unpooled) == bits(phi.max_pool2d_with_index_grad(x, mask, y, 2))
    assert unpooled.strides == x.strides
    assert bits(pullback(x)) == bits(y)
