"""The derivatives of any op, and of its gradient, as further calls on tensors.

A gradient op is linear in `dy`. So its own derivative is the linear map of the forward op, which
takes small changes of the inputs to changes of the results. For an op whose record says `linear`,
that map is the op itself. Otherwise it is the record's `tangent`.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from phi.autodiff import differentiated, gradient_of, incoming_gradients, read_by
from phi.interop.torch.packing import Packed
from phi.interop.torch.runner import Tensor
from phi.registry import UnimplementedError, table
from phi.registry.lookup import forward_of, get_op
from phi.registry.records import Op
from phi.resolve import as_tuple, bind, blame, takes_wanted

Call = Callable[..., Any]
Values = dict[str, Any]


def kept_by(op: Op, attributes: Mapping[str, Any]) -> list[bool]:
    """For each of the op's inputs and then its results, whether its derivative reads the values."""
    read: set[str] = set()
    if op.grad in table.ops:
        read = set(read_by(table.ops[op.grad], attributes))
    elif forward := forward_of(op):
        read = set(read_by(op, attributes)) - set(incoming_gradients(forward))
    return [name in read for name in op.inputs + op.outputs]


def save(
    name: str, ctx: Any, inputs: Sequence[Any], output: Any, kept: Sequence[bool] | None = None
) -> None:
    """Keep the tensors whose values the derivative reads, and of the others only the shapes."""
    *tensors, text, ints, floats = inputs
    tensors += as_tuple(output)
    kept = kept or kept_by(get_op(name), Packed(text, ints, floats).unpack())
    ctx.call = name, text, ints, floats, [None if t is None else t.shape for t in tensors]
    ctx.save_for_backward(*[t if keep else None for t, keep in zip(tensors, kept, strict=True)])
    ctx.set_materialize_grads(False)


def backward(call: Call, ctx: Any, *given: Tensor | None) -> tuple[Tensor | None, ...]:
    op_name, text, ints, floats, shapes = ctx.call
    op, attributes = get_op(op_name), Packed(text, ints, floats).unpack()
    known: Values = {}
    for name, tensor, shape in zip(op.inputs + op.outputs, ctx.saved_tensors, shapes, strict=True):
        known[name] = attributes.pop(name, shape) if tensor is None else tensor
    incoming = {f"d{name}": tensor for name, tensor in zip(op.outputs, given, strict=True)}
    found: Values = {}
    if any(tensor is not None for tensor in given):
        if op.grad is None and (forward := forward_of(op)):
            found = _second(call, forward, known, incoming, attributes)
        else:
            needs = zip(op.inputs, ctx.needs_input_grad, strict=False)
            needed = [f"d{name}" for name, is_needed in needs if is_needed]
            found = _first(call, op, known, incoming, attributes, needed)
    return tuple(found.get(f"d{name}") for name in op.inputs)


def push_forward(
    call: Call, op_name: str, tensors: Sequence[Any], tangents: Sequence[Any], packed: Packed
) -> list[Tensor | None]:
    """Forward mode: the change of each result. `tensors` are the op's inputs and its results."""
    op, attributes = get_op(op_name), packed.unpack()
    known: Values = {}
    for name, tensor, keep in zip(
        op.inputs + op.outputs, tensors, kept_by(op, attributes), strict=True
    ):
        shape = attributes.pop(name, None) if tensor is None else tensor.shape
        known[name] = tensor if keep and tensor is not None else shape
    changes = {f"d{name}": tangent for name, tangent in zip(op.inputs, tangents, strict=True)}
    if forward := forward_of(op):
        incoming = incoming_gradients(forward)
        for name in read_by(op, attributes):
            if name not in incoming and changes[f"d{name}"] is not None:
                raise UnimplementedError(f"{op.name}: it has no forward-mode derivative by {name}")
        known |= {name: t for name, t in zip(op.inputs, tensors, strict=False) if t is not None}
        changes = _with_zeros(changes, [f"d{name}" for name in incoming], known)
        known |= {name[1:]: change for name, change in changes.items()}
        found = as_tuple(call(op.name, *map(known.get, op.inputs), **attributes))
    elif op.linear or op.tangent:
        changes = _with_zeros(changes, [f"d{name}" for name in differentiated(op)], known)
        found = _linearised(call, op, _detached(known) | changes, attributes)
    else:
        raise UnimplementedError(f"{op.name}: this op has no forward-mode derivative")
    return [*found, *[None] * (len(op.outputs) - len(found))]


