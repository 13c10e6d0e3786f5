"""The kit passes a right kernel, and fails each that is broken on purpose."""

import contextlib
import dataclasses
import functools
import itertools

import numpy as np
import pytest

import phi
from phi import testing
from phi.registry import Plan, get_kernel, register_kernel, register_op
from phi.registry.lookup import forward_of, get_op
from phi.resolve import as_tuple
from phi.testing import catalogue, reference
from phi.testing.case import as_code, channels_last
from phi.testing.transpose import transpose_of
from tests.helpers import bits, random

pytestmark = pytest.mark.usefixtures("scope")


DIRECTIONS = itertools.cycle(np.float32([-np.inf, np.inf]))


def average(plan, x, y, skips_edge=False):
    y[...] = 0
    for window in plan.windows():
        cells = x[window.cells]
        if skips_edge and window.cells[-1].stop >= x.shape[-1] and cells.shape[-1] > 1:
            cells = cells[..., :-1]
        y[window.result] = cells.sum((2, 3), "float64", keepdims=True) / window.divisor


def off_by_one(plan, x, y):
    average(plan, x, y, skips_edge=True)


def leaves_a_cell(plan, x, y):
    before = y[-1, -1, -1, -1]
    average(plan, x, y)
    y[-1, -1, -1, -1] = before


def changes_its_input(plan, x, y):
    average(plan, x, y)
    x[0, 0, 0, 0] += 1


def wavers_by_one_bit(plan, x, y):
    average(plan, x, y)
    y[...] = np.nextafter(y, next(DIRECTIONS))


def is_random(plan, x, y):
    y[...] = np.random.default_rng().random(y.shape)


def fails_on_wide_planes(plan, x, y):
    average(plan, x, y)
    y += x.shape[-1] > 20


def keeps_its_first_input(plan, x, y, kept={}):  # noqa: B006
    average(plan, kept.setdefault(plan, x.copy()), y)


def crashes(plan, x, y):
    raise ZeroDivisionError("oops")


def outcome_of(kernel, limits=None):
    def averages(plan):
        return None if plan.pooling_type == "avg" and plan.outputs[0].size else "averages only"

    register = register_kernel("pool2d", "cpu", "float32", limits=limits or averages, override=True)
    register(lambda plan, dtype: lambda x, y: kernel(plan, x, y))
    return testing.check("pool2d", "cpu", np.float32)


def test_a_right_kernel_passes():
    outcome = outcome_of(average)
    assert (outcome.status, outcome.call) == ("passed", "")
    assert outcome.cases >= 15
    assert outcome.reason.endswith("cases: averages only")


@pytest.mark.parametrize(
    ("kernel", "reason"),
    [
        (off_by_one, "wrong values"),
        (leaves_a_cell, "a cell of the result was not written"),
        (changes_its_input, "input 0 was changed"),
        (wavers_by_one_bit, "two runs gave different bits"),
        (is_random, "two runs gave different bits"),
        (keeps_its_first_input, "wrong values"),
        (crashes, "ZeroDivisionError('oops')"),
    ],
)
def test_a_broken_kernel_fails(kernel, reason):
    outcome = outcome_of(kernel)
    assert outcome.status == "failed"
    assert reason in outcome.reason


def test_a_failure_is_shrunk_to_a_call_that_shows_it():
    outcome = outcome_of(fails_on_wide_planes)
    header, _, call = outcome.call.partition("phi.call(")
    names = {}
    exec(f"{header}arguments = (lambda *a, **k: (a, k))({call}", names)
    (op, x), attributes = names["arguments"]
    assert x.shape == (1, 1, 1, 21)
    with pytest.raises(AssertionError):
        testing.Case("pasted", op, (x,), attributes).check("cpu")


@pytest.mark.parametrize("dtype", ["bfloat16", "float32", "uint64", "bool"])
def test_pasted_code_has_the_very_same_arrays(dtype, monkeypatch):
    x = random(2, 3, 4) if "float" in dtype else np.arange(24, dtype="u8").reshape(2, 3, 4) - 3
    if "float" in dtype:
        x[0, 0] = np.nan, -np.inf, -0.0, 1e-40
    x, seen = channels_last(x.astype(dtype)), []
    monkeypatch.setattr(phi, "call", lambda op, array: seen.append(array))
    exec(as_code(testing.Case("", "any", (x,), {}), "cpu"), {})
    assert (bits(seen[0]), seen[0].strides) == (bits(x), x.strides)


