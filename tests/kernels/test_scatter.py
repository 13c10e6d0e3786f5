"""The scatter and gather kernels of every device, against the reference and NumPy."""

import itertools

import ml_dtypes
import numpy as np
import pytest

import phi
from phi.dispatch import PreparedCall
from phi.kernels.cpu.primitives import passes
from phi.kernels.gpu.runtime import launch
from phi.plans.dtypes import ALL_DTYPES, FLOATS, NUMBERS, numpy_dtype
from phi.plans.scatter import BOOL_REDUCTIONS, REDUCTIONS
from phi.testing.case import Case, assert_identical, channels_last
from phi.testing.scatter.cases import WORKED
from phi.testing.scatter.samples import ALONG, BATCHED, SAMPLES, Sample, values
from tests.helpers import bits, check_repeats, random
from tests.kernels.scatter_methods import using

BY_TITLE = {sample.title: sample for sample in SAMPLES + BATCHED}


def is_valid(title, kind, dtype):
    kinds = BOOL_REDUCTIONS if dtype == "bool" else REDUCTIONS
    return kind == "gather" or (kind in kinds and not BY_TITLE[title].batch_dims)


EVERY = itertools.product(BY_TITLE, ("gather", *REDUCTIONS, "or", "and"), ALL_DTYPES)
VALID = [combination for combination in EVERY if is_valid(*combination)]


def small_set():
    """Each case is to be run before the next is drawn, while its method is in force."""
    by_title = BY_TITLE | {sample.title: sample for sample in ALONG}
    for method, title, kind, dtype in [
        ("sorted", "long runs", "add", "bfloat16"),
        ("sorted", "long runs", "mean", "int16"),
        ("sorted", "rows", "max", "float64"),  # wide, so that the copy of x is spared
        ("sorted", "scalars", "mul", "float32"),
        ("sorted", "few among many", "assign", "float32"),
        ("as chosen", "batched rows", "gather", "float32"),
        ("as chosen", "scalars", "assign", "bool"),
        ("split", "long runs", "add", "float64"),
        ("split", "layers that share an index", "min", "int64"),
        ("grouped", "scalars", "add", "float16"),
        ("grouped", "rows, by a broadcast index", "add", "float32"),
        ("grouped", "narrow rows", "max", "bfloat16"),
    ]:
        with using(method):
            yield from by_title[title].cases(kind, numpy_dtype(dtype), True, strays=True)


def busy_set(seed, strays):
    rows = Sample("rows", (50, 20), (3000, 1), skew=3)
    return rows.cases("add", "float32", strays=strays, seed=seed)


def on(device, *arrays):
    return [phi.to_device(array, device) for array in arrays]


@pytest.mark.slice(4)
@pytest.mark.parametrize("case", WORKED, ids=lambda case: case.title)
def test_worked_case(case, device):
    case.check(device)


@pytest.mark.slice(3)
@pytest.mark.parametrize(("title", "kind", "dtype"), VALID)
def test_sample(title, kind, dtype, device):
    for strays in (False, True):
        for case in BY_TITLE[title].cases(kind, numpy_dtype(dtype), strays=strays):
            case.check(device)
            check_repeats(case, device, runs=3 if strays else 20)


@pytest.mark.parametrize("kind", ["gather", "assign", "max"])
def test_a_channels_last_x_gives_channels_last_results(kind, device):
    for case in BY_TITLE["cells of a volume"].cases(kind, "float32", last=True):
        case.check(device)
        if case.op != "gather_nd":
            result = case.run(device)
            like_x = phi.to_numpy(result[0] if isinstance(result, tuple) else result)
            assert like_x.strides == case.inputs[0].strides


