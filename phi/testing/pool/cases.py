"""Pooling calls whose outcome is worked out by hand. Most are small forms of known faults."""

from typing import Any

import numpy as np

from phi.registry import NotFoundError, OutOfRangeError
from phi.testing.case import Array, Case, ErrorCase, channels_last, plane, refused, window

inf, nan = np.inf, np.nan


def offsets(values: Any) -> Array:
    return plane(values, "int32")


def avg(*arguments: Any, **more: Any) -> dict[str, Any]:
    return window(*arguments, pooling_type="avg", **more)


def lp(*arguments: Any, **more: Any) -> dict[str, Any]:
    return window(*arguments, pooling_type="lp", **more)


# fmt: off
WORKED = (
    Case("an integer mean rounds halves to even", "pool1d",
         (plane([255, 255, 1, 2, 2, 3], "uint8"),), avg(2), plane([255, 2, 2], "uint8")),
    Case("padding never beats a negative integer", "pool1d", (plane([-7, -9], "int8"),),
         window(2, 2, 1), plane([-7, -9], "int8")),
    Case("a mean of int64 is exact", "pool1d", (plane([2**62 + 1, 2**62 + 5], "int64"),), avg(2),
         plane([2**62 + 3], "int64")),
    Case("a sum that does not fit saturates", "pool1d", (plane([100, 90, -99, -99, 1, 2], "int8"),),
         avg(2, divisor_override=1), plane([127, -128, 3], "int8")),
    Case("ceil_mode adds no window past the input", "pool1d", (plane([3, 8, 1, 6, 4, 9]),),
         window(2, 3, ceil_mode=True), plane([8, 6])),
    Case("Paddle's size keeps that window, empty", "pool1d", (plane([3, 8, 1, 6, 4, 9]),),
         avg(2, 3, ceil_mode=True, paddle_sizes=True), plane([5.5, 5, 0])),
    Case("a gradient takes Paddle's size unasked", "pool1d_grad",
         ((1, 1, 6), None, plane([2, 4, 100])),
         avg(2, 3, ceil_mode=True), plane([1, 1, 0, 2, 2, 0])),
    Case("a gradient clamps a window longer than the input", "pool2d_grad",
         ((1, 1, 2, 2), None, plane([[8]])), avg(5, 1), plane([[2, 2], [2, 2]])),
    Case("padding counts, the ceil overhang does not", "pool1d", (plane([6, 12, 18, 24, 30, 36]),),
         avg(3, 2, 1, ceil_mode=True, exclusive=False), plane([6, 18, 30, 18])),
    Case("exclusive divides by real cells", "pool1d", (plane([3, 6, 9]),),
         avg(3, 1, 1), plane([4.5, 6, 7.5])),
    Case("divisor_override", "pool1d", (plane([3, 6, 9]),),
         avg(3, 1, 1, divisor_override=1), plane([9, 18, 15])),
    Case("uneven padding with ceil_mode", "pool1d_grad", ((1, 1, 4), None, plane([6, 6, 6])),
         avg(3, 2, [2, 0], ceil_mode=True, exclusive=False), plane([4, 2, 5, 3])),
    Case("SAME pads the odd cell at the end", "pool1d", (plane([1, 2, 3, 4]),),
         avg(2, 1, padding_algorithm="same"), plane([1.5, 2.5, 3.5, 4])),
    Case("dilation with padding", "max_pool1d_with_index", (plane([1, 9, 2, 8, 3]),),
         window(3, 1, 2, dilations=2), (plane([2, 9, 3, 9, 3]), offsets([2, 1, 4, 1, 4]))),
    Case("each axis has its own dilation", "max_pool2d_with_index_grad",
         (plane([[0, 1, 9]]), offsets([[2]]), plane([[1]])),
         window([1, 2], 1, dilations=[1, 2]), plane([[0, 0, 1]])),
    Case("a depth-1 window keeps its depth stride", "pool3d_grad",
         (plane([[[1, 2]], [[9, 9]], [[4, 3]]]), None, plane([[[5]], [[7]]])),
         window([1, 1, 2], [2, 1, 2]), plane([[[0, 5]], [[0, 0]], [[7, 0]]])),
    Case("adaptive windows overlap", "pool1d", (plane([10, 20, 30, 40, 50, 60, 70]),),
         avg(4, adaptive=True), plane([15, 30, 50, 65])),
    Case("None keeps an adaptive axis", "pool2d", (plane([[1, 3], [5, 9], [2, 2]]),),
         avg([None, 1], adaptive=True), plane([[2], [7], [2]])),
    Case("adaptive gradient", "pool1d_grad", ((1, 1, 7), None, plane([6, 6, 6, 6])),
         avg(4, adaptive=True), plane([3, 5, 2, 4, 2, 5, 3])),
    Case("adaptive with a mask, beyond 1x1", "max_pool2d_with_index_grad",
         (plane([[1, 9, 2]]), offsets([[1, 1]]), plane([[3, 4]])),
         window([1, 2], adaptive=True), plane([[0, 7, 0]])),
    Case("global ignores the window and padding", "pool2d", (plane([[1, 2], [3, 6]]),),
         avg(7, 3, 5, global_pooling=True, exclusive=False), plane([[3]])),
    Case("NaN wins wherever it stands", "max_pool1d_with_index",
         (plane([nan, 1, 2, nan, nan, nan]),),
         window(2), (plane([nan, nan, nan]), offsets([0, 3, 5]))),
    Case("a window of -inf has a valid index", "max_pool1d_with_index",
         (plane([5, 1, -inf, -inf]),), window(2), (plane([5, -inf]), offsets([0, 2]))),
    Case("ties send the gradient once", "pool1d_grad",
         (plane([4, 4, 4, 1]), None, plane([1, 1, 1])), window(2, 1), plane([1, 1, 1, 0])),
    Case("float64 keeps its range", "pool1d", (plane([-1e300, -2e300], "float64"),),
         window(2), plane([-1e300], "float64")),
    Case("half sums do not overflow", "pool3d", (np.full((1, 1, 10, 20, 20), 30, "float16"),),
         avg(1, adaptive=True), plane([[[30]]], "float16")),
    Case("channels-last dy", "pool2d_grad",
         ((1, 2, 1, 3), None, channels_last(np.array([[[[9, 18]], [[90, 180]]]], "float32"))),
         avg(3, 2, 1, exclusive=False), np.array([[[[1, 3, 2]], [[10, 30, 20]]]], "float32")),
    Case("no channels", "pool2d", (np.zeros((2, 0, 4, 4), "float32"),),
         window(2), np.zeros((2, 0, 2, 2), "float32")),
    Case("more samples than a grid axis holds", "pool2d", (np.ones((65537, 1, 2, 2), "float32"),),
         avg(2), np.ones((65537, 1, 1, 1), "float32")),
    Case("a window with no real cell", "max_pool1d_with_index", (plane([7, 8]),),
         window(2, paddings=[0, 2]), (plane([8, -inf]), offsets([1, -1]))),
    Case("subnormals are kept", "pool1d", (plane([2.0**-148, 3 * 2.0**-148, 0, 0]),),
         avg(2), plane([2.0**-147, 0])),
    Case("an infinite cell gives an infinite average", "pool1d", (plane([inf, 1, 2, -inf]),),
         avg(2), plane([inf, -inf])),
    Case("lp passes no gradient to or through a zero", "pool1d_grad",
         (plane([0, 0, 0, -4]), None, plane([1, 2])), lp(2, norm_type=0.5), plane([0, 0, 0, -2])),
    Case("a mean is finite where only its sum is not", "pool1d",
         (plane([3e38, 3e38, 3e38, 3e38, 3e38, 3e38, -3e38, -3e38, 2e38, nan, 1e38, 1e38]),),
         avg(4), plane([3e38, 0, nan])),
    Case("a high norm does not overflow", "pool1d", (plane([200, 0, -100, 100]),),
         lp(2, norm_type=24), plane([200, 100 * 2 ** (1 / 24)])),
    Case("a norm does not underflow", "pool1d", (plane([3e-30, -4e-30, 0, 0]),),
         lp(2), plane([5e-30, 0])),
    Case("nor does its gradient", "pool1d_grad",
         (plane([3e-30, -4e-30, 3e30]), None, plane([1, 2])), lp(2, 1), plane([0.6, -0.8, 2])),
    Case("the infinite norm is the largest magnitude", "pool1d", (plane([2, -7, nan, 1, 0, 0]),),
         lp(2, norm_type=inf), plane([7, nan, 0])),
    Case("equal magnitudes share its gradient", "pool1d_grad",
         (plane([7, -7, 1, 2]), None, plane([4, 3])), lp(2, norm_type=inf), plane([2, -2, 0, 3])),
    Case("an infinite dy reaches only the maximum", "max_pool1d_with_index_grad",
         ((1, 1, 4), offsets([1, 2]), plane([inf, 1])), window(2), plane([0, inf, 1, 0])),
    Case("stray entries of a mask are skipped", "max_pool1d_with_index_grad",
         ((1, 1, 10), offsets([-1, 0, 2**31 - 1, -7, 9]), plane([1, 2, 3, 4, 5])),
         window(2), plane([0] * 9 + [5])),
    Case("an int64 mask is not cut to 32 bits", "max_pool1d_with_index_grad",
         ((1, 1, 4), plane([2**32 + 1, 3], "int64"), plane([1, 2])),
         window(2), plane([0, 0, 0, 2])),
    Case("the longest window costs only its real cells", "pool1d", (plane([1, 2, 6]),),
         avg(2**31 - 1, 1, 2**30 - 1), plane([3, 3, 3])),
    Case("and so does the widest dilation", "pool1d_grad", ((1, 1, 4), None, plane([5])),
         avg(3, 1, dilations=2**31 - 1), plane([5, 0, 0, 0])),
)

