"""The pooling ops. Each body is the op's planner; `operator` makes the callable function of it."""

from typing import Any

from phi.ops.attributes import ON_1D, ON_2D, ON_3D, Input
from phi.ops.declare import operator
from phi.ops.pool import rules, signatures, tangents
from phi.plans.pool import PoolPlan

FAMILY: dict[str, Any] = {
    "batch_axes": 2,
    "pieces": PoolPlan.cutters,
    "kit": "phi.testing.pool:KIT",
}
POOL = FAMILY | {"shapes": rules.pooled_shapes, "tangent": tangents.pool}
POOL_GRAD = {
    "outputs": ["dx"],
    "roles": {"x": "shape", "y": "shape"},
    "reads": rules.gradient_reads,
}
MASKED = FAMILY | {
    "outputs": ["y", "mask"],
    "shapes": rules.masked_shapes,
    "tangent": tangents.max_with_index,
}
MASKED_GRAD = {"outputs": ["dx"], "roles": {"x": "shape", "mask": "index"}}


@operator(signatures.pool, ON_1D, grad="pool1d_grad", **POOL)
def pool1d(x: Input, /, **given: Any) -> PoolPlan:
    """Pool `x`, of shape (N, C, L), along L. The attributes are those of `pool2d`.

    >>> phi.pool1d(np.array([[[3.0, 6.0, 9.0]]]), 3, 1, 1, pooling_type="avg")
    array([[[4.5, 6. , 7.5]]])
    """
    return rules.plan_pool(1, x, given)


@operator(signatures.pool, ON_2D, grad="pool2d_grad", **POOL)
def pool2d(x: Input, /, **given: Any) -> PoolPlan:
    """The maximum, average or p-norm of each window of `x`, of shape (N, C, H, W).

    Args:
        kernel_size: The window. Like `strides` and `dilations`, it is one int or one per axis.
            With `adaptive` it is the size of the result, and None for an axis keeps its size.
        strides: The step between windows; by default `kernel_size`.
        paddings: One int, one per axis, or begin and end per axis, flat or as pairs.
        ceil_mode: Keep a last, partial window, if it starts before the input ends.
        exclusive: Divide an average by the real cells only, not by the padding too.
        data_format: Always channels first. Transpose channels-last data; that copies nothing.
        pooling_type: "max", "avg" or "lp".
        global_pooling: One window over each whole plane.
        adaptive: Spread `kernel_size` windows evenly over each axis.
        padding_algorithm: "EXPLICIT", "SAME" or "VALID"; the last two replace `paddings`.
        dilations: The step between the cells of a window.
        divisor_override: Divide every average by this.
        norm_type: The p of "lp". With `math.inf` the result is the largest magnitude.
        paddle_sizes: Size the result as Paddle does, which keeps empty and overlong windows.
        out: An array to receive the result.

    >>> phi.pool2d(np.arange(16.0).reshape(1, 1, 4, 4), kernel_size=2)[0, 0]
    array([[ 5.,  7.],
           [13., 15.]])
    """
    return rules.plan_pool(2, x, given)


@operator(signatures.pool, ON_3D, grad="pool3d_grad", **POOL)
def pool3d(x: Input, /, **given: Any) -> PoolPlan:
    """Pool `x`, of shape (N, C, D, H, W), over D, H and W. The attributes are those of `pool2d`.

    >>> phi.pool3d(np.arange(8.0).reshape(1, 1, 2, 2, 2), global_pooling=True, pooling_type="avg")
    array([[[[[3.5]]]]])
    """
    return rules.plan_pool(3, x, given)


@operator(signatures.pool_grad, ON_1D, **POOL_GRAD)
def pool1d_grad(x: Input, y: Input, dy: Input, /, **given: Any) -> PoolPlan:
    """The gradient of `pool1d`. The arguments are those of `pool2d_grad`.

    >>> phi.pool1d_grad(np.array([[[4.0, 4.0, 1.0]]]), None, np.ones((1, 1, 2)), 2, 1)
    array([[[1., 1., 0.]]])
    """
    return rules.plan_pool_grad(1, x, y, dy, given)


@operator(signatures.pool_grad, ON_2D, **POOL_GRAD)
def pool2d_grad(x: Input, y: Input, dy: Input, /, **given: Any) -> PoolPlan:
    """The gradient of `pool2d` with respect to `x`, given `dy` and the same attributes.

    `y` may be None. For an average, the shape of `x` may stand for `x`. `dy` may have the size
    that either value of `paddle_sizes` gives.

    >>> phi.pool2d_grad((1, 1, 2, 2), None, np.full((1, 1, 1, 1), 8.0), 2, pooling_type="avg")[0, 0]
    array([[2., 2.],
           [2., 2.]])
    """
    return rules.plan_pool_grad(2, x, y, dy, given)


