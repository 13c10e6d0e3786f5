"""A call to time. A family's subclass makes its inputs, and gives the call in other libraries."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from phi.registry import ArraySpec
from phi.registry.lookup import get_op
from phi.resolve import plan_call

HOST_CELLS = 16 << 20  # off a GPU, the batch is cut until the largest array has about this many

Function = Callable[..., Any]
Arguments = tuple[tuple[Any, ...], dict[str, Any]]


class Supply(NamedTuple):
    """The functions with which a workload makes arrays on the device that is timed."""

    random: Function  # (shape, offset=0), in the dtype and the memory order of this run
    put: Function  # (a NumPy array)
    call: Function  # (op, arrays, attributes), which gives a tuple
    rng: np.random.Generator


class OnnxNode(NamedTuple):
    """`constants` follow the op's inputs, with None for one that is left out."""

    name: str
    attributes: dict[str, Any]
    constants: tuple[Any, ...] = ()
    results: int = 1


@dataclass(frozen=True)
class Workload:
    """An op on one array of this shape, which should fill a large GPU. Its gradient is timed too.

    With an `offset`, the array is a view that starts so many cells into its memory.
    """

    title: str
    op: str
    shape: tuple[int, ...]
    attributes: dict[str, Any]
    gradient: bool = True
    offset: int = 0

    has_channels: ClassVar[bool] = True  # so that it is also timed channels-last
    # Whether PyTorch has one, besides its usual form.
    has_deterministic_form: ClassVar[bool] = False

    @property
    def label(self) -> str:
        return "x".join(map(str, self.shape))

    @property
    def largest(self) -> int:
        """The cells of the largest array."""
        plan = plan_call(get_op(self.op), [ArraySpec(self.shape, "float32")], self.attributes)
        return max(math.prod(self.shape), plan.outputs[0].size)

    @property
    def picks_winners(self) -> bool:
        """Whether the last of duplicates wins. PyTorch gives the losers a gradient too."""
        return False

    def for_host(self) -> Self:
        return self.scaled(min(HOST_CELLS / self.largest, 1))

    def scaled(self, share: float) -> Self:
        return replace(self, shape=(max(round(self.shape[0] * share), 1), *self.shape[1:]))

    def arguments(self, supply: Supply) -> Arguments:
        """The op's inputs and attributes."""
        return (supply.random(self.shape, offset=self.offset),), self.attributes

    def torch_forms(self, torch: Any) -> list[Function]:
        """Ways to do this in PyTorch. The fastest is reported."""
        return []

    def judging_form(self, torch: Any) -> Function | None:
        """The way in PyTorch that checks the values: usually the first."""
        return next(iter(self.torch_forms(torch)), None)

    @property
    def breaks_torch_on_a_gpu(self) -> bool:
        """Whether PyTorch would read out of bounds there, which ends the whole process's work."""
        return False

    def onnx_node(self) -> OnnxNode | None:
        return None
