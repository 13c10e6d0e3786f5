"""Keeps phi's kernels in use under torch.compile, which would otherwise generate its own.

Each served operator has a twin, `torch.ops.phi_served.<name>`. The twin only calls the original,
but a compiler cannot see into it. It replaces the original while the graph is traced below
autograd. So PyTorch's own derivatives stay in use, and it does not matter how the model wrote the
call. Each call is served or passed on, and counted, only when the graph runs.
"""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
import wrapt

import phi
from phi.interop.torch import internals
from phi.interop.torch.aten.translation import Family
from phi.interop.torch.outlines import layouts_of, tensors_in
from phi.interop.torch.runner import Tensor
from phi.kernels.strided import dense_strides
from phi.plan_cache import PlanCache
from phi.resolve import as_tuple

Order = tuple[int, ...]

# A twin takes its inputs in any memory order. It stays out of Inductor's CUDA graphs, because they
# forbid memory from their pool to outlive a call, and phi keeps a captured call's scratch memory.
TRAITS = (torch.Tag.pt2_compliant_tag, torch.Tag.flexible_layout, torch.Tag.cudagraph_unsafe)
TAG = f"served by phi {phi.__version__}"  # keeps graphs apart from stock ones in PyTorch's caches


class _Twin(NamedTuple):
    operator: Any
    condition: Callable[..., bool] | None
    outline: Callable[..., Any] | None


is_serving = False  # a compiled graph is used only while this has the value it was built with

_library: Any = torch.library.Library("phi_served", "FRAGMENT")
_twins: dict[Any, _Twin] = {}
_composites: dict[Any, Callable[..., Any]] = {}
_orders: PlanCache[list[Order | None]] = PlanCache()


def add_family(family: Family) -> None:
    """Define the family's twins, for good: a graph's backward pass may run after `disable()`."""
    tables = family.translators, family.kernels, family.conditions
    for title, operator in family.operators(*tables).items():
        # Two kinds of operator need no twin, since no graph holds them: those that work in place,
        # and those whose result's shape depends on the data.
        is_absent = internals.schema_of(operator).is_mutable
        if not (is_absent or torch.Tag.dynamic_output_shape in operator.tags or operator in _twins):
            twin = _define_twin(title, operator, family.outlines.get(title, operator))
            _twins[operator] = _Twin(twin, family.conditions.get(title), family.outlines.get(title))
    for title, operator in family.operators(family.traced).items():
        _composites[operator] = family.traced[title]


def join(dynamo_graphs: Any) -> None:
    """Wrap the method by which Dynamo, torch.compile's tracer, hands a graph to a back end."""
    wrapt.wrap_function_wrapper(dynamo_graphs, "OutputGraph.call_user_compiler", _compile)


def is_tracing() -> bool:
    """Whether a graph is being compiled with twins."""
    return TAG in torch.compiler.config.cache_key_tag


def _compile(stock: Callable[..., Any], output_graph: Any, args: Any, options: Any) -> Any:
    if output_graph.export:  # what is exported must run without phi
        return stock(*args, **options)
    internals.recompile_on_change(output_graph, __name__, "is_serving")
    with _with_twins() if is_serving and not is_tracing() else contextlib.nullcontext():
        return stock(*args, **options)


@contextlib.contextmanager
def _with_twins() -> Iterator[None]:
    from torch.fx.experimental.proxy_tensor import ProxyTorchDispatchMode

    settings: Any = torch.compiler.config
    tag = f"{settings.cache_key_tag} {TAG} {sorted(map(str, _twins))}"
    with contextlib.ExitStack() as undo:
        undo.enter_context(settings.patch(cache_key_tag=tag))
        for operator, twin in _twins.items():
            rules = torch.library.Library(operator.namespace, "FRAGMENT")
            undo.callback(internals.destroy_library, rules)
            add_rule = functools.partial(torch.library.register_torch_dispatch, operator, lib=rules)
            add_rule(ProxyTorchDispatchMode, functools.partial(_trace, twin))
            if twin.outline:  # for the pass before the trace, which finds only shapes
                add_rule(internals.FakeTensorMode, functools.partial(_sketch, twin.outline))
        for operator in (*_twins, *_composites):
            undo.enter_context(internals.traced_as(operator, _composites.get(operator)))
        yield


def _trace(twin: _Twin, tracer: Any, operator: Any, types: Any, args: Any, options: Any) -> Any:
    if twin.condition is None or twin.condition(*args, **options):
        operator = twin.operator
    return tracer.__torch_dispatch__(operator, types, args, options)


def _sketch(outline: Any, fakes: Any, operator: Any, types: Any, args: Any, options: Any) -> Any:
    with fakes:
        return outline(*args, **options)


def _define_twin(title: str, operator: Any, outline: Callable[..., Any]) -> Any:
    name, schema = title.replace(".", "_"), str(internals.schema_of(operator))
    _library.define(name + schema[schema.index("(") :], tags=TRAITS)
    _library.impl(name, functools.partial(_run, operator, outline), "CompositeExplicitAutograd")
    twin = getattr(torch.ops.phi_served, name).default
    torch.library.register_fake(twin, outline, lib=_library)
    return twin


@internals.never_compiled
def _run(operator: Any, outline: Callable[..., Any], *args: Any, **options: Any) -> Any:
    """Call the operator, and put its results in the memory order that the graph expects.

    That is the order of `outline`'s results, which sometimes differs from the kernel's.
    """
    results = as_tuple(operator(*args, **options))
    tensors = tensors_in([*args, *results])
    key = operator, tensors[0].device, *map(_kind_of_layout, tensors)
    known = _orders.current
    if (orders := known.entries.get(key)) is None:
        orders = [each and _order(each[1]) for each in layouts_of(outline, args, options)]
        known.add(key, orders, None)
    laid = tuple(map(_in_order, results, orders))
    return laid[0] if len(laid) == 1 else laid


def _order(strides: tuple[int, ...]) -> Order:
    """The axes, slowest first."""
    return tuple(sorted(range(len(strides)), key=strides.__getitem__, reverse=True))


def _kind_of_layout(tensor: Tensor) -> Any:
    """The facts that decide a result's memory order. Sizes are left out: they change often."""
    strides = tensor.stride()
    return _order(strides), 0 in strides, *[size < 2 for size in tensor.shape]


def _in_order(result: Tensor | None, order: Order | None) -> Tensor | None:
    if result is None or order is None:
        return None
    if result.permute(order).is_contiguous():
        return result
    strides = dense_strides(result.shape, 1, order)
    return result.new_empty_strided(result.shape, strides).copy_(result)
