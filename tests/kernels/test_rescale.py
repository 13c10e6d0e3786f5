"""The kernels of `resize_nd` and `downsample_nd` on every device, against the reference."""

import numpy as np
import pytest

import phi
from phi.plans.dtypes import ALL_DTYPES, FLOATS, INTEGERS, numpy_dtype, value_range
from phi.plans.rescale import FILTERS
from phi.testing.case import assert_close, assert_identical
from phi.testing.data import values
from phi.testing.rescale import reference
from phi.testing.rescale.cases import WORKED
from phi.testing.rescale.samples import SAMPLES, Blocks, Resizing
from tests.helpers import bits, check_repeats, patched, random

BY_TITLE = {sample.title: sample for sample in SAMPLES}
TYPED = [
    (sample.title, dtype)
    for sample in SAMPLES
    for dtype in ALL_DTYPES
    if sample.variants("resize_nd", dtype) or sample.variants("downsample_nd", dtype)
]
SMALL_TILES = {
    "phi.kernels.cpu.rescale.passes.TILE_BYTES": 2000,
    "phi.kernels.gpu.rescale.passes.SHARED_BYTES": 1024,
    "phi.kernels.gpu.rescale.votes.SLOTS_AT_ONCE": 2048,
}


def small_set():
    for title, dtype in (
        ("a photo, one axis each way", "uint8"), ("four axes", "int64"), ("nearest", "uint16"),
        ("a mean with gaps", "float16"), ("halved labels", "int8"),
        ("labels in larger blocks", "uint32"), ("labels in large blocks", "uint64"),
    ):  # fmt: skip
        yield from BY_TITLE[title].cases(numpy_dtype(dtype))


def busy_set(seed, strays):
    photo = Resizing("photo", (700, 310), {"size": [333, 400], "method": "linear"})
    return photo.cases("float32", seed=seed)


def run(function, x, device, *arguments, **attributes):
    return phi.to_numpy(function(phi.to_device(x, device), *arguments, **attributes))


def random_problem(rng):
    """A shape of any rank, and an order of its axes in memory."""
    rank = rng.integers(1, 5)
    return tuple(rng.integers(1, (400, 60, 17, 8)[rank - 1], rank).tolist()), rng.permutation(rank)


def stored(x, order):
    return np.ascontiguousarray(x.transpose(order)).transpose(np.argsort(order))


@pytest.mark.slice(1)
@pytest.mark.parametrize("case", WORKED, ids=lambda case: case.title)
def test_worked_case(case, device):
    case.check(device)


@pytest.mark.slice(1)
@pytest.mark.parametrize(("title", "dtype"), TYPED)
def test_sample(title, dtype, device):
    """The bits follow neither the memory order nor the tiles."""
    (case,), (last,) = (BY_TITLE[title].cases(numpy_dtype(dtype), last) for last in (False, True))
    case.check(device)
    check_repeats(case, device, runs=3)
    first = bits(case.run(device))
    assert bits(last.run(device)) == first
    with patched(SMALL_TILES):
        assert bits(case.run(device)) == first


