"""The example plug-in, imported from the checkout. `.ci/run` also installs it with pip."""

import importlib
import sys

import numpy as np
import pytest

import phi
import phi.testing
from phi.bench.benches import bench_for
from phi.bench.measure import measure
from phi.bench.workloads import pooling
from tests.helpers import ROOT

OPS = ("max_pool2d_with_index_grad", "pool2d_grad", "pool3d_grad")


@pytest.fixture(autouse=True)
def xpu(scope, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples/xpu")
    importlib.import_module("phi_xpu")
    yield
    for name in [name for name in sys.modules if name.startswith("phi_xpu")]:
        del sys.modules[name]


def test_it_conforms_with_just_paddles_kernels():
    outcomes = [phi.testing.check(*key) for key in phi.testing.keys("xpu")]
    present = {(o.op, o.dtype, o.status) for o in outcomes if o.status != "missing"}
    assert present == {(op, dtype, "passed") for op in OPS for dtype in ("float16", "float32")}


def test_its_limits():
    x, dy = (phi.to_device(np.zeros((1, 1, n, n), "float32"), "xpu") for n in (4, 1))
    with pytest.raises(phi.UnimplementedError, match=r"no dilation.*can run it: cpu"):
        phi.pool2d_grad(x, None, dy, 2, dilations=2)
    x, dy = (phi.to_device(np.zeros((1, 1, n, n)), "xpu") for n in (4, 2))
    with pytest.raises(phi.NotFoundError, match=r"float64 on xpu.*xpu: float16, float32"):
        phi.pool2d_grad(x, None, dy, 2)


def test_a_benchmark_has_rows_for_what_it_can_run():
    workload = pooling("index", (2, 2, 0), (2, 8, 8, 32))
    rows = measure(bench_for("xpu", repeats=1), workload, "float32", 1e9, [])
    assert [row.title for row in rows] == ["max 2, 2, 0 gradient"]
    assert rows[0].floor == (2 * 8 * 8 * 32) * (4 + 1 + 1) / 1e9
