"""Pairing of an op with its gradient, by the names of their inputs."""

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from phi.arrays import owner
from phi.dispatch import call
from phi.registry import InvalidArgumentError, NotFoundError
from phi.registry.lookup import get_op
from phi.resolve import bind, explain


def vjp(
    op: str, /, *args: Any, out: Any = None, **attributes: Any
) -> tuple[Any, Callable[..., Any]]:
    """Run an op, and return its result with the function that maps `dy` to the inputs' gradients.

    The pullback reads the arrays of this call, so do not change them in between.

    >>> y, pullback = phi.vjp("pool1d", np.array([[[1.0, 5.0, 2.0, 4.0]]]), kernel_size=2)
    >>> pullback(np.ones_like(y))
    array([[[0., 1., 0., 1.]]])
    """
    forward = get_op(op)
    if forward.grad is None:
        raise NotFoundError(f"{op}: this op has no gradient")
    backward = get_op(forward.grad)
    if out is not None:
        _check_inputs_survive(op, args, attributes, out, backward.inputs)
    result = call(op, *args, out=out, **attributes)
    known, settings = bind(forward, args, attributes)
    known.update(
        zip(forward.outputs, result if len(forward.outputs) > 1 else [result], strict=True)
    )
    shared = {name: settings[name] for name in backward.signature.parameters if name in settings}
    shared = copy.deepcopy(shared)  # the caller may change a list before the pullback runs
    wanted = [name for name in backward.inputs if name not in known]

    def pullback(*gradients: Any) -> Any:
        if len(gradients) != len(wanted):
            raise InvalidArgumentError(
                f"{op}: the pullback takes ({', '.join(wanted)}), got {len(gradients)} arguments"
            )
        arrays = known | dict(zip(wanted, gradients, strict=True))
        return call(backward.name, *(arrays[name] for name in backward.inputs), **shared)

    return result, pullback


def _check_inputs_survive(
    op: str, args: Sequence[Any], attributes: Mapping[str, Any], out: Any, needed: Sequence[str]
) -> None:
    name = explain(op, *args, **attributes).plan.in_place
    if name and name in needed:
        given = args[get_op(op).inputs.index(name)]
        device = owner(given, name).backend
        results = out if isinstance(out, tuple | list) else [out]
        if any(device.owns(result) and device.overlap(result, given) for result in results):
            raise InvalidArgumentError(
                f"{op}: out would overwrite {name}, which the pullback reads; leave it out"
            )
