"""Some of PyTorch's calls turn off before they reach a kernel. These are led back to it."""

import contextlib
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
    for name, direct in family.decompositions.items():
        if stock := getattr(home, name, None):
            undo.callback(setattr, home, name, stock)
            setattr(home, name, _if_servable(direct, stock))

    for name, operator in family.operators(family.composites).items():
        kernel = _if_servable(family.composites[name], operator.decompose)
        for key in ("AutogradCPU", "AutogradCUDA", "CPU", "CUDA"):  # the last for inference mode
            library.impl(operator, kernel, key)


def _if_servable(direct: Callable[..., Any], stock: Callable[..., Any]) -> Callable[..., Any]:
    @internals.never_compiled
    def choose(x: Tensor, *args: Any) -> Any:
        is_plain = type(x) in SERVED_TYPES and x.layout == torch.strided
        is_servable = is_plain and (x.is_cuda or x.is_cpu) and x.is_floating_point()
        return (direct if is_servable else stock)(x, *args)

    return choose
