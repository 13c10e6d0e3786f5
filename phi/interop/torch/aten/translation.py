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


class Translation(NamedTuple):
    """How to run one call of PyTorch's as a plan of phi's.

    `places` gives, for each input of phi's op, its position among PyTorch's arguments, or None.
    `finish` turns phi's results into PyTorch's, if they differ.
    """

    report: Explanation
    places: tuple[int | None, ...]
    unbatched: bool = False
    finish: Callable[[Any], Any] | None = None


Translator = Callable[..., Translation]
Functions = Mapping[str, Callable[..., Any]]
NOTHING: Functions = MappingProxyType({})


class Family(NamedTuple):
    """What `enable()` replaces for one family of operators. Each table maps names to functions.

    Attributes:
        translators: Turn a call of an operator into a `Translation`.
        decompositions: Replace the functions of `home` that deterministic mode calls instead of a
            kernel.
        composites: Replace aten's operators that choose among other operators.
        wrappers: Replace functions of `home` for every call, and get the original as their first
            argument.
        kernels: Serve operators that need more than one plan on the tensors as given. Each does the
            whole call, or raises before it has written.
        conditions: Say whether a call is of a kind that phi serves, also for the in-place form. For
            torch.compile, they may also name operators that only lead to a served kernel.
        outlines: For torch.compile, make empty results where PyTorch's own shape rule is slow or
            takes no symbolic sizes.
        traced: For torch.compile, replace composite operators that it would decompose.
        namespace: The part of `torch.ops` that has the operators.
        home: The module that has the functions. The family is installed once that is imported.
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
        """The operators that the tables name, as "name" or "name.overload", if PyTorch has them."""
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
