"""Some of PyTorch's calls turn off before they reach a kernel. These are led back to it."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any

import torch

from phi.interop.torch.aten.translation import Family, aten
from phi.interop.torch.internals import decompositions
from phi.interop.torch.runner import PLAIN_TYPES, Tensor


def close_shortcuts(family: Family, library: Any, undo: contextlib.ExitStack) -> None:
    for name, direct in family.decompositions.items():
        if hasattr(decompositions, name):
            stock = getattr(decompositions, name)
            undo.callback(setattr, decompositions, name, stock)
            setattr(decompositions, name, functools.partial(_if_servable, direct, stock))

    for name, direct in family.composites.items():
        operator = getattr(aten, name).default
        kernel = functools.partial(_if_servable, direct, operator.decompose)
        for key in ("AutogradCPU", "AutogradCUDA", "CPU", "CUDA"):  # the last for inference mode
            library.impl(operator, kernel, key)


def _if_servable(
    direct: Callable[..., Any], stock: Callable[..., Any], x: Tensor, *args: Any
) -> Any:
    if type(x) not in PLAIN_TYPES or x.layout != torch.strided or torch.compiler.is_compiling():
        return stock(x, *args)
    servable = (x.is_cuda or x.is_cpu) and x.is_floating_point() and x.numel()
    return (direct if servable else stock)(x, *args)