@operator(signatures.pool_grad, ON_3D, **POOL_GRAD)
def pool3d_grad(x: Input, y: Input, dy: Input, /, **given: Any) -> PoolPlan:
    """The gradient of `pool3d`. The arguments are those of `pool2d_grad`.

    >>> x = np.array([3.0, -4.0]).reshape(1, 1, 2, 1, 1)
    >>> phi.pool3d_grad(x, None, np.ones((1, 1, 1, 1, 1)), [2, 1, 1], pooling_type="lp").ravel()
    array([ 0.6, -0.8])
    """
    return rules.plan_pool_grad(3, x, y, dy, given)


@operator(signatures.max_with_index, grad="max_pool1d_with_index_grad", **MASKED)
def max_pool1d_with_index(x: Input, /, **given: Any) -> PoolPlan:
    """`max_pool2d_with_index` for `x` of shape (N, C, L).

    >>> phi.max_pool1d_with_index(np.array([[[1.0, 9.0, 8.0, 2.0]]]), 2)
    (array([[[9., 8.]]]), array([[[1, 2]]], dtype=int32))
    """
    return rules.plan_max_with_index(1, x, given)


@operator(signatures.max_with_index, grad="max_pool2d_with_index_grad", **MASKED)
def max_pool2d_with_index(x: Input, /, **given: Any) -> PoolPlan:
    """The maximum of each window of `x`, of shape (N, C, H, W), and where it was.

    The mask is int32: the row-major offset inside one (n, c) plane. It points at the first of
    equal cells, or at the last NaN, and is -1 for a window with no real cell. The attributes
    mean what they do in `pool2d`.

    >>> phi.max_pool2d_with_index(np.array([[[[1.0, 2.0], [7.0, 7.0]]]]), 2)
    (array([[[[7.]]]]), array([[[[2]]]], dtype=int32))
    """
    return rules.plan_max_with_index(2, x, given)


@operator(signatures.max_with_index, grad="max_pool3d_with_index_grad", **MASKED)
def max_pool3d_with_index(x: Input, /, **given: Any) -> PoolPlan:
    """`max_pool2d_with_index` for `x` of shape (N, C, D, H, W).

    >>> y, mask = phi.max_pool3d_with_index(np.arange(8.0).reshape(1, 1, 2, 2, 2), [2, 2, 1])
    >>> mask.ravel()
    array([6, 7], dtype=int32)
    """
    return rules.plan_max_with_index(3, x, given)


@operator(signatures.max_with_index_grad, **MASKED_GRAD)
def max_pool1d_with_index_grad(x: Input, mask: Input, dy: Input, /, **given: Any) -> PoolPlan:
    """The gradient of `max_pool1d_with_index`. See `max_pool2d_with_index_grad`.

    >>> phi.max_pool1d_with_index_grad((1, 1, 4), np.array([[[1, 2]]]), np.array([[[5.0, 6.0]]]), 2)
    array([[[0., 5., 6., 0.]]])
    """
    return rules.plan_max_with_index_grad(1, x, mask, dy, given)


@operator(signatures.max_with_index_grad, **MASKED_GRAD)
def max_pool2d_with_index_grad(x: Input, mask: Input, dy: Input, /, **given: Any) -> PoolPlan:
    """The gradient of `max_pool2d_with_index`: each cell gets the sum of the `dy` that point at it.

    The shape of `x` may stand for `x`. `mask` is int32 or int64. An entry that is not a cell of
    its own window is skipped; with `check_indices=True` any but -1 raises `OutOfRangeError`.

    >>> mask, dy = np.array([[[[2]]]]), np.array([[[[5.0]]]])
    >>> phi.max_pool2d_with_index_grad((1, 1, 2, 2), mask, dy, 2)[0, 0]
    array([[0., 0.],
           [5., 0.]])
    """
    return rules.plan_max_with_index_grad(2, x, mask, dy, given)


@operator(signatures.max_with_index_grad, **MASKED_GRAD)
def max_pool3d_with_index_grad(x: Input, mask: Input, dy: Input, /, **given: Any) -> PoolPlan:
    """The gradient of `max_pool3d_with_index`. See `max_pool2d_with_index_grad`.

    >>> x = np.array([1.0, 3.0]).reshape(1, 1, 2, 1, 1)
    >>> y, mask = phi.max_pool3d_with_index(x, global_pooling=True)
    >>> phi.max_pool3d_with_index_grad(x, mask, np.ones_like(y), global_pooling=True).ravel()
    array([0., 1.])
    """
    return rules.plan_max_with_index_grad(3, x, mask, dy, given)
