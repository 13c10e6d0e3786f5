import gc
import inspect
import re
import weakref

import numpy as np
import pytest

import phi
from phi import dispatch, plan_cache
from phi.registry import Plan, register_kernel, register_op
from phi.registry.lookup import get_op
from phi.testing.case import channels_last
from tests.helpers import bits, random

X = random(2, 3, 4, 4)


@pytest.mark.parametrize(
    ("good", "bad"),
    [
        (2, 2.0),
        (1, True),
        ((2, 1), (2.0, True)),
        ([2, 2], [2, np.float32(2)]),
        (np.int64(1), np.True_),
        (np.array([2, 2]), np.array([2.0, 2.0])),
        (np.array([2, 2]), np.array([2, -2])),
    ],
)
@pytest.mark.usefixtures("scope")
def test_a_bad_call_does_not_pass_on_a_good_ones_entry(good, bad):
    register_kernel("pool2d", "cpu", "float32", override=True)(lambda *_: lambda x, y: None)
    for call in (lambda size: phi.pool2d(X, size), lambda size: phi.pool2d(X, kernel_size=size)):
        call(good)
        with pytest.raises(phi.InvalidArgumentError, match="pool2d: kernel_size"):
            call(bad)


def test_attributes_as_people_have_them():
    expected = bits(phi.pool2d(X, 2, 2, 1, True))
    sizes = [[2, 2], (2, 2), np.int8(2), np.array(2), np.array([2, 2], "uint16"), [np.int64(2)] * 2]
    for size in sizes:
        assert bits(phi.call("pool2d", X, size, paddings=1, ceil_mode=np.True_)) == expected
    for paddings in ([1, 1], [1, 1, 1, 1], [[1, 1], (1, 1)], np.ones((2, 2), int)):
        assert bits(phi.pool2d(X, 2, None, paddings, 1, True, "nchw", "MAX")) == expected


def test_a_changed_attribute_array_is_read_again():
    size = np.array([2, 2])
    assert phi.explain("pool2d", X, size).output_shapes == (phi.pool2d(X, size).shape,)
    size[0] = 4
    assert phi.pool2d(X, size).shape == (2, 3, 1, 2)


@pytest.mark.usefixtures("scope")
def test_the_cache_is_bounded_and_holds_no_arrays(monkeypatch):
    monkeypatch.setattr(plan_cache, "CACHE_SIZE", 8)
    for length in range(2, 40):
        x = random(1, 1, length)
        y = phi.pool1d(x, 2)
    assert 0 < len(dispatch._calls.current.entries) <= 8
    references = weakref.ref(x), weakref.ref(y)
    del x, y
    gc.collect()
    assert [reference() for reference in references] == [None, None]


@pytest.mark.usefixtures("scope")
def test_explain_validates_and_builds_nothing():
    register_kernel("max_pool2d_with_index", "cpu", "float32", override=True)(None)
    report = phi.explain("max_pool2d_with_index", X, 3, 2, [0, 1])
    assert report.output_shapes == ((2, 3, 1, 2), (2, 3, 1, 2))
    assert (report.plan.paddings, report.kernel.device) == (((0, 0), (1, 1)), "cpu")
    with pytest.raises(phi.InvalidArgumentError, match="strides must be at least 1"):
        phi.explain("pool2d", X, 3, 0)


def test_typed_functions_have_paddles_order():
    parameters = inspect.signature(phi.pool3d_grad).parameters
    assert list(parameters)[:7] == [
        "x",
        "y",
        "dy",
        "kernel_size",
        "strides",
        "paddings",
        "ceil_mode",
    ]
    assert parameters["x"].kind is inspect.Parameter.POSITIONAL_ONLY
    assert parameters["data_format"].default == "NCDHW"
    assert parameters["out"].kind is inspect.Parameter.KEYWORD_ONLY


def test_vjp_pairs_an_op_with_its_gradient(device):
    x, dy = phi.to_device(X, device), phi.to_device(random(2, 3, 2, 2), device)
    (y, mask), pullback = phi.vjp("max_pool2d_with_index", x, 2)
    assert bits(pullback(dy)) == bits(phi.max_pool2d_with_index_grad(x, mask, dy, 2))
    y, pullback = phi.vjp("pool2d", x, 2, pooling_type="avg")
    assert bits(pullback(dy)) == bits(phi.pool2d_grad(x, y, dy, 2, pooling_type="avg"))
    with pytest.raises(phi.InvalidArgumentError, match=r"the pullback takes \(dy\), got 2"):
        pullback(dy, dy)
    with pytest.raises(phi.NotFoundError, match="pool2d_grad: this op has no gradient"):
        phi.vjp("pool2d_grad", x, y, dy, 2)


def test_out_receives_the_result_in_any_layout(device):
    x = phi.to_device(X, device)
    expected = bits(phi.max_pool2d_with_index(x, 2))
    room = phi.to_device(np.full((2, 3, 2, 5), 9, "float32"), device)
    mask = phi.to_device(channels_last(np.zeros((2, 3, 2, 2), "int32")), device)
    out = room[..., 1::2], mask
    result = phi.max_pool2d_with_index(x, 2, out=out)
    assert [a is b for a, b in zip(result, out, strict=True)] == [True, True]
    assert bits(out) == expected
    assert (phi.to_numpy(room)[..., ::2] == 9).all()


def test_out_may_lie_between_the_cells_of_an_input(device):
    both = phi.to_device(random(1, 1, 16), device)
    expected = bits(phi.pool1d(both[..., ::2], 2))
    assert bits(phi.pool1d(both[..., ::2], 2, out=both[..., 1::4])) == expected


