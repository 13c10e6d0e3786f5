"""The unpooling ops. Each body is the op's planner."""

from typing import Any

from phi.ops.attributes import ON_1D, ON_2D, ON_3D, Input
from phi.ops.declare import operator
from phi.ops.unpool import rules, signatures
from phi.plans.unpool import UnpoolPlan

FORWARD: dict[str, Any] = {
    "roles": {"indices": "index"}, "shapes": rules.unpooled_shapes, "linear": True,
    "batch_axes": 2, "pieces": lambda plan: [], "kit": "phi.testing.unpool:KIT",
}  # fmt: skip
GRADIENT = {"outputs": ["dx"], "roles": {"x": "shape", "indices": "index"}}


@operator(signatures.unpool, ON_1D, grad="unpool1d_grad", **FORWARD)
def unpool1d(x: Input, indices: Input, /, **given: Any) -> UnpoolPlan:
    """Undo `max_pool1d_with_index`, for `x` of shape (N, C, L). See `unpool2d`.

    >>> phi.unpool1d(*phi.max_pool1d_with_index(np.array([[[1, 5, 4, 2.0]]]), 2), 2)
    array([[[0., 5., 4., 0.]]])
    """
    return rules.plan_unpool(1, x, indices, given)


@operator(signatures.unpool, ON_2D, grad="unpool2d_grad", **FORWARD)
def unpool2d(x: Input, indices: Input, /, **given: Any) -> UnpoolPlan:
    """Write `x`, of shape (N, C, H, W), into planes of zeros, at the offsets in `indices`.

    An offset is row-major inside one plane, as in the mask of `max_pool2d_with_index`, and -1 is
    nowhere. Of duplicates the last wins.

    Args:
        kernel_size: The window of the pooling that this undoes; also `strides` and `paddings`.
        output_size: The size of a plane; by default `(n - 1) * stride - begin - end + kernel`.
        data_format: Always channels first. Transpose channels-last data; that copies nothing.
        check_indices: Raise OutOfRangeError for an offset outside the plane, which waits for a
            GPU. With False such an entry is skipped.
        out: An array to receive the result.

    >>> phi.unpool2d(np.array([[[[7]]]]), np.array([[[[2]]]]), kernel_size=2)[0, 0]
    array([[0, 0],
           [7, 0]])
    """
    return rules.plan_unpool(2, x, indices, given)


@operator(signatures.unpool, ON_3D, grad="unpool3d_grad", **FORWARD)
def unpool3d(x: Input, indices: Input, /, **given: Any) -> UnpoolPlan:
    """Undo `max_pool3d_with_index`, for `x` of shape (N, C, D, H, W). See `unpool2d`.

    >>> phi.unpool3d(np.full((1, 1, 1, 1, 1), 7), np.full((1, 1, 1, 1, 1), 5), 2).ravel()
    array([0, 0, 0, 0, 0, 7, 0, 0])
    """
    return rules.plan_unpool(3, x, indices, given)


@operator(signatures.unpool_grad, ON_1D, **GRADIENT)
def unpool1d_grad(x: Input, indices: Input, dy: Input, /, **given: Any) -> UnpoolPlan:
    """The gradient of `unpool1d`. See `unpool2d_grad`.

    >>> phi.unpool1d_grad((1, 1, 2), np.array([[[1, 1]]]), np.array([[[1.0, 2.0, 3.0]]]), 2, 1)
    array([[[0., 2.]]])
    """
    return rules.plan_unpool_grad(1, x, indices, dy, given)


@operator(signatures.unpool_grad, ON_2D, **GRADIENT)
def unpool2d_grad(x: Input, indices: Input, dy: Input, /, **given: Any) -> UnpoolPlan:
    """The gradient of `unpool2d`. Of duplicates only the last gets it. A shape may stand for `x`.

    >>> dy = np.array([[[[1.0, 2.0], [3.0, 4.0]]]])
    >>> phi.unpool2d_grad((1, 1, 1, 1), np.array([[[[2]]]]), dy, kernel_size=2)
    array([[[[3.]]]])
    """
    return rules.plan_unpool_grad(2, x, indices, dy, given)


@operator(signatures.unpool_grad, ON_3D, **GRADIENT)
def unpool3d_grad(x: Input, indices: Input, dy: Input, /, **given: Any) -> UnpoolPlan:
    """The gradient of `unpool3d`. See `unpool2d_grad`.

    >>> dy = np.arange(8.0).reshape(1, 1, 2, 2, 2)
    >>> phi.unpool3d_grad((1, 1, 1, 1, 1), np.full((1, 1, 1, 1, 1), 5), dy, 2)
    array([[[[[5.]]]]])
    """
    return rules.plan_unpool_grad(3, x, indices, dy, given)
