"""The scatter and gather ops whose index holds coordinates. Each body is the op's planner."""

import functools
from typing import Any

from phi.ops.attributes import Input, required
from phi.ops.declare import operator
from phi.ops.scatter import facts, rules, signatures
from phi.ops.scatter.rules import by_coordinates
from phi.plans.scatter import ScatterPlan


@operator(
    signatures.scatter,
    grad="scatter_nd_grad",
    tangent=functools.partial(rules.tangent, "scatter_nd", "gather_nd"),
    **facts.SCATTER,
)
def scatter_nd(x: Input, index: Input, updates: Input, /, **given: Any) -> ScatterPlan:
    """`x`, with `updates` brought into the cells or slices that `index` names.

    `index` has any integer dtype and shape (..., k): each entry is a position along the first k
    axes of `x`, where a negative one counts from the end. `updates` has shape
    `index.shape[:-1] + x.shape[k:]`. Every duplicate counts.

    Args:
        reduce: "assign", where the last duplicate wins, or "add", "mul", "min", "max" or "mean".
            For bool: "assign", "or" or "and".
        include_self: With False, the cell of `x` is left out wherever an update lands.
        check_indices: Raise OutOfRangeError for an index outside its axis, which waits for a GPU.
            With False such an entry is skipped.
        out: An array to receive the result. With `out=x` only the named cells are touched.

    >>> phi.scatter_nd(np.zeros(3), np.array([[2], [0], [2]]), np.array([7.0, 5.0, 6.0]), "max")
    array([5., 0., 7.])
    """
    return rules.plan_scatter(by_coordinates, x, index, updates, given)


@operator(signatures.scatter_grad, reads=rules.gradient_reads, **facts.SCATTER_GRAD)
def scatter_nd_grad(
    x: Input, index: Input, updates: Input, dy: Input, /, **given: Any
) -> ScatterPlan:
    """The gradients of `scatter_nd`, for `x` and for `updates`.

    "assign" gives all to the winner, "mul" the product of the others, and "min" and "max" equal
    shares to all that tie. Only those last three read `x` and `updates`; for the rest a shape may
    stand for each. `wanted` names the results to compute; the other comes back as None.

    >>> x, updates = np.array([4.0]), np.array([4.0, 1.0])
    >>> phi.scatter_nd_grad(x, np.array([[0], [0]]), updates, np.array([6.0]), "max")
    (array([3.]), array([3., 0.]))
    """
    return rules.plan_scatter_grad(by_coordinates, x, index, updates, dy, given)


@operator(signatures.scatter_add, grad="scatter_nd_add_grad", linear=True, **facts.SCATTER)
def scatter_nd_add(x: Input, index: Input, updates: Input, /, **given: Any) -> ScatterPlan:
    """`scatter_nd` with `reduce="add"`, under Paddle's name.

    >>> phi.scatter_nd_add(np.array([10, 20]), np.array([[1], [-1]]), np.array([3, 4]))
    array([10, 27])
    """
    return rules.plan_scatter(by_coordinates, x, index, updates, given | {"reduce": "add"})


@operator(
    signatures.scatter_add_grad,
    outputs=["dx", "dupdates"],
    roles={"index": "index", "updates": "shape"},
    shapes=lambda index, updates, dy, **given: [dy.shape, updates.shape],
)
def scatter_nd_add_grad(index: Input, updates: Input, dy: Input, /, **given: Any) -> ScatterPlan:
    """The gradients of `scatter_nd_add`. A shape may stand for `updates`.

    >>> phi.scatter_nd_add_grad(np.array([[1], [1]]), (2,), np.array([5.0, 7.0]))
    (array([5., 7.]), array([7., 7.]))
    >>> phi.scatter_nd_add_grad(np.array([[1]]), (1,), np.array([5.0, 7.0]), wanted=["dupdates"])
    (None, array([7.]))
    """
    dy = required("dy", dy)
    return rules.plan_scatter_grad(
        by_coordinates, dy, index, updates, dy, given | {"reduce": "add"}
    )


@operator(signatures.gather, grad="gather_nd_grad", shapes=rules.gathered_shapes, **facts.GATHER)
def gather_nd(x: Input, index: Input, /, **given: Any) -> ScatterPlan:
    """The cells or slices of `x` that `index`, of shape (..., k), names.

    The result has shape `index.shape[:-1] + x.shape[batch_dims + k:]`.

    Args:
        batch_dims: How many leading axes `x` and `index` share. Entries index the next k axes.
        check_indices: Raise OutOfRangeError for an index outside its axis, which waits for a GPU.
            With False such an entry gives zeros.
        out: An array to receive the result.

    >>> phi.gather_nd(np.array([[1, 2], [3, 4]]), np.array([[1], [0]]), batch_dims=1)
    array([2, 3])
    """
    return rules.plan_gather(by_coordinates, x, index, given)


@operator(signatures.gather_grad, **facts.GATHER_GRAD)
def gather_nd_grad(x: Input, index: Input, dy: Input, /, **given: Any) -> ScatterPlan:
    """The gradient of `gather_nd`: `dy` added into zeros. A shape may stand for `x`.

    >>> phi.gather_nd_grad((3,), np.array([[2], [0], [-1]]), np.ones(3))
    array([1., 0., 2.])
    """
    return rules.plan_gather_grad(by_coordinates, x, index, dy, given)
