"""Resizing calls whose outcome is worked out by hand. Most are small forms of known faults."""

from typing import Any

import numpy as np

from phi.testing.case import Case, ErrorCase, plane, refused

inf, nan = np.inf, np.nan
SIX = plane([1, 2, 3, 4, 5, 6])

# fmt: off
WORKED = (
    Case("floor", "nearest_interp", (SIX,), {"size": 2}, plane([1, 4])),
    Case("exact", "nearest_interp", (SIX,), {"size": 2, "nearest_mode": "exact"}, plane([2, 5])),
    Case("corners round halves up", "nearest_interp", (SIX,),
         {"size": 3, "align_corners": True}, plane([1, 4, 6])),
    Case("integer coordinates", "nearest_interp", (plane(range(14)),),
         {"size": 46}, plane(np.arange(46) * 14 // 46)),
    Case("coordinates do not depend on the dtype", "nearest_interp_grad",
         ((1, 1, 45), plane(np.ones(47), "float16")),
         {"size": 47}, plane(np.bincount(np.arange(47) * 45 // 47), "float16")),
    Case("a scale is kept", "nearest_interp", (plane([10, 20, 30]),),
         {"scale_factor": 2.2}, plane([10, 10, 10, 20, 20, 30])),
    Case("its gradient uses the same map", "nearest_interp_grad", ((1, 1, 3), plane([1] * 6)),
         {"scale_factor": 2.2}, plane([3, 2, 1])),
    Case("rounding in a scale costs no cell", "nearest_interp", (plane(np.ones(100)),),
         {"scale_factor": 0.29}, plane(np.ones(29))),
    Case("shrinking leaves zeros", "nearest_interp_grad", ((1, 1, 6), plane([10, 20])),
         {"size": 2}, plane([10, 0, 0, 20, 0, 0])),
    Case("half sums do not stall", "nearest_interp_grad",
         ((1, 1, 1), plane(np.ones(3000), "float16")), {"size": 3000}, plane([3000], "float16")),
    Case("length 1 takes the centre", "linear_interp", (plane([0, 10, 40]),),
         {"size": 1}, plane([10])),
    Case("inf does not become NaN", "linear_interp", (plane([1, inf, 3]),),
         {"size": 5, "align_corners": True}, plane([1, inf, inf, inf, 3])),
    Case("nor does it spread between rows", "bilinear_interp", (plane([[1, 2], [inf, 4]]),),
         {"size": 3, "align_corners": True}, plane([[1, 1.5, 2], [inf, inf, 3], [inf, inf, 4]])),
    Case("nor in a gradient", "bilinear_interp_grad",
         ((1, 1, 2, 2), plane([[nan, 0, 0], [0, 4, 0], [0, 0, 0]])),
         {"size": 3, "align_corners": True}, plane([[nan, 1], [1, 1]])),
    Case("the same size changes nothing", "bicubic_interp", (plane([[1, nan, 3], [-inf, 5, 6]]),),
         {"scale_factor": 1}, plane([[1, nan, 3], [-inf, 5, 6]])),
)

X = np.zeros((1, 1, 4, 4), "float32")


def _bad(message: str, op: str = "bilinear_interp", **attributes: Any) -> ErrorCase:
    return refused(op, (X,), attributes, message)


ERRORS = (
    _bad("exactly one of size and scale_factor is needed, got both", size=8, scale_factor=2),
    _bad("exactly one of size and scale_factor is needed, got neither"),
    _bad("size[1] must be at least 1, got 0", size=[8, 0]),
    _bad("size must be an int, got 8.0", size=8.0),
    _bad("size must be one int, or 2 (one per spatial axis)", size=[1, 1, 8, 8]),
    _bad("scale_factor must be positive and finite, got 0", scale_factor=0),
    _bad("scale_factor must be positive and finite, got -2", scale_factor=-2),
    _bad("scale_factor must be positive and finite, got inf", scale_factor=inf),
    _bad("scale_factor[1] must be positive and finite, got nan", scale_factor=[2, nan]),
    _bad("scale_factor must be a number, got True", scale_factor=True),
    _bad("scale_factor must be one number, or 2 (one per spatial axis)", scale_factor=[2]),
    _bad("takes (4, 4) to sizes from 1 to 2147483647, got 0.2", scale_factor=0.2),
    _bad("takes (4, 4) to sizes from 1 to 2147483647, got 1e+300", scale_factor=1e300),
    _bad("align_mode must be 0 or 1, got 2", size=8, align_mode=2),
    _bad("antialias must be True or False", size=8, antialias="yes"),
    _bad("data_format must be 'NCHW', got 'NHWC'", "nearest_interp", size=8, data_format="NHWC"),
    _bad("no attribute 'align_mode'", "bicubic_interp", size=8, align_mode=1),
    _bad("x must have 3 axes (NCL), got shape (1, 1, 4, 4)", "linear_interp", size=8),
    _bad("nearest_mode must be one of 'floor', 'exact'", "nearest_interp", size=8, nearest_mode=""),
    _bad("cannot go with nearest_mode='exact'", "nearest_interp",
         size=8, align_corners=True, nearest_mode="exact"),
    _bad("cannot go with float32_coords=True", "nearest_interp",
         size=8, align_corners=True, float32_coords=True),
    refused("nearest_interp", (X[0, 0],), {"size": 8}, "x must have 3, 4 or 5 axes"),
    refused("bicubic_interp", (X[..., :0],), {"size": 8}, "spatial sizes of at least 1"),
    refused("bicubic_interp_grad", (X, X), {"size": 8},
            "dy must have the result's shape, (1, 1, 8, 8), got (1, 1, 4, 4)"),
    refused("nearest_interp_grad", (X, X.astype("float16")), {"size": 4},
            "dy must have the dtype of x, float32, got float16"),
)
# fmt: on
