"""Axes too long for tables of taps, whose kernels work the weights out as they go."""

import numpy as np
import pytest

import phi
from phi.kernels.gpu.primitives.staging import SECTOR
from phi.kernels.gpu.resize import TILE_COLUMNS
from phi.kernels.resize import cut_short
from phi.plans.dtypes import FLOATS, numpy_dtype
from phi.testing.case import assert_close
from phi.testing.rescale import cases as rescale_cases
from phi.testing.rescale import samples as rescale_samples
from phi.testing.resize import cases as resize_cases
from phi.testing.resize import samples as resize_samples
from phi.testing.sample import Sample
from tests.helpers import bits, patched, random

WITHOUT_TABLES = {"phi.plans.lines.MOST_TABLED": 0}
SAMPLES = {
    sample.title: sample
    for sample in (*resize_samples.SAMPLES, *rescale_samples.SAMPLES)
    if not isinstance(sample, rescale_samples.Blocks)
}
MODES = [
    ("nearest", {"nearest_mode": "exact", "float32_coords": True}),
    *[(mode, {"align_corners": corners, "antialias": widens})
      for mode in ("bilinear", "bicubic") for corners in (False, True) for widens in (False, True)],
]  # fmt: skip


@pytest.fixture
def without_tables():
    with patched(WITHOUT_TABLES):
        yield


@pytest.mark.slice(2)
@pytest.mark.usefixtures("without_tables")
@pytest.mark.parametrize("case", resize_cases.WORKED + rescale_cases.WORKED, ids=lambda c: c.title)
def test_worked_case(case, device):
    case.check(device)


@pytest.mark.slice(2)
@pytest.mark.usefixtures("without_tables")
@pytest.mark.parametrize(
    ("title", "dtype"),
    [
        (title, dtype)
        for title, sample in SAMPLES.items()
        for dtype in (*FLOATS, "bool", "uint8", "int32")
        if dtype in FLOATS or not isinstance(sample, Sample) or "nearest" in title
    ],
)
def test_sample(title, dtype, device):
    for last in (False, True):
        for case in SAMPLES[title].cases(numpy_dtype(dtype), last):
            case.check(device)


@pytest.mark.slice(1)
@pytest.mark.usefixtures("without_tables")
@pytest.mark.parametrize(("mode", "attributes"), MODES, ids=str)
def test_edges_at_any_ratio(mode, attributes, device):
    rng = np.random.default_rng(0)
    for _ in range(25):
        sizes, counts = rng.choice([1, 2, 3, 5, 40, 300], (2, 2)).tolist()
        sample = Sample("drawn", f"{mode}_interp", (2, 3, *sizes), {"size": counts, **attributes})
        for case in sample.cases("float32"):
            case.check(device)


@pytest.mark.slice(1)
@pytest.mark.parametrize("method", ["linear", "cubic", "lanczos", "area"])
@pytest.mark.parametrize("sizes", [(2_200_003, 7), (7, 2_200_003)])
def test_a_long_flat_signal_stays_flat(sizes, method, device):
    x = phi.to_device(np.full(sizes[0], 0.1, "float32"), device)
    assert bits(phi.resize(x, sizes[1], method=method)) == bits(np.full(sizes[1], 0.1, "float32"))


def test_positions_stay_exact_along_a_long_signal(device):
    n, m = 1_500_007, 2_300_003
    x, dy = random(1, 1, n), random(1, 1, m, seed=1)
    cells, rests = np.divmod(((2 * np.arange(m) + 1) * n - m).clip(0, 2 * m * (n - 1)), 2 * m)
    taps = (cells, 1 - rests / (2 * m)), (np.minimum(cells + 1, n - 1), rests / (2 * m))
    y, pullback = phi.vjp("linear_interp", phi.to_device(x, device), m)
    assert_close(phi.to_numpy(y).ravel(), sum(x.ravel()[at] * weight for at, weight in taps))
    dx = phi.to_numpy(pullback(phi.to_device(dy, device))).ravel()
    assert_close(dx, sum(np.bincount(at, dy.ravel() * weight, n) for at, weight in taps))


@pytest.mark.slice(3)
@pytest.mark.parametrize("scale", [3, 2, 1.3, 0.5, 0.4, 160 / 147])
@pytest.mark.parametrize(
    ("op", "attributes"),
    [("linear", {}), ("linear", {"align_mode": 1}), ("linear", {"antialias": True}),
     ("bicubic", {}), ("nearest", {}), ("nearest", {"nearest_mode": "exact"})],
    ids=str,
)  # fmt: skip
def test_taps_that_repeat_along_a_row(op, attributes, scale):
    """The CPU keeps the tables of only a few tiles."""
    with patched({"phi.kernels.cpu.primitives.passes.TILE_ELEMENTS": 1}):
        for channels, length, last in (1, 1801, False), (3, 1913, True), (6, 2050, True):
            shape = (2, channels, *[3] * (op == "bicubic"), length)
            sample = Sample(op, f"{op}_interp", shape, {"scale_factor": scale, **attributes})
            for case in sample.cases("float32", last):
                assert cut_short(phi.explain(case.op, *case.inputs, **case.attributes).plan, 64)
                case.check("cpu")


@pytest.mark.slice(1)
@pytest.mark.parametrize("scale", [3, 2, 1.25, 0.75, 0.3, 0.125, 160 / 147])
@pytest.mark.parametrize(
    ("op", "attributes"),
    [("linear", {}), ("linear", {"antialias": True}), ("nearest", {})],
    ids=str,
)
def test_a_signal_whose_taps_repeat_has_the_bits_of_a_whole_table(op, attributes, scale, gpu):
    """On a GPU, where a tile must also keep loads and stores aligned."""
    given = {"scale_factor": scale, **attributes}
    for channels, length, last, dtype in (
        (7, 29_001, False, "bfloat16"), (1, 29_120, False, "float32"), (2, 29_003, True, "float16"),
    ):  # fmt: skip
        sample = Sample(op, f"{op}_interp", (1, channels, length), given)
        for case in sample.cases(numpy_dtype(dtype), last):
            with patched({"phi.kernels.resize.LONGEST_PERIOD": 0}):
                whole = bits(case.run(gpu))
            with patched({"phi.kernels.gpu.primitives.strips.LARGE": 0}):
                assert cut_short(case.plan(), TILE_COLUMNS, SECTOR)
                case.check(gpu)
                assert bits(case.run(gpu)) == whole


@pytest.mark.parametrize(("scale", "repeats"), [(2, True), (0.25, True), (3, False), (0.3, False)])
def test_float32_positions_repeat_only_where_they_are_exact(scale, repeats):
    x, given = np.zeros((1, 1, 10**6), "uint8"), {"scale_factor": scale, "float32_coords": True}
    assert bool(cut_short(phi.explain("nearest_interp", x, **given).plan, 64)) == repeats


def test_the_nearest_cells_of_an_axis_of_billions():
    x = np.broadcast_to(np.uint8(0), (1, 1, 3 * 10**9))
    (lines,) = phi.explain("nearest_interp", x, 7).plan.lines()
    assert lines.table().tolist() == [3 * 10**9 * j // 7 for j in range(7)]


@pytest.mark.slice(1)
@pytest.mark.parametrize("size", [5, 301])
def test_a_table_of_64_bit_cells(size, device):
    with patched(WITHOUT_TABLES | {"phi.plans.lines.INT32_LIMIT": 0}):
        for case in Sample("wide", "nearest_interp", (2, 3, 40), {"size": size}).cases("float32"):
            case.check(device)
