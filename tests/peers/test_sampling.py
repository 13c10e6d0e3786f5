"""Sampling against PyTorch, torchvision, Paddle and ONNX's node tests."""

import numpy as np
import pytest

import phi
from phi.plans.sampling import PADDING_MODES, TAPS
from phi.resolve import as_tuple
from phi.testing.sampling.samples import Attention, Boxes, Grid
from phi.testing.sampling.workloads import by_grid_sample
from tests.helpers import onnx_node_tests


def seeded_grid(seed, modes):
    """A forward case and its gradient, on coordinates that lie at no kink."""
    rng, rank = np.random.default_rng(seed), 2 + (seed % 4 == 3)
    shape = (2, int(rng.choice([1, 3, 12])), *rng.integers(2, 12, rank).tolist())
    given = {"mode": modes[seed % (len(modes) if rank == 2 else 2)], "align_corners": seed % 2 == 1}
    given["padding_mode"] = PADDING_MODES[seed // 3 % 3]
    sample = Grid("peer", shape, tuple(rng.integers(1, 9, rank).tolist()), reach=2.5)
    forward, gradient, _ = sample.cases("float64", last=seed % 5 > 2, seed=seed, **given)
    forward.inputs[1][...] += 1e-3
    return forward, gradient


def judge(cases, function, leaf, gradients_of, device):
    """By a peer's function of the inputs, of which the first few have gradients."""
    forward, gradient = cases
    leaves = [leaf(np.array(array, "float64", order="C")) for array in gradient.inputs]
    y = function(*leaves[:-1])
    count = len(gradient.plan().outputs)
    gradients = tuple(each.numpy() for each in gradients_of(y, leaves[:count], leaves[-1]))
    found = forward.run(device), *as_tuple(gradient.run(device))
    for ours, theirs in zip(found, (y.detach().numpy(), *gradients), strict=True):
        # A position is rounded to the size of its plane, and each peer works it out its own way.
        doubt = 4 * max(forward.inputs[0].shape) * np.finfo(float).eps * max(abs(theirs).max(), 1)
        np.testing.assert_allclose(phi.to_numpy(ours), theirs, 0, doubt, strict=True)


def by_torch(torch):
    return lambda array: torch.tensor(array, requires_grad=True), torch.autograd.grad


@pytest.mark.slice(1)
def test_torch_grid_sample(seed, device, need):
    torch, cases = need("torch"), seeded_grid(seed, list(TAPS))

    def function(x, grid):
        return torch.nn.functional.grid_sample(x, grid, **cases[0].attributes)

    judge(cases, function, *by_torch(torch), device)


@pytest.mark.slice(1)
def test_torch_attention(seed, device, need):
    torch, rng = need("torch"), np.random.default_rng(seed)
    levels = tuple(map(tuple, rng.integers(1, 12, (seed % 3 + 1, 2)).tolist()))
    cases = list(Attention("peer", (2, 9, 3, 32), levels, 4).cases("float64", seed))
    cases[0].inputs[1][...] += 1e-3
    judge(cases, lambda *inputs: by_grid_sample(torch, *inputs, levels), *by_torch(torch), device)


def seeded_boxes(seed, least=0.1):
    """No peer takes a box that is turned round, so each side is at `least` so long."""
    rng = np.random.default_rng(seed)
    given = {"output_size": tuple(rng.integers(1, 8, 2).tolist()), "sampling_ratio": seed % 3}
    given |= {"aligned": seed % 2 == 1, "spatial_scale": 0.5}
    cases = list(Boxes("peer", (2, 5, 17, 22), 12, given).cases("float64", seed % 4 > 1, seed=seed))
    boxes = cases[0].inputs[1]
    boxes[:, 0] = np.repeat([0, 1], 6)
    boxes[:, 1:] += 1e-3
    boxes[:, 3:] = np.maximum(boxes[:, 3:], boxes[:, 1:3] + least)
    return cases


@pytest.mark.slice(1)
def test_torchvision_roi_align(seed, device, need):
    need("cuda")  # beside a PyTorch for the CPU alone, it does not import
    torch, cases = need("torch"), seeded_boxes(seed)
    align = need("torchvision").ops.roi_align
    judge(
        cases,
        lambda x, boxes: align(x, boxes.detach(), **cases[0].attributes),
        *by_torch(torch),
        device,
    )


@pytest.mark.slice(1)
def test_paddle(seed, device, need):
    paddle = need("paddle")
    peer = lambda array: paddle.to_tensor(array, stop_gradient=False), paddle.grad
    # Paddle's gradient widens a box to one cell even if it is aligned, and its forward op does not.
    grids, boxes = seeded_grid(seed, ["nearest", "bilinear"]), seeded_boxes(seed, least=2.1)
    judge(
        grids, lambda *a: paddle.nn.functional.grid_sample(*a, **grids[0].attributes), *peer, device
    )

    def align(x, given):
        counts = paddle.to_tensor([6, 6], "int32")
        return paddle.vision.ops.roi_align(x, given[:, 1:].detach(), counts, **boxes[0].attributes)

    judge(boxes, align, *peer, device)


def agrees(device, test, expected, op, inputs, **attributes):
    found = phi.call(op, *(phi.to_device(array, device) for array in inputs), **attributes)
    # The expected values are written out to four places.
    np.testing.assert_allclose(
        phi.to_numpy(found), expected, 0, 1e-4, err_msg=test.name, strict=True
    )


@pytest.mark.slice(1)
@pytest.mark.parametrize("number", range(18))
def test_onnx_grid_sample(number, device, need):
    need("onnx")
    tests = onnx_node_tests("GridSample")
    assert len(tests) == 18
    test, given, inputs, (expected,) = tests[number]
    words = {name: value.decode() for name, value in given.items() if isinstance(value, bytes)}
    mode = {"linear": "bilinear", "cubic": "bicubic"}.get(mode := words.get("mode", "linear"), mode)
    agrees(device, test, expected, "grid_sample", inputs, **given | words | {"mode": mode})


def test_onnx_roi_align(device, need):
    need("onnx")
    means = [each for each in onnx_node_tests("RoiAlign") if each[1].get("mode") != b"max"]
    for test, given, (x, corners, samples), (expected,) in means:
        attributes = {name: given[name] for name in ("spatial_scale", "sampling_ratio")}
        attributes["aligned"] = given["coordinate_transformation_mode"] == b"half_pixel"
        boxes = np.column_stack([samples, corners]).astype(x.dtype)
        agrees(
            device,
            test,
            expected,
            "roi_align",
            (x, boxes),
            output_size=expected.shape[2:],
            **attributes,
        )
    assert len(means) == 2
