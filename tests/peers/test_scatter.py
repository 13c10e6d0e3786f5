"""Scatter, gather and unpooling against PyTorch, Paddle and ONNX's node tests."""

import numpy as np
import pytest

import phi
from phi.testing.case import Case
from phi.testing.scatter.samples import Sample, values
from tests.helpers import onnx_node_tests, random, random_window

TORCH_NAMES = {"add": "sum", "mul": "prod", "min": "amin", "max": "amax", "mean": "mean"}


def check(device, op, inputs, attributes, expected):
    Case("peer", op, inputs, attributes, expected).check(device)


def seeded(seed, reduce="add"):
    """x, an index two deep, updates and dy."""
    rng = np.random.default_rng(seed)
    shape, count = (*rng.integers(2, 9, 2).tolist(), 32), int(rng.integers(1, 200))
    index = Sample("", shape, (count, 2), skew=2).entries(rng)
    # With no NaN and no -0.0, on whose ties PyTorch has other views.
    x, updates = (values(rng, s, "float32", reduce) for s in (shape, (count, 32)))
    x, updates = np.nan_to_num(x) + 0, np.nan_to_num(updates) + 0
    return x, index, updates, random(*shape, seed=seed)


@pytest.mark.slice(1)
@pytest.mark.parametrize("reduce", TORCH_NAMES)
def test_torch_scatter_reduce(reduce, seed, device, need):
    torch = need("torch")
    x, index, updates, dy = seeded(seed, reduce)
    rows = np.ravel_multi_index(index.T, x.shape[:2], mode="wrap")
    spread = torch.tensor(rows)[:, None].expand(updates.shape)
    leaves = [torch.tensor(a, dtype=torch.float64, requires_grad=True) for a in (x, updates)]
    y = leaves[0].flatten(0, 1).scatter_reduce(0, spread, leaves[1], TORCH_NAMES[reduce])
    gradients = torch.autograd.grad(y.view(x.shape), leaves, torch.tensor(dy).double())
    options = {"reduce": reduce}
    check(device, "scatter_nd", (x, index, updates), options, y.detach().view(x.shape).numpy())
    expected = tuple(gradient.numpy() for gradient in gradients)
    check(device, "scatter_nd_grad", (x, index, updates, dy), options, expected)


def seeded_along(seed, reduce="add"):
    """x, an index, updates and an axis. PyTorch and Paddle take no negative index here."""
    rng = np.random.default_rng(seed)
    shape, axis = tuple(rng.integers(2, 9, 3).tolist()), seed % 3
    named = (*shape[:axis], int(rng.integers(1, 30)), *shape[axis + 1 :])
    x, updates = (np.nan_to_num(values(rng, s, "float32", reduce)) + 0 for s in (shape, named))
    return x, rng.integers(0, shape[axis], named), updates, axis


def with_gradients(op, inputs, attributes, function, leaf, gradients_of):
    """The cases of an op and its gradient, with a peer's results in float64."""
    leaves = [leaf(array.astype("float64")) for array in inputs if array.dtype.kind == "f"]
    y = function(*leaves)
    dy = random(*y.shape)
    found = gradients_of(y, leaves, leaf(dy.astype("float64")))
    gradients = tuple(each.detach().numpy() for each in found)
    yield Case("peer", op, inputs, attributes, y.detach().numpy())
    yield Case("peer", f"{op}_grad", (*inputs, dy), attributes, gradients)


@pytest.mark.slice(1)
@pytest.mark.parametrize("include_self", [False, True])
@pytest.mark.parametrize("reduce", TORCH_NAMES)
def test_torch_along_an_axis(reduce, include_self, seed, device, need):
    torch = need("torch")
    x, index, updates, axis = seeded_along(seed, reduce)
    if not include_self and reduce in ("min", "max"):
        x += 0.5  # PyTorch lets a cell that is left out share in a tie
    places, options = (
        torch.tensor(index),
        {"reduce": TORCH_NAMES[reduce], "include_self": include_self},
    )
    for case in with_gradients(
        "put_along_axis",
        (x, index, updates),
        {"axis": axis, "reduce": reduce, "include_self": include_self},
        lambda x, updates: x.scatter_reduce(axis, places, updates, **options),
        lambda array: torch.tensor(array, requires_grad=True),
        torch.autograd.grad,
    ):
        case.check(device)


