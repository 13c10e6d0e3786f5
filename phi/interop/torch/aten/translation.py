"""What the translations from PyTorch's operators to phi's plans share."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import torch

from phi.interop.torch.internals import suggest_memory_format
from phi.interop.torch.runner import Tensor, dtype_name
from phi.registry import ArraySpec
from phi.resolve import Explanation

aten: Any = torch.ops.aten


class Declined(Exception):
    """The call is left to PyTorch, which may well raise its own error. The text is the reason."""


class NotCovered(Exception):
    """The call is of a kind that phi does not claim to serve, and so is not worth a report."""


class Translation(NamedTuple):
    """`places` has, for each input of phi's op, where it is among PyTorch's arguments, or None."""

    report: Explanation
    places: tuple[int | None, ...]
    unbatched: bool = False


Translator = Callable[..., Translation]


class Family(NamedTuple):
    """`translators` serve aten's kernels, by name.

    Some calls turn off before they reach a kernel, and two fields give what leads each back:
    `decompositions` for those that torch.nn.functional takes in deterministic mode, and
    `composites` for aten's operators that choose among others.

    `kernels` are for operators that take more than one plan on their tensors as they come. Each
    does the whole call, or raises before it has written.
    """

    translators: Mapping[str, Translator]
    decompositions: Mapping[str, Callable[..., Any]] = {}
    composites: Mapping[str, Callable[..., Any]] = {}
    kernels: Mapping[str, Callable[..., Any]] = {}


def result_order(like: Tensor, rank: int) -> bool:
    """Whether PyTorch's result is channels-last, where it follows its input."""
    return like.ndim == rank + 2 and suggest_memory_format(like) != torch.contiguous_format


def spec_for(tensor: Tensor, rank: int, channels_last: bool) -> ArraySpec:
    batch = (1,) if tensor.ndim == rank + 1 else ()
    return ArraySpec((*batch, *tensor.shape), dtype_name(tensor), channels_last)
