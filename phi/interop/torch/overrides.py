"""Puts phi's kernels in the place of PyTorch's, below autograd and autocast, and takes them out.

Functions and modules alike are thus served, and PyTorch's own derivatives stay in use.
"""

import contextlib
import functools
import sys
import threading
import warnings
from collections.abc import Iterator
from typing import Any

import torch
import wrapt

from phi.interop.torch import compiler, internals, serving
from phi.interop.torch.aten import FAMILIES
from phi.interop.torch.aten.shortcuts import close_shortcuts
from phi.interop.torch.aten.translation import Family

SERVED_KEYS, OTHER_KEYS = ("CPU", "CUDA"), ("Meta", "MPS", "XPU")

_switching = threading.RLock()
_undo: contextlib.ExitStack | None = None
_installed: set[int] = set()  # positions in FAMILIES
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
    _watch_imports()
    with _switching:
        _holders.add(holder)
        try:
            _undo = _undo or contextlib.ExitStack()
            _install()
            compiler.is_serving = True
        except BaseException:
            _release(holder)
            raise


def _release(*holders: object) -> None:
    global _undo
    with _switching:
        _holders.difference_update(holders)
        if _undo is not None and not _holders:
            compiler.is_serving = False
            _undo.close()
            _installed.clear()
            _undo = None


@functools.cache
def _watch_imports() -> None:
    """torchvision and the compiler take seconds to import, so phi waits until someone does."""
    if internals.DYNAMO_GRAPHS in sys.modules:
        internals.forget_compiled_code()  # code compiled so far would not notice `enable()`
    wrapt.register_post_import_hook(compiler.join, internals.DYNAMO_GRAPHS)
    for home in {family.home for family in FAMILIES}:
        wrapt.register_post_import_hook(lambda module: _install(), home)


def _install() -> None:
    """If phi is enabled, install each family that is missing and whose module has been imported."""
    with _switching, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
        for place, family in enumerate(FAMILIES):
            if _undo is not None and place not in _installed and family.home in sys.modules:
                _installed.add(place)
                library: Any = torch.library.Library(family.namespace, "IMPL")
                _undo.callback(internals.destroy_library, library)
                _override_kernels(family, library)
                close_shortcuts(family, library, _undo)
                compiler.add_family(family)


def _override_kernels(family: Family, library: Any) -> None:
    for title, operator in family.operators(family.translators, family.kernels).items():
        name = title.partition(".")[0]
        if title in family.translators:
            outline = family.outlines.get(title, operator)
            attempt = functools.partial(serving.by_plan, name, family.translators[title], outline)
        else:
            attempt = functools.partial(serving.by_kernel, name, family.kernels[title])
        serve = functools.partial(serving.serve, name, family.conditions.get(title.rstrip("_")))
        _override(library, operator, serve, attempt)
        _count_other_devices(library, operator, name)
        for form, outs in out_forms(operator):
            _override(library, form, serve, functools.partial(serving.into, attempt, outs))


def out_forms(operator: Any) -> Iterator[tuple[Any, list[str]]]:
    """The overloads that differ from the operator only by `out=`, each with its outputs' names."""
    given = [argument.name for argument in internals.schema_of(operator).arguments]
    for overload in operator.overloadpacket.overloads():
        arguments = internals.schema_of(
            form := getattr(operator.overloadpacket, overload)
        ).arguments
        outs = [argument.name for argument in arguments if argument.is_out]
        if outs and [argument.name for argument in arguments] == given + outs:
            yield form, outs


def _override(library: Any, operator: Any, serve: Any, attempt: serving.Attempt) -> None:
    for key in SERVED_KEYS:
        if internals.has_kernel_for_key(operator.name(), key):
            stock = torch.library.get_kernel(operator, key).call_boxed
            kernel = functools.partial(serve, attempt, stock)
            library.impl(operator, kernel, key, with_keyset=True, allow_override=True)


def _count_other_devices(library: Any, operator: Any, name: str) -> None:
    for key in OTHER_KEYS:
        if key == "Meta" and (in_python := internals.python_meta_kernel(operator)):
            counted = functools.partial(_count_meta, name, in_python)
            library.impl(operator, counted, key, allow_override=True)
        elif key == "Meta" and operator.namespace != "aten":
            continue  # its meta kernel is also in Python, but phi cannot get at it
        elif internals.has_kernel_for_key(operator.name(), key):
            stock = torch.library.get_kernel(operator, key).call_boxed
            counted = functools.partial(_count, name, stock)
            library.impl(operator, counted, key, with_keyset=True, allow_override=True)


@internals.never_compiled
def _count(name: str, stock: Any, keys: Any, *args: Any, **options: Any) -> Any:
    serving.note_device(name, args[0])
    return stock(keys, *args, **options)


@internals.never_compiled
def _count_meta(name: str, stock: Any, *args: Any, **options: Any) -> Any:
    """Count a call on the meta device, then call the Python kernel that this one replaced.

    PyTorch keeps one Python kernel for each key, and under a dispatch mode it calls the latest one
    even after `disable()`. So this takes the same arguments as the original, and calls it directly.
    """
    if _undo is not None:
        serving.note_device(name, args[0])
    return stock(*args, **options)
