"""Results with shapes and no data, for torch.compile and the meta device.

A size may be a symbol. The op validates the call on example values, and the shapes are then worked
out on the symbols, so that one graph serves many sizes.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch

from phi.interop.torch.packing import Packed
from phi.interop.torch.runner import dtype_name, spec_of
from phi.kernels.strided import dense_strides, memory_axes
from phi.ops import attributes as read
from phi.ops.pool_rules import count_windows
from phi.plans.pool import PoolPlan
from phi.plans.resize import ResizePlan
from phi.plans.scatter import ScatterPlan
from phi.plans.unpool import UnpoolPlan
from phi.registry import ArraySpec, PhiError, Plan
from phi.registry.lookup import get_op
from phi.resolve import bind, blame

Shape = tuple[Any, ...]

ANY_SIZE = 2  # the example of a size that depends on data


def fake_results(op: str, *arguments: Any) -> Any:
    *tensors, text, ints, floats = arguments
    given, names = Packed(text, ints, floats).unpack(), get_op(op).inputs
    shapes = {
        n: given.pop(n, None) if t is None else tuple(t.shape)
        for n, t in zip(names, tensors, strict=True)
    }

    def plan_with(number: Any) -> Plan:
        pairs = zip(tensors, shapes.values(), strict=True)
        specs = [_spec(tensor, _map(number, shape)) for tensor, shape in pairs]
        try:
            _, attributes = bind(get_op(op), specs, {k: _map(number, v) for k, v in given.items()})
            return get_op(op).planner(*specs, **attributes)
        except PhiError as error:
            raise blame(op, error) from None

    plan = plan_with(_example)
    results = _result_shapes(op, plan, shapes, bind(get_op(op), tensors, given)[1])
    if results is None:  # a plug-in's op, whose rule is unknown: the graph is for these sizes only
        results = [spec.shape for spec in plan_with(int).outputs]
    like = next(tensor for tensor in tensors if tensor is not None)
    fakes = tuple(
        like.new_empty_strided(
            shape,
            dense_strides(shape, 1, memory_axes(len(shape), spec.channels_last)),
            dtype=getattr(torch, spec.dtype),
        )
        for shape, spec in zip(results, plan.outputs, strict=True)
    )
    return fakes[0] if len(fakes) == 1 else fakes


def _spec(tensor: torch.Tensor | None, shape: Shape | None) -> ArraySpec | None:
    if shape is None:
        return None
    if tensor is None:
        return ArraySpec(shape)
    return spec_of(shape, _map(_example, tensor.stride()), dtype_name(tensor))


def _example(size: Any) -> int:
    hint = size.node.hint if isinstance(size, torch.SymInt) else size
    return ANY_SIZE if hint is None else int(hint)


def _map(number: Any, value: Any) -> Any:
    """With each symbol made a number. `int` does so for good: it ties the graph to that value."""
    if isinstance(value, tuple):
        return tuple(_map(number, item) for item in value)
    return number(value) if isinstance(value, torch.SymInt) else value


def _result_shapes(
    op: str, plan: Plan, shapes: dict[str, Shape], given: dict[str, Any]
) -> Sequence[Shape] | None:
    if not isinstance(plan, PoolPlan | ResizePlan | ScatterPlan | UnpoolPlan):
        return None
    x = shapes["x" if "x" in shapes else "dy"]
    if op.endswith("_grad") or op.startswith("scatter"):
        return [x, shapes.get("updates", ())][: len(plan.outputs)]
    if isinstance(plan, ScatterPlan):
        index = shapes["index"]
        return [index[:-1] + x[int(given["batch_dims"] + index[-1]) :]]
    return [x[:2] + tuple(_spatial_sizes(plan, x[2:], given))] * len(plan.outputs)


def _spatial_sizes(
    plan: PoolPlan | ResizePlan | UnpoolPlan, sizes: Shape, given: dict[str, Any]
) -> Sequence[Any]:
    rank = len(sizes)

    def asked(name: str) -> Shape:
        return given[name][-rank:] if isinstance(given[name], tuple) else (given[name],) * rank

    if isinstance(plan, ResizePlan):
        if given["size"] is not None:
            return asked("size")
        ratios = (axis.ratio for axis in plan.axes)
        return [n * r.denominator // r.numerator for n, r in zip(sizes, ratios, strict=True)]
    if isinstance(plan, UnpoolPlan) and given["output_size"] is not None:
        return asked("output_size")
    if given.get("global_pooling") or given.get("adaptive"):
        return (1,) * rank if given["global_pooling"] else asked("kernel_size")
    # The plan has the window's example values, so the graph is now for those only.
    for name in ("kernel_size", "strides", "paddings", "dilations"):
        _map(int, given.get(name))
    axes = zip(sizes, plan.axes, strict=True)
    if isinstance(plan, UnpoolPlan):
        return [axis.size + (n - axis.count) * axis.stride for n, axis in axes]
    rule = str(given.get("padding_algorithm")).upper()
    flags = (read.flag(name, _map(int, given[name])) for name in ("ceil_mode", "paddle_sizes"))
    ceil_mode, paddle_sizes = flags
    return [count_windows(replace(axis, size=n), rule, ceil_mode, paddle_sizes) for n, axis in axes]
