import doctest
import functools
import os
import signal

import numpy as np
import pytest

import phi
from phi.registry import ArraySpec, Plan, register_kernel, register_op
from phi.registry.lookup import fact_of, get_op
from phi.resolve import as_tuple
from phi.testing import catalogue, reference
from phi.testing.case import Case, assert_identical, channels_last, window
from phi.testing.data import values
from phi.testing.pool.samples import SAMPLES as POOLINGS
from phi.testing.pool.samples import Sample
from phi.testing.resize.samples import Sample as Resizing
from phi.testing.unpool.samples import SAMPLES as UNPOOLINGS
from tests.helpers import random

LAZY_OPS = [op for op in catalogue.ops() if fact_of(get_op(op), "batch_axes") is not None]
RECIPES = [recipe for op in LAZY_OPS for recipe in catalogue.recipes(op, "float32", False)]


@pytest.fixture
def da(need):
    need("dask")
    import dask.array

    import phi.interop.dask  # noqa: F401

    with dask.config.set(scheduler="synchronous"):
        yield dask.array


@pytest.fixture(params=["cpu", "cuda"])
def home(request, need):
    return need(request.param)


@pytest.fixture
def plain_kernels(scope):
    """Kernels that follow any plan with no compile, so that many kinds of piece can be tried."""

    def pool(plan, dtype):
        def run(x, y):
            y[...] = 0
            for cells, result, divisor in plan.windows():
                y[result] = x[cells].sum((2, 3), keepdims=True) / divisor

        return run

    def pool_grad(plan, dtype):
        def run(x, y, dy, dx):
            dx[...] = 0
            for cells, result, divisor in plan.windows():
                dx[cells] += dy[result] / divisor

        return run

    def resize(plan, dtype):
        def run(*arrays):
            array = arrays[-2]
            for axis, taps in enumerate(plan.taps(), start=2):
                cells = np.moveaxis(array, axis, -1)[..., taps.entries()[1]]
                array = np.moveaxis((cells * taps.weights).sum(-1, initial=-0.0), -1, axis)
            arrays[-1][...] = array

        return run

    resizes = [op for op in phi.registry.list_ops() if "interp" in op]
    for ops, kernel in (("pool2d", pool), ("pool2d_grad", pool_grad), (resizes, resize)):
        register_kernel(ops, "cpu", "float64", override=True)(kernel)


def chunked(da, array, rng, device="cpu", most=3):
    """Each axis in up to `most` chunks, of which some may be empty."""
    cuts = (np.sort(rng.integers(0, n + 1, rng.integers(most))) for n in array.shape)
    chunks = [np.diff([0, *cut, n]).tolist() for cut, n in zip(cuts, array.shape, strict=True)]
    return da.from_array(phi.to_device(array, device), tuple(map(tuple, chunks)), asarray=False)


def check(da, case, rng, device="cpu", most=3):
    inputs = [chunked(da, a, rng, device, most) if hasattr(a, "shape") else a for a in case.inputs]
    lazy = as_tuple(phi.interop.dask.call(case.op, *inputs, **case.attributes))
    results = da.compute(*lazy)
    assert [(r.shape, r.dtype) for r in results] == [(r.shape, r.dtype) for r in lazy]
    assert {phi.device_of(result) for result in results} == {device}
    case.judge(list(map(phi.to_numpy, results)))


@pytest.mark.usefixtures("plain_kernels")
def test_any_chunking_of_any_window(da, seed):
    rng = np.random.default_rng(seed)
    for _ in range(6):
        kernel, strides, dilations = rng.integers(1, 5, (3, 2)).tolist()
        flags = {name: bool(rng.integers(2)) for name in ("ceil_mode", "exclusive")}
        attributes = window(kernel, strides, rng.integers(0, 6, 4).tolist(), **flags)
        attributes |= {"dilations": dilations, "paddle_sizes": True}
        shape = (1, 2, *rng.integers(1, 20, 2).tolist())
        forward, backward = Sample(str(attributes), shape, attributes).cases("avg", "float64")
        by_shape = backward._replace(inputs=(shape, None, backward.inputs[2]))
        for case in (forward, backward, by_shape):
            check(da, case, rng, most=5)


