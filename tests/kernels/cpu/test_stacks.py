"""Small row-major planes, which the CPU transposes into stacks."""

from unittest import mock

import pytest

from phi.kernels.cpu.primitives import passes
from phi.plans.dtypes import numpy_dtype
from phi.testing.case import window
from phi.testing.pool.samples import Sample as Pooling
from phi.testing.sample import Sample
from tests.helpers import check_repeats, patched

# Whole and short stacks, whole and short squares of planes, and planes of under a square of cells.
SHAPES = [(1, 16, 7, 7), (3, 21, 5, 9), (2, 75, 4, 4), (1, 35, 3, 5)]
POOLINGS = {
    "overlapping": window(3, 2, 1),
    "large": window([2, 7], [2, 5], [0, 3], ceil_mode=True),
    "adaptive": window([2, 4], adaptive=True),
}
OTHERS = {
    "nearest_interp": {"scale_factor": 2},
    "bilinear_interp": {"size": (2, 3), "antialias": True},
    "bicubic_interp": {"scale_factor": 1.5},
    "pad": {"paddings": [2, 1, 0, 3], "mode": "reflect"},
}


def check_in_stacks(cases):
    with patched({f"{passes.__name__}._stacked": (spy := mock.Mock(wraps=passes._stacked))}):
        for case in cases:
            case.check("cpu")
            check_repeats(case, "cpu", runs=1)
    assert spy.call_count >= len(SHAPES) - 1


@pytest.mark.slice(3)
@pytest.mark.parametrize(
    ("kind", "dtype"),
    [("index", "float32"), ("index", "uint8"), ("max", "bfloat16"), ("avg", "float16"),
     ("avg", "float64"), ("avg", "int16"), ("lp", "float32")],
)  # fmt: skip
@pytest.mark.parametrize("title", POOLINGS)
def test_pooling(title, kind, dtype):
    samples = (Pooling(title, shape, POOLINGS[title]) for shape in SHAPES)
    check_in_stacks(case for each in samples for case in each.cases(kind, numpy_dtype(dtype)))


@pytest.mark.slice(2)
@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "float64"])
@pytest.mark.parametrize("op", OTHERS)
def test_resizing_and_padding(op, dtype):
    samples = (Sample(op, op, shape, OTHERS[op]) for shape in SHAPES)
    check_in_stacks(case for each in samples for case in each.cases(numpy_dtype(dtype)))
