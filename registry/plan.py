"""What an op hands to a kernel: a frozen description of one call, with no arrays in it."""

import math
from dataclasses import dataclass, fields


@dataclass(frozen=True)
class ArraySpec:
    """An array without its data. `dtype` is empty where a bare shape stands for the array."""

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

    A kernel gets every input dense and in the memory order of the first output, except those
    named in `row_major`, and those in `as_given`, which come untouched: an array of any layout, a
    shape or None. `out` may be the input named `in_place`, which must be `as_given`; the kernel
    then gets that one object as both. `unwanted` numbers the outputs that `wanted=` leaves out.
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
        """About how much a kernel keeps for this plan. Fewer are cached of those that keep much."""
        return 0

    @property
    def channels_last(self) -> bool:
        return self.outputs[0].channels_last
