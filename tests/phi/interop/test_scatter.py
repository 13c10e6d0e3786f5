"""Scatters through the PyTorch bridge: `enable()`, and `call` on tensors."""

import subprocess
import sys

import pytest

from tests.helpers import ROOT, random

# PyTorch's names of the operators that are served, and of those whose gradients are.
SERVED = ["scatter_add", "index_add", "index_put", "put", "bincount"]
SERVED += [f"scatter_reduce.{name}" for name in ("sum", "prod", "mean", "amax", "amin")]
SERVED += [f"index_reduce.{name}" for name in ("prod", "mean", "amax", "amin")]
GATHERS = ["gather", "index_select", "take", "take_along_dim", "__getitem__"]
HARMLESS = ("an empty tensor", "bins or weights of another dtype or shape, or none")


@pytest.fixture
def op_infos(torch, need):
    need("expecttest")
    from torch.testing._internal.common_methods_invocations import op_db

    return {info.full_name: info for info in op_db}


def outcomes(torch, info, sample, widen):
    """The result of each form of the operator, and the gradients of the first."""

    def leaf(value):
        if not (torch.is_tensor(value) and value.is_floating_point()):
            return value
        return (value.double() if widen else value).detach().requires_grad_()

    x, *others = map(leaf, (sample.input, *sample.args))
    found = [y := info.op(x, *others, **{name: leaf(v) for name, v in sample.kwargs.items()})]
    if info.inplace_variant:
        found.append(changed := x.detach().clone())
        with torch.no_grad():
            assert info.inplace_variant(changed, *others, **sample.kwargs) is changed
    if info.supports_autograd and y.requires_grad:
        leaves = [value for value in (x, *others) if torch.is_tensor(value) and value.requires_grad]
        dy = torch.arange(y.numel(), device=y.device).remainder(7).to(y.dtype).view(y.shape)
        found += torch.autograd.grad(y, leaves, dy, materialize_grads=True)
    return found


@pytest.mark.slice(4)
@pytest.mark.filterwarnings("ignore:index_reduce")
@pytest.mark.parametrize("dtype", ["float32", "float64", "bfloat16", "float16", "int64", "uint8"])
@pytest.mark.parametrize("name", SERVED + GATHERS)
def test_pytorchs_own_samples(name, dtype, place, op_infos, torch, bridge):
    """Stock PyTorch is the judge, in float64, since its own sums of halves round at every step."""
    info, dtype = op_infos[name], getattr(torch, dtype)
    if name == "bincount":  # whose samples give the dtype to the bins
        dtype = dtype if dtype == torch.uint8 else torch.int64
    samples = list(info.reference_inputs(place, dtype))
    rounding = 4 * torch.finfo(dtype).eps if dtype.is_floating_point else 1e-6
    for sample in samples:
        if any(flag is False for flag in (sample.kwargs.get("accumulate"), *sample.args)):
            continue  # which is not served, and with duplicates may give anything
        stock = outcomes(torch, info, sample, widen=True)
        formats = outcomes(torch, info, sample, widen=False)
        with bridge.enabled():
            ours = outcomes(torch, info, sample, widen=False)
        assert (ours[0].dtype, ours[0].stride()) == (formats[0].dtype, formats[0].stride())
        for found, right in zip(ours, stock, strict=True):
            scale = right.abs().max().item() if right.numel() else 0
            bounds = (
                {"rtol": rounding, "atol": rounding * scale} if right.is_floating_point() else {}
            )
            torch.testing.assert_close(found, right.to(found.dtype), **bounds, equal_nan=True)
    assert bool(bridge.report().served) == (dtype.is_floating_point or name in SERVED)
    reasons = {reason.partition(": ")[2] for reason in bridge.report().passed_on}
    is_integer_mean = name.endswith("mean") and not dtype.is_floating_point
    assert reasons <= {*HARMLESS, *[f"dtype {str(dtype)[6:]}"] * is_integer_mean}


@pytest.mark.filterwarnings("ignore:index_reduce")
def test_pytorchs_own_errors(op_infos, torch, bridge):
    infos = [op_infos[name] for name in SERVED if op_infos[name].error_inputs_func]
    errors = [(info, error) for info in infos for error in info.error_inputs("cpu")]
    bridge.enable()
    for info, error in errors:
        sample = error.sample_input
        with pytest.raises(error.error_type, match=error.error_regex):
            info.op(sample.input, *sample.args, **sample.kwargs)
    assert errors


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


@pytest.mark.slice(3)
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


@pytest.mark.slice(1)
@pytest.mark.parametrize("aggregation", ["mean", "max", "attention"])
def test_a_graph_network_trains_to_the_same_bits(aggregation, place, torch, bridge, monkeypatch):
    from benchmarks.graphs import GraphNetwork, power_law_edges, training_step

    monkeypatch.setenv("CUBLAS_WORKSPACE_CONFIG", ":4096:8")

    def gradients():
        torch.manual_seed(0)
        network = GraphNetwork(aggregation, power_law_edges(500, 20_000).to(place), 16).to(place)
        training_step(network, torch.randn(500, 16).to(place), autocast=False)
        return torch.cat([parameter.grad.flatten() for parameter in network.parameters()])

    stock = gradients()
    bridge.enable()
    torch.use_deterministic_algorithms(True)
    ours = gradients()
    assert torch.equal(ours, gradients())
    torch.testing.assert_close(ours, stock, rtol=1e-3, atol=1e-4 * stock.abs().max().item())
    assert bridge.report().served
    assert not bridge.report().passed_on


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


@pytest.mark.slice(3)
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
