"""The sampling kernels of every device, against the reference and each other."""

import itertools

import numpy as np
import pytest

import phi
from benchmarks.scratch import scratch_bytes
from phi.kernels.gpu.runtime import launch
from phi.plans.dtypes import ALL_DTYPES, FLOATS, numpy_dtype
from phi.plans.sampling import PADDING_MODES, TAPS
from phi.resolve import as_tuple
from phi.testing.case import Case
from phi.testing.sample import arranged
from phi.testing.sampling.cases import WORKED
from phi.testing.sampling.samples import ATTENTIONS, BOXES, GRIDS, Attention, Boxes, Grid
from phi.testing.trials import try_case
from tests.helpers import bits, patched, random, with_room

GPU, CPU = "phi.kernels.gpu.sampling", "phi.kernels.cpu.sampling"
# Limits so low that small calls have several tiles, runs and hot lists; and blocks, and threads.
CROWDED = with_room(3072) | {
    **{f"{GPU}.tiles.{name}": 0 for name in ("FEW_QUERIES", "FEW_POINTS", "FEW_VISITS")},
    f"{GPU}.tiles.SECTION": 3,
    f"{GPU}.tiles.WINDOW": 3,
    f"{GPU}.runs.LEAST_CHANNELS": 16,
    "phi.kernels.gpu.primitives.lists.SECTION_BLOCKS": 2,
    f"{CPU}.point_passes.BLOCK_POINTS": 12,
    f"{CPU}.lanes.threads_for": lambda cost: 5,
}
CROWDS = [
    Grid("a large image", (1, 5, 19, 23), (9, 33)),
    Grid("a large volume", (1, 1, 7, 9, 11), (2, 5, 12)),
    Attention("large levels", (1, 40, 2, 12), ((13, 17), (4, 5)), (1, 2)),
    Attention("long runs", (2, 300, 2, 16), ((5, 4), (1, 1)), (1, 8)),
    Grid("many channels", (2, 17, 9, 8), (12, 20)),
    Grid("a volume of many channels", (1, 16, 3, 2, 4), (4, 4, 6)),
    Grid("patches, and rows and columns left over", (2, 2, 9, 8), (19, 75)),
    Grid("cells that are read often", (2, 8, 3, 4), (10, 11)),
    Boxes("many bins", (2, 9, 21, 35), 4, {"output_size": (32, 64)}),
    Boxes(
        "rows that are not listed", (1, 2, 2000, 3), 4, {"output_size": 2, "sampling_ratio": 512}
    ),
    Boxes(
        "columns that are not listed", (1, 2, 3, 2000), 4, {"output_size": 2, "sampling_ratio": 512}
    ),
    Boxes("many boxes", (2, 34, 18, 20), 300, {"output_size": 2, "sampling_ratio": 1}, 0.3),
    Boxes("large bins", (1, 2, 40, 36), 3, {"output_size": 1, "sampling_ratio": 32}),
]


def small_set():
    """Each case is to be run before the next is drawn, while its limits are in force."""
    cubic = {"mode": "bicubic", "padding_mode": "reflection"}
    yield from GRIDS[0].cases(numpy_dtype("bfloat16"), last=True, **cubic)
    yield from GRIDS[1].cases("int16", mode="nearest", padding_mode="border")
    yield from BOXES[0].cases("float64", strays=True)
    yield from CROWDS[-1]._replace(boxes=1).cases("float16", last=True)
    with patched(CROWDED):
        yield from itertools.islice(CROWDS[1].cases("float64", align_corners=True), 2)
        yield from CROWDS[2].cases("float32")
    yield from CROWDS[3]._replace(shape=(1, 20, 1, 32)).cases("float16")


def busy_set(seed, strays):
    return Boxes("", (2, 16, 12, 12), 90, {"output_size": 4}).cases("float32", False, strays, seed)


def on(device, *arrays):
    return [phi.to_device(array, device) for array in arrays]


@pytest.mark.slice(1)
@pytest.mark.parametrize("case", WORKED, ids=lambda case: case.title)
def test_worked_case(case, device):
    case.check(device)


