"""Scatters through the PyTorch bridge: `enable()`, and `call` on tensors."""

import subprocess
import sys

import pytest

from tests.helpers import ROOT, random


@pytest.mark.filterwarnings("ignore:index_reduce")
def test_errors_stay_pytorchs(torch, bridge):
    x, index = torch.zeros(3, 2), torch.tensor([0, 2])
    cells, source = index.expand(2, 2), torch.ones(2, 2)
    for call in (
        lambda: x.index_add_(0, -index, source),
        lambda: x.index_add(0, index + 1, source),
        lambda: x.index_add(0, index, source[:1]),
        lambda: x.index_add(0, index, source.double()),
        lambda: x.index_add(2, index, source),
        lambda: x.index_add_(0, index, x[:2]),
        lambda: x[:1].expand(3, 2).index_add_(0, index, source),
        lambda: x.index_add_(0, index, x[:2], alpha=2),
        lambda: x.index_add(0, index, source, alpha=1e40),
        lambda: x.char().index_add(0, index, source.char(), alpha=300),
        lambda: x[:, :1].expand(3, 2).scatter_add_(0, cells[:1, :1], source),
        lambda: x.index_put_((cells,), x[:2], True),
        lambda: x.t().put_(index - 7, source[0], True),
        lambda: x.index_reduce(0, index, source, ""),
        lambda: x.index_reduce(0, index, source, "sum"),
        lambda: x.scatter_add(0, -cells, source),
        lambda: x.scatter_add(0, cells.short(), source),
        lambda: x.scatter_add(0, cells, source[:1]),
        lambda: x.scatter_reduce(0, cells, source, "median"),
        lambda: x.index_put((index - 4,), source, True),
        lambda: x.index_put((index, index), source[0], True),
        lambda: x.index_put((index,), torch.ones(3), True),
        lambda: x.index_put((index > 0,), source, True),
        lambda: x.index_put((index,) * 3, source, True),
        lambda: x.put(index + 4, source[0], True),
        lambda: x.put(index, source, True),
        lambda: torch.bincount(-index, source[0]),
    ):
        with pytest.raises((RuntimeError, IndexError)) as stock:
            call()
        with bridge.enabled(), pytest.raises(stock.type) as ours:
            call()
        assert str(ours.value) == str(stock.value)
    assert not bridge.report().served


@pytest.mark.slice(1)
@pytest.mark.parametrize("kind", range(9))
def test_the_gradient_of_indexing(kind, place, torch, bridge):
    rows, pairs = torch.tensor([2, -1, 2, 0], device=place), torch.tensor([[1], [-1]])
    x = torch.tensor(random(3, 4, 5, dtype="float64"), device=place, requires_grad=True)
    where = [
        rows, (..., rows), (rows, pairs), (slice(None), rows, pairs), (pairs, slice(None), rows),
        (slice(None), pairs.expand(2, 3)), x[..., 0] > 0, (slice(None), x[0] > 0), (None, [1, 1]),
    ][kind]  # fmt: skip
    (stock,) = torch.autograd.grad(x[where].sin().sum(), x)
    bridge.enable()
    torch.use_deterministic_algorithms(True)
    torch.testing.assert_close(torch.autograd.grad(x[where].sin().sum(), x)[0], stock)
    assert bridge.report() == ({"_index_put_impl_": 1}, {})


def test_fake_tensors_work_with_phi_and_after_it(torch, bridge):
    from torch._subclasses import FakeTensorMode

    for switch in (bridge.enable, bridge.disable):
        switch()
        with FakeTensorMode():
            x = torch.zeros(1, 4, 4)
            assert x.scatter_add(1, x[:, :2].long(), x).shape == (1, 4, 4)
            assert torch.nn.functional.avg_pool2d(x, 2).shape == (1, 2, 2)
    assert bridge.report() == ({}, {})


def test_what_does_not_accumulate_is_left_alone(torch, bridge):
    bridge.enable()
    x, index = torch.zeros(2, 2), torch.tensor([1])
    x[:, index] = 5
    assert x.put_(index - 1, torch.ones(1)).tolist() == [[1, 5], [0, 5]]
    assert torch.bincount(index).tolist() == [0, 1]
    assert bridge.report() == ({}, {})


def test_a_gpu_is_not_waited_for(need, torch, bridge):
    """A CUDA graph could not be captured otherwise."""
    need("cuda")
    x, index = torch.zeros(4, 3, device="cuda"), torch.tensor([1, 1], device="cuda")
    source, graph = torch.ones(2, 3, device="cuda"), torch.cuda.CUDAGraph()
    bridge.enable()
    x.index_add_(0, index, source)
    with torch.cuda.graph(graph):
        x.index_add_(0, index, source)
    graph.replay()
    assert (x[:, 0].tolist(), bridge.report().served) == ([0, 4, 0, 0], {"index_add_": 2})


@pytest.mark.usefixtures("torch")
def test_a_stray_index_on_a_gpu_fails_an_assertion(need):
    need("cuda")
    code = """
import torch, phi.interop.torch as bridge
bridge.enable()
x = torch.zeros(4, device="cuda")
x.index_add(0, torch.tensor([-1], device="cuda"), x[:1]).tolist()
"""
    done = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True)
    assert "device-side assert" in done.stderr
    assert "phi: an index is out of range" in done.stdout + done.stderr


@pytest.mark.slice(1)
@pytest.mark.parametrize("include_self", [False, True])
@pytest.mark.parametrize("updates_shape", [(2, 4), (2, 1), ()])
@pytest.mark.parametrize("reduce", ["assign", "add", "mean", "max"])
def test_two_derivatives(reduce, updates_shape, include_self, place, torch, bridge):
    index = torch.tensor([[2, 0, 2, -1]], device=place)

    def function(x, updates):
        y = bridge.call("put_along_axis", x, index, updates, 1, reduce, include_self)
        return bridge.call("index_select", y, index[0], -1).square()

    arrays = random(2, 3, dtype="float64"), random(*updates_shape, dtype="float64", seed=1)
    leaves = [torch.tensor(array, device=place, requires_grad=True) for array in arrays]
    assert torch.autograd.gradcheck(function, leaves)
    assert torch.autograd.gradgradcheck(function, leaves)


def test_one_compiled_graph_serves_any_size(torch, bridge):
    from torch._dynamo.testing import CompileCounterWithBackend

    def function(x, index):
        taken = bridge.call("take_along_axis", x, index[None], -1)
        return bridge.call("index_add", x, index, taken, 1).gather(1, index.expand(len(x), -1))

    counter = CompileCounterWithBackend("aot_eager")
    compiled = torch.compile(function, backend=counter, fullgraph=True, dynamic=True)
    bridge.enable()
    for length in (5, 11):
        x = torch.tensor(random(2, length, dtype="float64"), requires_grad=True)
        index = torch.arange(length + 3) % 4
        pairs = [
            (y, *torch.autograd.grad(y.sum(), x))
            for f in (compiled, function)
            for y in [f(x, index)]
        ]
        torch.testing.assert_close(*pairs)
    assert counter.frame_count == 1
