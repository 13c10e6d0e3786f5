"""Sampling through the bridges: `call` on tensors, and Dask."""

import re

import numpy as np
import pytest

import phi
from phi.plans.sampling import PADDING_MODES, TAPS
from tests.helpers import ROOT, python, random

LEVELS = {"spatial_shapes": [(2, 3), (1, 2)]}
BOXES = np.array([[0, 0.3, 0.4, 3.1, 2.2], [0, -1, 1, 2, 5]])
# Each op's inputs, of which those that are shapes are drawn; and its attributes.
CALLS = {
    "grid_sample": ([(1, 2, 3, 4), (1, 2, 2, 2)], {}),
    "roi_align": ([(1, 2, 3, 4), BOXES], {"output_size": 2}),
    "deformable_attention": ([(1, 8, 2, 2), (1, 2, 2, 2, 1, 2), (1, 2, 2, 2, 1)], LEVELS),
}


def tensors(torch, inputs, place, dtype="float64"):
    arrays = [
        0.4 * random(*a, dtype=dtype, seed=n) + 0.3 if type(a) is tuple else a
        for n, a in enumerate(inputs)
    ]
    pairs = zip(arrays, inputs, strict=True)
    return [torch.tensor(a.astype(dtype), device=place, requires_grad=a is not g) for a, g in pairs]


@pytest.mark.slice(1)
@pytest.mark.parametrize("padding_mode", PADDING_MODES)
@pytest.mark.parametrize(("mode", "rank"), [*((mode, 2) for mode in TAPS), ("bilinear", 3)])
def test_grid_sample_has_two_derivatives(mode, rank, padding_mode, place, torch, bridge):
    def function(x, grid):
        return bridge.call("grid_sample", x, 2 * grid, mode, padding_mode).square()

    leaves = tensors(torch, [(1, 2, *[3] * rank), (1, *[2] * rank, rank)], place)
    assert torch.autograd.gradcheck(function, leaves)
    assert torch.autograd.gradgradcheck(function, leaves)


@pytest.mark.slice(1)
@pytest.mark.parametrize("op", CALLS)
def test_autograd_compiled_or_not(op, place, torch, bridge):
    from torch._dynamo.testing import CompileCounterWithBackend

    inputs, attributes = CALLS[op]

    def function(*leaves):
        return bridge.call(op, *leaves, **attributes).square()

    def results(way, leaves):
        y = way(*leaves)
        return y, *torch.autograd.grad(y.sum(), [leaf for leaf in leaves if leaf.requires_grad])

    leaves = tensors(torch, inputs, place)
    assert torch.autograd.gradcheck(function, leaves)
    counter = CompileCounterWithBackend("aot_eager")
    compiled = torch.compile(function, backend=counter, fullgraph=True, dynamic=True)
    for times in (11, 13):  # boxes may name any of the samples
        larger = [
            leaf.detach().repeat_interleave(times, 0).requires_grad_(leaf.requires_grad)
            for leaf in leaves
        ]
        torch.testing.assert_close(results(compiled, larger), results(function, larger))
    assert counter.frame_count == 1


@pytest.mark.slice(1)
@pytest.mark.parametrize("halved", [0, 1])
@pytest.mark.parametrize("op", CALLS)
def test_autocast_takes_half_data_or_half_coordinates(op, halved, place, torch, bridge):
    inputs, attributes = CALLS[op]
    leaves = tensors(torch, inputs, place, "float32")
    mixed = [leaf.bfloat16() if number == halved else leaf for number, leaf in enumerate(leaves)]
    with torch.autocast(place, torch.bfloat16):
        y = bridge.call(op, *mixed, **attributes)
    exact = bridge.call(op, *(tensor.float() for tensor in mixed), **attributes)
    torch.testing.assert_close(y, exact.to(mixed[0].dtype))
    torch.testing.assert_close(
        *(torch.autograd.grad(each.sum(), leaves[0])[0] for each in (y, exact)),
        rtol=0.01,
        atol=1e-3,
    )


