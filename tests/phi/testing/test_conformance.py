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


def add_cube(slope):
    """An op with no reference and no record to speak of, whose gradient has this slope."""
    register_op("cube", grad="cube_grad")(lambda x, /: Plan(outputs=(x,)))
    register_op("cube_grad", outputs=["dx"])(lambda x, dy, /: Plan(outputs=(x,)))
    register_kernel("cube", "cpu", "float32")(lambda *_: lambda x, y: np.power(x, 3, out=y))
    register = register_kernel("cube_grad", "cpu", "float32")
    register(lambda *_: lambda x, dy, dx: np.multiply(slope(x), dy, out=dx))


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
    add_cube(slope)
    case = testing.Case("noise", "cube", (random(300),), {})
    assert testing.check("cube_grad", "cpu", "float32", cases=[case]).status == status


def test_a_case_that_could_not_fail_does_not_pass():
    add_cube(lambda x: 6 * x**2)
    case = testing.Case("zeros", "cube", (np.zeros(3, "float32"),), {})
    with pytest.raises(phi.NotFoundError, match="no cases that can judge cube_grad"):
        testing.check("cube_grad", "cpu", "float32", cases=[case])


GRADIENTS = [op for op in testing.ops() if forward_of(get_op(op))]


@pytest.mark.parametrize("op", GRADIENTS)
def test_each_reference_gradient_is_that_of_its_forward_op(op):
    """In every variant, and a slight error would show."""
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
