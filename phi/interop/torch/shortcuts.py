"""Some of PyTorch's calls turn off before they reach a kernel. These are led back to it."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any

import torch
from torch._decomp import decompositions

from phi.interop.torch.runner import PLAIN_TYPES, Tensor

aten: Any = torch.ops.aten


def close_shortcuts(library: Any, undo: contextlib.ExitStack) -> None:
    # In deterministic mode, torch.nn.functional looks these up and calls them in a kernel's place.
    for name, direct in (
        ("_upsample_linear_vec", _upsample_linear),
        ("max_pool3d_with_indices", aten.max_pool3d_with_indices),
    ):
        if hasattr(decompositions, name):
            stock = getattr(decompositions, name)
            undo.callback(setattr, decompositions, name, stock)
            setattr(decompositions, name, functools.partial(_if_servable, direct, stock))

    for operator, direct in (
        (aten.max_pool1d.default, _max_pool1d),
        (aten.adaptive_avg_pool2d.default, functools.partial(_adaptive_average, 2)),
        (aten.adaptive_avg_pool3d.default, functools.partial(_adaptive_average, 3)),
    ):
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


def _upsample_linear(x: Tensor, *settings: Any) -> Any:
    operator = aten.upsample_bilinear2d if x.ndim == 4 else aten.upsample_trilinear3d
    return operator.vec(x, *settings)


def _max_pool1d(x: Tensor, *settings: Any) -> Any:
    """On the CPU and with no gradient it has a kernel of its own, whose result is row-major."""
    if x.is_cpu and not (x.requires_grad and torch.is_grad_enabled()):
        with contextlib.suppress(RuntimeError):  # that kernel words its errors in its own way
            return aten.max_pool1d_with_indices.default(x, *settings)[0].contiguous()
    return aten.max_pool1d.default.decompose(x, *settings)


def _adaptive_average(rank: int, x: Tensor, size: list[int]) -> Any:
    """To size 1 it takes a mean."""
    if size == [1] * rank and x.ndim - rank in (1, 2):
        return getattr(aten, f"_adaptive_avg_pool{rank}d").default(x, size)
    return getattr(aten, f"adaptive_avg_pool{rank}d").default.decompose(x, size)
