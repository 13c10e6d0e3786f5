"""Windows that overlap much, which every device reduces one axis after another."""

import math

import numpy as np
import pytest

import phi
from phi.plans import windows
from phi.plans.dtypes import numpy_dtype
from phi.testing.case import assert_close, plane, window
from phi.testing.pool.samples import Sample
from tests.helpers import patched

ALWAYS = {
    "phi.kernels.cpu.pool.passes.MOST_FOLDS": 0,
    "phi.kernels.cpu.pool.slide_passes.LINE_ELEMENTS": 64,
    "phi.kernels.cpu.pool.slide_passes.FEWEST_POSITIONS": 8,
    "phi.kernels.cpu.pool.slide_passes.LINE_WINDOWS": 1,
    "phi.kernels.gpu.pool.fits_tiles": lambda plan, pooling: False,
    "phi.kernels.gpu.pool.pool_slide.MOST_OVERLAP": 0,
    "phi.kernels.gpu.pool.pool_slide.TOP_ITEMS": 1,
}
KINDS = [
    ("index", "float32"), ("max", "bfloat16"), ("avg", "float32"), ("avg", "float64"),
    ("lp", "float32"), ("avg", "uint8"), ("avg", "int64"), ("max", "int16"),
]  # fmt: skip


def drawn(rng, rank, channels):
    """Any stride, dilation and padding, with windows from two cells to past the axis's end."""
    sizes = rng.integers(2, [0, 700, 60, 14][rank], rank)
    kernel = rng.integers(2, sizes + 4)
    strides, dilations = rng.choice([1, 1, 1, 2, 3, 6], (2, rank))
    dilations[-1] = max(dilations[-1], 2) if rank > 1 else dilations[-1]  # so that one form serves
    span = dilations * (kernel - 1) + 1
    begins = rng.integers(0, span + 2)
    ends = np.maximum(rng.integers(0, span + 2), span - sizes - begins)
    attributes = window(
        kernel.tolist(), strides.tolist(), np.stack([begins, ends], 1).ravel().tolist(),
        dilations=dilations.tolist(), ceil_mode=bool(rng.integers(2)),
    )  # fmt: skip
    return Sample("drawn", (2, channels, *sizes.tolist()), attributes)


@pytest.mark.slice(1)
@pytest.mark.parametrize(("rank", "channels"), [(1, 1), (2, 1), (2, 3), (1, 21), (3, 1), (2, 40)])
@pytest.mark.parametrize(("kind", "dtype"), KINDS)
def test_drawn_windows(kind, dtype, rank, channels, device):
    rng = np.random.default_rng([rank, channels])
    with patched(ALWAYS):
        for _ in range(12):
            sample = drawn(rng, rank, max(channels, 2))
            for case in sample.cases(kind, numpy_dtype(dtype), last=channels > 1):
                case.check(device)


@pytest.mark.slice(1)
@pytest.mark.usefixtures("scope")
@pytest.mark.parametrize(("kind", "dtype"), KINDS)
def test_in_batches_of_planes(kind, dtype, device, monkeypatch):
    monkeypatch.setattr(windows, "LEAST_SCRATCH", 1)
    for case in Sample("batches", (5, 7, 150), window(67, 1, 20)).cases(kind, numpy_dtype(dtype)):
        case.check(device)


@pytest.mark.slice(1)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_moving_average_neither_drifts_nor_remembers(dtype, device):
    length, x = 50_000, plane(np.full(200_000, 0.1), dtype)
    x[..., :3] = 1e30, np.inf, np.nan
    y, pullback = phi.vjp("pool1d", phi.to_device(x, device), length, 1, pooling_type="avg")
    assert np.isnan(phi.to_numpy(y)[..., :3]).all()
    assert_close(phi.to_numpy(y)[..., 3:], x[..., 3 : y.shape[2]])
    dx = phi.to_numpy(pullback(phi.to_device(np.full(y.shape, 0.1, dtype), device)))
    assert_close(dx[..., length:-length], x[..., length:-length])


@pytest.mark.slice(1)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_winner_of_very_many_windows_gets_their_whole_gradient(dtype, device):
    length, x = 30_000, plane(-abs(np.arange(-40_000, 40_000)), dtype)
    y, pullback = phi.vjp("pool1d", phi.to_device(x, device), length, 1)
    dy = np.full(y.shape, 0.1, dtype)
    dx = phi.to_numpy(pullback(phi.to_device(dy, device)))
    assert_close(dx[0, 0, 40_000:40_001], np.array([math.fsum(dy.flat[:length])]))