@pytest.mark.slice(1)
def test_paddle_along_an_axis(seed, device, need):
    paddle = need("paddle")
    x, index, updates, axis = seeded_along(seed)
    slices, given = np.moveaxis(index, axis, 0)[:, 0, 0].copy(), {"axis": axis}
    cells, picks = paddle.to_tensor(index), paddle.to_tensor(slices)
    for call in (
        ("index_select", (x, slices), given, lambda x: paddle.index_select(x, picks, axis)),
        ("index_add", (x, slices, updates), given,
         lambda x, u: paddle.index_add(x, picks, axis, u)),
        ("take_along_axis", (x, index), given, lambda x: paddle.take_along_axis(x, cells, axis)),
        ("put_along_axis", (x, index, updates), given | {"reduce": "add"},
         lambda x, u: paddle.put_along_axis(x, cells, u, axis, "add", broadcast=False)),
    ):  # fmt: skip
        for case in with_gradients(
            *call, lambda a: paddle.to_tensor(a, stop_gradient=False), paddle.grad
        ):
            case.check(device)


def test_torch_unpool(seed, device, need):
    functional = need("torch").nn.functional
    rank = seed % 3 + 1
    shape, window = random_window(np.random.default_rng(seed), rank)
    del window["ceil_mode"]
    x = need("torch").tensor(random(*shape, seed=seed))
    y, mask = getattr(functional, f"max_pool{rank}d")(x, *window.values(), return_indices=True)
    expected = getattr(functional, f"max_unpool{rank}d")(y, mask, *window.values(), shape[2:])
    attributes = window | {"output_size": shape[2:]}
    check(device, f"unpool{rank}d", (y.numpy(), mask.numpy()), attributes, expected.numpy())


def paddle_results(paddle, seed):
    """Cases with Paddle's results, computed in float64."""
    x, index, updates, dy = seeded(seed)
    index %= x.shape[:2]

    def run(function, arrays, gradient):
        leaves = [paddle.to_tensor(a.astype("float64"), stop_gradient=False) for a in arrays]
        y = function(*leaves)
        gradients = paddle.grad(y, leaves, paddle.to_tensor(gradient.astype("float64")))
        return y.numpy(), tuple(each.numpy() for each in gradients)

    places = paddle.to_tensor(index)
    y, gradients = run(lambda x, u: paddle.scatter_nd_add(x, places, u), (x, updates), dy)
    yield Case("Paddle", "scatter_nd_add", (x, index, updates), {}, y)
    yield Case("Paddle", "scatter_nd_add_grad", (index, updates, dy), {}, gradients)
    y, gradients = run(lambda x: paddle.gather_nd(x, places), (x,), updates)
    yield Case("Paddle", "gather_nd", (x, index), {}, y)
    yield Case("Paddle", "gather_nd_grad", (x, index, updates), {}, gradients)

    functional, image = paddle.nn.functional, random(2, 3, 6, 8, seed=seed)
    pooled, mask = functional.max_pool2d(paddle.to_tensor(image), 2, return_mask=True)
    inputs = pooled.numpy(), mask.numpy()
    y, gradients = run(lambda x: functional.max_unpool2d(x, mask, 2), inputs[:1], image)
    yield Case("Paddle", "unpool2d", inputs, {"kernel_size": 2}, y)
    yield Case("Paddle", "unpool2d_grad", (*inputs, image), {"kernel_size": 2}, gradients)


def test_paddle(seed, device, need):
    for case in paddle_results(need("paddle"), seed):
        case.check(device)


def test_onnx_node_tests(device, need):
    need("onnx")
    ran = 0
    for op_type, op in (("ScatterND", "scatter_nd"), ("GatherND", "gather_nd")):
        for test, given, inputs, (expected,) in onnx_node_tests(op_type):
            if "reduction" in given:
                given = {"reduce": given["reduction"].decode().replace("none", "assign")}
            found = phi.call(op, *(phi.to_device(np.asarray(a), device) for a in inputs), **given)
            np.testing.assert_array_equal(phi.to_numpy(found), expected, test.name, strict=True)
            ran += 1
    assert ran == 14


def test_onnx_node_tests_along_an_axis(device, need):
    """The index of ONNX's Gather may have any rank."""
    need("onnx")
    ran = 0
    for op_type in ("Gather", "GatherElements", "ScatterElements"):
        for test, given, (x, index, *updates), (expected,) in onnx_node_tests(op_type):
            axis, reduce = given.get("axis", 0), given.get("reduction", b"assign").decode()
            x, index, *updates = (
                phi.to_device(np.asarray(a), device) for a in (x, index, *updates)
            )
            if op_type == "Gather":
                found = phi.index_select(x, index.reshape(-1), axis).reshape(expected.shape)
            elif updates:
                found = phi.put_along_axis(x, index, *updates, axis, reduce)
            else:
                found = phi.take_along_axis(x, index, axis)
            np.testing.assert_array_equal(phi.to_numpy(found), expected, test.name, strict=True)
            ran += 1
    assert ran == 16