def test_seeded_calls_agree_with_numpy(seed, device):
    rng = np.random.default_rng(seed)
    depth, count = int(rng.integers(1, 3)), int(rng.integers(1, 3000))
    shape = (*rng.integers(1, 40, depth).tolist(), *[(), (2,), (4, 8)][seed % 3])
    index = Sample("", shape, (count, depth), skew=int(rng.integers(1, 6))).entries(rng)
    for reduce, ufunc in (("add", np.add), ("max", np.maximum)):
        # Whole numbers, whose sum is the same in any order.
        x, updates = (np.round(9 * random(*s, seed=seed)) for s in (shape, (count, *shape[depth:])))
        expected = x.copy()
        ufunc.at(expected, tuple(index.T), updates)
        found = phi.scatter_nd(*on(device, x, index, updates), reduce)
        np.testing.assert_array_equal(phi.to_numpy(found), expected, strict=True)
    assert bits(phi.gather_nd(*on(device, x, index))) == bits(x[tuple(index.T)])


@pytest.mark.slice(1)
@pytest.mark.parametrize("dtype", NUMBERS)
def test_a_million_updates_to_one_cell(dtype, device):
    """Equal terms are the worst for a running sum, whose every rounding then goes the same way."""
    count, kind = 1_000_000, numpy_dtype(dtype)
    if dtype in FLOATS:
        updates = np.full(count, 0.03, kind)
        updates[::7] = random(len(updates[::7])) / 8
    else:
        updates = values(np.random.default_rng(0), (count,), kind)
    inputs = on(device, np.zeros(3, kind), np.ones((count, 1), "int64"), updates)
    first = phi.to_numpy(phi.scatter_nd_add(*inputs))
    if dtype in FLOATS:
        exact = float(updates.astype(np.longdouble if dtype == "float64" else np.float64).sum())
        summing = np.finfo("float64" if dtype == "float64" else "float32").eps
        rounding = float(ml_dtypes.finfo(kind).eps) / 2 + 16 * float(summing)
        np.testing.assert_allclose(first.astype("float64"), [0, exact, 0], rtol=rounding)
    else:
        assert_identical(first, np.array([0, updates.sum(dtype=kind), 0], kind))
    for _ in range(20):
        assert bits(phi.scatter_nd_add(*inputs)) == bits(first)


def test_gradients_of_a_run_that_is_a_tree_of_pieces(device):
    sample = Sample("one long run", (3, 2), (12_000, 1), skew=200)
    for kind in ("max", "mean"):
        list(sample.cases(kind, "float32", strays=True))[-1].check(device)


VIEWS = {
    "every other row": lambda a: a[::2],
    "some columns": lambda a: a[:, 1:, 2:6],
    "reversed": lambda a: a[::-1, :, ::-1],
    "transposed": lambda a: a.transpose((2, 0, 1)),
}


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("entries", [2, 300])
def test_in_place_through_strides(view, entries, device):
    host = np.round(9 * random(80, 3, 8))
    (whole,) = on(device, host.copy())
    x, expected = VIEWS[view](whole), VIEWS[view](host)
    index = Sample("", x.shape, (entries, 2)).entries(np.random.default_rng(0))
    updates = np.round(9 * random(entries, x.shape[2], seed=1))
    assert bits(phi.gather_nd(x, *on(device, index))) == bits(expected[tuple(index.T)])
    assert phi.scatter_nd_add(x, *on(device, index, updates), out=x) is x
    np.add.at(expected, tuple(index.T), updates)
    np.testing.assert_array_equal(phi.to_numpy(whole), host)
    phi.scatter_nd(x, *on(device, index, updates), out=VIEWS[view](whole))
    for entry, update in zip(index, updates, strict=True):
        expected[tuple(entry)] = update
    np.testing.assert_array_equal(phi.to_numpy(whole), host)


def test_strided_index_and_updates(device):
    x, index, updates = random(9, 32), np.arange(-9, 9).reshape(3, 6, 1), random(32, 3, 6)
    spaced, turned = on(device, np.repeat(index, 2, axis=1), updates)
    found = phi.scatter_nd_add(*on(device, x), spaced[:, ::2], turned.transpose((1, 2, 0)))
    packed = np.ascontiguousarray(updates.transpose(1, 2, 0))
    assert bits(found) == bits(phi.scatter_nd_add(*on(device, x, index, packed)))


