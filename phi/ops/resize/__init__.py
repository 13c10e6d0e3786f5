"""The resizing ops. Each body is the op's planner; `operator` makes the callable function of it."""

from typing import Any

from phi.ops.attributes import ON_1D, ON_2D, ON_3D, Input
from phi.ops.declare import operator
from phi.ops.resize import rules, signatures
from phi.plans.resize import ResizePlan

FORWARD: dict[str, Any] = {
    "shapes": rules.resized_shapes, "linear": True,
    "batch_axes": 2, "pieces": ResizePlan.cutters, "kit": "phi.testing.resize:KIT",
}  # fmt: skip
GRADIENT = {"outputs": ["dx"], "roles": {"x": "shape"}}


@operator(signatures.nearest, grad="nearest_interp_grad", **FORWARD)
def nearest_interp(x: Input, /, **given: Any) -> ResizePlan:
    """Resize `x`, which has one to three spatial axes, by copying the nearest cell.

    Args:
        size: The result's spatial size: one int, or one per axis.
        scale_factor: Or its scale: one number, or one per axis. The size is then rounded down.
        nearest_mode: "floor" takes the cell under an output's start, "exact" under its centre.
        align_corners: Put the first and last outputs on the first and last cells.
        float32_coords: Work out coordinates in float32, as PyTorch does, and not exactly.
        data_format: Always channels first. Transpose channels-last data; that copies nothing.
        out: An array to receive the result.

    >>> phi.nearest_interp(np.array([[[10.0, 20.0, 30.0]]]), scale_factor=2.2)
    array([[[10., 10., 10., 20., 20., 30.]]])
    """
    return rules.plan_resize("nearest", None, x, given)


@operator(signatures.nearest_grad, **GRADIENT)
def nearest_interp_grad(x: Input, dy: Input, /, **given: Any) -> ResizePlan:
    """The gradient of `nearest_interp`, with the same attributes. A shape may stand for `x`.

    >>> phi.nearest_interp_grad((1, 1, 3), np.ones((1, 1, 6)), scale_factor=2.2)
    array([[[3., 2., 1.]]])
    """
    return rules.plan_resize_grad("nearest", None, x, dy, given)


@operator(signatures.linear, ON_1D, grad="linear_interp_grad", **FORWARD)
def linear_interp(x: Input, /, **given: Any) -> ResizePlan:
    """`bilinear_interp` for `x` of shape (N, C, L).

    >>> phi.linear_interp(np.array([[[0.0, 8.0]]]), size=4)
    array([[[0., 2., 6., 8.]]])
    """
    return rules.plan_resize("linear", 1, x, given)


@operator(signatures.linear_grad, ON_1D, **GRADIENT)
def linear_interp_grad(x: Input, dy: Input, /, **given: Any) -> ResizePlan:
    """The gradient of `linear_interp`, with the same attributes. A shape may stand for `x`.

    >>> phi.linear_interp_grad((1, 1, 2), np.array([[[0.0, 4.0, 0.0, 0.0]]]), size=4)
    array([[[3., 1.]]])
    """
    return rules.plan_resize_grad("linear", 1, x, dy, given)


@operator(signatures.linear, ON_2D, grad="bilinear_interp_grad", **FORWARD)
def bilinear_interp(x: Input, /, **given: Any) -> ResizePlan:
    """Resize `x`, of shape (N, C, H, W), by linear interpolation along each axis.

    Args:
        size: The result's spatial size: one int, or one per axis.
        scale_factor: Or its scale: one number, or one per axis. The size is then rounded down.
        align_corners: Put the first and last outputs on the first and last cells.
        align_mode: Otherwise 0 lines up the edges of input and result, and 1 their first cells.
        antialias: When shrinking, widen the filter so that every cell counts, as Pillow does.
        data_format: Always channels first. Transpose channels-last data; that copies nothing.
        out: An array to receive the result.

    >>> phi.bilinear_interp(np.array([[[[0.0, 2.0], [4.0, 6.0]]]]), 3, align_corners=True)[0, 0]
    array([[0., 1., 2.],
           [2., 3., 4.],
           [4., 5., 6.]])
    """
    return rules.plan_resize("linear", 2, x, given)


@operator(signatures.linear_grad, ON_2D, **GRADIENT)
def bilinear_interp_grad(x: Input, dy: Input, /, **given: Any) -> ResizePlan:
    """The gradient of `bilinear_interp`, with the same attributes. A shape may stand for `x`.

    >>> phi.bilinear_interp_grad((1, 1, 2, 2), np.ones((1, 1, 4, 4)), scale_factor=2)[0, 0]
    array([[4., 4.],
           [4., 4.]])
    """
    return rules.plan_resize_grad("linear", 2, x, dy, given)


@operator(signatures.linear, ON_3D, grad="trilinear_interp_grad", **FORWARD)
def trilinear_interp(x: Input, /, **given: Any) -> ResizePlan:
    """`bilinear_interp` for `x` of shape (N, C, D, H, W).

    >>> phi.trilinear_interp(np.arange(8.0).reshape(1, 1, 2, 2, 2), size=1)
    array([[[[[3.5]]]]])
    """
    return rules.plan_resize("linear", 3, x, given)


@operator(signatures.linear_grad, ON_3D, **GRADIENT)
def trilinear_interp_grad(x: Input, dy: Input, /, **given: Any) -> ResizePlan:
    """The gradient of `trilinear_interp`, with the same attributes. A shape may stand for `x`.

    >>> phi.trilinear_interp_grad((1, 1, 2, 2, 2), np.full((1, 1, 1, 1, 1), 8.0), size=1).ravel()
    array([1., 1., 1., 1., 1., 1., 1., 1.])
    """
    return rules.plan_resize_grad("linear", 3, x, dy, given)


@operator(signatures.cubic, grad="bicubic_interp_grad", **FORWARD)
def bicubic_interp(x: Input, /, **given: Any) -> ResizePlan:
    """Resize `x`, of shape (N, C, H, W), by cubic convolution. The result may overshoot.

    The attributes mean what they do in `bilinear_interp`.

    >>> phi.bicubic_interp(np.array([[[[0.0, 0.0, 32.0]]]]), [1, 5], align_corners=True)
    array([[[[ 0., -3.,  0., 16., 32.]]]])
    """
    return rules.plan_resize("cubic", 2, x, given)


@operator(signatures.cubic_grad, **GRADIENT)
def bicubic_interp_grad(x: Input, dy: Input, /, **given: Any) -> ResizePlan:
    """The gradient of `bicubic_interp`, with the same attributes. A shape may stand for `x`.

    >>> phi.bicubic_interp_grad((1, 1, 1, 4), np.full((1, 1, 1, 1), 32.0), size=1)
    array([[[[-3., 19., 19., -3.]]]])
    """
    return rules.plan_resize_grad("cubic", 2, x, dy, given)