@pytest.mark.usefixtures("plain_kernels")
def test_any_chunking_of_any_resizing(da, seed):
    rng = np.random.default_rng(seed)
    for mode, flag in [("nearest", "float32_coords"), ("bilinear", "align_mode")] + [
        (mode, flag) for mode in ("bilinear", "bicubic") for flag in ("antialias", "align_corners")
    ] + [("nearest", "align_corners")]:  # fmt: skip
        sizes, counts = rng.integers(1, 30, (2, 2)).tolist()
        target = [{"size": counts}, {"scale_factor": (np.add(counts, 0.7) / sizes).round(2)}]
        attributes = target[seed % 2] | {flag: int(rng.integers(3) > 0)}
        sample = Resizing(f"{sizes} {attributes}", f"{mode}_interp", (1, 1, *sizes), attributes)
        forward, backward = sample.cases("float64")
        by_shape = backward._replace(inputs=(sample.shape, backward.inputs[1]))
        for case in (forward, backward, by_shape):
            check(da, case, rng, most=5)


def test_any_chunking_through_the_real_kernels(da, home, seed):
    rng = np.random.default_rng(seed)
    sample = Sample("odd", (2, 1, 23, 19), window(3, 2, 1, ceil_mode=True))
    for case in [*sample.cases("index", "float32"), *sample.cases("avg", "float32")]:
        check(da, case, rng, home)


@pytest.mark.slice(1)
@pytest.mark.parametrize("recipe", RECIPES, ids=lambda r: f"{r.op}-{r.sample.title}")
def test_any_chunking_of_the_samples(recipe, da, home):
    check(da, recipe.case(), np.random.default_rng(0), home)


def test_ops_that_need_whole_planes(da, home):
    rng = np.random.default_rng(0)
    adaptive = next(sample for sample in POOLINGS if sample.title == "adaptive")
    for case in [*adaptive.cases("index", "float32"), *UNPOOLINGS[0].cases("float32")]:
        check(da, case, rng, home)


def test_whole_planes_are_taken_a_few_at_a_time(da):
    x = da.zeros((8, 8, 8192, 8192), chunks=(8, 8, 256, 256), dtype="float32")
    y = phi.interop.dask.call("pool2d", x, kernel_size=7, adaptive=True)
    dx = phi.interop.dask.call("pool2d_grad", x.shape, None, y.rechunk(-1), 7, adaptive=True,
                               pooling_type="avg")  # fmt: skip
    assert y.chunksize[:2] == dx.chunksize[:2] == (1, 1)


@pytest.mark.usefixtures("plain_kernels")
def test_chunks_that_an_op_enlarges_are_cut(da, need):
    with need("dask").config.set({"array.chunk-size": "800B"}):
        for case in Resizing("x8", "bicubic_interp", (1, 1, 5, 6), {"size": 40}).cases("float64"):
            check(da, case, np.random.default_rng(0))
        y = phi.interop.dask.call("bicubic_interp", da.zeros((1, 1, 5, 6)), 40)
    assert y.chunksize == (1, 1, 10, 10)