def unusual(array):
    unaligned = np.zeros(array.shape, [("tag", "u1"), ("value", array.dtype)])["value"]
    unaligned[...] = array
    yield from (unaligned, array.astype(array.dtype.newbyteorder()), np.asfortranarray(array))
    yield array.copy().view(np.matrix)


@pytest.mark.parametrize("entries", [3, 200])
def test_every_kind_of_numpy_array(entries):
    x, updates = random(60, 32), random(entries, 32, seed=1)
    index = np.random.default_rng(0).integers(-70, 70, (entries, 1))
    options = {"check_indices": False}
    added, gathered = (
        phi.scatter_nd_add(x, index, updates, **options),
        phi.gather_nd(x, index, **options),
    )
    gradients = phi.scatter_nd_grad(x, index, updates, x, "assign", **options)
    for odd, *others in zip(*map(unusual, (x, index, updates)), strict=True):
        assert bits(phi.gather_nd(odd, others[0], **options)) == bits(gathered)
        assert bits(phi.scatter_nd_grad(odd, *others, odd, **options)) == bits(gradients)
        assert bits(phi.scatter_nd_add(odd, *others, **options)) == bits(added)
        phi.scatter_nd_add(odd, *others, out=odd, **options)
        np.testing.assert_array_equal(odd, added)


@pytest.mark.parametrize("step", [1, 2])
def test_in_place_never_visits_the_rest_of_x(step, tmp_path):
    """The file is sparse, so a row that is written takes up room."""
    x = np.memmap(tmp_path / "x", "float32", "w+", shape=(2**24, 32))[::step]
    phi.scatter_nd_add(x, np.array([[5], [-1], [5]]), np.ones((3, 32), "float32"), out=x)
    x.flush()
    assert (x[5, 0], x[6, 0], x[-1, -1]) == (2, 0, 1)
    assert (tmp_path / "x").stat().st_blocks * 512 < x.nbytes // 16


def test_in_place_keeps_the_very_bits_of_other_cells(device):
    signalling_nan = np.array([0x7F800001, 0], "uint32").view("float32")
    x, *others = on(device, signalling_nan, np.ones((5, 1), int), np.ones(5, "float32"))
    phi.scatter_nd_add(x, *others, out=x)
    assert bits(x) == bits(np.array([0x7F800001, 0x40A00000], "uint32"))


def test_x_may_be_a_read_only_view_of_out():
    out = np.zeros(8, "float32")[::2]
    phi.scatter_nd(np.broadcast_to(out, 4), np.array([[1]]), np.ones(1, "float32"), out=out)
    assert out.tolist() == [0, 1, 0, 0]


@pytest.mark.parametrize("reduce", ["assign", "add"])
def test_a_stray_index_leaves_x_and_out_untouched(reduce, device):
    index = np.zeros((5000, 1), "int64")
    index[-1] = 4
    x, out, *others = on(device, random(4), random(4, seed=1), index, random(5000))
    for target in (x, out):
        with pytest.raises(phi.OutOfRangeError, match=r"index\[4999, 0\] is 4;"):
            phi.scatter_nd(x, *others, reduce, out=target)
    assert bits((x, out)) == bits((random(4), random(4, seed=1)))


def test_out_may_be_x_but_not_overlap_it_otherwise(device):
    whole, index, updates = on(device, random(5), np.array([[0], [1]]), random(2))
    with pytest.raises(phi.InvalidArgumentError, match="out overlaps x"):
        phi.scatter_nd(whole[:4], index, updates, out=whole[1:])
    with pytest.raises(phi.InvalidArgumentError, match="out overlaps updates"):
        phi.scatter_nd(whole, index, whole[:2], out=whole)
    with pytest.raises(phi.InvalidArgumentError, match="overwrite x, which the pullback reads"):
        phi.vjp("scatter_nd", whole, index, updates, "mul", out=whole)
    assert bits(whole) == bits(random(5))