@pytest.mark.slice(1)
@pytest.mark.parametrize(
    ("dtype", "last"), list(zip(FLOATS * 2, [False] * 4 + [True] * 4, strict=True))
)
@pytest.mark.parametrize("padding_mode", PADDING_MODES)
@pytest.mark.parametrize(
    ("sample", "mode"),
    [(s, mode) for s in GRIDS for mode in TAPS if len(s.shape) == 4 or mode != "bicubic"],
    ids=lambda value: getattr(value, "title", value),
)
def test_grid(sample, mode, padding_mode, dtype, last, device):
    turn = len(sample.title) + len(padding_mode) + last
    given = {"mode": mode, "padding_mode": padding_mode, "align_corners": turn % 2 == 1}
    for case in sample.cases(numpy_dtype(dtype), last, seed=turn // 2, **given):
        try_case(case, case.judge, device)


@pytest.mark.slice(1)
@pytest.mark.parametrize("grid_dtype", FLOATS)
@pytest.mark.parametrize("dtype", ALL_DTYPES[4:])
def test_labels_take_any_float_grid(dtype, grid_dtype, device):
    (case,) = GRIDS[0].cases(dtype, mode="nearest")
    case._replace(inputs=(case.inputs[0], case.inputs[1].astype(numpy_dtype(grid_dtype)))).check(
        device
    )


@pytest.mark.slice(1)
@pytest.mark.parametrize("turn", range(4))
@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("sample", BOXES + ATTENTIONS, ids=lambda sample: sample.title)
def test_boxes_and_attention(sample, dtype, turn, device):
    flags = {"last": turn > 1, "strays": turn % 3 == 0} if isinstance(sample, Boxes) else {}
    for case in sample.cases(numpy_dtype(dtype), seed=turn, **flags):
        try_case(case, case.judge, device)


@pytest.mark.slice(1)
@pytest.mark.parametrize("wide", [False, True])
@pytest.mark.parametrize("last", [False, True])
@pytest.mark.parametrize("sample", CROWDS, ids=lambda sample: sample.title)
def test_work_that_is_cut_up(sample, last, wide, device, monkeypatch):
    monkeypatch.setattr(launch, "INT32_LIMIT", 0 if wide else launch.INT32_LIMIT)
    flags = {} if isinstance(sample, Attention) else {"last": last}
    flags |= {"mode": "bicubic", "padding_mode": "border"} if sample is CROWDS[0] else {}
    with patched(CROWDED):
        for case in sample.cases("float64" if wide else "float32", **flags):
            case.check(device)


@pytest.mark.slice(1)
@pytest.mark.parametrize("last", [False, True])
@pytest.mark.parametrize(
    "sample",
    [
        Grid("image", (3, 5, 60, 70), (70, 64)),
        Grid("volume", (3, 1, 20, 20, 20), (20, 20, 20)),
        Grid("many channels", (3, 32, 3, 2), (60, 70)),
        Attention("attention", (3, 700, 2, 16), ((30, 40), (5, 5)), 3),
        Attention("wide heads", (3, 700, 2, 32), ((30, 40), (1, 2)), 3),
    ],
    ids=lambda sample: sample.title,
)
def test_the_same_bits_alone_or_in_a_batch_and_with_any_threads(sample, last, device, monkeypatch):
    flags = {} if isinstance(sample, Attention) else {"last": last}
    for case in itertools.islice(sample.cases("float32", **flags), 2):
        case.inputs[1][...] *= np.float32(0.987)  # so that sums round
        case.inputs[-1][0] *= 1000 if case.op.endswith("grad") else 1
        together = [phi.to_numpy(result) for result in as_tuple(case.run(device))]
        for threads in (1, 7):
            monkeypatch.setattr("phi.kernels.cpu.runtime.threads._thread_count", threads)
            alone = case._replace(inputs=tuple(array[1:2] for array in case.inputs))
            assert bits(alone.run(device)) == bits(tuple(result[1:2] for result in together))


@pytest.mark.slice(1)
@pytest.mark.parametrize("last", [False, True])
def test_a_samples_boxes_give_the_same_bits_alone(last, device):
    _, case = BOXES[1].cases("float32", last)
    x, boxes, dy = case.inputs
    own = boxes[:, 0] == 1
    inputs = x[1:2], boxes[own] * np.array([0, 1, 1, 1, 1], "f4"), arranged(dy[own], last)
    assert bits(case._replace(inputs=inputs).run(device)) == bits(
        phi.to_numpy(case.run(device))[1:2]
    )


@pytest.mark.slice(1)
@pytest.mark.parametrize("channels", [1, 32])
@pytest.mark.parametrize("dtype", FLOATS)
def test_many_points_on_one_cell_and_a_few_that_are_not_finite(dtype, channels, device):
    """Under "border", all of these are far out past the first or the last corner."""
    grid = np.full((2, 300, 300, 2), 5, "float64" if dtype == "float64" else "float32")
    dy = arranged((random(2, channels, 300, 300) / 4 + 0.1).astype(numpy_dtype(dtype)), True)
    grid[:, 0, :2], dy[1, 0, 0, 0] = -5, np.inf
    dx = np.zeros((2, channels, 50, 50))
    wide = dy.astype("float64").reshape(2, channels, -1)
    dx[..., 0, 0], dx[..., -1, -1] = wide[..., :2].sum(2), wide[..., 2:].sum(2)
    given = {"mode": "nearest", "padding_mode": "border"}
    Case("", "grid_sample_grad", (dx.shape, grid, dy), given, (dx, 0 * grid)).check(device)


@pytest.mark.parametrize("scale", [1e-42, 1e-20, 1e37])
def test_each_sample_has_its_own_scale(scale, device):
    _, case, _ = GRIDS[0].cases("float32")
    x, grid, dy = case.inputs
    dy[0] *= np.float32(scale)
    found = phi.to_numpy(phi.grid_sample_grad(*on(device, x, grid, dy))[0])
    right = phi.testing.reference.call(case.op, x, grid, dy)[0]
    for own, exact, given in zip(found, right, dy, strict=True):
        np.testing.assert_allclose(own, exact, atol=1e-6 * float(abs(given).max()) + 1e-44)


@pytest.mark.slice(1)
@pytest.mark.parametrize("padding_mode", PADDING_MODES)
@pytest.mark.parametrize("mode", TAPS)
def test_wild_coordinates_touch_nothing_else(mode, padding_mode, device):
    given = {"mode": mode, "padding_mode": padding_mode}
    forward, gradient, _ = GRIDS[0].cases("float32", **given)
    x, grid, dy = gradient.inputs
    wild, tame = grid.copy(), dy.copy()
    wild[:, 0, :, 0], tame[:, :, 0] = [np.nan, np.inf, -np.inf, 3e38, -1e20, 2**31], 0
    y = phi.to_numpy(phi.grid_sample(*on(device, x, wild), **given))
    assert bits(y[:, :, 1:]) == bits(phi.to_numpy(forward.run(device))[:, :, 1:])
    assert np.isnan(y[:, :, 0, 0]).all()
    assert np.isfinite(y[:, :, 0, 3:]).all()
    assert np.isnan(y[:, :, 0, 1:3]).all() == (padding_mode == "reflection")
    dxs = [phi.grid_sample_grad(*on(device, x, each, tame), **given)[0] for each in (wild, grid)]
    np.testing.assert_allclose(*map(phi.to_numpy, dxs), atol=1e-6)


@pytest.mark.parametrize("ratio", [0, 2])
def test_wild_boxes_are_finite(ratio, device):
    corners = [-np.inf, -3e38, -1e9, 2.5, 1e9, 3e38, np.inf]
    pairs = list(itertools.product(corners, repeat=2))
    boxes = np.array([[0, low, low, high, high] for low, high in pairs], "float32")
    x, *others = on(device, random(1, 3, 9, 12), boxes)
    y, pullback = phi.vjp("roi_align", x, *others, 4, sampling_ratio=ratio)
    assert all(np.isfinite(phi.to_numpy(result)).all() for result in (y, pullback(y)))


def test_a_box_with_no_extent_reaches_only_its_own_cells(device):
    places = [(0, 0), (-0.5, 3), (16, 16.5), (20.5, 18.5), (21, 3), (3, -0.75)]
    boxes = np.array([[0, *place, *place] for place in places], "float32")
    x, given = random(1, 3, 18, 20), {"output_size": 2, "sampling_ratio": 2}
    for op, dy in (("roi_align", []), ("roi_align_grad", [random(6, 3, 2, 2)])):
        right = phi.testing.reference.call(op, x, boxes, *dy, **given)
        Case("", op, (x, boxes, *dy), given, right).check(device)


@pytest.mark.slice(1)
@pytest.mark.parametrize("mode", TAPS)
def test_the_border_of_an_axis_whose_last_place_float32_rounds_up(mode, device):
    x, grid = np.zeros((1, 1, 1, 2**24 + 4), "float32"), np.array([[[[3, 0]]]], "float32")
    x[..., -4:] = 7
    y = phi.grid_sample(*on(device, x, grid), mode, "border")
    assert phi.to_numpy(y).item() == 7


def test_an_infinite_weight_meets_no_cell_outside(device):
    """With three channels and many queries, as the CPU would pack them."""
    locations = np.full((1, 40, 1, 1, 1, 2), 0.01, "float32")
    locations[:, 1::2] = 9
    weights = np.full(locations.shape[:-1], np.inf, "float32")
    inputs = on(device, np.ones((1, 6, 1, 3), "float32"), locations, weights)
    y = phi.to_numpy(phi.deformable_attention(*inputs, [(2, 3)]))
    assert y.tolist() == [[[np.inf] * 3, [0] * 3] * 20]


def test_many_small_terms_beside_a_large_one_are_not_lost(device):
    grid, dy = np.full((1, 300, 300, 2), 5, "float32"), np.full((1, 1, 300, 300), 1e-13, "float32")
    grid[0, 0, 0], dy[0, 0, 0, 0], dy[0, 0, 1] = -5, 1, -1e-13
    arrays = on(device, np.zeros((1, 1, 50, 50), "float32"), grid, dy)
    dx = phi.to_numpy(phi.grid_sample_grad(*arrays, padding_mode="border")[0])
    assert dx[0, 0, 0, 0] == 1
    assert dx[0, 0, -1, -1] == pytest.approx((89_999 - 600) * 1e-13, abs=2**-40)


@pytest.mark.parametrize("rows", [8, 100, 127])
def test_terms_that_all_round_one_way_stay_within_the_bound(rows, device):
    """Up to about this many points on one tile, a GPU drops what is under a unit of its sums."""
    small = np.array([[[[0.49 * 2.0**-bits]]] for bits in range(40, 52)], "float32")
    grid, dy = np.full((12, rows, 256, 2), 5, "float32"), np.tile(small, (1, 1, rows, 256))
    grid[:, 0, 0], dy[..., 0, 0] = -5, 1
    arrays = on(device, np.zeros((12, 1, 9, 9), "float32"), grid, dy)
    dx = phi.to_numpy(phi.grid_sample_grad(*arrays, padding_mode="border")[0])
    right = (256 * rows - 1) * small.ravel()
    np.testing.assert_allclose(dx[:, 0, -1, -1], right, rtol=1e-3, atol=2**-32)


@pytest.mark.slice(1)
@pytest.mark.parametrize("last", [False, True])
@pytest.mark.parametrize("channels", [3, 32])
def test_a_nan_in_x_or_dy_reaches_only_what_reads_it(channels, last, device):
    x = arranged(random(1, channels, 8, 8), last)
    spoilt = x.copy("K")
    spoilt[..., 0, 0] = np.nan
    grid = np.array([[[[1, 1], [0.5, -3], [0, 0], [9, 9]]]], "float32")
    boxes = np.array([[0, 1, 1, 5, 5], [0, 6, 6, 14, 14]], "float32")
    for op, places, given in (("grid_sample", grid, {}), ("roi_align", boxes, {"output_size": 4})):
        y = phi.testing.reference.call(op, x, places, **given)
        Case("", op, (spoilt, places), given, y).check(device)
        dy = arranged(random(*y.shape), last)
        right = phi.testing.reference.call(f"{op}_grad", x, places, dy, **given)
        dy[-1, :, 0, 3] = np.nan  # which lies outside
        Case("", f"{op}_grad", (spoilt, places, dy), given, right).check(device)


def test_a_stray_box_leaves_out_untouched(device):
    x, boxes, out = on(device, random(1, 3, 9, 12), np.ones((2, 5), "float32"), random(2, 3, 4, 4))
    with pytest.raises(phi.OutOfRangeError, match=r"boxes\[0, 0\] is 1.0; x has 1 samples"):
        phi.roi_align(x, boxes, 4, out=out)
    assert bits(out) == bits(random(2, 3, 4, 4))


@pytest.mark.parametrize(("channels", "last"), [(96, False), (128, True)])
def test_scratch_does_not_follow_points_times_channels(channels, last, device):
    x, dy = (arranged(random(1, channels, size, size), last) for size in (9, 200))
    x, grid, dy = on(device, x, random(1, 200, 200, 2), dy)
    out = phi.grid_sample_grad(x, grid, dy)
    assert scratch_bytes(device, lambda: phi.grid_sample_grad(x, grid, dy, out=out)) < dy.nbytes / 8
