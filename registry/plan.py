"""What an op hands to a kernel: a frozen description of one call, with no arrays in it."""

import math
from dataclasses import dataclass, fields


@dataclass(frozen=True)
class ArraySpec:
    """An array's description. `dtype` is empty if the caller passed a shape instead of an array."""

    shape: tuple[int, ...]
    dtype: str = ""
    channels_last: bool = False

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __str__(self) -> str:
        return f"{self.dtype} {self.shape}{', channels last' if self.channels_last else ''}".strip()


@dataclass(frozen=True, kw_only=True)
class Plan:
    """The result of validation. An op subclasses it to carry its resolved attributes.

    A kernel gets each input with no gaps, in the first output's memory order, with two exceptions.

    Attributes:
        outputs: The shape, dtype and memory order of each result.
        row_major: The inputs that the kernel gets in row-major order.
        as_given: The inputs that it gets as they were passed: any layout, a shape or None.
        in_place: The input, one of `as_given`, that the caller may also pass as `out`. The kernel
            then gets the same object as input and as output.
        unwanted: The positions of the outputs that `wanted=` leaves out.
    """

    outputs: tuple[ArraySpec, ...]
    as_given: tuple[str, ...] = ()
    row_major: tuple[str, ...] = ()
    in_place: str | None = None
    unwanted: tuple[int, ...] = ()

    def describe(self) -> dict[str, object]:
        """The resolved attributes, for `phi.explain` to print. By default, a subclass's fields."""
        own = fields(self)[len(fields(Plan)) :]
        return {field.name: getattr(self, field.name) for field in own}

    @property
    def dtype(self) -> str:
        """The dtype by which the kernel is looked up."""
        return self.outputs[0].dtype

    @property
    def is_idle(self) -> bool:
        """Whether there is nothing to do, so that no kernel is built or run."""
        return not any(spec.size for spec in self.outputs)

    @property
    def table_bytes(self) -> int:
        """Roughly the bytes that a kernel keeps for this plan. The cache holds fewer large ones."""
        return 0

    @property
    def channels_last(self) -> bool:
        return self.outputs[0].channels_last