@pytest.mark.slice(1)
@pytest.mark.parametrize("method", ["split", "grouped", "sorted"])
@pytest.mark.parametrize("kind", ["assign", "add"])
def test_64_bit_indices(kind, method, device, monkeypatch):
    monkeypatch.setattr(launch, "INT32_LIMIT", 0)
    monkeypatch.setattr(passes, "INT32_LIMIT", 0)
    for title in ("few among many", "long runs"):
        with using(method):
            next(BY_TITLE[title].cases(kind, "float32", strays=True)).check(device)


@pytest.mark.parametrize(
    ("shape", "entries"), [((30_000,), 200_000), ((100_000, 32), 30_000), ((3, 20_000), 40)]
)
@pytest.mark.parametrize("kind", ["gather", "assign", "add"])
def test_the_same_bits_with_any_number_of_threads(shape, entries, kind, monkeypatch):
    for case in Sample("", shape, (entries, 1), skew=4).cases(kind, "float32", strays=True):
        found = []
        for threads in (1, 2, 7):
            monkeypatch.setattr("phi.kernels.cpu.runtime.threads._thread_count", threads)
            found.append(bits(case.run("cpu")))
        assert found[0] == found[1] == found[2]


@pytest.mark.parametrize("shape", [(100_000, 32), (3, 20_000)])
def test_large_tables_agree_with_numpy(shape, device):
    index = Sample("", shape, (600_000 // shape[1], 1), skew=2).entries(np.random.default_rng(0))
    x, updates = np.round(9 * random(*shape)), np.round(9 * random(len(index), shape[1], seed=1))
    added, assigned = x.copy(), x.copy()
    np.add.at(added, index[:, 0], updates)
    assigned[index[:, 0]] = updates
    for reduce, expected in (("add", added), ("assign", assigned)):
        Case("large", "scatter_nd", (x, index, updates), {"reduce": reduce}, expected).check(device)


def test_the_pullback_gives_both_gradients(device):
    x, index, updates = on(device, channels_last(random(2, 3, 4)), np.array([[1]]), random(1, 3, 4))
    y, pullback = phi.vjp("scatter_nd_add", x, index, updates)
    dx, dupdates = map(phi.to_numpy, pullback(y))
    assert bits((dx, dupdates)) == bits((y, phi.to_numpy(y)[1:]))


@pytest.mark.slice(2)
@pytest.mark.parametrize("kind", ["scatter_nd_add", "assign", "mean", "max"])
@pytest.mark.parametrize("title", ["long runs", "few among many", "no entries"])
def test_a_gradient_that_is_not_wanted_is_never_made(title, kind, device, monkeypatch):
    *_, case = BY_TITLE[title].cases(kind, "float32", last=True, strays=True)
    inputs, both = on(device, *case.inputs), case.run(device)
    # A kernel that cannot skip a result is handed a spare array from here.
    monkeypatch.setattr(PreparedCall, "_with_spares", None)
    for number, name in enumerate(["dx", "dupdates"]):
        found = phi.call(case.op, *inputs, **case.attributes, wanted=[name])
        assert (bits(found[number]), found[1 - number]) == (bits(both[number]), None)
    assert phi.call(case.op, *inputs, **case.attributes, wanted=[]) == (None, None)
    assert bits(tuple(inputs)) == bits(case.inputs)


@pytest.mark.parametrize("strays", [False, True])
def test_wide_rows_that_no_entry_names_are_copied(strays, device):
    sample = Sample("half named", (300, 32), (400, 1), skew=4)
    for kind in ("add", "gather"):
        for case in sample.cases(kind, "float32", strays=strays):
            with using("sorted"):
                case.check(device)
                check_repeats(case, device, runs=1)
