"""Indexing along an axis, and every method of a scatter, against the reference and NumPy."""

import numpy as np
import pytest

import phi
from benchmarks.scratch import scratch_bytes
from phi.plans.dtypes import ALL_DTYPES, numpy_dtype
from phi.registry.lookup import get_device
from phi.testing.scatter.reference import GATHERS, SCATTERS
from phi.testing.scatter.samples import ALONG, SAMPLES, Along
from phi.testing.trials import try_case
from tests.helpers import bits, random
from tests.kernels.scatter_methods import METHODS, using

BY_TITLE = {sample.title: sample for sample in SAMPLES + ALONG}


def on(device, *arrays):
    return [phi.to_device(array, device) for array in arrays]


def variants(sample, dtype):
    ops = [op for op in SCATTERS + GATHERS if dtype != "bool" or not op.endswith("add")]
    return [variant for op in ops for variant in sample.variants(op, dtype)]


@pytest.mark.slice(4)
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("title", "dtype", "kind"),
    [
        (title, dtype, variant["kind"])
        for number, (title, sample) in enumerate(BY_TITLE.items())
        for dtype in dict.fromkeys(["float32", ALL_DTYPES[number % len(ALL_DTYPES)]])
        for variant in variants(sample, dtype)
    ],
)
def test_every_method(title, dtype, kind, method, device):
    sample = BY_TITLE[title]
    (variant,) = (each for each in variants(sample, dtype) if each["kind"] == kind)
    with using(method):
        for strays in (False, True):
            for case in sample.cases(
                dtype=numpy_dtype(dtype), last=strays, strays=strays, **variant
            ):
                try_case(case, case.judge, device)


@pytest.mark.slice(1)
def test_seeded_calls_agree_with_numpy(seed, device):
    rng = np.random.default_rng(seed)
    shape = tuple(rng.integers(1, [3000, 90, 14, 7][seed % 4], seed % 4 + 1).tolist())
    axis = int(rng.integers(len(shape)))
    spans = [size if rng.random() < 0.6 else 1 for size in shape]
    spans[axis] = int(rng.integers(1, 5 * shape[axis]))
    index = Along("", shape, tuple(spans), axis, skew=int(rng.integers(1, 5))).entries(rng)
    x = np.round(9 * random(*shape, seed=seed))  # whole numbers, whose sum is the same in any order
    taken = np.take_along_axis(x, index, axis)
    assert bits(phi.take_along_axis(*on(device, x, index), axis)) == bits(taken)
    updates, where = np.round(9 * random(*taken.shape)), list(np.indices(taken.shape, sparse=True))
    where[axis] = index
    added, assigned = x.copy(), x.copy()
    np.add.at(added, tuple(where), updates)
    np.put_along_axis(assigned, index, updates, axis)
    for reduce, expected in (("add", added), ("assign", assigned)):
        found = phi.put_along_axis(*on(device, x, index, updates), axis - len(shape), reduce)
        np.testing.assert_array_equal(phi.to_numpy(found), expected, strict=True)
    slices = index.ravel()[:50]
    assert bits(phi.index_select(*on(device, x, slices), axis)) == bits(x.take(slices, axis))


def repeated(device, array, shape):
    """A view with strides of 0."""
    strides = np.broadcast_to(array, shape).strides
    return get_device(device).backend.view(phi.to_device(array, device), shape, strides)


@pytest.mark.parametrize("axis", [0, 1])
def test_a_stride_of_0_is_a_size_of_1(axis, device):
    x, updates = random(40, 40), random(40, 40, seed=1)
    index = np.expand_dims(np.random.default_rng(0).integers(-40, 40, 40), 1 - axis)
    results = []
    for given in (*on(device, index), repeated(device, index, (40, 40))):
        y, pullback = phi.vjp(
            "put_along_axis", *on(device, x), given, *on(device, updates), axis, "add"
        )
        results.append(bits((y, *pullback(y), phi.take_along_axis(y, given, axis))))
    assert results[0] == results[1]
    index.flat[7] = 40
    with pytest.raises(phi.OutOfRangeError, match=rf"index\[{7 - 7 * axis}, {7 * axis}\] is 40"):
        phi.take_along_axis(*on(device, x), repeated(device, index, (40, 40)), axis)


