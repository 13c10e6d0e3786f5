"""Validation of scatter and gather calls."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from phi.ops import attributes as read
from phi.ops.attributes import Attributes, Input, Shape
from phi.plans.scatter import BOOL_REDUCTIONS, REDUCTIONS, ScatterPlan
from phi.registry import ArraySpec, InvalidArgumentError, UnimplementedError


def plan_scatter(x: Input, index: Input, updates: Input, given: Attributes) -> ScatterPlan:
    x, updates = read.required("x", x), read.required("updates", updates)
    plan = _plan(x, index, given)
    _check_updates(plan, updates)
    return replace(plan, as_given=("x",), row_major=("index", "updates"), in_place="x")


def plan_scatter_grad(
    x: Input, index: Input, updates: Input, dy: Input, given: Attributes
) -> ScatterPlan:
    dy = read.required("dy", dy)
    dx = read.gradient_spec(x, dy)
    read.check_result_shape(dy, [dx.shape])
    plan = _plan(dx, index, given)
    if updates is None:
        read.refuse("updates", "an array or its shape", None)
    _check_updates(plan, replace(updates, dtype=updates.dtype or dy.dtype))
    outputs = dx, ArraySpec(updates.shape, dy.dtype)
    return replace(plan, outputs=outputs, row_major=("index", "updates"))


def gradient_reads(given: Attributes) -> list[str]:
    return ["x", "updates"] if given["reduce"].lower() in ("mul", "min", "max") else []


def tangent(call: Callable[..., Any], arrays: dict[str, Any], given: dict[str, Any]) -> Any:
    """How the result changes with `x` and `updates`. The winners of a min or max stay."""
    index, dx, dupdates = arrays["index"], arrays["dx"], arrays["dupdates"]
    if given["reduce"].lower() == "mul":
        raise UnimplementedError("reduce='mul' has no second derivative")
    if not gradient_reads(given):
        return call("scatter_nd", dx, index, dupdates, **given)
    x, ones = arrays["x"], arrays["x"] ** 0
    of_x, of_updates = call("scatter_nd_grad", x, index, arrays["updates"], ones, **given)
    return call("scatter_nd_add", of_x * dx, index, of_updates * dupdates, check_indices=False)


def gathered_shapes(x: ArraySpec, index: ArraySpec, /, **given: Any) -> list[Shape]:
    """The shape of all the rows that the index names."""
    lead = read.integer("batch_dims", given["batch_dims"], 0) + index.shape[-1]
    return [index.shape[:-1] + x.shape[lead:]]


def plan_gather(x: Input, index: Input, given: Attributes) -> ScatterPlan:
    plan = _plan(read.required("x", x), index, given)
    y = ArraySpec(_named_shape(plan), plan.dtype)
    return replace(plan, outputs=(y,), as_given=("x",))


def plan_gather_grad(x: Input, index: Input, dy: Input, given: Attributes) -> ScatterPlan:
    dy = read.required("dy", dy)
    plan = _plan(read.gradient_spec(x, dy), index, {**given, "reduce": "add"})
    read.check_result_shape(dy, [_named_shape(plan)])
    return replace(plan, row_major=("index", "dy"))


def _plan(x: ArraySpec, index: Input, given: Attributes) -> ScatterPlan:
    """The plan of a call whose result is like `x`."""
    index = read.required("index", index)
    read.check_integers("index", index)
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
    choices = BOOL_REDUCTIONS if x.dtype == "bool" else REDUCTIONS
    return ScatterPlan(
        outputs=(x,),
        shape=x.shape,
        index=replace(index, channels_last=False),
        batch_dims=batch_dims,
        reduce=read.word(f"reduce on {x.dtype}", given.get("reduce", "assign"), choices),
        check_indices=read.flag("check_indices", given["check_indices"]),
    )


def _named_shape(plan: ScatterPlan) -> tuple[int, ...]:
    return gathered_shapes(ArraySpec(plan.shape), plan.index, batch_dims=plan.batch_dims)[0]


def _check_updates(plan: ScatterPlan, updates: ArraySpec) -> None:
    read.check_same_dtype("updates", updates, "x", plan.outputs[0])
    if updates.shape != _named_shape(plan):
        raise InvalidArgumentError(
            f"updates must have shape index.shape[:-1] + x.shape[{plan.lead}:], "
            f"{_named_shape(plan)}, got {updates.shape}"
        )
