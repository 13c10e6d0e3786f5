"""ONNX's node tests for pooling, from the installed onnx package."""

from collections import Counter

import numpy as np
import pytest

from phi import to_numpy
from phi.resolve import as_tuple
from phi.testing.case import Case
from tests.helpers import onnx_node_tests

KINDS = {"MaxPool": "max", "AveragePool": "avg", "LpPool": "lp"}
COUNTS = {
    "MaxPool": 19, "AveragePool": 24, "LpPool": 8,
    "GlobalMaxPool": 3, "GlobalAveragePool": 2, "GlobalLpPool": 3,
}  # fmt: skip
# This one divides by the whole window even where ceil_mode hangs it past the padding.
COUNTS_THE_OVERHANG = "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"


def as_case(title, op_type, given, x, with_mask):
    rank = x.ndim - 2
    if op_type.startswith("Global"):
        attributes = {"global_pooling": True}
    else:
        kernel, strides, dilations = (
            np.array(given.get(name, [1] * rank))
            for name in ("kernel_shape", "strides", "dilations")
        )
        pads = np.reshape(given.get("pads", [0] * 2 * rank), (2, rank))
        attributes = {"kernel_size": kernel, "strides": strides, "dilations": dilations}
        auto_pad = given.get("auto_pad", b"NOTSET").decode()
        if auto_pad == "SAME_LOWER":  # the odd cell first, which only explicit padding can say
            sizes = np.array(x.shape[2:])
            total = (-(-sizes // strides) - 1) * strides + dilations * (kernel - 1) + 1 - sizes
            pads = np.array([total - total // 2, total // 2])
        elif auto_pad != "NOTSET":
            attributes["padding_algorithm"] = auto_pad.removesuffix("_UPPER")
        attributes |= {"paddings": pads.T, "ceil_mode": given.get("ceil_mode", 0)}
    if with_mask:
        return Case(title, f"max_pool{rank}d_with_index", (x,), attributes)
    attributes["pooling_type"] = KINDS[op_type.removeprefix("Global")]
    attributes |= {"exclusive": not given.get("count_include_pad"), "norm_type": given.get("p", 2)}
    if title == COUNTS_THE_OVERHANG:
        attributes["divisor_override"] = np.prod(given["kernel_shape"])
    return Case(title, f"pool{rank}d", (x,), attributes)


@pytest.mark.slice(1)
@pytest.mark.parametrize("eighth", range(8))
def test_node_tests(eighth, device, need):
    need("onnx")
    tests = [(op_type, *test) for op_type in COUNTS for test in onnx_node_tests(op_type)]
    assert Counter(test[0] for test in tests) == COUNTS
    for op_type, test, given, (x,), expected in tests[eighth::8]:
        case = as_case(test.name, op_type, given, x, with_mask=len(expected) == 2)
        found = [to_numpy(array) for array in as_tuple(case.run(device))]
        if given.get("storage_order"):  # its offsets are column-major
            cells = np.unravel_index(found[1], x.shape[2:])
            found[1] = np.ravel_multi_index(cells, x.shape[2:], order="F")
        for ours, theirs in zip(found, expected, strict=True):
            assert ours.shape == theirs.shape, test.name
            np.testing.assert_allclose(ours, theirs, test.rtol, test.atol, err_msg=test.name)
