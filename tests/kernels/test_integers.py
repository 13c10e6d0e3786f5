"""Pooling and resizing of integers and bools on every device, against exact arithmetic."""

import itertools
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import phi
from phi.plans.dtypes import INTEGERS
from phi.testing.case import plane
from tests.helpers import check_repeats
from tests.kernels import test_pool, test_resize

DTYPES = (*INTEGERS, "bool")
POOLINGS = [
    ("halving, even sizes", "avg", "uint8", False),
    ("halving, even sizes", "max", "bool", True),
    ("windows in the padding", "index", "int16", False),
    ("gaps between windows", "avg", "int64", True),
    ("global, large", "index", "uint64", False),
    ("adaptive, large windows", "avg", "uint64", False),
    ("volume", "avg", "int32", True),
]
RESIZINGS = [("nearest, doubled", "bool", False), ("nearest, exact", "int64", True)]


def pytest_generate_tests(metafunc):
    everything, orders = metafunc.config.getoption("exhaustive"), (False, True)
    poolings = itertools.product(test_pool.BY_TITLE, ("index", "avg"), INTEGERS, orders)
    resizings = itertools.product(("nearest, doubled", "nearest, exact"), DTYPES, orders)
    for name, few, many in (("pooling", POOLINGS, poolings), ("resizing", RESIZINGS, resizings)):
        if name in metafunc.fixturenames:
            chosen = list(many) if everything else few
            metafunc.parametrize(name, chosen, ids=lambda c: "-".join(map(str, c)))


def test_pooling_sample(pooling, device):
    title, kind, dtype, last = pooling
    (case,) = test_pool.BY_TITLE[title].cases(kind, dtype, last)
    case.check(device)
    check_repeats(case, device, runs=2)


def test_resizing_sample(resizing, device):
    title, dtype, last = resizing
    (case,) = test_resize.BY_TITLE[title].cases(dtype, last)
    case.check(device)
    check_repeats(case, device, runs=2)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_means_at_the_extremes_are_pythons(dtype, device):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    near = st.sampled_from([low, low + 1, low + 2, 0, 1, high // 2, high - 2, high - 1, high])

    @settings(max_examples=150, deadline=None, derandomize=True, database=None)
    @given(st.lists(near | st.integers(low, high), min_size=2, max_size=21), st.integers(0, 5))
    def agrees(cells, divisor):
        cells = cells if len(cells) % 2 else [*cells, high]  # one form: its width is always odd
        windows = [cells[max(start, 0) : start + 4] for start in range(-1, len(cells) - 2)]
        means = [round(Fraction(sum(window), divisor or len(window))) for window in windows]
        x = phi.to_device(plane(cells, dtype), device)
        y = phi.pool1d(x, 4, 1, 1, pooling_type="avg", divisor_override=divisor or None)
        assert phi.to_numpy(y).ravel().tolist() == [min(max(m, low), high) for m in means]

    agrees()


@pytest.mark.parametrize("cells", [2**15 - 1, 2**15 + 1])
def test_the_longest_sums_of_each_width(cells, device):
    x = phi.to_device(np.full((1, 1, cells), 65535, "uint16"), device)
    assert phi.to_numpy(phi.pool1d(x, global_pooling=True, pooling_type="avg")).item() == 65535


def test_a_window_whose_sum_could_overflow_is_declined(device):
    x = phi.to_device(np.ones((1, 1, 1, 1), "int32"), device)
    with pytest.raises(phi.UnimplementedError, match="windows of fewer than 2147483648 cells"):
        phi.pool2d(x, 2**16, 1, 2**15, exclusive=False, pooling_type="avg")
