"""Validation of scatter and gather calls.

The ops differ in how their index names rows, and a `Naming` checks that. All else is shared.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from phi.ops import attributes as read
from phi.ops.attributes import Attributes, Input, Shape
from phi.plans.scatter import BOOL_REDUCTIONS, REDUCTIONS, AlongPlan, ScatterPlan
from phi.registry import ArraySpec, InvalidArgumentError, UnimplementedError

# From `x`, the index and the attributes, to the plan of a call whose result is like `x`.
Naming = Callable[[ArraySpec, ArraySpec, Attributes], ScatterPlan]
Call = Callable[..., Any]
Values = dict[str, Any]


def by_coordinates(x: ArraySpec, index: ArraySpec, given: Attributes) -> ScatterPlan:
    if not index.shape:
        raise InvalidArgumentError("index must have shape (..., k), got shape ()")
    batch_dims = read.integer("batch_dims", given.get("batch_dims", 0), 0)
    if batch_dims > (most := min(len(index.shape) - 1, len(x.shape))):
        read.refuse("batch_dims", f"at most {most} for these ranks of x and index", batch_dims)
    if index.shape[:batch_dims] != x.shape[:batch_dims]:
        raise InvalidArgumentError(
            f"index must start with the batch axes of x, {x.shape[:batch_dims]}, "
            f"got shape {index.shape}"
        )
    if index.shape[-1] > (free := len(x.shape) - batch_dims):
        raise InvalidArgumentError(
            f"index must have shape (..., k), with k at most {free} for x of shape {x.shape}, got "
            f"shape {index.shape}. For positions along one axis pass index[..., None]"
        )
    return ScatterPlan(
        outputs=(x,), shape=x.shape, index=index, batch_dims=batch_dims, row_major=("index",)
    )


def by_slices(x: ArraySpec, index: ArraySpec, given: Attributes) -> ScatterPlan:
    axis = _axis(x, given)
    if len(index.shape) != 1:
        raise InvalidArgumentError(f"index must have one axis, got shape {index.shape}")
    return AlongPlan(
        outputs=(x,), shape=x.shape, index=index, batch_dims=axis, row_major=("index",)
    )


def by_cells(x: ArraySpec, index: ArraySpec, given: Attributes) -> ScatterPlan:
    axis, pairs = _axis(x, given), enumerate(zip(index.shape, x.shape, strict=False))
    fits = all(place == axis or own in (1, size) for place, (own, size) in pairs)
    if len(index.shape) != len(x.shape) or not fits:
        raise InvalidArgumentError(
            f"index must have the rank of x, and on every axis but {axis} the size of x or 1; "
            f"x has shape {x.shape}, got shape {index.shape}"
        )
    return AlongPlan(outputs=(x,), shape=x.shape, index=index, batch_dims=axis, as_given=("index",))


def plan_scatter(
    naming: Naming, x: Input, index: Input, updates: Input, given: Attributes
) -> ScatterPlan:
    x, updates = read.required("x", x), read.required("updates", updates)
    plan = _plan(naming, x, index, given)
    _check_updates(plan, updates)
    return _with_updates(replace(plan, as_given=(*plan.as_given, "x"), in_place="x"), "updates")


def plan_scatter_grad(
    naming: Naming, x: Input, index: Input, updates: Input, dy: Input, given: Attributes
) -> ScatterPlan:
    dy = read.required("dy", dy)
    dx = read.gradient_spec(x, dy)
    read.check_result_shape(dy, [dx.shape])
    plan = _plan(naming, dx, index, given)
    if updates is None:
        read.refuse("updates", "an array or its shape", None)
    _check_updates(plan, replace(updates, dtype=updates.dtype or dy.dtype))
    outputs = dx, ArraySpec(updates.shape, dy.dtype)
    return replace(plan, outputs=outputs, row_major=(*plan.row_major, "updates"))


def plan_gather(naming: Naming, x: Input, index: Input, given: Attributes) -> ScatterPlan:
    plan = _plan(naming, read.required("x", x), index, given)
    y = ArraySpec(plan.named_shape, plan.dtype)
    return replace(plan, outputs=(y,), as_given=(*plan.as_given, "x"))


def plan_gather_grad(
    naming: Naming, x: Input, index: Input, dy: Input, given: Attributes
) -> ScatterPlan:
    dy = read.required("dy", dy)
    plan = _plan(naming, read.gradient_spec(x, dy), index, {**given, "reduce": "add"})
    read.check_result_shape(dy, [plan.named_shape])
    return _with_updates(plan, "dy")


def gradient_reads(given: Attributes) -> list[str]:
    return ["x", "updates"] if given["reduce"].lower() in ("mul", "min", "max") else []


def tangent(scatter: str, gather: str, call: Call, arrays: Values, given: Values) -> Any:
    """How the result changes with `x` and `updates`. The winners of a min or max stay."""
    index, dx, dupdates = arrays["index"], arrays["dx"], arrays["dupdates"]
    if given["reduce"].lower() == "mul":
        raise UnimplementedError("reduce='mul' has no second derivative, and none in forward mode")
    if not gradient_reads(given):
        return call(scatter, dx, index, dupdates, **given)
    x, updates, ones = arrays["x"], arrays["updates"], arrays["x"] ** 0
    naming = {name: given[name] for name in ("axis", "check_indices") if name in given}
    updates = updates * call(gather, ones, index, **naming)  # each has a share of its own
    of_x, of_updates = call(f"{scatter}_grad", x, index, updates, ones, **given)
    return call(scatter, of_x * dx, index, of_updates * dupdates, **naming, reduce="add")


def gathered_shapes(x: ArraySpec, index: ArraySpec, /, **given: Any) -> list[Shape]:
    """The shape of all the rows that the index names."""
    lead = read.integer("batch_dims", given["batch_dims"], 0) + index.shape[-1]
    return [index.shape[:-1] + x.shape[lead:]]


def taken_shapes(x: ArraySpec, index: ArraySpec, /, **given: Any) -> list[Shape]:
    """The shape of `x`, with the index's size along the axis."""
    axis = _axis(x, given)
    size = index.shape[axis if len(index.shape) > 1 else 0]
    return [(*x.shape[:axis], size, *x.shape[axis + 1 :])]