def test_declined_and_missing():
    assert outcome_of(average, limits=lambda plan: "never").status == "declined"
    assert testing.check("pool2d_grad", "cpu", "bool").status == "missing"


def ignores_strides(run, x, index, updates, y):
    dense = np.lib.stride_tricks.as_strided(x, strides=y.strides)
    run(x if x is y else dense, index, updates, y)


def clears_first(run, x, index, updates, y):
    y[...] = 0
    run(x, index, updates, y)


def never_raises(run, *arrays):
    with contextlib.suppress(phi.OutOfRangeError):
        run(*arrays)


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [(ignores_strides, "strided inputs"), (clears_first, "out=x"), (never_raises, "did not raise")],
)
def test_a_scatter_must_honour_strides_in_place_and_bounds(spoil, reason):
    build = get_kernel("scatter_nd_add", "cpu", "float32").build
    register = register_kernel("scatter_nd_add", "cpu", "float32", override=True)
    register(lambda plan, dtype: functools.partial(spoil, build(plan, dtype)))
    assert reason in testing.check("scatter_nd_add", "cpu", "float32").reason


@pytest.mark.parametrize(("op", "dtype"), [("unpool3d", "float32"), ("gather_nd", "int32")])
def test_every_rank_and_dtype_must_check_its_indices(op, dtype):
    build = get_kernel(op, "cpu", dtype).build
    register = register_kernel(op, "cpu", dtype, override=True)
    register(lambda plan, dtype: build(dataclasses.replace(plan, check_indices=False), dtype))
    assert "did not raise OutOfRangeError" in testing.check(op, "cpu", dtype).reason


def add_op(forward, gradient, dtype="float32", **facts):
    """An op on one array, whose kernels are these NumPy functions, of x and of x and dy."""
    register_op("own", grad="own_grad", **facts)(lambda x, /: Plan(outputs=(x,)))
    register_op("own_grad", outputs=["dx"])(lambda x, dy, /: Plan(outputs=(x,)))
    register_kernel("own", "cpu", dtype)(lambda *_: lambda x, y: np.copyto(y, forward(x)))
    register = register_kernel("own_grad", "cpu", dtype)
    register(lambda *_: lambda x, dy, dx: np.copyto(dx, gradient(x, dy)))


def status_of(x):
    return testing.check(
        "own_grad", "cpu", x.dtype, cases=[testing.Case("", "own", (x,), {})]
    ).status


@pytest.mark.parametrize(
    ("slope", "status"),
    [
        (lambda x: 3 * x**2, "passed"),
        (lambda x: 6 * x**2, "failed"),
        (lambda x: 3.03 * x**2, "failed"),
        (lambda x: 3 * x[::-1] ** 2, "failed"),
        (lambda x: x * np.nan, "failed"),
        (lambda x: 0 * x, "failed"),
    ],
)
def test_a_gradient_is_judged_by_its_forward_kernel(slope, status):
    add_op(lambda x: x**3, lambda x, dy: slope(x) * dy)
    assert status_of(random(300)) == status


@pytest.mark.parametrize(("factor", "status"), [(1, "passed"), (1.02, "failed")])
def test_kinks_neither_fail_a_right_gradient_nor_hide_a_wrong_one(factor, status):
    add_op(lambda x: x.clip(-1, 1), lambda x, dy: factor * dy * (abs(x) < 1))
    assert status_of(np.round(8 * random(4, 8, 64)) / 8) == status


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float64"])
@pytest.mark.parametrize(("wraps", "status"), [(True, "passed"), (False, "failed")])
def test_a_fault_at_one_edge_is_found(wraps, status, dtype):
    def gradient(x, dy):
        return dy + np.roll(dy, -1, -1) * (wraps | (np.arange(200) < 199))

    add_op(lambda x: x + np.roll(x, 1, -1), gradient, dtype, linear=True)
    assert status_of(random(2, 3, 200, dtype=dtype)) == status


