"""`enable()` against stock PyTorch."""

import numpy as np
import pytest

from phi.plans.resize import RESIZE_OPS
from phi.registry import register_kernel
from phi.resolve import as_tuple
from tests.helpers import ROOT, python
from tests.phi.interop.torch_calls import KINDS, memory_order, results_of, seeded_call


def compare(torch, bridge, kind, seed, place):
    function, x = seeded_call(torch, kind, seed, place)
    stock = results_of(torch, function, x, exact_transpose="nearest" in kind)
    if kind == "avg_pool":  # with padding, PyTorch 2.11's channels-last CUDA gradient is wrong
        stock = (*stock[:-1], results_of(torch, function, x.contiguous())[-1])
    bridge.report().served.clear()
    with bridge.enabled():
        torch.use_deterministic_algorithms(True)
        ours = results_of(torch, function, x)
        torch.use_deterministic_algorithms(False)
    torch.testing.assert_close(ours, stock, rtol=0, atol=1e-9, msg=lambda m: f"seed {seed}: {m}")
    assert list(map(memory_order, ours[:-1])) == list(map(memory_order, stock[:-1])), seed
    assert not bridge.report().passed_on
    assert {"backward" in name for name in bridge.report().served} == {False, True}


@pytest.mark.slice(2)
@pytest.mark.parametrize("kind", KINDS)
def test_seeded_calls_match(kind, seed, place, torch, bridge):
    compare(torch, bridge, kind, seed, place)


def by_matrices(plan, dtype):
    """A resizing kernel that compiles nothing, so that hundreds of plans can be tried."""

    def run(*arrays):
        x = arrays[-2]
        for axis, taps in enumerate(plan.taps(), start=2):
            matrix = np.zeros((taps.count, taps.size + taps.length))
            columns = taps.firsts[:, None] + np.arange(taps.length)
            np.put_along_axis(matrix, columns, taps.weights, 1)
            x = np.moveaxis(np.tensordot(x, matrix[:, : taps.size], (axis, 1)), -1, axis)
        arrays[-1][...] = x

    return run


@pytest.mark.slice(3)
@pytest.mark.usefixtures("scope")
@pytest.mark.parametrize("kind", ["nearest", "nearest-exact", "linear", "bicubic", "antialias"])
@pytest.mark.parametrize("third", range(3))
def test_coordinates_are_pytorchs_own(kind, third, torch, bridge):
    register_kernel(RESIZE_OPS, "cpu", ["float32", "float64"], override=True)(by_matrices)
    for seed in range(50 * third, 50 * third + 50):
        compare(torch, bridge, kind, seed, "cpu")


def test_lanczos(torch, bridge):
    if not hasattr(torch.ops.aten, "_upsample_lanczos2d_aa"):
        pytest.skip("this PyTorch has no Lanczos filter")

    def function(x):
        return torch.nn.functional.interpolate(x, (5, 31), mode="lanczos", antialias=True)

    x = torch.randn(1, 2, 13, 9, dtype=torch.float64)
    with bridge.enabled():
        ours = results_of(torch, function, x)
    torch.testing.assert_close(ours, results_of(torch, function, x))
    assert len(bridge.report().served) == 2


def network(torch):
    nn = torch.nn
    layers = nn.MaxPool2d(2), nn.Upsample(scale_factor=2, mode="bilinear"), nn.AvgPool2d(2)
    return nn.Sequential(*layers)


def test_second_derivatives_and_checkpointing(place, torch, bridge):
    from torch.utils.checkpoint import checkpoint

    x = torch.randn(1, 1, 4, 4, dtype=torch.float64, device=place, requires_grad=True)
    bridge.enable()
    assert torch.autograd.gradcheck(network(torch), x)
    assert torch.autograd.gradgradcheck(network(torch), x)
    (plain,) = torch.autograd.grad(network(torch)(x).square().sum(), x)
    again = checkpoint(network(torch), x, use_reentrant=False)
    assert torch.equal(torch.autograd.grad(again.square().sum(), x)[0], plain)
    assert len(bridge.report().served) == 6