def test_dask_chunks(need):
    need("dask")
    import dask.array as da

    from phi.interop.dask import call

    x, grid = random(4, 3, 7, 9), random(4, 5, 6, 2)
    y = call("grid_sample", da.from_array(x, (1, 2, 4, 4)), da.from_array(grid, 2))
    np.testing.assert_array_equal(y, phi.grid_sample(x, grid), strict=True)
    for found, right in zip(
        call("grid_sample_grad", da.from_array(x, 2), da.from_array(grid, 2), y),
        phi.grid_sample_grad(x, grid, y.compute()),
        strict=True,
    ):
        np.testing.assert_array_equal(found, right, strict=True)


@pytest.mark.by_turns
def test_the_example_registers_two_images_to_the_same_bits(device, need):
    need("skimage")
    example = str(ROOT / "examples/register_images.py")
    printed = python(f"""
import runpy, sys
sys.argv[1:] = ["--device={device}", "--steps=30"]
runpy.run_path({example!r}, run_name="__main__")
""")
    first, second = (line.partition(":")[2] for line in printed.splitlines())
    assert first == second
    before, after = map(float, re.findall(r"\d\.\d+", first)[:2])
    assert after < before / 3


@pytest.mark.parametrize("wanted", [[0], [1], [0, 1]])
def test_enable_makes_the_gradients_that_are_wanted(wanted, place, torch, bridge):
    """With these settings, PyTorch would take cuDNN's kernel, whose races it does not report."""
    inputs = [torch.tensor(random(*shape), device=place) for shape in ((2, 3, 5, 6), (2, 4, 3, 2))]
    leaves = [inputs[number].requires_grad_() for number in wanted]

    def gradients():
        y = torch.nn.functional.grid_sample(*inputs, align_corners=True)
        return torch.autograd.grad(y.square().sum(), leaves)

    stock = gradients()
    bridge.enable()
    torch.use_deterministic_algorithms(True)
    torch.testing.assert_close(gradients(), stock, atol=1e-4, rtol=1e-5)
    assert bridge.report() == ({"grid_sampler_2d": 1, "grid_sampler_2d_backward": 1}, {})


def test_enable_serves_each_samples_own_gradient(place, torch, bridge):
    def total(x, grid):
        return torch.nn.functional.grid_sample(x, grid, align_corners=True).square().sum()

    inputs = [torch.tensor(random(2, 1, *sizes), device=place) for sizes in ((3, 5, 6), (4, 3, 2))]
    each = torch.func.vmap(torch.func.grad(total, (0, 1)))
    stock = each(*inputs)
    bridge.enable()
    torch.testing.assert_close(each(*inputs), stock, atol=1e-4, rtol=1e-5)
    assert (bridge.report().served.total(), bridge.report().passed_on) == (2, {})


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize("count", [0, 3])
def test_enable_serves_torchvision(count, compiled, need, place, torch, bridge):
    align = need("torchvision").ops.RoIAlign((3, 2), 0.5, 2)
    x = torch.tensor(random(2, 3, 9, 8), device=place, requires_grad=True)
    boxes = [
        torch.tensor([[1.0, 2, 11, 9], [-3, 4, 5, 30], [2, 2, 2, 2]], device=place)[:count]
    ] * 2

    def results(function):
        return (y := function(x, boxes)), *torch.autograd.grad(y.square().sum(), x)

    stock = results(align)
    bridge.enable()
    torch.use_deterministic_algorithms(True)
    function = torch.compile(align, backend="aot_eager", fullgraph=True) if compiled else align
    torch.testing.assert_close(results(function), stock, check_stride=True)
    assert bridge.report() == ({"roi_align": 1, "_roi_align_backward": 1}, {})


def test_torchvision_may_be_imported_after_enable(need, place):
    need("torchvision")
    code = f"""
import sys, torch, phi.interop.torch as bridge
bridge.enable()
assert not {{"torchvision", "torch._dynamo"}} & set(sys.modules)
torch.use_deterministic_algorithms(True)
from torchvision.ops import roi_align
for _ in range(2):
    roi_align(torch.ones(1, 3, 4, 4, device="{place}"), torch.zeros(1, 5, device="{place}"), 2)
    bridge.disable()
print(dict(bridge.report().served))
"""
    assert python(code) == "{'roi_align': 1}"
