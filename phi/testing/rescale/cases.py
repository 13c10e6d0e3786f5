"""Calls along any axes whose outcome is worked out by hand."""

from typing import Any

import numpy as np

from phi.testing.case import Case, refused

inf, nan = np.inf, np.nan


def _resized(title: str, x: Any, y: Any, dtype: str, **attributes: Any) -> Case:
    given = {"size": np.shape(y), **attributes}
    return Case(title, "resize_nd", (np.array(x, dtype),), given, np.array(y, dtype))


def _shrunk(title: str, x: Any, y: Any, dtype: str, factors: Any, **attributes: Any) -> Case:
    given = {"factors": factors, **attributes}
    return Case(title, "downsample_nd", (np.array(x, dtype),), given, np.array(y, dtype))


TOP = 2**64 - 1

# fmt: off
WORKED = (
    _resized("the centre's cell", [1, 2, 3, 4, TOP, 6], [2, TOP], "uint64", method="nearest"),
    _resized("a cell weighs by its overlap", [0, 30, 90], [10, 70], "uint8", method="area"),
    _resized("also when growing", [0, 30], [0, 15, 30], "uint8", method="area"),
    _resized("halves go to even", [0, 1, 1, 2, 2, 3], [0, 2, 2], "uint8", method="area"),
    _resized("negative ones too", [0, -1, -1, -2], [0, -2], "int64", method="area"),
    _resized("nothing is rounded between axes", [[0, 1], [1, 2], [0, 1], [1, 2]], [[1]], "uint8",
             method="area"),
    _resized("an overshoot is clipped", [0, 255], [0, 53, 202, 255], "uint8", method="cubic"),
    _resized("in 64 bits too", [0, TOP], [0, 2**63, TOP], "uint64", method="cubic"),
    _resized("wide integers keep their digits", [2**62, 2**62 + 4],
             [2**62, 2**62 + 1, 2**62 + 3, 2**62 + 4], "int64"),
    _resized("inf does not become NaN", [1, inf, 3], [1, 1, inf, inf, inf, inf, inf, 3, 3],
             "float32"),
    _resized("a weight of 0 reads nothing", [nan, 5, nan], [5], "float32", antialias=False,
             method="lanczos"),
    _shrunk("the smallest of a tie", [9, 4, 4, 9, -3, 2], [4, -3], "int8", 4, method="mode"),
    _shrunk("labels of 64 bits", [TOP, TOP - 1, TOP], [TOP], "uint64", 3, method="mode"),
    _shrunk("a tie of a mask", [1, 0, 1, 1], [0, 1], "bool", 2, method="mode"),
    _shrunk("NaN is a minimum", [1, nan, 3, 2], [nan, 2], "float32", 2, method="min"),
    _shrunk("or skipped", [nan, 1, nan, nan], [1, nan], "float32", 2, method="min", skipna=True),
    _shrunk("each cell left counts once", [[1, nan], [2, 6]], [[3]], "float32", 2, skipna=True),
    _shrunk("a sum would overflow", [3e38, 3e38, 3e38, -1e38, 1e38], [2e38, 1e38], "float32", 4),
    _shrunk("a short block", [1, 2, 6, 7], [3, 7], "float32", 3),
)

X = np.zeros((4, 6), "float32")
ERRORS = (
    refused("resize_nd", (X,), {}, "exactly one of size and scale_factor is needed, got neither"),
    refused("resize_nd", (X,), {"size": [2, 2, 2]}, "size must be one int, or 2"),
    refused("resize_nd", (X,), {"scale_factor": 0.2}, "takes (4, 6) to sizes from 1"),
    refused("resize_nd", (X,), {"size": 2, "method": "bilinear"}, "method must be one of"),
    refused("resize_nd", (X,), {"size": 2, "axes": 2}, "must be one of the 2 axes of x, got 2"),
    refused("resize_nd", (X,), {"size": 2, "axes": [1, -1]}, "axes must be all different"),
    refused("resize_nd", (X[:0],), {"size": 2}, "an axis with no cells cannot be resized"),
    refused("downsample_nd", (X,), {"factors": 0}, "factors must be at least 1"),
    refused("downsample_nd", (X,), {"factors": 2, "method": "mode"}, "for integers and bool"),
    refused("downsample_nd", (X.astype("int8"),), {"factors": 2}, "use phi.downsample or pooling"),
)
# fmt: on