@pytest.mark.parametrize("axis", [0, 1])
def test_what_is_broadcast_is_never_expanded(axis, device, monkeypatch):
    monkeypatch.setattr("phi.kernels.gpu.scatter.rows.FRAGMENT_CELLS", 0)
    entries, width = 20_000, 256
    x, named = (np.roll([size, width], axis).tolist() for size in (500, entries))
    index = np.expand_dims(np.random.default_rng(0).integers(0, 500, entries), 1 - axis)
    x, one = on(device, np.zeros(x, "float32"), np.ones((), "float32"))
    spread = repeated(device, index, tuple(named))
    used = scratch_bytes(device, lambda: phi.put_along_axis(x, spread, one, axis, "add", out=x))
    assert 0 < used < 64 * entries
    assert phi.to_numpy(x).sum() == 2 * entries * width


def test_heads_that_share_an_index_are_not_copied():
    x, index = np.zeros((64, 64, 64), "float32"), np.zeros((1, 64, 64), int)
    updates = np.ones_like(x)
    used = scratch_bytes("cpu", lambda: phi.put_along_axis(x, index, updates, 2, "add", out=x))
    assert used < x.nbytes / 8
    assert (x[..., 0] == 128).all()


@pytest.mark.parametrize("method", METHODS)
def test_a_stray_index_leaves_x_and_out_untouched(method, device):
    index = np.zeros((3, 500), "int64")
    index[-1, -1] = 200
    x, out, *others = on(device, random(3, 200), random(3, 200, seed=1), index, random(3, 500))
    with using(method):
        for target in (x, out, None):
            with pytest.raises(phi.OutOfRangeError, match=r"index\[2, 499\] is 200;"):
                phi.put_along_axis(x, *others, 1, "add", out=target)
    with pytest.raises(phi.OutOfRangeError):
        phi.take_along_axis(x, others[0], 1, out=others[1])
    assert bits((x, out, others[1])) == bits(
        (random(3, 200), random(3, 200, seed=1), random(3, 500))
    )


@pytest.mark.slice(1)
@pytest.mark.parametrize("kind", ["add", "mean", "assign"])
@pytest.mark.parametrize(
    "sample",
    [
        Along("slabs", (2, 300), (2, 200_000), 1, skew=3),
        Along("layers", (3, 2, 90_000), (1, 1, 60_000), 2),
        Along("buckets", (70_000, 5), (150_000, 1), 0, skew=4),
    ],
    ids=lambda sample: sample.title,
)
def test_the_same_bits_with_any_number_of_threads(sample, kind, monkeypatch):
    for case in sample.cases(kind, "float32", strays=True):
        found = []
        for threads in (1, 2, 7):
            monkeypatch.setattr("phi.kernels.cpu.runtime.threads._thread_count", threads)
            found.append(bits(case.run("cpu")))
        assert found[0] == found[1] == found[2]


@pytest.mark.slice(1)
@pytest.mark.parametrize("reduce", ["add", "max", "assign"])
@pytest.mark.parametrize("width", [1, 3, 9])
def test_a_large_table_with_a_hot_row(width, reduce, device):
    """At the real limits: lists, of which the first is hot."""
    rng, rows, count = np.random.default_rng(0), 120_000 // width, 400_000 // width
    index, x = (rng.random(count) ** 8 * rows).astype(int), np.round(9 * random(rows, width))
    updates, expected = np.round(9 * random(count, width, seed=1)), x.copy()
    if reduce == "assign":
        expected[index] = updates
    else:
        {"add": np.add, "max": np.maximum}[reduce].at(expected, index, updates)
    found = phi.put_along_axis(*on(device, x, index[:, None], updates), 0, reduce)
    np.testing.assert_array_equal(phi.to_numpy(found), expected, strict=True)
