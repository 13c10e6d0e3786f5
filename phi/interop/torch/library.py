"""Each of phi's ops as an operator `torch.ops.phi.<name>`, and `call`, which reaches them."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch.autograd import forward_ad

from phi.arrays import usable_device
from phi.interop.torch import gradients, internals
from phi.interop.torch.fakes import fake_results
from phi.interop.torch.packing import Packed, pack
from phi.interop.torch.runner import PLAIN_TYPES, Runner, Tensor, dtype_name, fingerprint, spec_of
from phi.plan_cache import PlanCache
from phi.registry import (
    ArraySpec,
    InvalidArgumentError,
    PhiError,
    list_ops,
    table,
)
from phi.registry.lookup import get_op
from phi.registry.records import Op
from phi.resolve import as_names, as_tuple, bind, blame, explain_specs, is_array

_PLAIN_KEYS = functools.reduce(
    internals.DispatchKeySet.add,
    [
        getattr(internals.DispatchKey, f"{kind}{device}")
        for kind in ("", "Autograd", "Autocast")
        for device in ("CPU", "CUDA")
    ],
    internals.DispatchKeySet(internals.DispatchKey.ADInplaceOrView),
).raw_repr()


class _Operator(NamedTuple):
    """What `call` needs of an op's record, in terms that torch.compile can trace."""

    function: Any
    inputs: tuple[str, ...]
    by_position: tuple[str, ...]  # the attributes that may be passed by position, after the inputs
    roles: tuple[str, ...]  # one for each input
    optional: tuple[str, ...]  # the results, if `wanted=` may choose among them


_defined: dict[str, tuple[Op, Any]] = {}  # each with the library that holds its operator
_operators: dict[str, _Operator] = {}
# Each runner comes with flags that say which tensors its derivative reads.
_runners: PlanCache[tuple[Runner, list[bool]]] = PlanCache()


def call(op: str, /, *args: Any, **attributes: Any) -> Any:
    """`phi.call` for CPU and CUDA tensors. It is differentiable, and can be compiled.

    >>> import torch, phi.interop.torch
    >>> x = torch.tensor([[[1.0, 5.0, 2.0, 4.0]]], requires_grad=True)
    >>> phi.interop.torch.call("pool1d", x, kernel_size=2).sum().backward()
    >>> x.grad
    tensor([[[0., 1., 0., 1.]]])
    """
    if op not in _operators:
        raise InvalidArgumentError(f"{get_op(op).name!r} is not a name that PyTorch allows")
    operator, names, by_position, roles, optional = _operators[op]
    wanted = attributes.get("wanted") if optional else None
    if wanted is not None:
        attributes["wanted"] = wanted = as_names(wanted)
    try:
        if len(args) != len(names):
            extra = by_position[: max(len(args) - len(names), 0)]
            clashes = attributes and any(name in attributes for name in extra)
            if len(names) + len(extra) != len(args) or clashes:
                bind(get_op(op), args, attributes)  # which raises
            for place, name in enumerate(extra):
                attributes[name] = args[len(names) + place]
        tensors = [_tensor(name, args[place], attributes) for place, name in enumerate(names)]
        text, ints, floats = pack(attributes)
    except PhiError as error:
        raise blame(op, error) from None
    if len(tensors) > 1 and internals.is_autocast_enabled():
        tensors = _promoted(tensors, roles)
    results = _dispatch(op, operator, tensors, text, ints, floats)
    if wanted is None:
        return results
    return tuple(r if name in wanted else None for name, r in zip(optional, results, strict=True))


def _dispatch(
    op: str, operator: Any, tensors: list[Tensor | None], text: str, ints: Any, floats: Any
) -> Any:
    if torch.compiler.is_compiling():
        return operator(*tensors, text, ints, floats)
    is_plain, needs_gradient = None, False
    for tensor in tensors:
        if tensor is not None:
            is_plain = is_plain is not False and _is_plain(tensor)
            needs_gradient |= tensor.requires_grad
    if is_plain is None:
        raise InvalidArgumentError(f"{op}: {_operators[op].inputs[-1]} must be a tensor")
    is_watched = internals.count_dispatch_modes() or internals.is_tracing()
    if not is_plain or is_watched or internals.is_transforming() or internals.is_in_forward_mode():
        return operator(*tensors, text, ints, floats)
    # Nothing traces this call, and PyTorch's dispatcher would take longer than all the rest.
    if needs_gradient and torch.is_grad_enabled():
        return _record(*tensors, (None, op, text, ints, floats))
    return _run(op, *tensors, text, ints, floats)


