"""Closes shortcuts: paths on which PyTorch computes an operator without calling its kernel.

For example, deterministic mode replaces some operators with slower Python code. Replacing the
kernel would not serve such calls, so they are redirected to it.
"""

import contextlib
import functools
import sys
from collections.abc import Callable
from typing import Any

import torch

from phi.interop.torch import internals
from phi.interop.torch.aten.translation import Family
from phi.interop.torch.runner import PLAIN_TYPES, Tensor

# The last two are what a compiler puts in the place of a plain tensor.
SERVED_TYPES = (*PLAIN_TYPES, internals.FakeTensor, internals.FunctionalTensor)


def close_shortcuts(family: Family, library: Any, undo: contextlib.ExitStack) -> None:
    home = sys.modules[family.home]
    for functions, join in ((family.decompositions, _if_servable), (family.wrappers, _wrapped)):
        for name, direct in functions.items():
            if stock := getattr(home, name, None):
                undo.callback(setattr, home, name, stock)
                setattr(home, name, join(direct, stock))

    for name, operator in family.operators(family.composites).items():
        direct = family.composites[name]
        for key in ("AutogradCPU", "AutogradCUDA"):
            library.impl(operator, _if_servable(direct, operator.decompose), key)
        # Inference mode skips the autograd keys. The key here is BackendSelect, because export
        # would not decompose an operator that has a kernel for a device.
        kernel = functools.partial(_below_autograd, direct, operator)
        library.impl(operator, kernel, "BackendSelect", with_keyset=True)


def _is_servable(x: Tensor) -> bool:
    is_plain = type(x) in SERVED_TYPES and x.layout == torch.strided
    return is_plain and (x.is_cuda or x.is_cpu) and x.is_floating_point()


@internals.never_compiled
def _below_autograd(direct: Any, operator: Any, keys: Any, x: Tensor, *args: Any) -> Any:
    if _is_servable(x):
        return direct(x, *args)
    return operator.redispatch(keys.remove(internals.DispatchKey.BackendSelect), x, *args)


def _wrapped(wrapper: Callable[..., Any], stock: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *args: wrapper(stock, *args)


def _if_servable(direct: Callable[..., Any], stock: Callable[..., Any]) -> Callable[..., Any]:
    @internals.never_compiled
    def choose(x: Tensor, *args: Any) -> Any:
        return (direct if _is_servable(x) else stock)(x, *args)

    return choose