@pytest.mark.parametrize(("at_zero", "status"), [(1, "passed"), (0, "failed")])
def test_a_fault_at_zero_is_found(at_zero, status):
    add_op(np.sin, lambda x, dy: dy * np.where(x == 0, at_zero, np.cos(x)))
    assert status_of(np.append(random(99), np.float32([0, 1, 2]))) == status


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize(("divisor", "status"), [(2, "passed"), (1, "failed")])
def test_cells_outside_an_ops_domain_are_left_out(divisor, status):
    add_op(np.sqrt, lambda x, dy: dy / (divisor * np.sqrt(x)))
    assert status_of(random(50)) == status


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float64"])
@pytest.mark.parametrize(("factor", "status"), [(1, "passed"), (1.2, "failed")])
def test_a_gradient_that_reads_the_rounded_result(factor, status, dtype):
    def gradient(y, dy, dx):
        dx[...] = factor * dy.astype("f8") * (1 - y.astype("f8") ** 2)

    register_op("own", grad="own_grad")(lambda x, /: Plan(outputs=(x,)))
    register_op("own_grad", outputs=["dx"])(lambda y, dy, /: Plan(outputs=(y,)))
    register_kernel("own", "cpu", "float64")(lambda *_: np.tanh)
    register_kernel("own_grad", "cpu", dtype)(lambda *_: gradient)
    assert status_of(random(200, dtype=dtype)) == status


def test_a_result_that_is_wider_than_the_data_gets_a_gradient_of_its_own_dtype():
    x, grid = random(1, 1, 3, 3, dtype="float16"), random(1, 2, 2, 2) / 4
    first = testing.Case("", "grid_sample_grad", (x, grid, x[..., :2, :2]), {})
    *_, ddx, ddgrid = transpose_of(first, "cpu").case.inputs
    assert (ddx.dtype, ddgrid.dtype) == (x.dtype, grid.dtype)


def test_what_could_not_fail_does_not_pass(monkeypatch):
    kit = testing.Kit(samples=[testing.Sample("no reference", "own", (9,), {}, bounds=(1, 2))])
    monkeypatch.setattr(testing, "OWN", kit, raising=False)
    add_op(lambda x: x**3, lambda x, dy: 6 * x**2 * dy, kit="phi.testing:OWN")
    with pytest.raises(phi.NotFoundError, match="no cases that can judge own_grad"):
        status_of(np.zeros(3, "float32"))
    with pytest.raises(phi.NotFoundError, match=r"judge own in float32; it may need a reference"):
        testing.check("own", "cpu", "float32")
    assert testing.check("own_grad", "cpu", "float32").status == "failed"


GRADIENTS = [op for op in testing.ops() if forward_of(get_op(op))]


@pytest.mark.slice(3)
@pytest.mark.parametrize("op", GRADIENTS)
def test_each_reference_gradient_is_that_of_its_forward_op(op):
    """For every variant of the first sample. A gradient that is off by 0.1% must fail."""
    recipes = list(catalogue.recipes(forward_of(get_op(op)).name, "float64", exhaustive=False))
    for recipe in (recipe for recipe in recipes if recipe.sample is recipes[0].sample):
        transpose = transpose_of(recipe.case(), "cpu")
        right = as_tuple(reference.call(op, *transpose.case.inputs, **transpose.case.attributes))
        transpose.judge(right)
        with pytest.raises(AssertionError, match="not the gradient of its forward op"):
            transpose.judge([1.001 * result for result in right])


def test_a_wrong_shape_rule_fails():
    register_op("twin", shapes=lambda x: [(1,)])(lambda x, /: Plan(outputs=(x,)))
    register_kernel("twin", "cpu", "float32")(lambda *_: np.positive)
    case = testing.Case("any", "twin", (random(3),), {}, random(3))
    assert (
        "declares the shapes [(1,)]" in testing.check("twin", "cpu", "float32", cases=[case]).reason
    )


@pytest.mark.parametrize("kit", ["no_such_module:KIT", "phi.testing:check"])
def test_a_kit_that_cannot_be_found_is_named(kit):
    register_op("twin", kit=kit)(lambda x, /: Plan(outputs=(x,)))
    with pytest.raises(phi.NotFoundError, match=f"twin: .*{kit}"):
        testing.keys("cpu", "twin")


def test_every_built_in_key_has_cases():
    assert testing.ops() == phi.registry.list_ops()
    keys = testing.keys("opencl")
    assert len(keys) == len(phi.registry.list_kernels(device="opencl"))
    for op, _, dtype in keys:
        assert next(catalogue.recipes(op, dtype, exhaustive=False)).case().dtype.name == dtype
