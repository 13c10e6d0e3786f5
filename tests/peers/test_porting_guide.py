"""Each row of the porting guide's tables holds, in Paddle itself and in phi."""

import ast
import re

import numpy as np
import pytest

import phi
from phi.autodiff import differentiated
from phi.registry.lookup import get_op
from phi.resolve import as_tuple, bind
from phi.testing import reference
from tests.helpers import ROOT, code_of, random

GUIDE = ROOT / "docs/guides/port-from-paddle.md"
ROWS = [
    line.strip("| ").split(" | ")
    for line in GUIDE.read_text("utf-8").splitlines()
    if line.startswith("| ") and not line.endswith("| Paddle | phi |")
]
PAIRS = [[call.strip("`") for call in row] for row in ROWS if len(row) == 2]
DIFFERENCES = [row for row in ROWS if len(row) != 2]


def by_reference(op, args, attributes, out=None):
    """A call with phi's own defaults, checks and dtypes, which compiles no kernel."""
    specs = phi.explain(op, *args, **attributes).plan.outputs
    inputs, given = bind(get_op(op), args, attributes)
    parameters = get_op(op).signature.parameters.values()
    defaults = {p.name: p.default for p in parameters if p.name not in inputs}
    results = as_tuple(reference.call(op, *inputs.values(), **defaults | given))
    typed = tuple(result.astype(spec.dtype) for result, spec in zip(results, specs, strict=True))
    return typed if len(typed) > 1 else typed[0]


@pytest.fixture
def no_kernels(monkeypatch):
    monkeypatch.setattr("phi.ops.declare.call_with", by_reference)
    monkeypatch.setattr("phi.autodiff.call", lambda op, *a, out=None, **k: by_reference(op, a, k))


@pytest.fixture
def names(need):
    """What the guide's code defines."""
    need("paddle")
    exec(code_of(GUIDE), defined := {"nan": np.nan, "inf": np.inf})
    return defined


def with_tensors(names):
    tensor = names["paddle"].to_tensor
    arrays = {name: value for name, value in names.items() if isinstance(value, np.ndarray)}
    return names | {n: tensor(a, stop_gradient=a.dtype.kind != "f") for n, a in arrays.items()}


def arrays_in(result):
    is_several = isinstance(result, tuple | list)
    return [np.asarray(each) for each in (result if is_several else [result])]


def assert_same(ours, theirs):
    for our, their in zip(arrays_in(ours), arrays_in(theirs), strict=True):
        np.testing.assert_allclose(our, their, rtol=1e-5, atol=1e-5, strict=True)


def check_pair(theirs, ours, names):
    tensors = with_tensors(names)
    their_result = eval(theirs, tensors)
    assert_same(eval(ours, names), their_result)
    call = ast.parse(ours, mode="eval").body
    if not (op := ast.unparse(call.func).removeprefix("phi.")).isidentifier():
        return  # the op's result is changed further, so its own gradient is not the row's
    y = their_result[0] if isinstance(their_result, tuple) else their_result
    dy = random(*y.shape)
    _, pullback = eval(ours.replace(f"phi.{op}(", f"phi.vjp({op!r}, ", 1), names)
    arguments = dict(zip(get_op(op).inputs, map(ast.unparse, call.args), strict=False))
    (y * names["paddle"].to_tensor(dy)).sum().backward()
    for input_, gradient in zip(differentiated(get_op(op)), as_tuple(pullback(dy)), strict=True):
        if (name := arguments[input_]) in names:
            assert_same(gradient, tensors[name].grad)


@pytest.mark.usefixtures("no_kernels")
@pytest.mark.parametrize(("theirs", "ours"), PAIRS, ids=[theirs for theirs, _ in PAIRS])
def test_a_pair(theirs, ours, names):
    check_pair(theirs, ours, names)


@pytest.mark.slice(1)
@pytest.mark.parametrize(("theirs", "ours"), PAIRS, ids=[theirs for theirs, _ in PAIRS])
def test_a_pair_through_the_kernels(theirs, ours, names):
    check_pair(theirs, ours, names)


@pytest.mark.usefixtures("no_kernels")
@pytest.mark.parametrize("row", DIFFERENCES, ids=lambda row: row[0][:40])
def test_a_difference(row, names):
    _, values, theirs, ours = row
    names["v"] = np.float32([[eval(values.strip("`"), names)]])
    for claim, known in ((theirs, with_tensors(names)), (ours, names)):
        call, verb, outcome = re.fullmatch(r"`(.*)` (gives|raises) `(.*)`", claim).groups()
        if verb == "raises":
            with pytest.raises(getattr(phi, outcome)):
                eval(call, known)
        else:
            found = np.concatenate([each.ravel() for each in arrays_in(eval(call, known))])
            assert found.tolist() == pytest.approx(eval(outcome, known), 1e-5, nan_ok=True), call