def _tensor(name: str, value: Any, attributes: dict[str, Any]) -> Tensor | None:
    """The input as a tensor or None. A shape given in its place is moved to `attributes`."""
    if value is None or isinstance(value, Tensor):
        if name in attributes:
            raise InvalidArgumentError(f"{name} is an input, so it goes by position, not by name")
        return value
    if not isinstance(value, (tuple, list)):
        raise InvalidArgumentError(f"{name} must be a tensor, got a {type(value).__name__}")
    attributes[name] = value
    return None


def _promoted(tensors: Sequence[Any], roles: Sequence[str]) -> list[Tensor | None]:
    """Under autocast, convert all float data to the widest of its dtypes, as PyTorch's scatters do.

    Coordinates keep their dtype, unless it is a half type that the data does not have.
    """
    pairs = [
        (t, role if t is not None and t.is_floating_point() else "index")
        for t, role in zip(tensors, roles, strict=True)
    ]
    floats = [t.dtype for t, role in pairs if role in ("data", "shape")]
    if not floats:
        return list(tensors)
    widest, promoted = functools.reduce(torch.promote_types, floats), []
    for tensor, role in pairs:
        if role in ("data", "shape"):
            tensor = tensor.to(widest)
        elif role == "coordinates" and tensor.dtype.itemsize < 4 and tensor.dtype != widest:
            tensor = tensor.to(torch.promote_types(widest, torch.float32))
        promoted.append(tensor)
    return promoted


def _is_plain(tensor: Tensor) -> bool:
    """Whether it is just its memory: not batched by vmap, lazily negated, sparse or the like."""
    keys = internals.dispatch_keys(tensor).raw_repr()
    return type(tensor) in PLAIN_TYPES and not keys & ~_PLAIN_KEYS


@internals.never_compiled
def _run(op: str, *arguments: Any, ctx: Any = None) -> Any:
    """With a `ctx`, it also saves there what the derivative needs."""
    *tensors, text, ints, floats = arguments
    reals = floats and map(repr, floats)  # as text, 0.0 differs from -0.0, and NaN equals NaN
    key = (op, text, *ints, *reals, *[t if t is None else fingerprint(t) for t in tensors])
    runners = _runners.current
    if (entry := runners.entries.get(key)) is None:
        attributes = Packed(text, ints, floats).unpack()
        entry = _prepare(op, tensors, attributes), gradients.kept_by(get_op(op), attributes)
        runners.add(key, entry, entry[0].prepared.plan)
    runner, kept = entry
    try:
        results = runner(tensors)
    except PhiError as error:
        raise blame(op, error) from None
    if ctx is not None:
        gradients.save(op, ctx, arguments, results, kept)
    return results


def _prepare(op: str, tensors: Sequence[Tensor | None], attributes: dict[str, Any]) -> Runner:
    devices = sorted({str(tensor.device) for tensor in tensors if tensor is not None})
    if len(devices) > 1:
        raise InvalidArgumentError(f"{op}: the tensors must be on one device, got {devices}")
    inputs: list[Any] = []
    specs: list[ArraySpec | None] = []
    for name, tensor in zip(get_op(op).inputs, tensors, strict=True):
        if tensor is not None:
            inputs.append(tensor)
            specs.append(spec_of(tuple(tensor.shape), tensor.stride(), dtype_name(tensor)))
        elif is_array(shape := attributes.pop(name, None)):
            raise InvalidArgumentError(f"{op}: {name} must be a tensor or a shape, got {shape}")
        else:
            inputs.append(shape)
            specs.append(None if shape is None else ArraySpec(shape))
    device = usable_device(devices[0].partition(":")[0]).name
    return Runner(explain_specs(op, device, specs, attributes), inputs)