def _axis(x: ArraySpec, given: Attributes) -> int:
    if not (rank := len(x.shape)):
        raise InvalidArgumentError("x must have an axis to index, got shape ()")
    expected = f"from {-rank} to {rank - 1} for x of shape {x.shape}"
    return read.axis_number("axis", given["axis"], rank, expected)


def _plan(naming: Naming, x: ArraySpec, index: Input, given: Attributes) -> ScatterPlan:
    index = read.required("index", index)
    read.check_integers("index", index)
    plan = naming(x, replace(index, channels_last=False), given)
    choices = BOOL_REDUCTIONS if x.dtype == "bool" else REDUCTIONS
    reduce = read.word(f"reduce on {x.dtype}", given.get("reduce", "assign"), choices)
    include_self = read.flag("include_self", given.get("include_self", True))
    return replace(
        plan,
        reduce=reduce,
        include_self=include_self or reduce == "assign",  # which leaves it out anyway
        check_indices=read.flag("check_indices", given["check_indices"]),
    )


def _with_updates(plan: ScatterPlan, name: str) -> ScatterPlan:
    """Along an axis they are often broadcast, and a dense copy would be large."""
    if isinstance(plan, AlongPlan):
        return replace(plan, as_given=(*plan.as_given, name))
    return replace(plan, row_major=(*plan.row_major, name))


def _check_updates(plan: ScatterPlan, updates: ArraySpec) -> None:
    read.check_same_dtype("updates", updates, "x", plan.outputs[0])
    named = plan.named_shape
    if not isinstance(plan, AlongPlan):
        rule, fits = f"have shape index.shape[:-1] + x.shape[{plan.lead}:]", updates.shape == named
    else:
        rule = f"broadcast to the shape of x with the index's size on axis {plan.batch_dims}"
        pairs = zip(reversed(updates.shape), reversed(named), strict=False)
        fits = len(updates.shape) <= len(named) and all(own in (1, size) for own, size in pairs)
    if not fits:
        raise InvalidArgumentError(f"updates must {rule}, {named}, got {updates.shape}")