@pytest.mark.slice(1)
@pytest.mark.parametrize("dtype", ALL_DTYPES)
@pytest.mark.parametrize("draw", range(4))
def test_random_resizings(draw, dtype, device):
    """Integers of the whole range are right to half a unit, and what their float type loses."""
    rng, dtype = np.random.default_rng(draw), numpy_dtype(dtype)
    for method in ("nearest", *FILTERS):
        shape, order = random_problem(rng)
        size = [int(rng.choice([n, -(-n // 2), rng.integers(1, 2 * n + 9), 2])) for n in shape]
        given = {"size": size, "method": method, "antialias": bool(rng.integers(3))}
        x = values(rng, shape, dtype)
        if dtype.name in FLOATS:
            x[rng.random(shape) < 0.01] = rng.choice([np.nan, np.inf, -np.inf])
        y = run(phi.resize, stored(x, order), device, **given)
        assert 1 in shape or y.transpose(order).flags.c_contiguous  # one cell has no order
        assert_identical(y, run(phi.resize, x, device, **given))
        exact = reference.unrounded(x, **given)
        if dtype.name in FLOATS:
            assert_close(y, exact)
            continue
        lowest, highest = (0, 1) if dtype.kind == "b" else value_range(dtype.name)
        lost = highest * (0 if method == "nearest" else 2**-20 if dtype.itemsize < 4 else 2**-49)
        assert abs(y.astype(object) - exact.clip(lowest, highest)).max() <= 0.5 + lost


@pytest.mark.slice(1)
@pytest.mark.parametrize("dtype", ALL_DTYPES)
def test_a_flat_array_stays_flat(dtype, device):
    dtype = numpy_dtype(dtype)
    extremes = (0.1, np.inf, np.finfo("f2").max) if dtype.name in FLOATS else (1,)
    extremes = value_range(dtype.name) if dtype.name in INTEGERS else extremes
    for level in (*extremes, *values(np.random.default_rng(0), (3,), dtype)):
        x = np.full((37, 900), level, dtype)
        for method in FILTERS:
            for size in ((53, 7), (1, 1)):
                assert_identical(
                    run(phi.resize, x, device, size, method=method), np.full(size, x[0, 0])
                )


@pytest.mark.slice(1)
@pytest.mark.parametrize("draw", range(4))
@pytest.mark.parametrize(
    ("method", "skipna", "dtype"),
    [
        *((method, False, t) for method in ("min", "mode") for t in (*INTEGERS, "bool")),
        *((method, skips, t) for method in ("avg", "min") for skips in (0, 1) for t in FLOATS),
        *(("max", True, t) for t in FLOATS),
    ],
)
def test_random_blocks(method, skipna, dtype, draw, device):
    rng = np.random.default_rng(draw)
    for _ in range(3):
        shape, order = random_problem(rng)
        factors = rng.choice([1, 2, 2, 2, 3, 4, 7, 40], len(shape)).tolist()
        sample = Blocks("", shape, {"factors": factors, "method": method, "skipna": skipna})
        (case,) = sample.cases(numpy_dtype(dtype), seed=draw)
        y = run(phi.downsample, stored(case.inputs[0], order), device, **case.attributes)
        case.judge([y])
        assert y.transpose(order).flags.c_contiguous
        assert_identical(y, phi.to_numpy(case.run(device)))


@pytest.mark.parametrize("factor", [40, 2**31 - 1])
def test_a_factor_beyond_its_axis_gives_the_bits_of_the_op(factor, device):
    x, factors = values(np.random.default_rng(0), (60, 3), "float32"), [2, factor]
    y = run(phi.downsample, x, device, factors)
    np.testing.assert_allclose(y, x.reshape(30, 6).mean(1, "float64")[:, None], atol=1e-6)
    assert_identical(y, phi.to_numpy(phi.call("downsample_nd", phi.to_device(x, device), factors)))


@pytest.mark.slice(1)
@pytest.mark.parametrize("factors", [(2, 2), (3, 9), (8, 9), (64, 50)])
def test_a_mode_of_values_that_all_differ_is_the_smallest(factors, device):
    x = np.random.default_rng(0).permutation(100 * 130).astype("uint32").reshape(100, 130)
    y = run(phi.downsample, x, device, factors, "mode")
    np.testing.assert_array_equal(y, reference.downsample(x, factors, "min"))


@pytest.mark.slice(1)
@pytest.mark.parametrize("shape", [(2**21,), (2**20, 3), (3, 2**20)])
def test_a_long_mean_stays_accurate(shape, device):
    y = run(phi.downsample, np.full(shape, 0.1, "float32"), device, 2**21)
    assert_close(y, np.full(y.shape, float(np.float32(0.1))))


@pytest.mark.slice(1)
@pytest.mark.parametrize("shape", [(9001,), (2, 5003), (6000, 2)])
def test_a_signal_has_the_bits_of_a_row(shape, device):
    x, factors = random(*shape), [3 if size > 2 else 1 for size in shape]
    y = run(phi.downsample, x, device, factors)
    assert_close(y, reference.downsample(x, factors))
    assert_identical(y, run(phi.downsample, np.stack([x] * 9), device, [1, *factors])[4])


@pytest.mark.slice(1)
@pytest.mark.parametrize("title", ["a volume by area", "nearest", "labels in large blocks"])
def test_64_bit_indices(title, gpu):
    with patched({"phi.kernels.gpu.runtime.launch.INT32_LIMIT": 0}):
        next(BY_TITLE[title].cases(numpy_dtype("uint16"))).check(gpu)
