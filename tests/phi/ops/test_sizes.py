"""How a scale is read. Nothing is compiled here."""

import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import phi

LENGTHS = st.integers(1, 5000) | st.integers(10**6, 2**31 - 1)


def count(op, n, scale):
    x = np.broadcast_to(np.float32(0), (1, 1, n))
    scales = [1, 1, scale] if op == "resize_nd" else scale
    return phi.explain(op, x, scale_factor=scales).output_shapes[0][-1]


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.sampled_from(["nearest_interp", "linear_interp", "resize_nd"]), LENGTHS, LENGTHS)
def test_a_scale_made_from_two_lengths_gives_that_length(op, n, m):
    assert count(op, n, m / n) == m
    assert count(op, n, 1 / (n / m)) == m


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.integers(1, 1000), st.integers(1, 2000))
def test_so_does_one_in_float32(n, m):
    assert count("linear_interp", n, np.float32(m / n)) == m


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.floats(-9, -3), st.integers(2**30, 2**31 - 1))
def test_a_tiny_scale_keeps_six_digits(exponent, n):
    exact = n * Fraction(10**exponent)
    lowest, highest = (math.floor(exact * (1 + side * 1e-6)) for side in (-1, 1))
    assert lowest <= count("nearest_interp", n, 10**exponent) <= highest


@pytest.mark.parametrize(
    ("n", "scale", "m"),
    [(4_000_000, 7.5e-7, 3), (3_000_000, 1e-6, 3), (10**8, 3e-8, 3), (3, 0.3333333, 1),
     (10, np.float32(0.7), 7), (100, np.float32(0.29), 29), (2**25 + 1, 0.5, 2**24),
     (5, np.float32(70.2), 351), (4096, 286_723 / 4096, 286_723)],
)  # fmt: skip
def test_worked_scales(n, scale, m):
    assert count("nearest_interp", n, scale) == m
