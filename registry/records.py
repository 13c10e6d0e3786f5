"""The rows of the registry's tables."""

import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from .device import Device
from .plan import Plan

Run = Callable[..., None]
Build = Callable[[Any, str], Run]
Limits = Callable[[Any], str | None]
Role = Literal["data", "index", "coordinates", "shape"]
Reads = Callable[[Mapping[str, Any]], Collection[str]]
Shapes = Callable[..., Sequence[tuple[Any, ...]]]
Tangent = Callable[[Callable[..., Any], dict[str, Any], dict[str, Any]], Any]
Pieces = Callable[[Any], Sequence[Any]]


@dataclass(frozen=True)
class Op:
    """An op's record: all that the rest of phi knows of it. `register_op` explains the fields."""

    name: str
    planner: Callable[..., Plan] = field(repr=False)
    signature: inspect.Signature = field(repr=False)
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    grad: str | None
    source: str
    gives_way: bool
    roles: Mapping[str, Role]
    reads: Reads | None = field(repr=False)
    shapes: Shapes | None = field(repr=False)
    linear: bool
    tangent: Tangent | None = field(repr=False)
    batch_axes: int | None
    pieces: Pieces | None = field(repr=False)
    kit: str | None

    def inputs_of(self, role: Role) -> list[str]:
        return [name for name in self.inputs if self.roles.get(name, "data") == role]

    def unread(self, attributes: Mapping[str, Any]) -> list[str]:
        """The inputs of which this call needs only the shape. `attributes` includes defaults."""
        read = self.reads(attributes) if self.reads else ()
        return [name for name in self.inputs_of("shape") if name not in read]

    def own_attributes(self, attributes: Mapping[str, Any]) -> dict[str, Any]:
        """The attributes that this op takes. An op and its gradient pass theirs on this way."""
        parameters = self.signature.parameters
        return {name: value for name, value in attributes.items() if name in parameters}

    def by_name(self, results: Any) -> dict[str, Any]:
        """What a call returned, by the names of the outputs."""
        return dict(zip(self.outputs, results if len(self.outputs) > 1 else [results], strict=True))


@dataclass(frozen=True)
class Kernel:
    """One cell of the table: `build(plan, dtype)` returns the function that runs that plan."""

    op: str
    device: str
    dtype: str
    source: str
    build: Build = field(repr=False)
    limits: Limits | None = field(repr=False)
    skips_unwanted: bool

    def declines(self, plan: Plan) -> str | None:
        """The reason why this kernel cannot serve the plan, or None."""
        return self.limits(plan) if self.limits else None


@dataclass(frozen=True)
class DeviceEntry:
    """A registered device. Reading `available` or `reason` loads its package and driver."""

    name: str
    backend: Device = field(repr=False)
    source: str

    @property
    def reason(self) -> str | None:
        return self.backend.why_unavailable()

    @property
    def available(self) -> bool:
        return self.reason is None
