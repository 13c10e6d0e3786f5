"""Padding against PyTorch, Paddle and ONNX's node tests."""

import numpy as np
import pytest

import phi
from phi.plans.pad import MODES
from phi.testing import Case, reference
from phi.testing.case import assert_close
from tests.helpers import onnx_node_tests, random


def torch_results(torch, x, amounts, mode, value):
    leaf = torch.tensor(x, dtype=torch.float64, requires_grad=True)
    y = torch.nn.functional.pad(leaf, amounts, mode, value)
    dy = random(*y.shape, seed=1)
    return (
        y.detach().numpy(),
        dy,
        torch.autograd.grad(y, leaf, torch.tensor(dy).double())[0].numpy(),
    )


def paddle_results(paddle, x, amounts, mode, value):
    leaf = paddle.to_tensor(x.astype("float64"), stop_gradient=False)
    y = paddle.nn.functional.pad(leaf, amounts, mode, value)
    dy = random(*y.shape, seed=1)
    return y.numpy(), dy, paddle.grad(y, leaf, paddle.to_tensor(dy.astype("float64")))[0].numpy()


PEERS = {"torch": torch_results, "paddle": paddle_results}


def peer_cases(peer, module, seed):
    """Both list the last axis first. Only PyTorch crops, and it does so before it wraps."""
    rng, mode = np.random.default_rng(seed), MODES[seed % 4]
    sizes = rng.integers(4, 12, seed % 3 + 1)
    least = -1 if peer == "torch" and mode != "circular" else 0
    pairs = rng.integers(least, sizes[:, None], (len(sizes), 2))
    x, value = random(2, 3, *sizes, seed=seed), 1.5 * (mode == "constant")
    y, dy, dx = PEERS[peer](module, x, pairs[::-1].ravel().tolist(), mode, value)
    attributes = {"paddings": pairs, "mode": mode, "value": value}
    yield Case(peer, "pad", (x,), attributes, y)
    yield Case(peer, "pad_grad", (x.shape, dy), attributes, dx)


@pytest.mark.slice(2)
@pytest.mark.parametrize("peer", PEERS)
def test_kernels_agree(peer, seed, device, need):
    for case in peer_cases(peer, need(peer), seed):
        case.check(device)


@pytest.mark.parametrize("peer", PEERS)
def test_the_reference_agrees(peer, need):
    for case in (case for seed in range(120) for case in peer_cases(peer, need(peer), seed)):
        assert_close(reference.call(case.op, *case.inputs, **case.attributes), case.expected)


def test_onnx_node_tests(device, need):
    """ONNX pads any axis, so its last three become phi's spatial ones."""
    need("onnx")
    tests = onnx_node_tests("Pad")
    assert len(tests) == 11
    for test, given, (x, pads, *more), (expected,) in tests:
        names = test.model.graph.node[0].input[2:]  # one that is left out is empty
        value, axes = (*(more.pop(0) if name else None for name in names), None, None)[:2]
        amounts = np.zeros((x.ndim, 2), int)
        amounts[range(x.ndim) if axes is None else axes] = pads.reshape(2, -1).T
        assert not amounts[:-3].any()
        x, amounts = phi.to_device(x.reshape(1, 1, *x.shape[-3:]), device), amounts[-3:]
        mode = given["mode"].decode().replace("edge", "replicate").replace("wrap", "circular")
        if not expected.size:
            with pytest.raises(phi.InvalidArgumentError, match="leave none of the"):
                phi.pad(x, amounts, mode)
            continue
        if mode == "circular":  # ONNX wraps round what a crop has left, which takes two calls
            x, amounts = phi.pad(x, amounts.clip(max=0)), amounts.clip(min=0)
        y = phi.pad(x, amounts, mode, 0 if value is None else value)
        found = phi.to_numpy(y).reshape(expected.shape)
        np.testing.assert_array_equal(found, expected, test.name, strict=True)
