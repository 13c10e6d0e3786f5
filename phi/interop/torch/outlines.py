"""How the results of one of PyTorch's operators lie in memory, found without running it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from phi.interop.torch import internals
from phi.interop.torch.runner import Shape, Tensor
from phi.resolve import as_tuple


def tensors_in(args: Sequence[Any]) -> list[Tensor]:
    listed = (each for value in args for each in (value if type(value) is list else [value]))
    return [value for value in listed if isinstance(value, Tensor)]


def layouts_of(
    outline: Callable[..., Any], args: Sequence[Any], options: Mapping[str, Any]
) -> list[tuple[Shape, Shape] | None]:
    """Each result's shape and strides, found by calling `outline` on fake tensors.

    `outline` is the operator itself, or a function that makes empty results like the operator's.
    """
    with internals.FakeTensorMode():
        results = as_tuple(outline(*map(_fake, args), **options))
        return [None if each is None else (each.shape, each.stride()) for each in results]


def _fake(value: Any) -> Any:
    if isinstance(value, Tensor):
        return torch.empty_strided(
            value.shape, value.stride(), dtype=value.dtype, device=value.device
        )
    return list(map(_fake, value)) if type(value) is list else value