def test_any_chunking_of_a_downsampling(da, home, seed):
    rng = np.random.default_rng(seed)
    x = values(rng, tuple(rng.integers(1, 14, 3)), "uint16").astype(">u2")
    lazy = phi.interop.dask.downsample(chunked(da, x, rng, home, most=5), 2)
    expected = phi.downsample(x, 2)
    assert (lazy.shape, lazy.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_array_equal(phi.to_numpy(lazy.compute()), expected, strict=True)


@pytest.mark.slice(1)
def test_any_chunking_gives_the_same_bits(da, home, seed):
    rng = np.random.default_rng(seed)
    x = np.asfortranarray(random(*rng.integers(1, 30, 3), seed=seed))
    x[rng.random(x.shape) < 0.01] = np.nan
    axis, method = rng.choice([None, 0, 1, -1]), rng.choice(["linear", "cubic", "lanczos", "area"])
    size, factors = (rng.integers(1, most, 2 + (axis is None)).tolist() for most in (40, 6))
    for name, arguments in (
        ("resize", {"size": size, "method": method, "antialias": seed % 3 > 0}),
        ("resize", {"size": size, "method": "nearest"}),
        ("downsample", {"factors": factors}),
    ):
        function = functools.partial(getattr(phi, name), channel_axis=axis, **arguments)
        lazy = getattr(phi.interop.dask, name)(chunked(da, x, rng, home, 9), **function.keywords)
        assert_identical(*map(phi.to_numpy, (lazy.compute(), function(phi.to_device(x, home)))))


def test_zarr_and_xarray_stay_lazy(da, need, tmp_path):
    x = values(np.random.default_rng(0), (20, 30, 3), "uint8")
    stored = need("zarr").create_array(
        tmp_path / "x.zarr", shape=x.shape, dtype="u1", chunks=(7, 8, 3)
    )
    labelled = need("xarray").DataArray(da.from_zarr(stored), dims=("y", "x", "c"))
    results = [phi.interop.dask.resize(a, (13, 41), channel_axis=-1) for a in (stored, labelled)]
    stored[...] = x
    for lazy in results:
        assert lazy.numblocks == (3, 4, 1)
        np.testing.assert_array_equal(lazy, phi.resize(x, (13, 41), channel_axis=-1), strict=True)
    with pytest.raises(phi.InvalidArgumentError, match=r"use phi\.interop\.dask"):
        phi.resize(labelled, 5)


def test_nothing_is_read_until_it_is_needed_and_then_only_what_is(da):
    read, x = [], channels_last(random(1, 3, 40, 40))

    def watch(block, block_id=None):
        read.append(block_id)
        return block

    lazy = da.from_array(x, (1, 3, 10, 10)).map_blocks(watch, meta=x[:0])
    y = phi.interop.dask.call("pool2d", lazy, 3, 2, 1)
    assert not read
    np.testing.assert_array_equal(y.blocks[0, 0, 0, 1], phi.pool2d(x, 3, 2, 1)[..., :5, 5:10])
    assert sorted(read) == [(0, 0, 0, 0), (0, 0, 0, 1)]


def test_refusals(da):
    x, call = da.zeros((2, 1, 8), chunks=1), phi.interop.dask.call
    for direct in (lambda: phi.pool1d(x, 2), lambda: phi.downsample(x, 2)):
        with pytest.raises(phi.InvalidArgumentError, match=r"Dask array; use phi\.interop\.dask"):
            direct()
    with pytest.raises(phi.InvalidArgumentError, match="pool1d: kernel_size gives a window of 9"):
        call("pool1d", x, 9)
    with pytest.raises(phi.InvalidArgumentError, match="compute_chunk_sizes"):
        call("pool1d", x[x[:, 0, 0] > 0], 2)
    with pytest.raises(phi.InvalidArgumentError, match="its mask would be lost"):
        phi.interop.dask.downsample(da.ma.masked_equal(x, 0), 2)
    with pytest.raises(phi.UnimplementedError, match="declares no batch_axes"):
        call("gather_nd", x, np.zeros((1, 1), int))
    with pytest.raises(phi.InvalidArgumentError, match="give map_blocks the right chunks"):
        call("pool1d", x.rechunk(-1).map_blocks(lambda block: block[..., 2:]), 2).compute()
    mask = np.array([[[0]], [[9]]], "int32")
    with pytest.raises(phi.OutOfRangeError, match=r"is 9; .* counted from \[1, 0\]"):
        call("unpool1d", x[..., :1].astype("float32"), mask, 2).compute()


@pytest.mark.usefixtures("scope")
def test_an_op_of_another_kind(da):
    """Its arrays differ in rank, its batch is all but the last axis, and a result is unwanted."""

    @register_op("scale", grad="scale_grad", batch_axes=-1)
    def scale(x, factor, /):
        return Plan(outputs=(x,))

    @register_op("scale_grad", outputs=["dx", "dfactor"])
    def scale_grad(x, factor, dy, /):
        return Plan(outputs=(x, factor))

    def backward(x, factor, dy, dx, dfactor):
        dx[...], dfactor[...] = dy * factor[..., None], (dy * x).sum(-1)

    register_kernel("scale_grad", "cpu", "float32")(lambda plan, dtype: backward)
    rng, inputs = np.random.default_rng(0), (random(5, 4, 3), random(5, 4), random(5, 4, 3, seed=1))
    expected = phi.call("scale_grad", *inputs)
    check(da, Case("both", "scale_grad", inputs, {}, expected), rng)
    lazy = [chunked(da, array, rng) for array in inputs]
    unwanted, found = phi.interop.dask.call("scale_grad", *lazy, wanted=["dfactor"])
    assert unwanted is None
    np.testing.assert_array_equal(found, expected[1], strict=True)


@pytest.mark.usefixtures("scope")
def test_batch_axes_are_those_of_the_forward_ops_first_input(da):
    register_op("pair", grad="pair_grad", batch_axes=-1)(lambda x, /: Plan(outputs=(x,)))
    register = register_op("pair_grad", outputs=["dx"], roles={"x": "shape"})
    register(lambda x, dy, /: Plan(outputs=(ArraySpec(x.shape, dy.dtype),)))
    register = register_kernel("pair_grad", "cpu", "float32")
    register(lambda *_: lambda x, dy, dx: np.add(dy[..., 0], dy[..., ::-1, 1], dx))
    dy = random(4, 6, 2)
    found = phi.interop.dask.call("pair_grad", (4, 6), da.from_array(dy, 2))
    np.testing.assert_array_equal(found, phi.call("pair_grad", (4, 6), dy), strict=True)
    with pytest.raises(phi.UnimplementedError, match=r"dy must start with the batch axes \(4,\)"):
        phi.interop.dask.call("pair_grad", (4, 6), dy[:1])


def test_an_empty_batch(da):
    empty = np.zeros((0, 2, 8), "float32")
    expected = reference.call("pool1d", empty, kernel_size=2)
    check(da, Case("empty", "pool1d", (empty,), window(2), expected), np.random.default_rng(0))
    assert phi.interop.dask.downsample(da.from_array(empty, 3), 2).compute().shape == (0, 1, 4)


def test_an_empty_array_keeps_its_type(da):
    """A masked array stands for one on a GPU."""
    from phi.interop.dask.calls import lazy

    empty = da.from_array(np.ma.zeros((2, 0, 8)), ((1, 0, 1), (0, 0), (8,)), asarray=False)
    assert type(lazy("x", empty).blocks[0, 0, 0].compute()) is np.ma.MaskedArray


def test_docstring_examples(da):
    assert doctest.testmod(phi.interop.dask.calls) == (0, 3)
    assert doctest.testmod(phi.interop.dask.rescale) == (0, 4)


def test_a_cluster_outlives_a_killed_worker(da, need, tmp_path):
    distributed = need("distributed")
    x, died = random(2, 1, 23, 19), tmp_path / "died"
    expected = phi.max_pool2d_with_index(x, 3, 2, 1)

    def die_once(block, block_id=None):
        if block_id == (1, 0, 1, 1) and not died.exists():
            died.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return block

    lazy = da.from_array(x, (1, 1, 8, 7)).map_blocks(die_once, meta=x[:0])
    results = phi.interop.dask.call("max_pool2d_with_index", lazy, 3, 2, 1)
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(host="127.0.0.1", **options) as cluster:
        found = cluster.get_client().compute(list(results), sync=True)
    assert died.exists()
    for ours, right in zip(found, expected, strict=True):
        np.testing.assert_array_equal(ours, right, strict=True)
