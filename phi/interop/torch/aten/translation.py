"""What the translations from PyTorch's operators to phi's plans share."""

from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

import torch

from phi.interop.torch.internals import DECOMPOSITIONS, suggest_memory_format
from phi.interop.torch.runner import Tensor, dtype_name
from phi.registry import ArraySpec
from phi.resolve import Explanation

aten: Any = torch.ops.aten


class Declined(Exception):
    """The call is left to PyTorch, which may well raise its own error. The text is the reason."""


class NotCovered(Exception):
    """The call is of a kind that phi does not claim to serve, and so is not worth a report."""


class Translation(NamedTuple):
    """`places` has, for each input of phi's op, where it is among PyTorch's arguments, or None.

    `finish` turns phi's results into PyTorch's, where they are not the same.
    """

    report: Explanation
    places: tuple[int | None, ...]
    unbatched: bool = False
    finish: Callable[[Any], Any] | None = None


Translator = Callable[..., Translation]
Functions = Mapping[str, Callable[..., Any]]
NOTHING: Functions = MappingProxyType({})


class Family(NamedTuple):
    """`translators` serve the kernels of a `namespace` of operators, by name.

    Some calls turn off before they reach a kernel, and two fields give what leads each back:
    `decompositions` for the functions of the module `home` that deterministic mode takes, and
    `composites` for aten's operators that choose among others. `wrappers` stand for functions of
    `home` whatever the call, and get the stock one first.

    `kernels` are for operators that take more than one plan on their tensors as they come. Each
    does the whole call, or raises before it has written.

    Three fields are for torch.compile. `conditions` say whether a call will be served, also for
    operators that only lead to a served kernel. `outlines` make empty results, where PyTorch's own
    rule is slow or takes no symbols. `traced` stand for composites that a compiler takes apart.
    """

    translators: Mapping[str, Translator]
    decompositions: Functions = NOTHING
    composites: Functions = NOTHING
    wrappers: Functions = NOTHING
    kernels: Functions = NOTHING
    conditions: Functions = NOTHING
    outlines: Functions = NOTHING
    traced: Functions = NOTHING
    namespace: str = "aten"
    home: str = DECOMPOSITIONS

    def operators(self, *tables: Functions) -> dict[str, Any]:
        """Those that are named there, as "name" or "name.overload", and that this version has."""
        space = getattr(torch.ops, self.namespace)
        return {
            title: getattr(getattr(space, name), overload or "default")
            for table in tables
            for title in table
            for name, _, overload in [title.partition(".")]
            if hasattr(space, name)
        }


def result_order(like: Tensor, rank: int) -> bool:
    """Whether PyTorch's result is channels-last, where it follows its input."""
    return like.ndim == rank + 2 and suggest_memory_format(like) != torch.contiguous_format


def empty_like_result(like: Tensor, shape: Sequence[int]) -> Tensor:
    order = suggest_memory_format(like)
    return torch.empty(shape, dtype=like.dtype, device=like.device, memory_format=order)


def spec_for(tensor: Tensor, rank: int, channels_last: bool) -> ArraySpec:
    batch = (1,) if tensor.ndim == rank + 1 else ()
    return ArraySpec((*batch, *tensor.shape), dtype_name(tensor), channels_last)
