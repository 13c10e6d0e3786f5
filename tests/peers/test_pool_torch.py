"""Seeded random calls against PyTorch, in float64: values, masks and gradients."""

import numpy as np
import pytest

import phi
from phi.resolve import as_tuple
from phi.testing import reference
from phi.testing.case import Case, assert_close, assert_identical, channels_last
from phi.testing.pool.samples import awkward
from tests.helpers import random_window

KINDS = ("max", "avg", "lp", "adaptive max", "adaptive avg")


def torch_cases(torch, seed):
    """The forward and gradient call, with PyTorch's results as the expected ones."""
    rng = np.random.default_rng(seed)
    kind, rank = KINDS[seed % 5], 1 + seed % 3
    shape, attributes = random_window(rng, rank)
    kernel, stride, padding, ceil_mode = attributes.values()
    x = rng.standard_normal(shape)
    x = awkward(x, rng) if "max" in kind else x
    if kind == "max":
        attributes["dilations"] = rng.integers(1, 3, rank).tolist()
        arguments = kernel, stride, padding, attributes["dilations"], ceil_mode, True
    elif kind == "avg":
        exclusive, divisor = bool(rng.integers(2)), 7 if rank > 1 and rng.random() < 0.3 else None
        attributes |= {"exclusive": exclusive, "divisor_override": divisor}
        arguments = (kernel, stride, padding, ceil_mode, not exclusive, divisor)[: 5 + (rank > 1)]
    elif kind == "lp":
        # PyTorch takes no |x|, has no padding, and scales up a window that ceil_mode cuts short.
        x, norm = abs(x), float(rng.choice([1, 2, 3.5]))
        attributes = {"kernel_size": kernel, "strides": stride, "norm_type": norm}
        arguments = (norm, kernel[0], stride) if rank == 1 else (norm, tuple(kernel), stride)
    else:
        attributes = {"kernel_size": rng.integers(1, 12, rank).tolist(), "adaptive": True}
        arguments = (attributes["kernel_size"], True)[: 1 + ("max" in kind)]

    tensor = torch.tensor(x, requires_grad=True)
    function = getattr(torch.nn.functional, f"{kind.replace(' ', '_')}_pool{rank}d")
    results = as_tuple(function(tensor, *arguments))
    dy = rng.standard_normal(results[0].shape)
    results[0].backward(torch.tensor(dy))
    expected = tuple(result.detach().numpy() for result in results)

    op = f"max_pool{rank}d_with_index" if "max" in kind else f"pool{rank}d"
    attributes |= {} if "max" in kind else {"pooling_type": kind.split()[-1]}
    x = channels_last(x) if seed % 2 else x
    yield Case(kind, op, (x,), attributes, (expected[0], *map(np.int32, expected[1:])))
    yield Case(kind, f"{op}_grad", (x, expected[-1], dy), attributes, tensor.grad.numpy())


@pytest.mark.slice(1)
def test_kernels_agree(seed, device, need):
    for case in torch_cases(need("torch"), seed):
        case.check(device)


@pytest.mark.parametrize("first_seed", range(5))
def test_the_reference_agrees(first_seed, need):
    """The reference compiles nothing, so it can meet many more windows than the kernels can."""
    for seed in range(first_seed, 300, 5):
        for case in torch_cases(need("torch"), seed):
            ours = as_tuple(reference.call(case.op, *case.inputs, **case.attributes))
            shapes = phi.explain(case.op, *case.inputs, **case.attributes).output_shapes
            assert shapes == tuple(array.shape for array in ours)
            compare = assert_identical if case.op.endswith("index") else assert_close
            for found, right in zip(ours, as_tuple(case.expected), strict=True):
                compare(found, right, f"seed {seed}")
