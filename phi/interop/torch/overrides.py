"""Puts phi's kernels in the place of PyTorch's, below autograd and autocast, and takes them out.

Functions and modules alike are thus served, and PyTorch's own derivatives stay in use.
"""

import contextlib
import functools
import threading
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import torch

from phi.arrays import usable_device
from phi.interop.torch import internals
from phi.interop.torch.aten import FAMILIES
from phi.interop.torch.aten.shortcuts import close_shortcuts
from phi.interop.torch.aten.translation import Declined, Family, NotCovered, Translator, aten
from phi.interop.torch.runner import PLAIN_TYPES, Runner, Tensor, dtype_name, fingerprint
from phi.plan_cache import PlanCache
from phi.plans.dtypes import FLOATS
from phi.registry import InvalidArgumentError, NotFoundError, OutOfRangeError, UnimplementedError

SERVED_KEYS, OTHER_KEYS = ("CPU", "CUDA"), ("Meta", "MPS", "XPU")
REFUSALS = (Declined, InvalidArgumentError, NotFoundError, UnimplementedError)
STRAY = "an index out of range"


class Report(NamedTuple):
    """The calls `served`, by operator, and those `passed_on`, by operator and reason."""

    served: Counter[str]
    passed_on: Counter[str]


class _Route(NamedTuple):
    runner: Runner
    places: tuple[int | None, ...]


_report = Report(Counter(), Counter())
_routes: PlanCache[_Route | str] = PlanCache()  # or the reason to pass a call on
_switching = threading.Lock()
_undo: contextlib.ExitStack | None = None
_holders: set[object] = set()  # the `enabled` blocks under way, and None for `enable`


def enable() -> None:
    """Send PyTorch's operators through phi, in all threads: those that docs/pytorch.md lists.

    PyTorch cannot swap a kernel that is running, so switch only while no other thread computes.
    """
    _hold(None)


def disable() -> None:
    """Give PyTorch its own kernels back."""
    _release(*_holders)


@contextlib.contextmanager
def enabled() -> Iterator[None]:
    """`enable()` for a block, which should hold the backward pass too."""
    _hold(holder := object())
    try:
        yield
    finally:
        _release(holder)


def _hold(holder: object) -> None:
    global _undo
    with _switching, contextlib.ExitStack() as undo, warnings.catch_warnings():
        if _undo is None:
            warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
            library: Any = torch.library.Library("aten", "IMPL")
            undo.callback(internals.destroy_library, library)
            for family in FAMILIES:
                _override_kernels(family, library)
                close_shortcuts(family, library, undo)
            _undo = undo.pop_all()
        _holders.add(holder)


def _release(*holders: object) -> None:
    global _undo
    with _switching:
        _holders.difference_update(holders)
        if _undo is not None and not _holders:
            _undo.close()
            _undo = None


def report() -> Report:
    """The two running Counters, `served` and `passed_on`. Clear them to start anew."""
    return _report


def _override_kernels(family: Family, library: Any) -> None:
    ways: list[tuple[Any, Any]] = [(_serve, family.translators), (_serve_whole, family.kernels)]
    for way, title, function in ((way, *item) for way, table in ways for item in table.items()):
        name, _, overload = title.partition(".")
        if not hasattr(aten, name):  # an older PyTorch has no Lanczos filter
            continue
        operator = getattr(getattr(aten, name), overload or "default")
        for key in SERVED_KEYS + OTHER_KEYS:
            if key == "Meta" and (in_python := internals.python_meta_kernel(operator)):
                counted = functools.partial(_count_meta, name, in_python)
                library.impl(operator, counted, key, allow_override=True)
            elif internals.has_kernel_for_key(operator.name(), key):
                stock = torch.library.get_kernel(operator, key).call_boxed
                serve = functools.partial(way, name, function, stock)
                kernel = serve if key in SERVED_KEYS else functools.partial(_count, name, stock)
                library.impl(operator, kernel, key, with_keyset=True, allow_override=True)


def _serve(name: str, translate: Translator, stock: Any, keys: Any, *args: Any) -> Any:
    key: list[Any] = [name]
    for value in args:
        if isinstance(value, Tensor):
            key += type(value), *fingerprint(value)
        else:
            key.append(tuple(value) if type(value) is list else value)
    routes = _routes.current
    if (route := routes.entries.get(frozen := tuple(key))) is None:
        route = _find_route(translate, args)
        routes.add(frozen, route, None if isinstance(route, str) else route.runner.prepared.plan)
    if not isinstance(route, str):
        try:
            results = route.runner(
                [None if place is None else args[place] for place in route.places]
            )
        except OutOfRangeError:
            route = STRAY
        else:
            _report.served[name] += 1
            return results
    _report.passed_on[f"{name}: {route}"] += 1
    return stock(keys, *args)


def _serve_whole(name: str, kernel: Any, stock: Any, keys: Any, *args: Any, **options: Any) -> Any:
    try:
        _check_plain(args, in_place=name.endswith("_"))
        result = kernel(*args, **options)
    except NotCovered:
        pass
    except (*REFUSALS, OutOfRangeError) as reason:
        is_stray = isinstance(reason, OutOfRangeError)
        _report.passed_on[f"{name}: {STRAY if is_stray else reason}"] += 1
    else:
        _report.served[name] += 1
        return result
    return stock(keys, *args, **options)


def _check_plain(args: Sequence[Any], in_place: bool) -> None:
    """The first argument may be the result, whose memory must then be its own."""
    listed = (each for value in args for each in (value if type(value) is list else [value]))
    first, *others = (value for value in listed if isinstance(value, Tensor))
    for tensor in (first, *others):
        if type(tensor) not in PLAIN_TYPES:
            raise Declined(f"the tensor subclass {type(tensor).__name__}")
    if in_place:
        repeats = any(
            size > 1 and not step for size, step in zip(first.shape, first.stride(), strict=True)
        )
        if repeats or any(internals.share_storage(first, other) for other in others):
            raise Declined("a result whose memory is shared")


def _find_route(translate: Translator, args: Sequence[Any]) -> _Route | str:
    tensors = [value for value in args if isinstance(value, Tensor)]
    for tensor in tensors:
        if type(tensor) not in PLAIN_TYPES:
            return f"the tensor subclass {type(tensor).__name__}"
        if tensor.device != tensors[0].device:
            return "tensors on several devices"
    if dtype_name(tensors[0]) not in FLOATS:
        return f"dtype {dtype_name(tensors[0])}"
    if not tensors[0].numel():
        return "an empty tensor"
    usable_device(tensors[0].device.type)  # with no CuPy, to go on would quietly lose repeatability
    try:
        explanation, places, unbatched = translate(*args)
    except REFUSALS as reason:
        return str(reason)
    inputs = [None if place is None else args[place] for place in places]
    return _Route(Runner(explanation, inputs, unbatched), places)


def _count(name: str, stock: Any, keys: Any, *args: Any, **options: Any) -> Any:
    _note_device(name, args[0])
    return stock(keys, *args, **options)


def _count_meta(name: str, stock: Any, *args: Any, **options: Any) -> Any:
    """PyTorch keeps one Python kernel for a key, and under a mode calls the latest for good.

    So this takes the same arguments as the one that it replaces, and calls that itself.
    """
    if _undo is not None:
        _note_device(name, args[0])
    return stock(*args, **options)


def _note_device(name: str, first: Tensor) -> None:
    if not isinstance(first, internals.FakeTensor):  # which is a compiler at work, and no call
        _report.passed_on[f"{name}: device {first.device.type}"] += 1