def _first(
    call: Call, op: Op, known: Values, incoming: Values, attributes: Values, needed: list[str]
) -> Values:
    gradient = gradient_of(op)
    if not set(needed) & set(gradient.outputs) or set(incoming_gradients(op)) - set(incoming):
        differentiated(op)  # which raises if a name is at fault
    shared = _unchecked(gradient, attributes)
    if takes_wanted(gradient):
        shared["wanted"] = [name for name in gradient.outputs if name in needed]
    known = known | _with_zeros(incoming, gradient.inputs, known)
    return gradient.by_name(call(gradient.name, *map(known.get, gradient.inputs), **shared))


def _second(call: Call, forward: Op, known: Values, incoming: Values, attributes: Values) -> Values:
    """The derivative of the gradient of `forward`, by its `dy`."""
    if not (forward.linear or forward.tangent):
        raise UnimplementedError(f"{forward.name}: this op has no second derivative")
    taken = {*forward.inputs, "check_indices", *gradient_of(forward).signature.parameters}
    if lost := [name for name in forward.signature.parameters if name not in taken]:
        raise UnimplementedError(
            f"{forward.name}: for a second derivative, its gradient must take {', '.join(lost)} too"
        )
    arrays = _detached(known)
    for name in forward.outputs:
        if not isinstance(arrays.get(name), Tensor):
            arrays[name] = known.get(f"d{name}")  # the result's gradient has the same shape
    # The gradient that reaches `dx` plays the part of a change of `x`.
    arrays |= {name[1:]: change for name, change in _with_zeros(incoming, incoming, known).items()}
    pairs = zip(forward.outputs, _linearised(call, forward, arrays, attributes), strict=False)
    return {f"dd{name}": result for name, result in pairs}


def _detached(known: Values) -> Values:
    return {name: v.detach() if isinstance(v, Tensor) else v for name, v in known.items()}


def _linearised(call: Call, op: Op, arrays: Values, attributes: Values) -> tuple[Any, ...]:
    """The changes of the op's results, given those of its inputs in `arrays` as `dx` and so on."""
    _, given = bind(op, op.inputs, _unchecked(op, attributes))
    if not op.tangent:
        return as_tuple(_linear_map(call, op, arrays, given))
    try:
        return as_tuple(op.tangent(call, arrays, given))
    except UnimplementedError as error:
        raise blame(op.name, error) from None


def _linear_map(call: Call, op: Op, arrays: Values, attributes: Values) -> Any:
    """Apply a linear op to the changes of its inputs.

    A float input that has no gradient adds a constant to the result, which is subtracted again.
    """
    changes = {name: arrays[f"d{name}"] for name in differentiated(op)}
    some, fixed = next(iter(changes.values())), {}
    for name in (name for name in op.inputs if name not in changes):
        if (value := arrays.get(name)) is None:
            raise UnimplementedError(
                f"{op.name}: for a second derivative, its gradient must take {name} too"
            )
        fixed[name] = value if isinstance(value, Tensor) else some.new_zeros(value)

    def at(points: Values) -> tuple[Any, ...]:
        return as_tuple(call(op.name, *map((fixed | points).get, op.inputs), **attributes))

    if not any(value.is_floating_point() for value in fixed.values()):
        return at(changes)
    offsets = at({name: change.new_zeros(change.shape) for name, change in changes.items()})
    return tuple(result - offset for result, offset in zip(at(changes), offsets, strict=True))


def _unchecked(op: Op, attributes: Values) -> Values:
    """The op's own attributes, with index checks off: checking was the first call's job."""
    unchecked = (
        {"check_indices": False} if op.inputs_of("index") or op.inputs_of("coordinates") else {}
    )
    return op.own_attributes(attributes | unchecked)


def _with_zeros(incoming: Values, names: Sequence[str] | Values, known: Values) -> Values:
    """The incoming gradients that are in `names`, with zeros for a result that went unused."""
    some = next(tensor for tensor in incoming.values() if tensor is not None)
    return {
        name: some.new_zeros(getattr(result, "shape", result)) if tensor is None else tensor
        for name, tensor in incoming.items()
        for result in [known[name[1:]]]
        if name in names
    }
