"""The one rule of an axis, against the reference's lists of cells."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

import phi
from phi.testing.pool import reference

WINDOWS = st.fixed_dictionaries(
    {
        "kernel_size": st.integers(1, 7),
        "strides": st.integers(1, 7),
        "paddings": st.tuples(st.integers(0, 8), st.integers(0, 8)),
        "dilations": st.integers(1, 6),
        "ceil_mode": st.booleans(),
        "paddle_sizes": st.booleans(),
        "padding_algorithm": st.sampled_from(["EXPLICIT", "SAME", "VALID"]),
    }
) | st.fixed_dictionaries({"kernel_size": st.integers(1, 60), "adaptive": st.just(True)})


@settings(max_examples=600, derandomize=True, deadline=None)
@given(st.integers(1, 40), WINDOWS)
def test_windows_and_their_transpose(size, attributes):
    expected = reference.axis_windows(size, 0, 1, attributes)
    try:
        (axis,) = phi.explain("pool1d", np.zeros((1, 1, size)), **attributes).plan.axes
    except phi.InvalidArgumentError:
        assert expected == []
        return

    def listed(runs, gap):
        return [
            list(range(first, first + count * gap, gap)) for first, count in zip(*runs, strict=True)
        ]

    outputs, inputs = np.arange(axis.count), np.arange(size)
    windows = [cells for cells, _ in expected]
    covering = [[o for o, cells in enumerate(windows) if i in cells] for i in inputs]
    assert listed(axis.windows(outputs), axis.dilation) == windows
    assert listed(axis.covering(inputs), axis.cover_gap) == covering
    assert [outputs[axis.covers(outputs, i)].tolist() for i in inputs] == covering
    if axis.adaptive:
        assert axis.kernel == max(map(len, windows))
    else:
        assert axis.divisors(outputs, exclusive=False).tolist() == [max(n, 1) for _, n in expected]
