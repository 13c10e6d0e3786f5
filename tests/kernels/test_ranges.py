"""A mean or a norm is right wherever its result fits, however large or small the cells are."""

import ml_dtypes
import numpy as np
import pytest

import phi
from phi.plans.dtypes import numpy_dtype
from phi.testing.case import Case, channels_last, window
from tests.helpers import bits
from tests.kernels.scatter_methods import METHODS, using

WIDE_FLOATS = ["bfloat16", "float32", "float64"]
WINDOWS = {
    "small": ((2, 5, 9, 12), window(3, 2, 1)),
    "whole planes": ((3, 5, 7, 7), {"global_pooling": True}),
    "large": ((2, 2, 90, 100), {"global_pooling": True}),
    "adaptive": ((2, 5, 13, 17), window(3, adaptive=True)),
    "moving": ((2, 2, 300), window(101, 1, 50)),
    "volume": ((2, 2, 5, 6, 7), window(2, 1, dilations=[1, 2, 1])),
}


def huge(shape, dtype):
    """Near the largest value, mostly of one sign; the first sample is ordinary."""
    rng, limits = np.random.default_rng(0), ml_dtypes.finfo(dtype)
    x = rng.uniform(0.5, 1, shape) * rng.choice([1, 1, 1, -1], shape) * float(limits.max)
    x[0], x[-1, -1] = rng.standard_normal(shape[1:]), limits.max
    return x.astype(numpy_dtype(dtype))


def run(op, x, device, **attributes):
    return phi.to_numpy(phi.call(op, phi.to_device(x, device), **attributes))


@pytest.mark.slice(2)
@pytest.mark.parametrize("last", [False, True])
@pytest.mark.parametrize("dtype", WIDE_FLOATS)
@pytest.mark.parametrize("kind", WINDOWS)
def test_a_mean_of_huge_cells(kind, dtype, last, device):
    shape, attributes = WINDOWS[kind]
    x, attributes = huge(shape, dtype), attributes | {"pooling_type": "avg"}
    x, op = channels_last(x) if last else x, f"pool{x.ndim - 2}d"
    y = run(op, x, device, **attributes)
    # Scaling by a power of two is exact, so the mean of the scaled cells says what is right.
    small = (x[1:].astype("float64") * 2.0**-40).astype(x.dtype)
    Case(kind, op, (small,), attributes).judge([(y[1:].astype("f8") * 2.0**-40).astype(x.dtype)])
    assert bits(y[:1]) == bits(run(op, x[:1], device, **attributes))


@pytest.mark.slice(1)
@pytest.mark.parametrize("skipna", [False, True])
@pytest.mark.parametrize("factors", [(1, 2, 2), (1, 3, 70), (1, 40, 40)])
@pytest.mark.parametrize("dtype", WIDE_FLOATS)
def test_a_mean_of_huge_blocks(dtype, factors, skipna, device):
    x = huge((2, 45, 80), dtype)
    x[1, 0, 0] = np.nan
    attributes = {"factors": factors, "skipna": skipna}
    Case("huge", "downsample_nd", (x[1:],), attributes).check(device)
    whole, alone = (run("downsample_nd", each, device, **attributes) for each in (x, x[:1]))
    assert bits(whole[:1]) == bits(alone)


@pytest.mark.slice(1)
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("width", [1, 40])
@pytest.mark.parametrize("dtype", WIDE_FLOATS)
def test_a_scattered_mean_of_huge_terms(dtype, width, method, device):
    terms, index = huge((600, width), dtype), np.arange(600)[:, None] % 7
    with using(method):
        Case("huge", "scatter_nd", (terms[-7:], index, terms), {"reduce": "mean"}).check(device)


@pytest.mark.slice(3)
@pytest.mark.parametrize("norm", [0.7, 1, 2, 2.5, 3, 24, np.inf])
@pytest.mark.parametrize("dtype", WIDE_FLOATS)
@pytest.mark.parametrize("kind", WINDOWS)
def test_a_norm_and_its_gradient_at_every_scale(kind, dtype, norm, device):
    shape, attributes = WINDOWS[kind]
    attributes, op = (
        attributes | {"pooling_type": "lp", "norm_type": norm},
        f"pool{len(shape) - 2}d",
    )
    rng, limits = np.random.default_rng(0), ml_dtypes.finfo(dtype)
    cells = np.round(rng.standard_normal(shape), 1)
    for exponent in limits.minexp + 8, 0, limits.maxexp - 24:
        x = np.ldexp(cells, exponent).astype(numpy_dtype(dtype))
        forward = Case(kind, op, (x,), attributes)
        forward.check(device)
        dy = rng.standard_normal(forward.plan().outputs[0].shape).astype(x.dtype)
        Case(kind, f"{op}_grad", (x, None, dy), attributes).check(device)
