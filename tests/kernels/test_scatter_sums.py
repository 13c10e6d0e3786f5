"""However a sum is made, a cell is as exact as a float sum of its own terms, and of no others."""

import math
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

import phi
from phi.plans.dtypes import FLOATS, numpy_dtype
from tests.helpers import bits
from tests.kernels.scatter_methods import METHODS, using

ROWS, ENTRIES = 150, 1500


def exponents(dtype):
    """The lowest, which is a subnormal's, and one that leaves room for a sum."""
    limits = ml_dtypes.finfo(dtype)
    return limits.minexp - limits.nmant, limits.maxexp - 12


def mixed_between_cells(rng, index, width, dtype):
    scales = rng.integers(*exponents(dtype), (ROWS, width))[index]
    return np.ldexp(rng.uniform(-2, 2, scales.shape), scales)


def mixed_within_cells(rng, index, width, dtype):
    """The larger ones tend to come later, so that scales rise from round to round."""
    scales = np.sort(rng.integers(*exponents(dtype), (ENTRIES, width)), axis=0)
    return np.ldexp(rng.uniform(-2, 2, scales.shape), scales - rng.integers(0, 30, scales.shape))


def cancelling(rng, index, width, dtype):
    index[1::3] = index[::3]
    terms = rng.standard_normal((ENTRIES, width)) * 20
    terms[1::3], terms[2::3] = -terms[::3], terms[2::3] / 4096
    return terms


def subnormal(rng, index, width, dtype):
    return np.ldexp(rng.integers(-3, 4, (ENTRIES, width)), exponents(dtype)[0])


def not_finite(rng, index, width, dtype):
    terms, luck = rng.standard_normal((ENTRIES, width)), rng.random((ENTRIES, width))
    return np.select([luck < 0.01, luck < 0.02, luck < 0.025], [np.inf, -np.inf, np.nan], terms)


KINDS = [mixed_between_cells, mixed_within_cells, cancelling, subnormal, not_finite]


def drawn(kind, seed, width, dtype):
    rng = np.random.default_rng(seed)
    index = (rng.random(ENTRIES) ** 3 * ROWS).astype("int32")
    terms = kind(rng, index, width, numpy_dtype(dtype)).astype(numpy_dtype(dtype))
    return np.zeros((ROWS, width), terms.dtype), index, terms


def added(device, *arrays):
    return phi.to_numpy(phi.index_add(*(phi.to_device(array, device) for array in arrays)))


@pytest.mark.slice(1)
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("width", [1, 5])
@pytest.mark.parametrize("dtype", FLOATS)
def test_each_cell_is_exact_to_its_own_terms(dtype, width, method, device):
    stored = ml_dtypes.finfo(numpy_dtype(dtype))
    summing = Fraction(float(np.finfo("float64" if dtype == "float64" else "float32").eps))
    for seed, kind in enumerate(KINDS * 2):
        x, index, terms = drawn(kind, seed, width, dtype)
        with using(method):
            y = added(device, x, index, terms)
        for (row, column), found in np.ndenumerate(y.astype("float64")):
            own = terms[index == row, column].astype("float64").tolist()
            if not all(map(math.isfinite, own)):
                np.testing.assert_equal(found, sum(own))
                continue
            exact, size = sum(map(Fraction, own)), sum(abs(Fraction(term)) for term in own)
            allowed = (
                abs(exact) * Fraction(float(stored.eps)) / 2 + min(len(own), 8) * summing * size
            )
            is_exact = kind is subnormal or len(own) < 2
            assert abs(Fraction(found) - exact) <= (0 if is_exact else allowed), (kind, row, column)


@pytest.mark.slice(1)
@pytest.mark.parametrize("dtype", FLOATS)
def test_a_list_gives_the_same_bits_in_any_order(dtype, gpu):
    """So the order in which a GPU happens to fill it cannot matter."""
    for kind in KINDS:
        x, index, terms = drawn(kind, 0, 1, dtype)
        order = np.random.default_rng(1).permutation(ENTRIES)
        with using("grouped"):
            sums = [added(gpu, x, index[each], terms[each]) for each in (order, slice(None))]
        assert bits(sums[0]) == bits(sums[1])


@pytest.mark.slice(1)
@pytest.mark.parametrize("method", METHODS)
def test_a_sum_of_minus_zeros_is_minus_zero(method, device):
    index, terms = np.array([0, 0, 1, 1, 2] * 60), np.array([-0.0, -0.0, -0.0, 0, -0.0] * 60, "f4")
    with using(method):
        y = added(device, np.array([-0.0, -0.0, 0, -0.0], "f4"), index, terms)
    assert bits(y) == bits(np.array([-0.0, 0, 0, -0.0], "f4"))


def test_many_small_terms_are_not_lost_beside_a_large_one(device):
    terms = np.full(1_000_000, 1e-8, "float32")
    terms[0] = 1
    (found,) = added(device, np.zeros(1, "float32"), np.zeros(len(terms), "int32"), terms)
    assert found == pytest.approx(terms.sum(dtype="float64"), rel=2**-20)