@pytest.mark.parametrize("inference", [False, True])
def test_shortcuts_are_led_back(inference, place, torch, bridge):
    functional, x = torch.nn.functional, torch.randn(1, 1, 4, 4, dtype=torch.float64, device=place)
    calls = (
        (lambda: functional.max_pool1d(x[0].mT, 2)),
        (lambda: functional.adaptive_avg_pool2d(x, 1)),
    )
    stock = [call() for call in calls]
    bridge.enable()
    with torch.inference_mode(inference):
        x = x.clone()
        torch.testing.assert_close([call() for call in calls], stock, check_stride=True)
    assert set(bridge.report().served) == {"max_pool2d_with_indices", "_adaptive_avg_pool2d"}


def test_what_phi_cannot_serve_goes_to_pytorch(torch, bridge):
    class Special(torch.Tensor):
        pass

    pool, x = torch.nn.functional.max_pool2d, torch.arange(16.0).view(1, 1, 4, 4)
    bridge.enable()
    assert type(pool(x.as_subclass(Special), 2)) is Special
    assert pool(x.long(), 2).flatten().tolist() == [5, 7, 13, 15]
    assert pool(x.to("meta"), 2).shape == (1, 1, 2, 2)
    assert pool(x[:0], 2).shape == (0, 1, 2, 2)
    reasons = {reason.partition(": ")[2] for reason in bridge.report().passed_on}
    assert reasons == {
        "the tensor subclass Special",
        "dtype int64",
        "device meta",
        "an empty tensor",
    }
    assert not bridge.report().served


def test_errors_stay_pytorchs(torch, bridge):
    functional, x = torch.nn.functional, torch.zeros(1, 1, 4, 4)
    for call in (
        lambda: functional.max_pool2d(x, 2, padding=2),
        lambda: functional.max_pool2d(x, 5),
        lambda: functional.max_pool1d(x[0], 5),
        lambda: functional.avg_pool2d(x, 2, 2, (1, 0, 1, 0)),
        lambda: functional.max_pool2d(x[0, 0], 2),
        lambda: functional.max_pool2d(x, (2, 2, 2)),
        lambda: functional.avg_pool2d(x, 2, divisor_override=0),
        lambda: functional.avg_pool3d(x[None], 2, padding=1),
        lambda: functional.adaptive_avg_pool2d(x, -1),
        lambda: functional.adaptive_avg_pool2d(x[0, 0], 2),
        lambda: functional.interpolate(x, 0),
        lambda: functional.max_unpool2d(x, torch.full(x.shape, 64), 2),
    ):
        with pytest.raises((RuntimeError, ValueError, IndexError)) as stock:
            call()
        with bridge.enabled(), pytest.raises(stock.type) as ours:
            call()
        assert str(ours.value) == str(stock.value)


def test_disable_restores_everything(torch, bridge):
    from torch._decomp import decompositions

    def state():
        names = "max_pool1d", "adaptive_avg_pool2d", "upsample_bilinear2d", "avg_pool3d_backward"
        return dict(vars(decompositions)), [torch._C._dispatch_dump(f"aten::{n}") for n in names]

    before, x = state(), torch.randn(1, 1, 4, 4, dtype=torch.float64)
    bridge.enable()
    bridge.enable()
    with bridge.enabled():
        assert state() != before
    network(torch)(x)
    bridge.disable()
    bridge.disable()
    network(torch)(x)
    assert state() == before
    assert bridge.report().served.total() == 3


def train(mode, place, steps):
    code = f"""
import runpy, sys
sys.argv[1:] = ["{mode}", "--device={place}", "--steps={steps}"]
try:
    runpy.run_path({str(ROOT / "examples/train_segmentation.py")!r}, run_name="__main__")
except RuntimeError as error:
    print(error)
"""
    return python(code)


@pytest.mark.by_turns
@pytest.mark.usefixtures("torch")
def test_the_example_repeats_and_learns(place, need):
    need("skimage")
    first, second = (train("phi", place, 25) for _ in range(2))
    assert first == second
    _, start, _, end = first.splitlines()[0].split()
    assert float(end) < 0.7 * float(start)


@pytest.mark.usefixtures("torch")
def test_stock_pytorch_does_not_repeat_on_a_gpu(need):
    need("cuda"), need("skimage")
    assert train("stock", "cuda", 25) != train("stock", "cuda", 25)
    assert "does not have a deterministic implementation" in train("deterministic", "cuda", 1)


