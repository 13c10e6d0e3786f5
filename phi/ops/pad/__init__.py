"""The padding ops. Each body is the op's planner; `operator` makes the callable function of it."""

from typing import Any

from phi.ops.attributes import Input
from phi.ops.declare import operator
from phi.ops.pad import rules, signatures
from phi.plans.pad import PadPlan


@operator(
    signatures.pad,
    grad="pad_grad",
    shapes=rules.padded_shapes,
    tangent=rules.tangent,
    batch_axes=2,
    pieces=PadPlan.cutters,
    kit="phi.testing.pad:KIT",
    gives_way=True,
)
def pad(x: Input, /, **given: Any) -> PadPlan:
    """Extend or crop each spatial axis of `x`, of shape (N, C) and then one to three such axes.

    Args:
        paddings: One int, one per axis, or begin and end per axis, flat or as pairs. The first
            spatial axis comes first, where PyTorch and Paddle list the last one first. Any amount
            is allowed, and a negative one crops.
        mode: What lies outside an axis: "constant" has `value`, "replicate" the edge cell,
            "reflect" mirrors without repeating the edge, and "circular" wraps round.
        value: A number that the dtype of `x` can hold.
        out: An array to receive the result.

    >>> phi.pad(np.array([[[1, 2, 3]]]), (2, 1), "reflect")
    array([[[3, 2, 1, 2, 3, 2]]])
    """
    return rules.plan_pad(x, given)


@operator(signatures.pad_grad, outputs=["dx"], roles={"x": "shape"}, gives_way=True)
def pad_grad(x: Input, dy: Input, /, **given: Any) -> PadPlan:
    """The gradient of `pad`, with the same attributes. A shape may stand for `x`.

    >>> phi.pad_grad((1, 1, 3), np.ones((1, 1, 6)), (2, 1), "reflect")
    array([[[1., 3., 2.]]])
    """
    return rules.plan_pad_grad(x, dy, given)
