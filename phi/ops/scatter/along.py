"""The ops that index along one axis. Each body is the op's planner."""

import functools
from typing import Any

from phi.ops.attributes import Input
from phi.ops.declare import operator
from phi.ops.scatter import facts, rules, signatures
from phi.ops.scatter.rules import by_cells, by_slices
from phi.plans.scatter import ScatterPlan

declare = functools.partial(operator, gives_way=True)


@declare(signatures.select, grad="index_select_grad", shapes=rules.taken_shapes, **facts.GATHER)
def index_select(x: Input, index: Input, /, **given: Any) -> ScatterPlan:
    """The slices of `x` at the positions that `index` lists along `axis`, as `numpy.take` gives.

    `index` has one axis and any integer dtype. A negative position counts from the end.

    Args:
        check_indices: Raise OutOfRangeError for an index outside its axis, which waits for a GPU.
            With False such an entry gives zeros.
        out: An array to receive the result.

    >>> phi.index_select(np.array([[1, 2, 3], [4, 5, 6]]), np.array([-1, 0]), axis=1)
    array([[3, 1],
           [6, 4]])
    """
    return rules.plan_gather(by_slices, x, index, given)


@declare(signatures.select_grad, **facts.GATHER_GRAD)
def index_select_grad(x: Input, index: Input, dy: Input, /, **given: Any) -> ScatterPlan:
    """The gradient of `index_select`: `dy` added into zeros. A shape may stand for `x`.

    >>> phi.index_select_grad((3,), np.array([2, 0, 2]), np.array([1.0, 2.0, 4.0]))
    array([2., 0., 5.])
    """
    return rules.plan_gather_grad(by_slices, x, index, dy, given)


@declare(signatures.add, grad="index_add_grad", linear=True, **facts.SCATTER)
def index_add(x: Input, index: Input, updates: Input, /, **given: Any) -> ScatterPlan:
    """`x`, with the slices of `updates` added at the positions that `index` lists along `axis`.

    `index` has one axis, and every duplicate counts. `updates` broadcasts to the shape of `x` with
    the index's length on `axis`.

    Args:
        check_indices: Raise OutOfRangeError for an index outside its axis, which waits for a GPU.
            With False such an entry is skipped.
        out: An array to receive the result. With `out=x` only the named cells are touched.

    >>> phi.index_add(np.zeros((2, 2)), np.array([1, 1]), np.array([[1.0, 2.0], [3.0, 4.0]]))
    array([[0., 0.],
           [4., 6.]])
    """
    return rules.plan_scatter(by_slices, x, index, updates, given | {"reduce": "add"})


@declare(signatures.add_grad, **facts.SCATTER_GRAD)
def index_add_grad(
    x: Input, index: Input, updates: Input, dy: Input, /, **given: Any
) -> ScatterPlan:
    """The gradients of `index_add`. A shape may stand for `x`, and for `updates`.

    >>> phi.index_add_grad((2,), np.array([1, 1, 0]), (3,), np.array([5.0, 7.0]))
    (array([5., 7.]), array([7., 7., 5.]))
    """
    return rules.plan_scatter_grad(by_slices, x, index, updates, dy, given | {"reduce": "add"})


@declare(signatures.take, grad="take_along_axis_grad", shapes=rules.taken_shapes, **facts.GATHER)
def take_along_axis(x: Input, index: Input, /, **given: Any) -> ScatterPlan:
    """For each cell of `index`, the cell of `x` at that position along `axis`.

    It is NumPy's function of this name, and PyTorch's `gather`. `index` has the rank of `x`, and
    on every other axis the size of `x` or 1, which broadcasts.

    Args:
        check_indices: Raise OutOfRangeError for an index outside its axis, which waits for a GPU.
            With False such an entry gives zeros.
        out: An array to receive the result.

    >>> phi.take_along_axis(np.array([[1, 2, 3], [4, 5, 6]]), np.array([[2], [0]]), 1)
    array([[3],
           [4]])
    """
    return rules.plan_gather(by_cells, x, index, given)


@declare(signatures.take_grad, **facts.GATHER_GRAD)
def take_along_axis_grad(x: Input, index: Input, dy: Input, /, **given: Any) -> ScatterPlan:
    """The gradient of `take_along_axis`: `dy` added into zeros. A shape may stand for `x`.

    >>> phi.take_along_axis_grad((1, 3), np.array([[2, 2]]), np.array([[1.0, 4.0]]), -1)
    array([[0., 0., 5.]])
    """
    return rules.plan_gather_grad(by_cells, x, index, dy, given)


@declare(
    signatures.put,
    grad="put_along_axis_grad",
    tangent=functools.partial(rules.tangent, "put_along_axis", "take_along_axis"),
    **facts.SCATTER,
)
def put_along_axis(x: Input, index: Input, updates: Input, /, **given: Any) -> ScatterPlan:
    """`x`, with each cell of `updates` brought to the position along `axis` that `index` gives.

    It is PyTorch's `scatter` and `scatter_reduce`, and unlike NumPy's function it returns a new
    array. `index` is as in `take_along_axis`, and `updates` broadcasts to the shape of that result.

    Args:
        reduce: "assign", where the last duplicate wins, or "add", "mul", "min", "max" or "mean".
            For bool: "assign", "or" or "and".
        include_self: With False, the cell of `x` is left out wherever an update lands.
        check_indices: Raise OutOfRangeError for an index outside its axis, which waits for a GPU.
            With False such an entry is skipped.
        out: An array to receive the result. With `out=x` only the named cells are touched.

    >>> x, index, updates = np.array([[9.0, 9.0]]), np.array([[0, 0]]), np.array([[1.0, 2.0]])
    >>> phi.put_along_axis(x, index, updates, 1, "mean", include_self=False)
    array([[1.5, 9. ]])
    """
    return rules.plan_scatter(by_cells, x, index, updates, given)


@declare(signatures.put_grad, reads=rules.gradient_reads, **facts.SCATTER_GRAD)
def put_along_axis_grad(
    x: Input, index: Input, updates: Input, dy: Input, /, **given: Any
) -> ScatterPlan:
    """The gradients of `put_along_axis`, by the rules of `scatter_nd_grad`.

    That of `updates` has its own shape: it is summed over the axes along which it is broadcast.

    >>> phi.put_along_axis_grad((3,), np.array([0, 2]), (), np.array([1.0, 2.0, 4.0]), 0)
    (array([0., 2., 0.]), array(5.))
    """
    return rules.plan_scatter_grad(by_cells, x, index, updates, dy, given)
