"""Pooling and resizing of integers and bools on every device, against exact arithmetic."""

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


@pytest.mark.slice(1)
@pytest.mark.parametrize("last", [False, True])
@pytest.mark.parametrize("dtype", INTEGERS)
@pytest.mark.parametrize("kind", ["index", "avg"])
@pytest.mark.parametrize("title", test_pool.BY_TITLE)
def test_pooling_sample(title, kind, dtype, last, device):
    (case,) = test_pool.BY_TITLE[title].cases(kind, dtype, last)
    case.check(device)
    check_repeats(case, device, runs=2)


def test_pooling_bools(device):
    (case,) = test_pool.BY_TITLE["halving, even sizes"].cases("max", "bool", last=True)
    case.check(device)


@pytest.mark.slice(1)
@pytest.mark.parametrize("last", [False, True])
@pytest.mark.parametrize("dtype", [*INTEGERS, "bool"])
@pytest.mark.parametrize("title", ["nearest, doubled", "nearest, exact"])
def test_resizing_sample(title, dtype, last, device):
    (case,) = test_resize.BY_TITLE[title].cases(dtype, last)
    case.check(device)
    check_repeats(case, device, runs=2)


@pytest.mark.slice(1)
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


@pytest.mark.slice(1)
@pytest.mark.parametrize("cells", [2**15 - 1, 2**15 + 1])
def test_the_longest_sums_of_each_width(cells, device):
    x = phi.to_device(np.full((1, 1, cells), 65535, "uint16"), device)
    assert phi.to_numpy(phi.pool1d(x, global_pooling=True, pooling_type="avg")).item() == 65535


def test_a_window_whose_sum_could_overflow_is_declined(device):
    x = phi.to_device(np.ones((1, 1, 1, 1), "int32"), device)
    with pytest.raises(phi.UnimplementedError, match="windows of fewer than 2147483648 cells"):
        phi.pool2d(x, 2**16, 1, 2**15, exclusive=False, pooling_type="avg")
