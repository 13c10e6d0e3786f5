"""The derivatives of phi's ops, and of their gradients, as further calls on tensors.

A gradient op is linear in `dy`, so its own derivative is the forward map, with the winners of any
maximum held fixed.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch

from phi.interop.torch.packing import Packed
from phi.interop.torch.runner import Tensor
from phi.plans.dtypes import INDEX_DTYPES
from phi.plans.pool import INDEX_GRAD_OPS, POOL_GRAD_OPS, POOL_OPS, PoolPlan
from phi.plans.resize import RESIZE_OPS
from phi.plans.scatter import GATHER_OPS, SCATTER_OPS
from phi.plans.unpool import UNPOOL_GRAD_OPS, UNPOOL_OPS
from phi.registry import ArraySpec, NotFoundError, UnimplementedError
from phi.registry.lookup import get_op
from phi.resolve import explain_specs

Call = Callable[..., Any]
Values = dict[str, Any]

_OWN_OPS = POOL_GRAD_OPS + INDEX_GRAD_OPS + RESIZE_OPS + SCATTER_OPS + GATHER_OPS + UNPOOL_GRAD_OPS
FORWARD_OF = {name: name.removesuffix("_grad") for name in _OWN_OPS if name.endswith("_grad")}


def save(op: str, ctx: Any, inputs: Sequence[Any], output: Any) -> None:
    """Keep the tensors whose values the derivative reads, and of the others only the shapes."""
    *tensors, text, ints, floats = inputs
    tensors += output if isinstance(output, tuple) else [output]
    shapes = [None if tensor is None else tensor.shape for tensor in tensors]
    ctx.call = op, text, ints, floats, shapes
    for place in _unread(op, text):
        tensors[place] = None
    ctx.save_for_backward(*tensors)
    ctx.set_materialize_grads(False)


@functools.lru_cache(maxsize=1024)
def _unread(op: str, text: str) -> list[int]:
    record, words = get_op(op), text.lower()
    names = record.inputs + record.outputs
    forward = FORWARD_OF.get(op, op)
    if f"{forward}_grad" not in FORWARD_OF:
        return []
    needed = list(INDEX_DTYPES)
    if forward in POOL_OPS and "'avg'" not in words:
        needed += ["x"]
    if forward == "scatter_nd" and any(word in words for word in ("'mul'", "'min'", "'max'")):
        needed += ["x", "updates"]
    return [place for place, name in enumerate(names) if name not in needed]


def backward(call: Call, ctx: Any, *given: Tensor | None) -> tuple[Tensor | None, ...]:
    op_name, text, ints, floats, shapes = ctx.call
    op, attributes = get_op(op_name), Packed(text, ints, floats).unpack()
    known: Values = {}
    for name, tensor, shape in zip(op.inputs + op.outputs, ctx.saved_tensors, shapes, strict=True):
        known[name] = attributes.pop(name, shape) if tensor is None else tensor
    incoming = {f"d{name}": tensor for name, tensor in zip(op.outputs, given, strict=True)}
    if all(tensor is None for tensor in given):
        found: Values = {}
    elif op.name in FORWARD_OF:
        found = {"ddy": _second(call, op.name, known, incoming, attributes)}
    else:
        found = _first(call, op.name, known | incoming, attributes)
    return *(found.get(f"d{name}") for name in op.inputs), None, None, None


def _first(call: Call, name: str, known: Values, attributes: Values) -> Values:
    if (grad := get_op(name).grad) is None:
        raise NotFoundError(f"{name}: this op has no gradient")
    record = get_op(grad)
    shared = {key: value for key, value in attributes.items() if key in record.signature.parameters}
    if grad in FORWARD_OF and "check_indices" in record.signature.parameters:
        shared["check_indices"] = False  # the forward call has done so, or was told not to
    if name in POOL_OPS:
        known["y"] = None
    results = call(grad, *(known[each] for each in record.inputs), **shared)
    return dict(zip(record.outputs, results if len(record.outputs) > 1 else [results], strict=True))


def _second(call: Call, name: str, known: Values, incoming: Values, attributes: Values) -> Any:
    """The derivative of a gradient op by its `dy`."""
    ddx, forward = incoming["ddx"], FORWARD_OF[name]
    unchecked = attributes | {"check_indices": False}
    if name in RESIZE_OPS:
        return call(forward, ddx, **attributes)
    if name in INDEX_GRAD_OPS:
        return _picked(call, ddx, known["mask"])
    if name in POOL_GRAD_OPS:
        return _pooled_again(call, name, known, ddx, attributes)
    if forward in UNPOOL_OPS or name in GATHER_OPS:
        return call(forward, ddx, known["index" if "index" in known else "indices"], **unchecked)

    index, ddupdates = known["index"], incoming["ddupdates"]
    ddx = ddupdates.new_zeros(known["dx"]) if ddx is None else ddx
    ddupdates = ddx.new_zeros(known["dupdates"]) if ddupdates is None else ddupdates
    reduce = attributes.get("reduce", "").lower()
    if reduce == "mul":
        raise UnimplementedError("scatter_nd: reduce='mul' has no second derivative")
    if reduce not in ("min", "max"):
        return call(forward, ddx, index, ddupdates, **unchecked)
    x, updates = known["x"].detach(), known["updates"].detach()
    of_x, of_updates = call(name, x, index, updates, torch.ones_like(x), **unchecked)
    return call("scatter_nd_add", of_x * ddx, index, of_updates * ddupdates, check_indices=False)


def _pooled_again(call: Call, name: str, known: Values, ddx: Tensor, attributes: Values) -> Any:
    forward, shape = FORWARD_OF[name], tuple(ddx.shape)
    specs = [ArraySpec(shape, "float32"), None, ArraySpec(tuple(known["dy"]), "float32")]
    plan = explain_specs(name, "cpu", specs, attributes).plan
    assert isinstance(plan, PoolPlan)
    if plan.pooling_type == "lp":
        raise UnimplementedError(f"{forward}: pooling_type='lp' has no second derivative")
    # dy may follow either rule of sizes.
    by_paddle = explain_specs(forward, "cpu", specs[:1], attributes | {"paddle_sizes": True})
    attributes = attributes | {"paddle_sizes": by_paddle.output_shapes[0] == tuple(known["dy"])}
    if plan.pooling_type == "avg":
        return call(forward, ddx, **attributes)
    window = {
        k: v for k, v in attributes.items() if k in get_op(INDEX_GRAD_OPS[0]).signature.parameters
    }
    window["paddings"] = plan.paddings
    if attributes.get("padding_algorithm", "").upper() == "SAME":
        window["ceil_mode"] = False
    _, mask = call(f"max_{forward}_with_index", known["x"].detach(), **window)
    return _picked(call, ddx, mask)


def _picked(call: Call, x: Tensor, mask: Tensor) -> Any:
    """The cells that a mask names, and zeros for -1."""
    offsets = torch.where(mask < 0, x.shape[2:].numel(), mask).flatten(2)[..., None]
    return call("gather_nd", x.flatten(2), offsets, 2, check_indices=False).view(mask.shape)
