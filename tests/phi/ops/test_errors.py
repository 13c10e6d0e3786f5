import re

import numpy as np
import pytest

import phi
from phi.registry import list_kernels, register_kernel
from phi.testing import refused
from phi.testing.kit import all_kits
from phi.testing.pool.cases import STRAY_MASKS, X, Y

ROWS = np.zeros((1, 1), int)
# No planner refuses these. It is the registry that has nothing for them.
UNSERVED = [
    refused(*call, phi.NotFoundError)
    for call in (
        ("pool2d_backward", (X, Y, Y), {}, "Did you mean pool2d_grad"),
        (
            "pool2d",
            (X.astype("complex64"),),
            {"kernel_size": 2},
            "float32, float64, int16",
        ),
        ("gather_nd_grad", ((2, 1), ROWS, ROWS.astype("int32")), {}, "no kernel for int32"),
        ("pool2d_grad", (X.astype("int8"), None, Y.astype("int8")), {"kernel_size": 2}, "for int8"),
    )
]
ERRORS = [case for kit in all_kits() for case in kit.errors] + UNSERVED


@pytest.mark.parametrize("case", ERRORS, ids=lambda case: case.message)
def test_class_and_message(case, device):
    with pytest.raises(case.error, match=re.escape(case.message)) as caught:
        case.call.run(device)
    assert case.call.op in str(caught.value)


@pytest.mark.usefixtures("scope")
def test_no_kernel_is_reached():
    reached = []

    def build(plan, dtype):
        reached.append(plan)
        return lambda *arrays: None

    for kernel in list_kernels(device="cpu"):
        register_kernel(kernel.op, "cpu", kernel.dtype, override=True)(build)
    for case in (case for case in ERRORS if not case.is_stray):
        with pytest.raises(case.error):
            case.call.run("cpu")
    assert reached == []
    phi.pool1d(np.zeros((1, 1, 2)), 2)
    assert len(reached) == 1


def test_a_stray_mask_leaves_out_alone(device):
    call = STRAY_MASKS[0].call
    out = phi.to_device(np.ones(call.inputs[0], "float32"), device)
    with pytest.raises(phi.OutOfRangeError):
        call._replace(attributes=call.attributes | {"out": out}).run(device)
    assert (phi.to_numpy(out) == 1).all()


def test_a_plane_too_large_for_a_mask_is_refused_at_once():
    x = np.broadcast_to(np.float32(0), (1, 1, 2**16, 2**15))
    with pytest.raises(phi.InvalidArgumentError, match="at most 2147483647 cells for an int32"):
        phi.max_pool2d_with_index(x, 2)
    assert phi.explain("pool2d", x, 2).output_shapes == ((1, 1, 2**15, 2**14),)
