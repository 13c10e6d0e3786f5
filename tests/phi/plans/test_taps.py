"""The tables of every resizing mode, against the reference. Nothing is compiled here."""

import functools
import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import phi
from phi.plans.taps import MOST_TAPS
from phi.testing.resize import reference

NEAREST = st.sampled_from(["floor", "exact"]).flatmap(
    lambda mode: st.fixed_dictionaries(
        {"nearest_mode": st.just(mode), "float32_coords": st.booleans()}
    )
) | st.just({"align_corners": True})
FILTERED = {"align_corners": st.booleans(), "antialias": st.booleans()}
MODES = (
    st.tuples(st.just("nearest_interp"), NEAREST)
    | st.tuples(st.just("bicubic_interp"), st.fixed_dictionaries(FILTERED))
    | st.tuples(
        st.just("bilinear_interp"),
        st.fixed_dictionaries(FILTERED | {"align_mode": st.integers(0, 1)}),
    )
)


def matrix(taps):
    dense = np.zeros((taps.count, taps.size))
    dense[taps.entries()] = taps.weights
    return dense


@settings(max_examples=400, derandomize=True, deadline=None)
@given(MODES, st.integers(1, 90), st.integers(1, 90), st.booleans(), st.floats(0.01, 0.99))
def test_taps_their_transpose_and_their_steps(mode, n, m, by_scale, beyond):
    op, attributes = mode
    target = {"scale_factor": [1, (m + beyond) / n]} if by_scale else {"size": [1, m]}
    attributes = attributes | target
    x, dy = np.zeros((1, 1, 1, n)), np.zeros((1, 1, 1, m))
    expected = np.zeros((m, n))
    for j, row in enumerate(reference.axis_weights(op, n, 1, 2, attributes)):
        expected[j, list(row)] = list(row.values())

    forward, backward = (
        phi.explain(op, x, **attributes),
        phi.explain(f"{op}_grad", x, dy, **attributes),
    )
    for report, right in ((forward, expected), (backward, expected.T)):
        taps = report.plan.taps()[1]
        steps = taps.steps()
        assert max(step.length for step in steps) <= MOST_TAPS
        for found in (matrix(taps), functools.reduce(np.matmul, map(matrix, reversed(steps)))):
            np.testing.assert_allclose(found, right, rtol=0, atol=1e-14)
            np.testing.assert_array_equal(found == 0, right == 0)


@pytest.mark.parametrize(
    ("attributes", "source"),
    [
        ({}, lambda j, n, m: j * n // m),
        ({"nearest_mode": "exact"}, lambda j, n, m: (2 * j + 1) * n // (2 * m)),
        ({"align_corners": True}, lambda j, n, m: (2 * j * (n - 1) + m - 1) // max(2 * m - 2, 1)),
    ],
    ids=["floor", "exact", "corners"],
)
def test_nearest_against_integer_arithmetic(attributes, source):
    large = [(4097, 8193), (65537, 4099), (2**31 - 1, 5003), (2**33 + 7, 4100)]
    for n, m in [*itertools.product(range(1, 65), repeat=2), *large]:
        x = np.broadcast_to(np.float16(0), (1, 1, n))
        (taps,) = phi.explain("nearest_interp", x, m, **attributes).plan.taps()
        assert taps.firsts.tolist() == [source(j, n, m) for j in range(m)], (n, m)


def test_what_lies_between_the_passes_of_an_extreme_ratio_is_small():
    x = np.zeros((1, 1, 1, 4096))
    *earlier, last = phi.explain("bilinear_interp", x, [4096, 1], antialias=True).plan.lower()
    assert [resampling.target_size for resampling in earlier] == [256, 16]
    assert last.target_size == 4096
