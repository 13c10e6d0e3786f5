"""The sampling ops. Each body is the op's planner.

Coordinates and weights have the dtype of the data, or float32 beside half data.
"""

import functools
from typing import Any

from phi.ops.attributes import Input
from phi.ops.declare import operator
from phi.ops.sampling import rules, signatures
from phi.plans.sampling import BoxesPlan, PointsPlan

declare = functools.partial(operator, gives_way=True)
KIT = "phi.testing.sampling:KIT"
GRID: dict[str, Any] = {"grid": "coordinates"}
ATTENTION: dict[str, Any] = {"locations": "coordinates", "weights": "coordinates"}


@declare(
    signatures.grid,
    grad="grid_sample_grad",
    roles=GRID,
    shapes=rules.grid_shapes,
    batch_axes=1,
    kit=KIT,
)
def grid_sample(x: Input, grid: Input, /, **given: Any) -> PointsPlan:
    """Read `x`, of shape (N, C, H, W) or (N, C, D, H, W), at the positions in `grid`.

    `grid` has shape (N, *sizes of the result, 2 or 3). A position lists the last axis first, as
    (x, y) or (x, y, z), each from -1 to 1. A NaN in it gives NaN, and an infinity is far outside.

    Args:
        mode: "bilinear"; "nearest", whose halves go to the even cell, and which takes integers and
            bool too; or in 2-D, "bicubic".
        padding_mode: What lies outside: "zeros", the "border" cell, or a "reflection".
        align_corners: Whether -1 and 1 are the centres of the end cells, and not their outer
            edges. Paddle's default is True.
        out: An array to receive the result.

    >>> phi.grid_sample(np.array([[[[2.0, 4.0]]]]), np.array([[[[0.0, 0.0], [1.0, 0.0]]]]))
    array([[[[3., 2.]]]])
    """
    return rules.plan_grid(x, grid, given)


@declare(
    signatures.grid_grad,
    outputs=["dx", "dgrid"],
    grad="grid_sample_grad_grad",
    roles=GRID | {"x": "shape"},
    reads=rules.grid_gradient_reads,
)
def grid_sample_grad(x: Input, grid: Input, dy: Input, /, **given: Any) -> PointsPlan:
    """The gradients of `grid_sample`, for `x` and for `grid`.

    For "nearest", a shape may stand for `x`. `wanted` names the results to compute.

    >>> x, grid = np.array([[[[2.0, 4.0]]]]), np.zeros((1, 1, 1, 2))
    >>> phi.grid_sample_grad(x, grid, np.ones((1, 1, 1, 1)), padding_mode="border")
    (array([[[[0.5, 0.5]]]]), array([[[[2., 0.]]]]))
    """
    return rules.plan_grid_grad(x, grid, dy, given)


@declare(
    signatures.grid_grad_grad,
    outputs=["dx", "dgrid", "ddy"],
    roles=GRID | {"x": "shape", "ddgrid": "coordinates"},
    reads=rules.grid_gradient_reads,
)
def grid_sample_grad_grad(
    x: Input, grid: Input, dy: Input, ddx: Input, ddgrid: Input, /, **given: Any
) -> PointsPlan:
    """The gradients of `grid_sample_grad`, given those of its two results.

    >>> x, grid, dy = np.array([[[[2.0, 4.0]]]]), np.zeros((1, 1, 1, 2)), np.ones((1, 1, 1, 1))
    >>> phi.grid_sample_grad_grad(x, grid, dy, 0 * x, grid + [1, 0], wanted=["dx", "ddy"])
    (array([[[[-1.,  1.]]]]), None, array([[[[2.]]]]))
    """
    return rules.plan_grid_grad_grad(x, grid, dy, ddx, ddgrid, given)


