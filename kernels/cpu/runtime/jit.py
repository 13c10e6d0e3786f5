"""Compiles a kernel for one set of constants, as -D does for C, and keeps the result on disk.

A kernel file declares its constants as module variables and marks its functions `@compiled`.
Each specialisation compiles copies of those functions that see other values for those variables,
so Numba drops the branches not taken and LLVM unrolls the loops.

Numba's own disk cache is not used: it raises in a folder that cannot be written, trusts damaged
files, and mixes up the specialisations that two processes store at once.
"""

import functools
import os
import pickle
import sys
from collections.abc import Callable, Mapping
from importlib import resources
from types import FunctionType
from typing import Any, TypeVar

import llvmlite
import numba

from phi.kernels import cache
from phi.kernels.cpu.runtime import numba_internals as internals
from phi.kernels.cpu.runtime.numba_internals import compiler_lock, target_context

FunctionT = TypeVar("FunctionT", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_OPTIONS |= internals.NO_REFERENCE_COUNTS
_SHARED_FOLDERS = ("runtime", "simd", "primitives")  # any kernel may use these

_marked: set[Callable[..., Any]] = set()
_loaded: dict[Any, Any] = {}
_twins: dict[str, Any] = {}

if hasattr(os, "register_at_fork"):  # a child forked in mid-compile would never get the lock
    os.register_at_fork(
        before=compiler_lock.acquire,
        after_in_parent=compiler_lock.release,
        after_in_child=compiler_lock.release,
    )


def compiled(function: FunctionT) -> FunctionT:
    """Mark a function as kernel code."""
    _marked.add(function)
    return function


def specialise(entry: Any, arguments: tuple[Any, ...], **constants: Any) -> Callable[..., Any]:
    """`entry` as machine code, for arguments of exactly these Numba types. It checks none."""
    key = (entry, arguments, *sorted(constants.items()))
    with compiler_lock:
        if key not in _loaded:
            if unread := constants.keys() - {n for f in _marked for n in f.__code__.co_names}:
                raise NameError(f"no kernel reads the constant {', '.join(sorted(unread))}")
            settings = [(setting, _spelled(value)) for setting, value in key[2:]]
            name = cache.digest(_toolchain(), _spelled(entry), str(arguments), settings)
            _loaded[key] = _from_disk(name) or _compile(name, entry, arguments, constants)
    entry_point: Callable[..., Any] = _loaded[key].entry_point
    return entry_point


def processor_features() -> str:
    """LLVM's list of what the processor compiled for can do, such as "+avx2,-avx512f"."""
    return str(target_context.codegen().magic_tuple()[2])


def _spelled(value: Any) -> str:
    """The same in every process, which a function's `str` is not, until its folder is edited."""
    value = getattr(value, "py_func", value)
    if not isinstance(value, FunctionType):
        return str(value)
    return f"{value.__module__}.{value.__qualname__} {_sources(value.__globals__['__package__'])}"


@functools.cache
def _sources(package: str) -> str:
    files = sorted(resources.files(package).iterdir(), key=lambda file: file.name)
    return cache.digest([file.read_bytes() for file in files if file.name.endswith(".py")])


@functools.cache
def _toolchain() -> str:
    sources = [_sources(f"phi.kernels.cpu.{folder}") for folder in _SHARED_FOLDERS]
    processor = target_context.codegen().magic_tuple()
    versions = sys.version, numba.__version__, llvmlite.__version__
    return cache.digest(sources, processor, versions, numba.config.BOUNDSCHECK)


def _from_disk(name: str) -> Any:
    stored = cache.read(name)
    return stored and internals.rebuild_result(target_context, *pickle.loads(stored))


def _compile(
    name: str, entry: Any, arguments: tuple[Any, ...], constants: Mapping[str, Any]
) -> Any:
    dispatcher = _twin(entry, _settings(entry, constants), name)
    dispatcher.compile(arguments)
    (result,) = dispatcher.overloads.values()
    cache.write(name, internals.dumps(internals.reduce_result(result)))
    return result


def _settings(function: Any, constants: Mapping[str, Any]) -> tuple[tuple[str, Any], ...]:
    """What the function sees of the constants, and of the kernel functions that it calls."""
    settings = []
    for used in function.__code__.co_names:
        value = constants.get(used, function.__globals__.get(used))
        if isinstance(value, FunctionType) and value in _marked:
            settings.append((used, _twin(value, _settings(value, constants))))
        elif used in constants:
            settings.append((used, value))
    return tuple(settings)


def _twin(function: Any, settings: tuple[tuple[str, Any], ...], entry_name: str = "") -> Any:
    """A copy that sees these settings. All the forms that agree on them share its compile."""
    spelled = [(setting, _spelled(value)) for setting, value in settings]
    name = entry_name or cache.digest(_toolchain(), _spelled(function), spelled)
    if name not in _twins:
        twin = FunctionType(function.__code__, function.__globals__ | dict(settings))
        # Symbols are named after this, and those of two specialisations must never meet.
        twin.__qualname__ = f"{function.__name__}_{name}"
        inner = not entry_name
        _twins[name] = numba.njit(forceinline=inner, no_cpython_wrapper=inner, **_OPTIONS)(twin)
    return _twins[name]
