"""Pairing of an op with its gradient, by the names of their inputs."""

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from phi.arrays import owner
from phi.dispatch import call
from phi.registry import InvalidArgumentError, NotFoundError
from phi.registry.lookup import get_op
from phi.registry.records import Op
from phi.resolve import bind, explain


def vjp(
    op: str, /, *args: Any, out: Any = None, **attributes: Any
) -> tuple[Any, Callable[..., Any]]:
    """Run an op, and return its result with the function that maps `dy` to the inputs' gradients.

    That function, the pullback, reads the arrays of this call, so do not change them before it
    runs. If the op has several gradients, the pullback takes `wanted=`.

    >>> y, pullback = phi.vjp("pool1d", np.array([[[1.0, 5.0, 2.0, 4.0]]]), kernel_size=2)
    >>> pullback(np.ones_like(y))
    array([[[0., 1., 0., 1.]]])
    """
    forward = get_op(op)
    backward = gradient_of(forward)
    if out is not None:
        _check_inputs_survive(op, args, attributes, out, backward)
    result = call(op, *args, out=out, **attributes)
    known, settings = bind(forward, args, attributes)
    known |= forward.by_name(result)
    # The caller may change a list before the pullback runs.
    shared = copy.deepcopy(backward.own_attributes(settings))
    incoming = incoming_gradients(forward)

    def pullback(*gradients: Any, wanted: Any = None) -> Any:
        if len(gradients) != len(incoming):
            raise InvalidArgumentError(
                f"{op}: the pullback takes ({', '.join(incoming)}), got {len(gradients)} arguments"
            )
        arrays = known | dict(zip(incoming, gradients, strict=True))
        chosen = {} if wanted is None else {"wanted": wanted}
        return call(backward.name, *(arrays[name] for name in backward.inputs), **shared | chosen)

    return result, pullback


def gradient_of(op: Op) -> Op:
    if op.grad is None:
        raise NotFoundError(f"{op.name}: this op has no gradient")
    return get_op(op.grad)


def differentiated(op: Op) -> list[str]:
    """The names of the inputs that get a gradient, in the order of the gradient op's results.

    Raises unless the gradients are named `d<array>`, which `vjp` alone does not require.
    """
    gradient, due = gradient_of(op), [f"d{name}" for name in op.inputs + op.outputs]
    for name in (*gradient.outputs, *incoming_gradients(op)):
        if name not in due:
            raise NotFoundError(
                f"{gradient.name}: {name} must be named for the array whose gradient it is, "
                f"as one of {', '.join(due)}"
            )
    return [name.removeprefix("d") for name in gradient.outputs]


def incoming_gradients(op: Op) -> list[str]:
    """The inputs of the op's gradient that the forward call does not supply, such as `dy`."""
    return [name for name in gradient_of(op).inputs if name not in op.inputs + op.outputs]


def read_by(gradient: Op, attributes: Mapping[str, Any]) -> list[str]:
    """The inputs whose values a gradient op reads, given its forward call's attributes."""
    parameters = gradient.signature.parameters.values()
    unread = gradient.unread({**{p.name: p.default for p in parameters}, **attributes})
    return [name for name in gradient.inputs if name not in unread]


def _check_inputs_survive(
    op: str, args: Sequence[Any], attributes: Mapping[str, Any], out: Any, backward: Op
) -> None:
    name = explain(op, *args, **attributes).plan.in_place
    inputs, settings = bind(get_op(op), args, attributes)
    if name and name in read_by(backward, settings):
        given = inputs[name]
        device = owner(given, name).backend
        results = out if isinstance(out, tuple | list) else [out]
        if any(device.owns(result) and device.overlap(result, given) for result in results):
            raise InvalidArgumentError(
                f"{op}: out would overwrite {name}, which the pullback reads; leave it out"
            )
