"""The example plug-in, imported from the checkout. `.ci/run` also installs it with pip."""

import importlib
import inspect
import sys

import numpy as np
import pytest

import phi
import phi.testing
from phi.bench.benches import bench_for
from phi.bench.measure import measure
from phi.cli import main
from phi.extend import ALL_DTYPES, FLOATS
from phi.registry import get_kernel, register_kernel
from phi.testing.pool.workloads import pooling
from tests.helpers import ROOT, random

OPS = ("max_pool2d_with_index_grad", "pool2d_grad", "pool3d_grad")
NEW = "space_to_depth"


@pytest.fixture(autouse=True)
def xpu(scope, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples/xpu")
    importlib.import_module("phi_xpu")
    yield
    for name in [name for name in sys.modules if name.startswith("phi_xpu")]:
        del sys.modules[name]


def test_it_conforms_with_paddles_kernels_and_its_own_op():
    outcomes = [phi.testing.check(*key) for key in phi.testing.keys("xpu")]
    present = {(o.op, o.dtype, o.status) for o in outcomes if o.status != "missing"}
    assert present == {
        *((op, dtype, "passed") for op in OPS for dtype in ("float16", "float32")),
        *((NEW, dtype, "passed") for dtype in ALL_DTYPES),
        *((f"{NEW}_grad", dtype, "passed") for dtype in FLOATS),
    }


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


def test_its_op_is_a_typed_function():
    assert str(inspect.signature(phi.space_to_depth)) == "(x, /, size=2, *, out=None)"
    assert phi.space_to_depth.__doc__.startswith("Move each block")
    x = phi.to_device(np.arange(8).reshape(1, 1, 2, 4), "xpu")
    assert phi.to_numpy(phi.space_to_depth(x)).ravel().tolist() == [0, 2, 1, 3, 4, 6, 5, 7]


def test_its_op_has_derivatives_and_dynamic_shapes(need):
    torch = need("torch")
    from torch._dynamo.testing import CompileCounterWithBackend

    from phi.interop.torch import call

    def ours(x):
        return call(NEW, x).square()

    counter = CompileCounterWithBackend("aot_eager")
    compiled = torch.compile(ours, backend=counter, fullgraph=True, dynamic=True)
    for shape in ((2, 3, 4, 6), (3, 5, 8, 10), (4, 2, 6, 12)):
        x = torch.tensor(random(*shape, dtype="float64"), requires_grad=True)
        y = compiled(x)
        assert torch.equal(y, torch.pixel_unshuffle(x, 2).square())
        assert torch.equal(torch.autograd.grad(y.sum(), x)[0], 2 * x)
    assert counter.frame_count == 1
    assert torch.autograd.gradgradcheck(ours, x[:1, :1], fast_mode=True)


def test_its_op_runs_on_dask_arrays(need):
    need("dask")
    import dask.array as da

    from phi.interop.dask import call

    x = random(5, 3, 4, 6)
    y = call(NEW, da.from_array(x, (2, 2, 3, 5)))
    assert y.chunks == ((2, 2, 1), (12,), (2,), (3,))
    np.testing.assert_array_equal(y, phi.space_to_depth(x), strict=True)
    np.testing.assert_array_equal(call(f"{NEW}_grad", x.shape, y), x, strict=True)


def test_a_doubled_gradient_fails_the_command(capsys):
    build = get_kernel(f"{NEW}_grad", "xpu", "bfloat16").build

    @register_kernel(f"{NEW}_grad", "xpu", "bfloat16", override=True)
    def doubled(plan, dtype):
        def run(x, dy, dx):
            build(plan, dtype)(x, dy, dx)
            dx.memory *= 2

        return run

    with pytest.raises(SystemExit, match="1"):
        main(["check", f"{NEW}_grad", "--device", "xpu"])
    shown = capsys.readouterr().out
    assert "not the gradient of its forward op" in shown
    assert "3 passed, 1 failed" in shown
