"""Padding through the bridges: `enable()`, `call` on tensors, and Dask."""

import numpy as np
import pytest

import phi
from phi.plans.pad import MODES
from tests.helpers import random
from tests.phi.interop.torch_calls import memory_order, results_of

SERVED = ["reflect", "replicate"]


@pytest.mark.slice(1)
@pytest.mark.parametrize("layout", ["row-major", "channels-last", "unbatched", "sliced"])
@pytest.mark.parametrize("rank", [1, 2, 3])
@pytest.mark.parametrize("mode", SERVED)
def test_enable_matches_pytorch(mode, rank, layout, place, torch, bridge):
    x = torch.tensor(random(2, 3, *[5, 6, 9][-rank:], dtype="float64"), device=place)
    x = {
        "channels-last": x.movedim(1, -1).contiguous().movedim(-1, 1),
        "unbatched": x[0],
        "sliced": x[..., ::2],
    }.get(layout, x)

    def function(x):
        return torch.nn.functional.pad(x, [3, 1, -1, 4, 2, 0][: 2 * rank], mode)

    stock = results_of(torch, function, x)
    bridge.enable()
    torch.use_deterministic_algorithms(True)
    ours = results_of(torch, function, x)
    torch.testing.assert_close(ours, stock, rtol=0, atol=0)
    assert memory_order(ours[0]) == memory_order(stock[0])
    assert (bridge.report().served.total(), bridge.report().passed_on) == (2, {})


@pytest.mark.slice(1)
@pytest.mark.parametrize("rank", [1, 2, 3])
@pytest.mark.parametrize("mode", SERVED)
def test_convolutions_train_to_the_same_bits(mode, rank, place, torch, bridge, monkeypatch):
    monkeypatch.setenv("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    convolution = getattr(torch.nn, f"Conv{rank}d")

    def train():
        torch.manual_seed(0)
        first, second = (convolution(4, 4, 5, padding=2, padding_mode=mode) for _ in range(2))
        model = torch.nn.Sequential(first, torch.nn.Tanh(), second).to(place)
        x = torch.randn(2, 4, *[9] * rank, device=place)
        optimizer, losses = torch.optim.SGD(model.parameters(), 0.2), []
        for _ in range(10):
            optimizer.zero_grad()
            (loss := (model(x) - x).square().mean()).backward()
            optimizer.step()
            losses.append(loss.item())
        return losses

    stock = train()
    bridge.enable()
    torch.use_deterministic_algorithms(True)
    losses = train()
    assert losses == train() == pytest.approx(stock, rel=1e-2)
    assert losses[-1] < losses[0]
    assert sorted(bridge.report().served.values()) == [20, 40]


def test_errors_stay_pytorchs(place, torch, bridge):
    x = torch.zeros(1, 1, 4, 4, device=place)
    for arguments in (
        (x, (4, 0, 0, 0), "reflect"),
        (x, (-2, -2, -2, -2), "replicate"),
        (x, (1, 1), "replicate"),
        (x[0, 0], (1, 1, 1, 1), "reflect"),
    ):
        with pytest.raises(RuntimeError) as stock:
            torch.nn.functional.pad(*arguments)
        with bridge.enabled(), pytest.raises(stock.type) as ours:
            torch.nn.functional.pad(*arguments)
        assert str(ours.value) == str(stock.value)


@pytest.mark.parametrize("mode", MODES)
def test_two_derivatives(mode, place, torch, bridge):
    def function(x):
        return bridge.call("pad", x, [4, -1], mode, 2.5).square()

    x = torch.tensor(random(1, 1, 3, dtype="float64"), device=place, requires_grad=True)
    assert torch.autograd.gradcheck(function, x)
    assert torch.autograd.gradgradcheck(function, x)


def test_one_compiled_graph_pads_any_size_to_a_multiple(torch, bridge):
    from torch._dynamo.testing import CompileCounterWithBackend

    def function(x):
        return bridge.call("pad", x, (0, -x.shape[-1] % 8), "replicate").square()

    counter = CompileCounterWithBackend("aot_eager")
    compiled = torch.compile(function, backend=counter, fullgraph=True, dynamic=True)
    for length in (5, 11, 30):
        x = torch.tensor(random(1, 1, length, dtype="float64"))
        torch.testing.assert_close(results_of(torch, compiled, x), results_of(torch, function, x))
    assert counter.frame_count == 1


def test_the_two_zeros_are_two_values(torch, bridge):
    x = torch.ones(1, 1, 1, dtype=torch.float64)
    signs = [bridge.call("pad", x, 1, value=zero).signbit().sum() for zero in (0.0, -0.0)]
    assert signs == [0, 2]


@pytest.mark.parametrize("mode", MODES)
def test_dask_chunks(mode, need):
    need("dask")
    import dask.array as da

    from phi.interop.dask import call

    x, attributes = random(2, 1, 12, 17), {"paddings": [3, -2, 4, 5], "mode": mode, "value": 7}
    y = call("pad", da.from_array(x, (1, 1, 5, 4)), **attributes)
    np.testing.assert_array_equal(y, phi.pad(x, **attributes), strict=True)
    assert (y.numblocks[2:] == (1, 1)) == (mode == "circular")
    dx = call("pad_grad", x.shape, y, **attributes)
    np.testing.assert_allclose(dx, phi.pad_grad(x, y.compute(), **attributes), rtol=1e-6)
