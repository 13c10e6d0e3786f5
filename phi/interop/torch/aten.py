"""What the translations from PyTorch's operators to phi's plans share."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch._prims_common import suggest_memory_format

from phi.interop.torch.runner import Tensor, dtype_name
from phi.registry import ArraySpec
from phi.resolve import Explanation

# On CUDA, their results are row-major even for a channels-last input.
ROW_MAJOR_ON_CUDA = {
    "avg_pool3d", "_adaptive_avg_pool3d", "adaptive_max_pool3d", "max_unpool2d", "max_unpool3d",
}  # fmt: skip


class Declined(Exception):
    """The call is left to PyTorch, which may well raise its own error. The text is the reason."""


class Translation(NamedTuple):
    """`places` has, for each input of phi's op, where it is among PyTorch's arguments, or None."""

    report: Explanation
    places: tuple[int | None, ...]
    unbatched: bool = False


Translator = Callable[..., Translation]


def result_order(name: str, like: Tensor) -> bool:
    """Whether PyTorch's result would be channels-last."""
    if (like.is_cuda and name in ROW_MAJOR_ON_CUDA) or (like.ndim == 4 and "3d" in name):
        return False
    return suggest_memory_format(like) != torch.contiguous_format


def spec_for(tensor: Tensor, rank: int, channels_last: bool) -> ArraySpec:
    batch = (1,) if tensor.ndim == rank + 1 else ()
    return ArraySpec((*batch, *tensor.shape), dtype_name(tensor), channels_last)
