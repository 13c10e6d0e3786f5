"""Unpoolings with their right values, and calls that must fail."""

import numpy as np

from phi.registry import NotFoundError, OutOfRangeError
from phi.testing.case import Case, plane, refused, window

POOLED, MASK = plane([[1, 2]]), plane([[0, 2]], "int32")

# fmt: off
WORKED = (
    Case("unpool to a given size", "unpool2d", (plane([[7]]), plane([[4]], "int32")),
         window(2, output_size=[3, 3]), plane([[0, 0, 0], [0, 7, 0], [0, 0, 0]])),
    Case("only the winning duplicate has a gradient", "unpool1d_grad",
         (plane([5, 5]), plane([1, 1], "int32"), plane([1, 1, 1])), window(2, 1), plane([0, 1])),
    Case("output_size may be a whole shape", "unpool1d", (plane([7]), plane([2], "int32")),
         window(2, output_size=(1, 1, 3)), plane([0, 0, 7])),
)

ERRORS = (
    refused("unpool2d", (POOLED, None), window(2), "indices is None", NotFoundError),
    refused("unpool2d", (POOLED, POOLED), window(2), "indices must have an integer dtype"),
    refused("unpool2d", (POOLED, MASK[..., :1]), window(2), "indices must have the shape of x"),
    refused("unpool2d", (POOLED, MASK), window(2, 2, 1), "leave a result of sizes (0, 2)"),
    refused("unpool2d", (POOLED, MASK), window(2, output_size=(2, 1, 2, 4)),
            "output_size must be 2 sizes, alone or after (1, 1)"),
    refused("unpool2d", (POOLED, MASK), window(2, output_size=0), "output_size must be at least 1"),
    refused("unpool2d", (POOLED, MASK), window(2, data_format="NHWC"), "must be 'NCHW'"),
    refused("unpool2d_grad", (POOLED, MASK, POOLED), window(2), "result's shape, (1, 1, 2, 4)"),
    refused("unpool2d", (POOLED, MASK + 6), window(2),
            "indices[0, 0, 0, 1] is 8; a plane of the result", OutOfRangeError),
    refused("unpool2d_grad", (POOLED, MASK - 2, np.zeros((1, 1, 2, 4), "float32")), window(2),
            "indices[0, 0, 0, 0] is -2;", OutOfRangeError),
)
# fmt: on
