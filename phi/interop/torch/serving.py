"""What one of PyTorch's kernels does while phi is enabled: try phi, or pass the call on.

An *attempt* is a function that tries to serve a call, given its positional and keyword arguments.
If it cannot, it raises before it has written anything, and PyTorch's own kernel runs instead.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch

from phi.arrays import usable_device
from phi.interop.torch import compiler, internals
from phi.interop.torch.aten.translation import Declined, Translation, Translator
from phi.interop.torch.outlines import layouts_of, tensors_in
from phi.interop.torch.runner import PLAIN_TYPES, Runner, Tensor, dtype_name, fingerprint
from phi.plan_cache import PlanCache
from phi.plans.dtypes import FLOATS
from phi.registry import InvalidArgumentError, NotFoundError, OutOfRangeError, UnimplementedError
from phi.resolve import as_tuple

REFUSALS = (Declined, InvalidArgumentError, NotFoundError, UnimplementedError)
EMPTY, STRAY = "an empty tensor", "an index out of range"

Arguments = Sequence[Any]
Options = dict[str, Any]
Attempt = Callable[[Arguments, Options], Any]
Condition = Callable[..., bool]


class Report(NamedTuple):
    """The calls `served`, by operator, and those `passed_on`, by operator and reason."""

    served: Counter[str]
    passed_on: Counter[str]


_report = Report(Counter(), Counter())
# How each call runs: by a plan, as the layouts of a gradient of zeros, or why it is passed on.
_routes: PlanCache[tuple[Runner, Translation] | list[Any] | str] = PlanCache()


def report() -> Report:
    """The two running Counters, `served` and `passed_on`. Clear them to start anew."""
    return _report


@internals.never_compiled
def serve(
    name: str, condition: Condition | None, attempt: Attempt, stock: Any, keys: Any, *args: Any,
    **options: Any,
) -> Any:  # fmt: skip
    """A call that fails the `condition` is of a kind that phi leaves alone, and is not reported."""
    if condition and not condition(*args):
        return stock(keys, *args, **options)
    try:
        results = attempt(args, options)
    except OutOfRangeError:
        _report.passed_on[f"{name}: {STRAY}"] += 1
    except REFUSALS as reason:
        _report.passed_on[f"{name}: {reason}"] += 1
    else:
        _report.served[name] += 1
        return results
    return stock(keys, *args, **options)


def note_device(name: str, first: Tensor) -> None:
    is_compiler = isinstance(first, internals.FakeTensor) or compiler.is_tracing()
    if not is_compiler:
        _report.passed_on[f"{name}: device {first.device.type}"] += 1


def by_plan(name: str, translate: Translator, outline: Any, args: Arguments, _: Options) -> Any:
    """The attempt that translates the call to a plan. The plan, or the refusal, is cached."""
    key: list[Any] = [name]
    for value in args:
        if isinstance(value, Tensor):
            key += type(value), *fingerprint(value)
        else:
            key.append(tuple(value) if type(value) is list else value)
    routes = _routes.current
    if (route := routes.entries.get(frozen := tuple(key))) is None:
        route = _find_route(translate, args)
        # Deterministic mode would refuse even the gradient of nothing.
        if route == EMPTY and name.endswith("backward"):
            route = layouts_of(outline, args, {})
        routes.add(frozen, route, route[0].prepared.plan if isinstance(route, tuple) else None)
    if isinstance(route, str):
        raise Declined(route)
    if isinstance(route, list):
        zeros = [layout and args[0].new_empty_strided(*layout).zero_() for layout in route]
        return zeros[0] if len(zeros) == 1 else tuple(zeros)
    runner, translation = route
    results = runner([None if place is None else args[place] for place in translation.places])
    return translation.finish(results) if translation.finish else results


def by_kernel(name: str, kernel: Callable[..., Any], args: Arguments, options: Options) -> Any:
    """The attempt that calls one of `Family.kernels`."""
    first, *others = tensors_in(args)
    _check_plain([first, *others])
    if name.endswith("_"):
        _check_own_memory(first, others)
    return kernel(*args, **options)


def into(attempt: Attempt, names: Sequence[str], args: Arguments, options: Options) -> Any:
    """The attempt for an `out=` form: run `attempt`, and copy its results to the named tensors."""
    outs, (first, *others) = [options[name] for name in names], tensors_in(args)
    _check_plain(outs)
    for out in outs:
        _check_own_memory(out, others if out is first else [first, *others])
    results = as_tuple(attempt(args, {key: options[key] for key in options if key not in names}))
    for out, result in zip(outs, results, strict=True):
        fits = out.shape == result.shape or not out.numel()
        if not (fits and out.dtype == result.dtype and out.device == result.device):
            raise Declined("an out= of another shape, dtype or device")
    for out, result in zip(outs, results, strict=True):
        if out.shape != result.shape:
            out.resize_as_(result, memory_format=torch.preserve_format)
        out.copy_(result)
    return outs[0] if len(outs) == 1 else tuple(outs)


def _check_plain(tensors: Sequence[Tensor]) -> None:
    for tensor in tensors:
        if type(tensor) not in PLAIN_TYPES:
            raise Declined(f"the tensor subclass {type(tensor).__name__}")


def _check_own_memory(result: Tensor, others: Sequence[Tensor]) -> None:
    steps = zip(result.shape, result.stride(), strict=True)
    repeats = any(size > 1 and not step for size, step in steps)
    if repeats or any(internals.share_storage(result, other) for other in others):
        raise Declined("a result whose memory is shared")


def _find_route(translate: Translator, args: Arguments) -> tuple[Runner, Translation] | str:
    first, *others = tensors_in(args)
    try:
        _check_plain([first, *others])
        if any(tensor.device != first.device for tensor in others):
            return "tensors on several devices"
        if dtype_name(first) not in FLOATS:
            return f"dtype {dtype_name(first)}"
        if not first.numel():
            return EMPTY
        # Raises without CuPy, as passing on would lose repeatability.
        usable_device(first.device.type)
        translation = translate(*args)
    except REFUSALS as reason:
        return str(reason)
    inputs = [None if place is None else args[place] for place in translation.places]
    return Runner(translation.report, inputs, translation.unbatched), translation
