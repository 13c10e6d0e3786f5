"""The ops behind `phi.resize` and `phi.downsample`. Each body is the op's planner."""

from typing import Any

from phi.ops.attributes import Input
from phi.ops.declare import operator
from phi.ops.rescale import rules, signatures
from phi.plans.rescale import RescalePlan

FACTS: dict[str, Any] = {
    "batch_axes": 0, "pieces": RescalePlan.cutters, "kit": "phi.testing.rescale:KIT",
    "gives_way": True,
}  # fmt: skip


@operator(signatures.resize, shapes=rules.resized_shapes, **FACTS)
def resize_nd(x: Input, /, **given: Any) -> RescalePlan:
    """`phi.resize` as an op, along any of the axes of `x`. It has no gradient.

    Args:
        size: The result's size: one int, or one for each of `axes`.
        scale_factor: Or its scale, likewise. The size is then rounded down.
        method: "nearest", "linear", "cubic", "lanczos" or "area".
        antialias: When shrinking, widen the filter so that every cell counts.
        axes: Those to resize; by default all.
        out: An array to receive the result.

    >>> phi.resize_nd(np.array([[0, 30, 90], [1, 1, 1]], "uint8"), 2, method="area", axes=1)
    array([[10, 70],
           [ 1,  1]], dtype=uint8)
    """
    return rules.plan_resize(x, given)


@operator(signatures.downsample, shapes=rules.shrunk_shapes, **FACTS)
def downsample_nd(x: Input, /, **given: Any) -> RescalePlan:
    """`phi.downsample` as an op, along any of the axes of `x`. It has no gradient.

    Args:
        factors: The size of a block: one int, or one for each of `axes`.
        method: "max", "min", for floats "avg", and for integers and bool "mode".
        skipna: Leave NaN out.
        axes: Those to shrink; by default all.
        out: An array to receive the result.

    >>> phi.downsample_nd(np.array([[7, 3, 7, 5, 4]]), 3, "mode", axes=-1)
    array([[7, 4]])
    """
    return rules.plan_downsample(x, given)