X = np.zeros((1, 1, 4, 4), "float32")
Y = np.zeros((1, 1, 2, 2), "float32")
MASK = offsets([[0, 2], [8, 10]])
INDEX, INDEX_GRAD = "max_pool2d_with_index", "max_pool2d_with_index_grad"


def _bad_attribute(message: str, **attributes: Any) -> ErrorCase:
    return refused("pool2d", (X,), {"kernel_size": 2} | attributes, message)


ERRORS = (
    refused("pool2d_grad", (X, Y, Y), window(2, data_format="NHWC"), "x.transpose(0, 3, 1, 2)"),
    refused("pool3d_grad", (X[None], Y[None], Y[None]), window([1, 2, 2], data_format="NDHWC"),
            "data_format must be 'NCDHW', got 'NDHWC'"),
    refused("pool1d", (X[0],), window(2, data_format="NCHW"), "must be 'NCL', got 'NCHW'"),
    refused("pool2d_grad", (X, Y, Y), window([2, 2, 2]),
            "kernel_size must be one int, or 2 (one per spatial axis), got [2, 2, 2]"),
    refused("pool2d_grad", (X, Y, Y), window(2, pooling_type="median"),
            "pooling_type must be one of 'max', 'avg', 'lp', got 'median'"),
    refused("pool2d_grad", (X, None, X), window(2),
            "dy must have the result's shape, (1, 1, 2, 2), got (1, 1, 4, 4)"),
    refused("pool2d_grad", (X, None, X), window(1, 2, ceil_mode=True),
            "(1, 1, 2, 2) or (1, 1, 3, 3), got (1, 1, 4, 4)"),
    refused("pool2d_grad", (X, None, Y.astype("float64")), window(2),
            "dy must have the dtype of x, float32, got float64"),
    refused("pool2d_grad", (X, X, Y), window(2), "y must have the shape of dy, (1, 1, 2, 2)"),
    refused("pool2d_grad", (X, Y.astype("float16"), Y), window(2), "y must have the dtype of dy"),
    refused("pool2d_grad", (X, X.shape, Y), window(2), "of dy, (1, 1, 2, 2), got (1, 1, 4, 4)"),
    refused("pool2d_grad", (X, Y, None), window(2), "dy must be an array, got None"),
    refused("pool2d_grad", (X.shape, Y, Y), window(2), "an array for the gradient of max"),
    refused("pool2d_grad", (None, Y, Y), avg(2), "x must be an array or its shape, got None"),
    refused("pool2d_grad", (X, Y), window(2), "'dy'; the inputs are x, y, dy"),
    refused("pool2d", (X.shape,), window(2), "x must be an array, got (1, 1, 4, 4)"),
    refused("pool2d", (X.tolist(),), window(2), "CuPy or PyOpenCL array, got builtins.list"),
    refused("pool2d", (X[0],), window(2), "x must have 4 axes (NCHW), got shape (1, 4, 4)"),
    refused("pool2d", (X[:, :, :0],), window(2), "x must have spatial sizes of at least 1"),
    refused("pool1d", (plane([1, 2]),), window(3, 2), "window of 3 cells on axis 2, which has 2"),
    _bad_attribute("strides must be at least 1, got 0", strides=0),
    _bad_attribute("kernel_size must be an int, got 2.0", kernel_size=2.0),
    _bad_attribute("kernel_size[1] must be an int, got True", kernel_size=(2, True)),
    _bad_attribute("kernel_size[0] must be an int, got 2.0", kernel_size=np.array([2.0, 2.0])),
    _bad_attribute("kernel_size[0] must be an int, got None", kernel_size=(None, 2)),
    _bad_attribute("kernel_size must be an int, got '2'", kernel_size="2"),
    _bad_attribute("kernel_size must be given unless global_pooling=True", kernel_size=None),
    _bad_attribute("kernel_size must be at most 2147483647", kernel_size=2**31, adaptive=True),
    _bad_attribute("paddings[1] must be at least 0, got -1", paddings=[0, -1]),
    _bad_attribute("paddings must be one int, 2 ints or pairs, or 4 ints", paddings=[1, 1, 1]),
    _bad_attribute("or 4 ints (begin, end, ...), got [[1, 1], [1]]", paddings=[[1, 1], [1]]),
    _bad_attribute("SAME and VALID go in padding_algorithm", paddings="SAME"),
    _bad_attribute("must be one of 'EXPLICIT', 'SAME', 'VALID'", padding_algorithm="FULL"),
    _bad_attribute("ceil_mode must be True or False, got 'no'", ceil_mode="no"),
    _bad_attribute("divisor_override must be at least 1, got 0", divisor_override=0),
    _bad_attribute("norm_type must be positive, got 0", norm_type=0),
    _bad_attribute("norm_type must be positive, got nan", norm_type=nan),
    _bad_attribute("norm_type must be a number, got '2'", norm_type="2"),
    _bad_attribute("dilations must be 1 with global_pooling", dilations=2, global_pooling=True),
    _bad_attribute("no attribute 'stride'. Did you mean strides?", stride=2),
    _bad_attribute("x is an input, so it goes by position", x=None),
    refused(INDEX, (X,), window(2, dilations=2, adaptive=True), "or adaptive, got 2"),
    refused(INDEX_GRAD, (X, MASK, Y), window(2, dilations=[1, 0]),
            "dilations[1] must be at least 1, got 0"),
    refused(INDEX_GRAD, (X, Y, Y), window(2), "mask must be int32 or int64, got float32"),
    refused(INDEX_GRAD, (X, MASK[..., :1], Y), window(2), "mask must have the shape of dy"),
    refused(INDEX_GRAD, (X, MASK, Y), window(2, check_indices=None), "check_indices must be True"),
    refused(INDEX_GRAD, (X, None, Y), window(2), "mask is None", NotFoundError),
    refused("pool2d", (X > 0,), avg(2), "pooling_type must be 'max' for bool"),
    refused("pool2d", (X.astype("uint8"),), lp(2), "must be 'max' or 'avg' for uint8"),
)

# These depend on the data, so it is a kernel that finds them.
STRAY_MASKS = tuple(
    refused(INDEX_GRAD, (X.shape, offsets([[0, -1], [entry, 99]]), Y),
            window(2, check_indices=True), f"mask[0, 0, 1, 0] is {entry};", OutOfRangeError)
    for entry in (16, -2, 10)
)
# fmt: on
