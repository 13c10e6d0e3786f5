"""Seeded random gradients against Paddle's own gradient ops, given Paddle's own y and mask.

Paddle is no judge of adaptive max in pool2d, uneven padding that counts, NaN, -inf, or float64.
"""

import numpy as np
import pytest

from phi.testing import reference
from phi.testing.case import Case, assert_close
from tests.helpers import random_window

OPS = ("pool2d", "pool3d", "max_pool2d_with_index")


def paddle_case(paddle, seed):
    rng = np.random.default_rng(seed)
    op = OPS[seed % 3]
    rank = 3 if op == "pool3d" else 2
    shape, window = random_window(rng, rank)
    x = paddle.to_tensor(rng.standard_normal(shape).astype("float32"))
    modes = {"global_pooling": seed % 7 == 5, "adaptive": seed % 7 == 6}
    ceil_mode = window.pop("ceil_mode")
    # Paddle's ops take every attribute by position, so the order here is theirs.
    if "index" in op:
        attributes = window | modes | {"ceil_mode": ceil_mode}
        # Paddle's gradient writes outside dx for an empty window, whose mask is -1.
        _, mask = reference.call(op, x.numpy(), paddle_sizes=True, **attributes)
        attributes["ceil_mode"] &= bool(mask.min() >= 0)
    else:
        algorithm = str(rng.choice(["EXPLICIT", "EXPLICIT", "SAME", "VALID"]))
        attributes = window | {
            "ceil_mode": ceil_mode and algorithm != "SAME",
            "exclusive": algorithm == "SAME" or bool(rng.integers(2)),
            "data_format": "NCDHW" if rank == 3 else "NCHW",
            "pooling_type": "avg" if modes["adaptive"] or seed % 2 else "max",
            **modes,
            "padding_algorithm": algorithm,
        }
    result = getattr(paddle._C_ops, op)(x, *attributes.values())
    second = result[1] if "index" in op else result
    dy = paddle.to_tensor(rng.standard_normal(second.shape).astype("float32"))
    dx = getattr(paddle._C_ops, f"{op}_grad")(x, second, dy, *attributes.values())
    inputs = x.numpy(), second.numpy(), dy.numpy()
    return Case(f"seed {seed}", f"{op}_grad", inputs, attributes, dx.numpy())


@pytest.mark.slice(1)
def test_kernels_agree(seed, device, need):
    paddle_case(need("paddle"), seed).check(device)


@pytest.mark.parametrize("first_seed", range(3))
def test_the_reference_agrees(first_seed, need):
    for seed in range(first_seed, 300, 3):
        case = paddle_case(need("paddle"), seed)
        assert_close(
            case.expected, reference.call(case.op, *case.inputs, **case.attributes), case.title
        )
