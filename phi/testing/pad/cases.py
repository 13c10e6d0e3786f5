"""Paddings whose outcome is worked out on paper, and calls that must fail."""

from typing import Any

import numpy as np

from phi.testing.case import Case, ErrorCase, plane, refused

inf, nan = np.inf, np.nan
ROW = plane([1, 2, 3])


def given(paddings: Any, mode: str = "constant", **more: Any) -> dict[str, Any]:
    return {"paddings": paddings, "mode": mode, **more}


# fmt: off
WORKED = (
    Case("the first spatial axis comes first", "pad", (plane([[5]]),), given([1, 0, 0, 2]),
         plane([[0, 0, 0], [5, 0, 0]])),
    Case("one number for an axis pads both its ends", "pad", (plane([[5]]),), given([0, 1]),
         plane([[0, 5, 0]])),
    Case("a reflection bounces", "pad", (ROW,), given([5, 0], "reflect"),
         plane([2, 1, 2, 3, 2, 1, 2, 3])),
    Case("a crop does not move the mirror", "pad", (ROW,), given([2, -2], "reflect"),
         plane([3, 2, 1])),
    Case("nor the place of the wrap", "pad", (ROW,), given([-1, 2], "circular"),
         plane([2, 3, 1, 2])),
    Case("the edge is replicated though it is cropped", "pad", (ROW,), given([-4, 3], "replicate"),
         plane([3, 3])),
    Case("the value keeps its sign", "pad", (ROW,), given([1, 0], value=-0.0),
         plane([-0.0, 1, 2, 3])),
    Case("the value may be infinite", "pad", (ROW,), given([0, 1], value=-inf),
         plane([1, 2, 3, -inf])),
    Case("a value of 64 bits keeps them all", "pad", (plane([7], "uint64"),),
         given([0, 1], value=2**64 - 2), plane([7, 2**64 - 2], "uint64")),
    Case("a negative value, written as a float", "pad", (plane([7], "int8"),),
         given([1, 0], value=-128.0), plane([-128, 7], "int8")),
    Case("the longest crop costs only what is left", "pad", (ROW,),
         given([2**31 - 1, -(2**31) + 1], "circular"), plane([3, 1, 2])),
    Case("and so does its gradient", "pad_grad", ((1, 1, 3), ROW),
         given([2**31 - 1, -(2**31) + 1], "circular"), plane([2, 3, 1])),
    Case("a corner takes a whole block", "pad_grad", ((1, 1, 2, 2), plane(np.ones((4, 5)))),
         given([2, 0, 3, 0], "replicate"), plane([[12, 3], [4, 1]])),
    Case("what is cropped gets no gradient", "pad_grad", ((1, 1, 3), plane([5, 6, 7])),
         given([-1, 1]), plane([0, 5, 6])),
    Case("an infinite dy reaches only its own cell", "pad_grad",
         ((1, 1, 3), plane([inf, 1, 1, 1, nan])), given(1, "circular"), plane([nan, 1, inf])),
    Case("half sums do not stall", "pad_grad", ((1, 1, 1), plane(np.ones(4000), "float16")),
         given([3999, 0], "replicate"), plane([4000], "float16")),
)


def _bad(message: str, x: Any = ROW, **attributes: Any) -> ErrorCase:
    return refused("pad", (x,), given(1) | attributes, message)


ERRORS = (
    _bad("paddings of (-1, -2) leave none of the 3 cells on axis 2", paddings=[-1, -2]),
    _bad("paddings must be an int, got 1.0", paddings=1.0),
    _bad("paddings must be one int, 1 ints or pairs, or 2 ints", paddings=[0, 0, 1, 1]),
    _bad("paddings[1] must be at least -2147483647", paddings=[0, -(2**31)]),
    _bad("one of 'constant', 'replicate', 'reflect', 'circular', got 'edge'", mode="edge"),
    _bad("value must be a number, got '0'", value="0"),
    _bad("value must be a number, got None", value=None),
    _bad("from -65504 to 65504 for float16, or infinite, got 65520", ROW.astype("f2"), value=65520),
    _bad("for float64, or infinite", ROW.astype("float64"), value=10**400),
    _bad("a whole number from 0 to 255 for uint8, got -1", ROW.astype("uint8"), value=-1),
    _bad("for int32, got 0.5", ROW.astype("int32"), value=0.5),
    _bad("for int64, got nan", ROW.astype("int64"), value=nan),
    _bad("for int64, got 9.223372036854776e+18", ROW.astype("int64"), value=2.0**63),
    _bad("from 0 to 1 for bool, got 2", ROW > 1, value=2),
    _bad("x must have 3, 4 or 5 axes", ROW[0]),
    _bad("x must have spatial sizes of at least 1", ROW[..., :0]),
    refused("pad", (ROW,), {}, "missing a required argument: 'paddings'"),
    refused("pad_grad", (ROW, ROW), given(1), "the result's shape, (1, 1, 5), got (1, 1, 3)"),
    refused("pad_grad", (ROW, ROW.astype("float64")), given(0), "dy must have the dtype of x"),
)
# fmt: on
