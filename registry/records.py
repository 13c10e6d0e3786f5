"""The rows of the registry's tables."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from .device import Device
from .plan import Plan

Run = Callable[..., None]
Build = Callable[[Any, str], Run]
Limits = Callable[[Any], str | None]


@dataclass(frozen=True)
class Op:
    """An op: `planner` validates one call and returns its plan."""

    name: str
    planner: Callable[..., Plan] = field(repr=False)
    signature: inspect.Signature = field(repr=False)
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    grad: str | None
    source: str


@dataclass(frozen=True)
class Kernel:
    """One cell of the table: `build(plan, dtype)` returns the function that runs that plan."""

    op: str
    device: str
    dtype: str
    source: str
    build: Build = field(repr=False)
    limits: Limits | None = field(repr=False)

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
