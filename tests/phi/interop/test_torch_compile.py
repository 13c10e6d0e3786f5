"""`enable()` under torch.compile and torch.export."""

import pytest

from tests.helpers import python

DECOMPOSING = "aot_eager_decomp_partition"  # Inductor's tracing, without its slow C++


@pytest.fixture
def image(torch, place):
    def image(*shape):
        return torch.randn(
            shape or (1, 2, 8, 8), dtype=torch.float64, device=place
        ).requires_grad_()

    return image


def shrink(x):
    import torch

    return torch.nn.functional.avg_pool2d(x, 2)


def with_gradient(torch, function, x):
    y = function(x)
    return y, *torch.autograd.grad(y.square().sum(), x)


def test_a_function_may_branch_on_data_and_call_backward(image, torch, bridge):
    def step(x):
        y = x
        for _ in range(2):
            y = bridge.call("pool2d", shrink(y), 1, pooling_type="avg")
            y = 2 * y if y.sum() > 0 else y
        y.square().sum().backward()
        return y

    ours = image()
    stock = ours.detach().requires_grad_()
    expected = step(stock), stock.grad
    bridge.enable()
    torch.testing.assert_close(
        (torch.compile(step, backend=DECOMPOSING)(ours), ours.grad), expected
    )
    assert bridge.report() == ({"avg_pool2d": 2, "avg_pool2d_backward": 2}, {})


def test_a_compiled_function_follows_the_switch(image, torch, bridge):
    from torch._dynamo.testing import CompileCounterWithBackend

    counter, x = CompileCounterWithBackend(DECOMPOSING), image()
    compiled = torch.compile(
        lambda x: torch.nn.functional.pad(x, [1] * 4, "reflect"), backend=counter
    )
    counts = []
    for switch in (bridge.disable, bridge.enable, bridge.disable, bridge.enable):
        switch()
        compiled(x)
        counts.append(bridge.report().served.total())
    assert (counts, counter.frame_count) == ([0, 1, 1, 2], 2)


@pytest.mark.by_turns
@pytest.mark.usefixtures("torch")
def test_inductors_cache_keeps_served_and_stock_graphs_apart(place, tmp_path):
    """The stock graph is compiled before phi is imported. Both are later found on disk."""
    code = f"""
import torch
from torch._dynamo.utils import counters
model = torch.compile(torch.nn.AvgPool3d(2))
x = torch.ones(1, 1, 4, 4, 4, device="{place}")
model(x)
import phi.interop.torch as bridge
for switch in (bridge.enable, bridge.disable, torch.compiler.reset, bridge.enable):
    switch()
    model(x)
    print(bridge.report().served.total(), counters["aot_autograd"]["autograd_cache_hit"], end=";")
"""
    assert python(code, TORCHINDUCTOR_CACHE_DIR=str(tmp_path)) == "1 0;1 1;1 2;2 3;"


def test_one_graph_serves_many_sizes(image, torch, bridge):
    from torch._dynamo.testing import CompileCounterWithBackend

    functional = torch.nn.functional

    def function(x):
        y = functional.interpolate(shrink(x), scale_factor=2, mode="bilinear")
        y = functional.interpolate(y, [2 * size for size in x.shape[2:]], mode="bilinear")
        # On CUDA, PyTorch 2.11's own deterministic "replicate" breaks the graph.
        y = functional.pad(y, [1] * 4, "reflect" if x.is_cuda else "replicate")
        return functional.grid_sample(y, x.movedim(1, -1).tanh(), align_corners=True)

    counter = CompileCounterWithBackend(DECOMPOSING)
    compiled = torch.compile(function, backend=counter, fullgraph=True, dynamic=True)
    for x in (image(3, 2, 8, 12), image(4, 2, 12, 16)):
        stock = with_gradient(torch, function, x)
        with bridge.enabled():
            torch.use_deterministic_algorithms(True)
            torch.testing.assert_close(with_gradient(torch, compiled, x), stock)
            torch.use_deterministic_algorithms(False)
    assert (counter.frame_count, bridge.report().served.total()) == (1, 20)


def test_what_is_passed_on_is_reported(place, torch, bridge):
    bridge.enable()
    pool = torch.compile(lambda x: torch.nn.functional.avg_pool2d(x, 2), backend=DECOMPOSING)
    assert pool(torch.zeros(0, 1, 4, 4, device=place)).shape == (0, 1, 2, 2)
    assert bridge.report() == ({}, {"avg_pool2d: an empty tensor": 1})


def test_a_result_lies_as_the_graph_expects(place, torch, bridge):
    """PyTorch's rule for shapes and its kernel need not agree on the memory order."""
    from torch._subclasses import FakeTensorMode

    bridge.enable()
    x = torch.zeros(2, 4, 4, 4, 3, dtype=torch.float64, device=place).movedim(-1, 1)
    for twin, arguments in (
        (torch.ops.phi_served.replication_pad3d, ([1] * 6,)),
        (torch.ops.phi_served.reflection_pad3d, ([1] * 6,)),
    ):
        with FakeTensorMode() as fakes:
            expected = twin(fakes.from_tensor(x), *arguments).stride()
        assert twin(x, *arguments).stride() == expected


def test_a_batch_may_depend_on_the_data(image, torch, bridge):
    def function(x):
        chosen = x[x[:, 0, 0, 0] > x[:, 0, 0, 0].min()]
        return torch.nn.functional.interpolate(chosen, scale_factor=2).sum() + x.take(cells).sum()

    x = image(3, 2, 4, 4)
    cells = torch.tensor([1, 1], device=x.device)
    stock = with_gradient(torch, function, x)
    bridge.enable()
    compiled = torch.compile(function, backend=DECOMPOSING, fullgraph=True)
    torch.testing.assert_close(with_gradient(torch, compiled, x), stock)
    assert {"upsample_nearest2d_backward", "put_"} <= set(bridge.report().served)
    assert not bridge.report().passed_on


def operators_of(program):
    return {str(node.target) for node in program.graph.nodes if node.op == "call_function"}


@pytest.mark.parametrize("strict", [False, True])
def test_an_exported_model_has_only_pytorchs_operators(strict, image, torch, bridge):
    class Model(torch.nn.Module):
        def forward(self, x):
            functional = torch.nn.functional
            y = functional.grid_sample(shrink(x), x.movedim(1, -1), align_corners=True)
            y = functional.interpolate(y, scale_factor=2, mode="bilinear")
            return functional.adaptive_avg_pool2d(y, 1), functional.max_pool1d(y[0], 2)

    x = image().detach()
    stock = Model()(x)
    lowered = operators_of(torch.export.export(Model(), (x,), strict=strict).run_decompositions())
    bridge.enable()
    torch.use_deterministic_algorithms(True)
    program = torch.export.export(Model(), (x,), strict=strict)
    assert "phi" not in program.graph_module.code
    assert operators_of(program.run_decompositions()) == lowered
    torch.testing.assert_close(program.module()(x), stock)
    assert bridge.report().served.total() == 5
