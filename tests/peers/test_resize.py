"""Resizing against PyTorch, Pillow, Paddle and ONNX's node tests."""

import numpy as np
import pytest

import phi
from phi.testing import reference
from phi.testing.case import Case, channels_last
from tests.helpers import onnx_node_tests

LINEAR = {1: "linear", 2: "bilinear", 3: "trilinear"}


def assert_near(case, device, atol):
    """On a device, or with None on the reference, which compiles nothing and so can meet more."""
    if device is None:
        found = reference.call(case.op, *case.inputs, **case.attributes)
    else:
        found = phi.to_numpy(case.run(device))
    assert found.shape == case.expected.shape
    np.testing.assert_allclose(
        found, case.expected, 0, atol, err_msg=f"{case.op} {case.attributes}"
    )


def torch_cases(torch, seed):
    rng = np.random.default_rng(seed)
    mode = ("nearest", "linear", "bicubic", "nearest-exact", "linear")[seed % 5]
    rank = 2 if mode == "bicubic" else 1 + seed % 3
    sizes, counts = rng.integers(4, 20, rank), rng.integers(2, 40, rank)
    # PyTorch copies an axis whose size stays, whatever the scale, and reads 2.2 as a float.
    scales = rng.choice([0.375, 0.5, 0.75, 1.25, 1.5, 2, 3.75], rank)
    target = {"size": counts.tolist()} if seed % 4 < 2 else {"scale_factor": scales.tolist()}
    if "nearest" in mode:
        op, options = "nearest_interp", {}
        ours = {"float32_coords": True, "nearest_mode": "exact" if "exact" in mode else "floor"}
    else:
        mode = LINEAR[rank] if mode == "linear" else mode
        # With both, PyTorch does not align the corners.
        choice = rng.choice(["", "align_corners", "antialias" if rank == 2 else ""])
        op, options = f"{mode}_interp", {str(choice): True} if choice else {}
        ours = options
    x = rng.standard_normal((2, 3, *sizes))
    tensor = torch.tensor(x, requires_grad=True)
    y = torch.nn.functional.interpolate(tensor, mode=mode, **target, **options)
    dy = rng.standard_normal(y.shape)
    y.backward(torch.tensor(dy))
    x = channels_last(x) if seed % 2 else x
    yield Case(mode, op, (x,), target | ours, y.detach().numpy())
    yield Case(mode, f"{op}_grad", (x, dy), target | ours, tensor.grad.numpy())


def pillow_cases(_, seed):
    from PIL import Image

    rng = np.random.default_rng(seed)
    mode = ("bilinear", "bicubic")[seed % 2]
    image = rng.random(rng.integers(1, 120, 2)).astype("float32")
    size = rng.integers(1, 50, 2).tolist()
    y = Image.fromarray(image).resize(size[::-1], Image.Resampling[mode.upper()])
    attributes = {"size": size, "antialias": True}
    yield Case(mode, f"{mode}_interp", (image[None, None],), attributes, np.array(y)[None, None])


def paddle_cases(paddle, seed):
    rng = np.random.default_rng(seed)
    rank = 1 + seed % 3
    x = rng.random((2, 3, *rng.integers(2, 14, rank))).astype("float32")
    attributes = {"size": rng.integers(2, 20, rank).tolist(), "align_mode": 1}
    tensor = paddle.to_tensor(x, stop_gradient=False)
    layout = ("NCW", "NCHW", "NCDHW")[rank - 1]
    y = paddle.nn.functional.interpolate(
        tensor, mode=LINEAR[rank], data_format=layout, **attributes
    )
    dy = (rng.random(y.shape) / max(np.prod(y.shape) / x.size, 1)).astype("float32")
    y.backward(paddle.to_tensor(dy))
    yield Case("", f"{LINEAR[rank]}_interp", (x,), attributes, y.numpy())
    yield Case("", f"{LINEAR[rank]}_interp_grad", (x, dy), attributes, tensor.grad.numpy())


# Pillow's images and Paddle's coordinates are float32.
PEERS = {"torch": (torch_cases, 1e-12), "PIL": (pillow_cases, 5e-7), "paddle": (paddle_cases, 1e-5)}


@pytest.mark.slice(1)
@pytest.mark.parametrize("peer", PEERS)
def test_kernels_agree(peer, seed, device, need):
    cases, atol = PEERS[peer]
    for case in cases(need(peer), seed):
        assert_near(case, device, atol)


@pytest.mark.parametrize("peer", PEERS)
def test_the_reference_agrees(peer, need):
    cases, atol = PEERS[peer]
    for seed in range(200):
        for case in cases(need(peer), seed):
            assert_near(case, None, atol)


def onnx_case(name, given, arrays, expected):
    """The node test as a call, or None if phi has no such mode."""
    x, *_, target = arrays
    mode = given.get("mode", b"nearest").decode()
    coordinates = given.get("coordinate_transformation_mode", b"half_pixel").decode()
    rounding = given.get("nearest_mode", b"round_prefer_floor").decode()
    if "keep_aspect_ratio_policy" in given or coordinates.startswith(("tf_", "half_pixel_sym")):
        return None
    # ONNX's antialiasing repeats the edge cells, and its cubic has other settings.
    if given.keys() & {"antialias", "cubic_coeff_a", "exclude_outside"}:
        return None
    by_axis = dict(zip(given.get("axes", range(4)), target.tolist(), strict=True))
    by_scale = target.dtype.kind == "f"
    attributes = {"scale_factor" if by_scale else "size": [by_axis[2], by_axis[3]]}
    corners = coordinates == "align_corners"
    if corners and by_scale and any(x.shape[a] * by_axis[a] % 1 for a in (2, 3)):
        return None  # ONNX aligns to a length that is not whole
    if mode == "nearest":
        options = {
            ("asymmetric", "floor"): {},
            ("half_pixel", "round_prefer_ceil"): {"nearest_mode": "exact"},
            ("align_corners", "round_prefer_ceil"): {"align_corners": True},
        }.get((coordinates, rounding))
        if (coordinates, rounding) == ("half_pixel", "round_prefer_floor"):
            # It differs from "exact" only for an output that lies halfway between two cells.
            ratios = [1 / by_axis[a] if by_scale else x.shape[a] / by_axis[a] for a in (2, 3)]
            centres = [
                (np.arange(m) + 0.5) * r for m, r in zip(expected.shape[2:], ratios, strict=True)
            ]
            options = {"nearest_mode": "exact"} if (np.concatenate(centres) % 1).all() else None
        return options is not None and Case(
            name, "nearest_interp", (x,), attributes | options, expected
        )
    if coordinates == "asymmetric" and mode == "cubic":
        return None
    if coordinates == "pytorch_half_pixel" and 1 in expected.shape[2:]:
        return None  # it takes the first cell for a length of 1, and not the centre
    return Case(name, f"bi{mode}_interp", (x,), attributes | {"align_corners": corners}, expected)


def test_onnx_node_tests(device, need):
    need("onnx")
    tests = onnx_node_tests("Resize")
    cases = [
        onnx_case(test.name, given, inputs, outputs[0]) for test, given, inputs, outputs in tests
    ]
    assert (sum(map(bool, cases)), len(cases)) == (12, 39)
    for case in filter(None, cases):
        assert_near(case, device, 1e-5)