def test_a_bad_out_is_refused_and_left_alone(device):
    x = phi.to_device(X, device)

    def ones(shape, dtype="float32"):
        return phi.to_device(np.ones(shape, dtype), device)

    fits = ones((2, 3, 2, 2))
    for out, message in [
        (fits, "out must hold one array for each of (y, mask), got 1"),
        ((fits, fits), "out[1] must be int32 of shape (2, 3, 2, 2), got float32"),
        ((fits, ones((2, 3, 4), "int32")), "got int32 of shape (2, 3, 4)"),
        ((fits, None), "out[1] must be a NumPy, CuPy or PyOpenCL array"),
        ((x[..., 2:, 2:], None), "out[0] overlaps x"),
        ((fits, fits.view(np.int32)), "out[1] overlaps out[0]"),
    ]:
        with pytest.raises(phi.InvalidArgumentError, match=re.escape(message)):
            phi.max_pool2d_with_index(x, 2, out=out)
    assert (phi.to_numpy(fits) == 1).all()
    assert bits(x) == bits(X)


def test_out_must_be_writable():
    frozen = np.zeros((2, 3, 2, 2), "float32")
    frozen.flags.writeable = False
    repeated = np.lib.stride_tricks.as_strided(np.zeros(1, "float32"), frozen.shape, (0,) * 4)
    for out in (frozen, repeated):
        with pytest.raises(phi.InvalidArgumentError, match="out is read-only or broadcast"):
            phi.pool2d(X, 2, out=out)


def test_devices_are_never_mixed(gpu):
    x, dy = phi.to_device(X, gpu), random(2, 3, 2, 2)
    with pytest.raises(phi.InvalidArgumentError, match=f"x is on {gpu} but dy is on cpu"):
        phi.pool2d_grad(x, None, dy, 2)
    with pytest.raises(phi.InvalidArgumentError, match=f"x is on {gpu} but out is on cpu"):
        phi.pool2d(x, 2, out=dy)


@pytest.mark.parametrize("size", [2**22, 2**31 - 1])
def test_a_result_too_big_raises_memory_error(device, size):
    with pytest.raises(MemoryError):
        phi.pool2d(phi.to_device(X, device), size, adaptive=True)


def test_an_op_is_called_by_its_name():
    with pytest.raises(phi.NotFoundError, match="called by its name, got a ndarray"):
        phi.call(X, 2)


def test_a_pullback_keeps_the_attributes_of_its_call():
    size = [2]
    y, pullback = phi.vjp("pool1d", np.arange(8.0).reshape(1, 1, 8), size, strides=3)
    size[0] = 1
    assert np.flatnonzero(pullback(np.ones_like(y))).tolist() == [1, 4, 7]


@pytest.mark.usefixtures("scope")
def test_the_two_zeros_are_two_attributes():
    seen = []
    register_op("note")(lambda x, /, value: seen.append(value) or Plan(outputs=(x,)))
    register_kernel("note", "cpu", "float32")(lambda *_: lambda x, y: None)
    for value in (0.0, -0.0, 0.0):
        phi.call("note", X, value)
    assert list(map(str, seen)) == ["0.0", "-0.0"]


@pytest.mark.usefixtures("scope")
def test_few_plans_with_large_tables_are_kept():
    register_kernel("nearest_interp", "cpu", "float32", override=True)(lambda *_: lambda x, y: None)
    for size in range(10**6, 10**6 + 30):
        phi.nearest_interp(X[0], size)
    assert len(dispatch._calls.current.entries) == 8


@pytest.mark.usefixtures("scope")
def test_wanted_on_a_kernel_that_knows_nothing_of_it():
    register_op("product", grad="product_grad")(lambda a, b, /: Plan(outputs=(a,)))
    register_op("product_grad", outputs=["da", "db"])(lambda a, b, dy, /: Plan(outputs=(a, b)))

    def backward(a, b, dy, da, db):
        da[...], db[...] = b * dy, a * dy

    register_kernel("product", "cpu", "float32")(lambda *_: np.multiply)
    register_kernel("product_grad", "cpu", "float32")(lambda *_: backward)
    y, pullback = phi.vjp("product", X, 2 * X)
    da, db = pullback(y, wanted={"db"})
    assert (da, bits(db)) == (None, bits(X * y))
    out = np.empty_like(X)
    assert phi.product_grad(X, 2 * X, y, wanted="da", out=(out, None))[0] is out
    assert bits(out) == bits(2 * X * y)
    assert re.search("db +not wanted", str(phi.explain("product_grad", X, X, X, wanted=["da"])))
    for more, message in (
        ({"wanted": ["dx"]}, "wanted must name results, got 'dx'. Choose from: da, db"),
        ({"wanted": 3}, "wanted must name results, got 3"),
        ({"wanted": ["da"], "out": (out, X.copy())}, r"out\[1\] must be None"),
    ):
        with pytest.raises(phi.InvalidArgumentError, match=message):
            phi.product_grad(X, X, X, **more)
    with pytest.raises(phi.InvalidArgumentError, match="there is no attribute 'wanted'"):
        phi.max_pool2d_with_index(X, 2, wanted=["y"])


@pytest.mark.usefixtures("scope")
def test_a_wrapped_planner_keeps_the_facts_of_its_op():
    earlier = get_op("pool2d_grad")
    register_op(earlier.name, outputs=["dx"], override=True)(earlier.planner)
    dx = phi.pool2d_grad(X.shape, None, X, 1, pooling_type="avg")
    assert (bits(dx), get_op(earlier.name).roles) == (bits(X), earlier.roles)
