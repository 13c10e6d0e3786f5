"""Puts `deformable_attention` into the models of Hugging Face's transformers.

The models compute it with one `grid_sample` for each level, and store every sampled value. That
code is either a module of its own, or a function that a module calls. In both cases only the
module's class is changed, to a subclass. So its weights, hooks and name stay as they are, and other
models are not affected.
"""

import functools
import types
from collections.abc import Callable, Sequence
from typing import Any

from phi.interop.torch import call
from phi.registry import InvalidArgumentError

# isort: split
# After the bridge, which says what to install if PyTorch is missing.
import torch
from torch import Tensor

__all__ = ["fuse"]

CORE_MODULE, CORE_ATTRIBUTE = "MultiScaleDeformableAttention", "ms_deformable_attn_core"


def fuse(model: torch.nn.Module) -> int:
    """Make the model's deformable attention one op of phi's, and return how many modules changed.

    It works in place, and leaves the weights and the state dict as they are. A model that is fused
    already gives 0, and one with no such attention raises InvalidArgumentError.

    >>> import phi.interop.transformers, transformers
    >>> config = transformers.Mask2FormerConfig(encoder_layers=2, decoder_layers=1)
    >>> phi.interop.transformers.fuse(transformers.Mask2FormerModel(config))
    2
    """
    if not isinstance(model, torch.nn.Module):
        raise InvalidArgumentError(f"fuse: model must be a torch.nn.Module, got a {_name(model)}")
    found = {name: module for name, module in model.named_modules() if _is_stock(module)}
    bilinear = {name: module for name, module in found.items() if _method(module) == "default"}
    if not bilinear and not any(isinstance(module, _Fused) for module in model.modules()):
        reason = (
            "reads single cells, with decoder_method='discrete', and phi's op is bilinear"
            if found
            else "is not there: fuse knows that of transformers' Deformable DETR, RT-DETR, D-FINE, "
            "Mask2Former and their kin"
        )
        raise InvalidArgumentError(f"fuse: the deformable attention of {_name(model)} {reason}")
    for name, module in bilinear.items():
        if "forward" in vars(module):
            raise InvalidArgumentError(
                f"fuse: {name} has been given a forward of its own, as by a device_map or "
                "kernelize(); call fuse before that"
            )
    for module in bilinear.values():
        stock: type = type(module)
        module.__class__ = _fused_class(stock)
        if hasattr(module, CORE_ATTRIBUTE):
            setattr(module, CORE_ATTRIBUTE, _attend)
    return len(bilinear)


def _attend(
    value: Tensor, shapes: Any, locations: Tensor, weights: Tensor,
    points: Sequence[int] | None = None, method: str = "default",
) -> Any:  # fmt: skip
    """phi's op, with the signature of the transformers functions that it replaces."""
    levels = shapes.tolist() if isinstance(shapes, Tensor) else [tuple(each) for each in shapes]
    return call("deformable_attention", value, locations, weights, levels, points=points)


def _core_forward(
    self: torch.nn.Module, value: Tensor, shapes: Tensor, shapes_list: Any, starts: Tensor,
    locations: Tensor, weights: Tensor, step: int,
) -> Any:  # fmt: skip
    return _attend(value, shapes_list, locations, weights)


FUNCTIONS = {
    "multi_scale_deformable_attention": _attend,  # Mask2Former and OneFormer
    "multi_scale_deformable_attention_v2": _attend,  # RT-DETRv2
}


class _Fused:
    def __reduce_ex__(self, protocol: Any) -> Any:
        """Pickle cannot find a class made at run time, so store the original and rebuild ours."""
        return _blank, (type(self).__bases__[1],), vars(self)


def _blank(stock: type) -> Any:
    return object.__new__(_fused_class(stock))


@functools.cache
def _fused_class(stock: Any) -> type:
    forward: Callable[..., Any] = _core_forward
    if stock.__name__ != CORE_MODULE:  # keep its forward, with globals that hold phi's functions
        own = stock.forward
        scope = own.__globals__ | FUNCTIONS
        forward = types.FunctionType(own.__code__, scope, None, own.__defaults__, own.__closure__)
        forward.__kwdefaults__ = own.__kwdefaults__
        del scope["__name__"]  # or torch.compile would look the globals up in the original module
    return type(stock.__name__, (_Fused, stock), {"forward": forward})


def _is_stock(module: torch.nn.Module) -> bool:
    forward = type(module).forward
    if isinstance(module, _Fused) or not forward.__module__.startswith("transformers."):
        return False
    calls_one = not FUNCTIONS.keys().isdisjoint(forward.__code__.co_names)
    return calls_one or _name(module) == CORE_MODULE or hasattr(module, CORE_ATTRIBUTE)


def _method(module: torch.nn.Module) -> Any:
    return getattr(module, "method", getattr(module, "decoder_method", "default"))


def _name(value: Any) -> str:
    return type(value).__name__