class _Differentiable(torch.autograd.Function):
    @staticmethod
    @internals.never_compiled
    def forward(ctx: Any, *arguments: Any) -> Any:
        """`rest` continues the call in PyTorch's dispatcher. It is None if that was bypassed."""
        *inputs, (rest, op, *packed) = arguments
        if rest is None:
            return _run(op, *inputs, *packed, ctx=ctx)
        gradients.save(op, ctx, (*inputs, *packed), results := rest(*inputs, *packed))
        return results

    @staticmethod
    @internals.never_compiled
    def backward(ctx: Any, *given: Any) -> Any:
        return *gradients.backward(call, ctx, *given), None


# Function.apply without its Python wrapper, which only torch.func needs.
_record: Any = super(torch.autograd.Function, _Differentiable).apply


@internals.never_compiled
def _differentiate(op: str, operator: Any, keys: Any, *arguments: Any) -> Any:
    """An operator's autograd kernel. Each level of torch.func passes through it in turn.

    `register_autograd` would refuse torch.func.grad, and drop the tangents of forward mode.
    """
    tensors, packed = arguments[:-3], Packed(*arguments[-3:])
    primals, tangents = zip(*map(_split_dual, tensors), strict=True)
    if any(tangent is not None for tangent in tangents):
        results = as_tuple(operator(*primals, *packed))
        changes = gradients.push_forward(call, op, (*primals, *results), tangents, packed)
        duals = tuple(map(_join_dual, results, changes))
        return duals[0] if len(duals) == 1 else duals
    rest = internals.below_autograd(operator, keys)
    if torch.is_grad_enabled() and any(t is not None and t.requires_grad for t in tensors):
        with internals.for_one_level():
            return _record(*tensors, (rest, op, *packed))
    return rest(*arguments)


def _split_dual(tensor: Tensor | None) -> tuple[Tensor | None, Tensor | None]:
    """A tensor's value and its forward-mode tangent, if it has one.

    The level is explicit, because a compiled graph enters forward mode without telling Python.
    """
    if tensor is None or not tensor.is_floating_point():
        return tensor, None
    primal, tangent = forward_ad.unpack_dual(tensor, level=0)
    return primal, tangent


def _join_dual(primal: Tensor, tangent: Tensor | None) -> Any:
    return primal if tangent is None else forward_ad.make_dual(primal, tangent, level=0)


def _define_new_ops() -> None:
    for name, op in list(table.ops.items()):
        if name.isidentifier() and name.isascii() and _defined.get(name, (None,))[0] is not op:
            _define(op)


def _define(op: Op) -> None:
    if op.name in _defined:  # it has been replaced, perhaps by one with other inputs
        internals.destroy_library(_defined[op.name][1])
    library = torch.library.Library("phi", "FRAGMENT")
    _defined[op.name] = op, library
    inputs = "".join(f"Tensor? input{place}, " for place in range(len(op.inputs)))
    outputs = ", ".join(["Tensor"] * len(op.outputs))
    library.define(
        f"{op.name}({inputs}str attributes, SymInt[] ints, float[] floats) -> ({outputs})",
        tags=[torch.Tag.pt2_compliant_tag, torch.Tag.needs_exact_strides],
    )
    for key in ("CPU", "CUDA"):
        library.impl(op.name, functools.partial(_run, op.name), key)
    operator = getattr(torch.ops.phi, op.name).default
    torch.library.register_fake(operator, functools.partial(fake_results, op.name), lib=library)
    differentiate = functools.partial(_differentiate, op.name, operator)
    library.impl(op.name, differentiate, "Autograd", with_keyset=True)
    parameters = op.signature.parameters.values()
    by_position = tuple(p.name for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD)
    roles = tuple(op.roles.get(name, "data") for name in op.inputs)
    optional = op.outputs if len(op.outputs) > 1 and "wanted" not in op.signature.parameters else ()
    _operators[op.name] = _Operator(operator, op.inputs, by_position, roles, optional)


list_ops()  # loads the plug-ins
_define_new_ops()
table.listeners.append(_define_new_ops)
