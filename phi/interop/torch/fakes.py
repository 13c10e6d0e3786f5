"""Results with shapes and no data, for torch.compile and the meta device.

A size may be a symbol (a SymInt). The op's planner validates the call on example values. Then the
op's `shapes` rule works on the symbols themselves, so that one graph serves many sizes.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch

from phi.interop.torch import internals
from phi.interop.torch.packing import Packed
from phi.interop.torch.runner import dtype_name, result_strides, spec_of
from phi.ops.attributes import Symbol
from phi.registry import ArraySpec
from phi.registry.lookup import get_op
from phi.resolve import declared_shapes, plan_call

ANY_SIZE = 2  # the example of a size that depends on data

Symbol.register(torch.SymInt)


def fake_results(name: str, *arguments: Any) -> Any:
    *tensors, text, ints, floats = arguments
    op, given = get_op(name), Packed(text, ints, floats).unpack()
    specs = [_spec(t, given.pop(each, None)) for each, t in zip(op.inputs, tensors, strict=True)]

    def with_numbers(number: Callable[[Any], int]) -> tuple[list[Any], dict[str, Any]]:
        inputs = [spec and replace(spec, shape=_map(number, spec.shape)) for spec in specs]
        return inputs, {key: _map(number, value) for key, value in given.items()}

    plan = plan_call(op, *with_numbers(_example))
    shapes = declared_shapes(op, specs, given)
    if shapes is None:  # with no rule, the graph is for these sizes only
        shapes = [spec.shape for spec in plan_call(op, *with_numbers(int)).outputs]
    like = next(tensor for tensor in tensors if tensor is not None)
    fakes = tuple(
        like.new_empty_strided(
            shape, result_strides(plan, number, shape), dtype=getattr(torch, spec.dtype)
        )
        for number, (shape, spec) in enumerate(zip(shapes, plan.outputs, strict=True))
    )
    return fakes[0] if len(fakes) == 1 else fakes


def _spec(tensor: torch.Tensor | None, stand_in: Any) -> ArraySpec | None:
    if tensor is None:
        return None if stand_in is None else ArraySpec(stand_in)
    shape = tuple(tensor.shape)
    example = spec_of(_map(_example, shape), _map(_example, tensor.stride()), dtype_name(tensor))
    return replace(example, shape=shape)


def _example(size: torch.SymInt) -> int:
    example = internals.example_of(size)
    return ANY_SIZE if example is None else int(example)


def _map(number: Callable[[Any], int], value: Any) -> Any:
    """Apply `number` to each symbol in `value`. With `int`, the graph is tied to that value."""
    if isinstance(value, tuple):
        return tuple(_map(number, item) for item in value)
    return number(value) if isinstance(value, torch.SymInt) else value