@declare(
    signatures.boxes,
    grad="roi_align_grad",
    roles={"boxes": "coordinates"},
    shapes=rules.box_shapes,
    linear=True,
    kit=KIT,
)
def roi_align(x: Input, boxes: Input, /, **given: Any) -> BoxesPlan:
    """Cut each box out of `x`, of shape (N, C, H, W), as a grid of bins: torchvision's `roi_align`.

    `boxes` has shape (K, 5): the sample's number, then x1, y1, x2, y2. A bin is the mean of evenly
    spaced bilinear samples. The result has shape (K, C, *output_size).

    Args:
        output_size: The bins of a box: one int, or (height, width).
        spatial_scale: What the corners are multiplied by.
        sampling_ratio: The samples along each axis of a bin. With 0 or less, about one a cell.
        aligned: Whether a cell's centre is at a half, and not at a whole number. Without it, a box
            is also at least one cell wide. torchvision's default is False.
        check_indices: Raise OutOfRangeError for a box that names no sample, which waits for a GPU.
            With False such a box gives zeros.
        out: An array to receive the result.

    >>> phi.roi_align(np.arange(8.0).reshape(1, 1, 2, 4), np.array([[0.0, 0, 0, 4, 2]]), (1, 2))
    array([[[[2.5, 4.5]]]])
    """
    return rules.plan_boxes(x, boxes, given)


@declare(signatures.boxes_grad, outputs=["dx"], roles={"x": "shape", "boxes": "coordinates"})
def roi_align_grad(x: Input, boxes: Input, dy: Input, /, **given: Any) -> BoxesPlan:
    """The gradient of `roi_align`, for `x` alone. A shape may stand for `x`.

    >>> phi.roi_align_grad((1, 1, 1, 3), np.array([[0.0, 0, 0, 2, 1]]), np.ones((1, 1, 1, 1)), 1)
    array([[[[0.5, 0.5, 0. ]]]])
    """
    return rules.plan_boxes_grad(x, boxes, dy, given)


@declare(
    signatures.attention,
    grad="deformable_attention_grad",
    roles=ATTENTION,
    shapes=rules.attention_shapes,
    batch_axes=1,
    kit=KIT,
)
def deformable_attention(
    value: Input, locations: Input, weights: Input, /, **given: Any
) -> PointsPlan:
    """For each query and head, the weighted sum of bilinear samples from several levels.

    `value` has shape (B, S, heads, D): the levels' cells, row-major, one level after another.
    `locations` has shape (B, Q, heads, levels, P, 2), as (x, y) from 0 to 1, with zeros outside.
    `weights` has shape (B, Q, heads, levels, P), and the result (B, Q, heads * D).

    Args:
        spatial_shapes: Each level's (height, width).
        points: A count for each level. The levels and P are then one axis, of their sum.
        out: An array to receive the result.

    >>> value, middle = np.array([2.0, 4.0]).reshape(1, 2, 1, 1), np.full((1, 1, 1, 1, 1, 2), 0.5)
    >>> phi.deformable_attention(value, middle, np.full((1, 1, 1, 1, 1), 10.0), [(1, 2)])
    array([[[30.]]])
    """
    return rules.plan_attention(value, locations, weights, given)


@declare(signatures.attention_grad, outputs=["dvalue", "dlocations", "dweights"], roles=ATTENTION)
def deformable_attention_grad(
    value: Input, locations: Input, weights: Input, dy: Input, /, **given: Any
) -> PointsPlan:
    """The gradients of `deformable_attention`. `wanted` names the results to compute.

    >>> value, locations = np.array([2.0, 4.0]).reshape(1, 2, 1, 1), np.full((1, 1, 1, 1, 2), 0.5)
    >>> inputs = value, locations, np.ones((1, 1, 1, 1)), np.ones((1, 1, 1))
    >>> phi.deformable_attention_grad(*inputs, [(1, 2)], points=[1], wanted=["dweights"])
    (None, None, array([[[[3.]]]]))
    """
    return rules.plan_attention_grad(value, locations, weights, dy, given)
