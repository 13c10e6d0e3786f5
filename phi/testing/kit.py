"""A kit holds what is needed to check and time a family of ops. An op's record names its kit."""

import pkgutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from phi.registry import NotFoundError, list_ops
from phi.registry.lookup import fact_of, get_op

if TYPE_CHECKING:
    from phi.testing.case import Case, ErrorCase
    from phi.testing.workload import Workload


@dataclass(frozen=True, kw_only=True)
class Kit:
    """Each part is optional.

    Attributes:
        references: For each op, a plain function of its NumPy inputs and its attributes. Floats
            are returned as float64. A gradient needs none: its forward op judges it.
        samples: Problems that are filled with seeded data, in every dtype and memory order. Each
            is a `Sample`, or a named tuple with the same two methods.
        cases: Calls whose results are written out.
        errors: Calls that must raise.
        selects: `selects(op, attributes)` says whether a result is only picked from the inputs,
            so that no rounding is allowed.
        suites: The workloads of `phi bench`, by the name of their table.
    """

    references: Mapping[str, Callable[..., Any]] = field(default_factory=dict)
    samples: Sequence[Any] = ()
    cases: Sequence["Case"] = ()
    errors: Sequence["ErrorCase"] = ()
    selects: Callable[[str, Mapping[str, Any]], bool] = lambda op, attributes: False
    suites: Mapping[str, Sequence["Workload"]] = field(default_factory=dict)


def kit_of(op: str) -> Kit:
    """The op's kit, or an empty one if it has none."""
    if (name := fact_of(get_op(op), "kit")) is None:
        return Kit()
    try:
        kit = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise NotFoundError(f"{op}: its kit, {name}, cannot be loaded: {error}") from error
    if not isinstance(kit, Kit):
        raise NotFoundError(f"{op}: {name} must be a phi.testing.Kit, got a {type(kit).__name__}")
    return kit


def all_kits() -> list[Kit]:
    """Every kit once, sorted by name."""
    by_name = {get_op(op).kit: op for op in list_ops()}
    return [kit_of(by_name[name]) for name in sorted(filter(None, by_name))]


def all_suites() -> dict[str, Sequence["Workload"]]:
    return {name: suite for kit in all_kits() for name, suite in kit.suites.items()}
