"""Compiles a kernel for one set of constants, as -D does for C, and keeps the result on disk.

A kernel file declares its constants as module variables and marks its functions `@compiled`.
Each specialisation gives those variables other values, and `compiler/` makes its machine code.
"""

import functools
import os
import sys
import threading
from collections.abc import Callable, Mapping
from importlib import resources
from types import FunctionType
from typing import Any

import llvmlite

from phi.kernels import cache
from phi.kernels.cpu.compiler import elements, machine
from phi.kernels.cpu.compiler.entry import SYMBOL, function_at, module_of
from phi.kernels.cpu.compiler.translate import compiled as compiled
from phi.kernels.cpu.compiler.translate import names_read
from phi.kernels.cpu.compiler.values import kind_of as kind_of
from phi.registry.float_mode import default_float_mode
from phi.registry.interrupts import uninterrupted

_SHARED_FOLDERS = ("compiler", "runtime", "simd", "primitives")  # any kernel may use these

_loaded: dict[str, Callable[..., Any]] = {}
_compiling = threading.Lock()

if hasattr(os, "register_at_fork"):  # a child forked in mid-compile would never get the lock
    os.register_at_fork(
        before=_compiling.acquire,
        after_in_parent=_compiling.release,
        after_in_child=_compiling.release,
    )


def specialise(entry: Any, kinds: tuple[Any, ...], **constants: Any) -> Callable[..., Any]:
    """`entry` as machine code, for arguments of exactly these kinds. It checks no dtype."""
    if unread := constants.keys() - names_read:
        raise NameError(f"no kernel reads the constant {', '.join(sorted(unread))}")
    settings = [(setting, _spelled(constants[setting])) for setting in sorted(constants)]
    name = cache.digest(_toolchain(), _spelled(entry), kinds, settings)
    if name not in _loaded:
        # Ctrl-C could leave LLVM's objects or its lock in a broken state.
        with uninterrupted(), _compiling:
            if name not in _loaded:
                _loaded[name] = _load(name, entry, kinds, constants)
    return _loaded[name]


@default_float_mode()
def _load(name: str, entry: Any, kinds: tuple[Any, ...], constants: Mapping[str, Any]) -> Any:
    if not (code := cache.read(name)):
        cache.write(name, code := _compile(entry, kinds, constants))
    return function_at(machine.load(code, SYMBOL), entry.__name__)


def _compile(entry: Any, kinds: tuple[Any, ...], constants: Mapping[str, Any]) -> bytes:
    return machine.object_code(str(module_of(entry, kinds, constants)))


def _spelled(value: Any) -> Any:
    """A constant as it goes into the cache key.

    A function's `repr` differs between processes, so this uses its name and a hash of its folder.
    """
    if not isinstance(value, FunctionType):
        return value
    return f"{value.__module__}.{value.__qualname__} {_sources(value.__globals__['__package__'])}"


@functools.cache
def _sources(package: str) -> str:
    files = sorted(resources.files(package).iterdir(), key=lambda file: file.name)
    return cache.digest([file.read_bytes() for file in files if file.name.endswith(".py")])


@functools.cache
def _toolchain() -> str:
    sources = [_sources(f"phi.kernels.cpu.{folder}") for folder in _SHARED_FOLDERS]
    versions = sys.version, llvmlite.__version__
    return cache.digest(sources, machine.processor(), versions, elements.CHECKS_BOUNDS)