@pytest.mark.slice(2)
@pytest.mark.parametrize("kind", KINDS)
def test_the_out_forms(kind, seed, place, torch, bridge):
    """Each served call on the way is made again, into empty tensors and into fitting ones."""
    from torch.utils._python_dispatch import TorchDispatchMode

    from phi.interop.torch.overrides import out_forms

    calls = []

    class Recorder(TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, args=(), options=None):
            before = bridge.report().served.total()
            results = operator(*args, **options or {})
            if bridge.report().served.total() > before:
                calls.append((operator, args, as_tuple(results)))
            return results

    bridge.enable()
    torch.use_deterministic_algorithms(True)
    with Recorder():
        results_of(torch, *seeded_call(torch, kind, seed, place))
    assert len(calls) >= 2
    for operator, args, results in calls:
        ((form, names),) = out_forms(operator)
        for outs in ([r.new_empty(0) for r in results], [*map(torch.empty_like, results)]):
            bridge.report().served.clear()
            with torch.no_grad():
                form(*args, **dict(zip(names, outs, strict=True)))
            torch.testing.assert_close(tuple(outs), results, rtol=0, atol=0)
            assert bridge.report() == ({operator.__name__.partition(".")[0]: 1}, {})


def test_an_out_that_does_not_fit_is_left_to_pytorch(torch, bridge):
    x = torch.ones(1, 1, 4, 4, dtype=torch.float64)
    bridge.enable()
    with pytest.raises(RuntimeError, match="Expected out tensor to have dtype"):
        torch.nn.functional.avg_pool2d(x, 2, out=torch.empty(1, 1, 2, 2))
    with pytest.warns(UserWarning, match="was resized"):
        assert torch.nn.functional.avg_pool2d(x, 2, out=x.new_empty(3)).sum() == 4
    assert bridge.report() == ({}, {"avg_pool2d: an out= of another shape, dtype or device": 2})


def test_the_gradient_of_nothing_is_not_refused(place, torch, bridge):
    functional = torch.nn.functional
    x = torch.ones(2, 2, 4, 4, dtype=torch.float64, device=place, requires_grad=True)
    bridge.enable()
    torch.use_deterministic_algorithms(True)
    for y in (
        functional.interpolate(x[:0], 7, mode="bicubic"),
        functional.adaptive_max_pool2d(x[:0], 3),
        functional.grid_sample(x, x.new_zeros(2, 0, 3, 2), align_corners=True),
        functional.grid_sample(x[:0].detach(), x[:0].movedim(1, -1), align_corners=True),
    ):
        assert torch.equal(torch.autograd.grad(y.sum(), x)[0], 0 * x)
    assert not any("backward" in reason for reason in bridge.report().passed_on)


def test_a_mean_over_more_pixels_than_float16_counts_is_nan(place, torch, bridge):
    """The gradient is then zero, as in stock PyTorch. A finite loss would hide that."""
    bridge.enable()
    x = torch.zeros(2, 2, 200, 200, dtype=torch.float16, device=place)
    one, two = (torch.nn.functional.cross_entropy(x[:n], x[:n, 0].long()).item() for n in (1, 2))
    assert (one, np.isnan(two)) == (pytest.approx(np.log(2), rel=1e-3), True)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("smoothing", [0, 0.2])
@pytest.mark.parametrize("reduction", ["mean", "sum"])
def test_cross_entropy(reduction, smoothing, weighted, place, torch, bridge):
    weight = torch.tensor([0.5, 0, 3], dtype=torch.float64, device=place) if weighted else None
    options = {"ignore_index": 255, "reduction": reduction, "label_smoothing": smoothing}
    for sizes in ([7], [5, 6], [3, 4, 5]):
        x = torch.randn(2, 3, *sizes, dtype=torch.float64, device=place)
        drawn = torch.randint(4, (2, *sizes), device=place)
        for labels in (drawn.where(drawn < 3, 255), 0 * drawn + 255):

            def loss(x, labels=labels):
                return torch.nn.functional.cross_entropy(x, labels, weight, **options).expand(2)

            stock = results_of(torch, loss, x)
            with bridge.enabled():
                torch.use_deterministic_algorithms(True)
                ours = results_of(torch, loss, x)
                torch.use_deterministic_algorithms(False)
            torch.testing.assert_close(ours, stock, equal_nan=True)
    assert bridge.report() == ({"nll_loss2d_forward": 6}, {})
