"""The three tables, and every way to change them."""

import inspect
import sys
import threading
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

from .device import Device
from .errors import AlreadyExistsError, InvalidArgumentError
from .plan import Plan
from .records import Build, DeviceEntry, Kernel, Limits, Op

Key = tuple[str, str, str]
BuildT = TypeVar("BuildT", bound=Build)
PlannerT = TypeVar("PlannerT", bound=Callable[..., Plan])

ops: dict[str, Op] = {}
devices: dict[str, DeviceEntry] = {}
kernels: dict[Key, Kernel] = {}

# Called after every change, so that whoever caches a look-up can forget it.
listeners: list[Callable[[], None]] = []
_lock = threading.Lock()
_early_overrides: list[tuple[dict[Any, Any], Mapping[Any, Any]]] | None = []


def dtype_name(dtype: Any) -> str:
    """The name of a dtype given as a string, a NumPy dtype or a scalar type."""
    return dtype.__name__ if isinstance(dtype, type) else str(getattr(dtype, "name", dtype))


def register_kernel(
    op: str | Iterable[str],
    device: str,
    dtypes: Any,
    *,
    limits: Limits | None = None,
    override: bool = False,
) -> Callable[[BuildT], BuildT]:
    """Decorate `build(plan, dtype)`, which returns `run(*inputs, *outputs)`.

    `op` and `dtypes` are each one or several. `limits(plan)` returns None, or the reason why the
    kernel cannot serve the plan. `phi kernels` shows the first line of its docstring.
    """
    source = _caller()
    names = [op] if isinstance(op, str) else list(op)
    several = isinstance(dtypes, Iterable) and not isinstance(dtypes, str)
    dtype_names = [dtype_name(dtype) for dtype in (dtypes if several else [dtypes])]

    def decorate(build: BuildT) -> BuildT:
        keys = [(name, device, dtype) for name in names for dtype in dtype_names]
        _add(kernels, {key: Kernel(*key, source, build, limits) for key in keys}, override)
        return build

    return decorate


def register_op(
    name: str,
    *,
    outputs: Iterable[str] = ("y",),
    grad: str | None = None,
    override: bool = False,
) -> Callable[[PlannerT], PlannerT]:
    """Decorate a planner, which validates one call and returns its `Plan`.

    The planner's positional-only parameters are the op's inputs, each given as an `ArraySpec` or
    None, and the others are its attributes. The inputs of the op named by `grad` are matched by
    name: this op's inputs and `outputs`, and `d<output>` for the gradient of an output.
    """

    def decorate(planner: PlannerT) -> PlannerT:
        code = getattr(planner, "__code__", None)
        source = f"{code.co_filename}:{code.co_firstlineno}" if code else _caller()
        signature = inspect.signature(planner)
        inputs = tuple(p.name for p in signature.parameters.values() if p.kind is p.POSITIONAL_ONLY)
        if not inputs:
            raise InvalidArgumentError(
                f"{name}: the planner has no inputs; end them with a slash, as in (x, /, axis=0)"
            )
        record = Op(name, planner, signature, inputs, tuple(outputs), grad, source)
        _add(ops, {name: record}, override)
        return planner

    return decorate


def register_device(name: str, device: Device, *, override: bool = False) -> None:
    """Add a device. Kernels registered under `name` then serve the arrays that it owns."""
    if not isinstance(device, Device):
        raise InvalidArgumentError(f"device {name!r} must be an instance of Device, got {device!r}")
    _add(devices, {name: DeviceEntry(name, device, _caller())}, override)


def savepoint() -> Callable[[], None]:
    """A function that puts the tables back as they are now."""
    tables: tuple[dict[Any, Any], ...] = (ops, devices, kernels)
    saved = [dict(table) for table in tables]

    def restore() -> None:
        with _lock:
            # Never empty a table on the way: another thread may be reading it.
            for table, rows in zip(tables, saved, strict=True):
                table.update(rows)
                for key in table.keys() - rows.keys():
                    del table[key]
        _notify()

    return restore


def take_early_overrides() -> Callable[[], None]:
    """A function that repeats the overrides made so far: a program's outrank the plug-ins'."""
    global _early_overrides
    early, _early_overrides = _early_overrides or [], None

    def restate() -> None:
        for table, rows in early:
            _add(table, rows, override=True)

    return restate


def _add(table: dict[Any, Any], rows: Mapping[Any, Any], override: bool) -> None:
    with _lock:
        for key in rows:
            if key in table and not override:
                raise AlreadyExistsError(
                    f"{key!r} is already registered at {table[key].source}; "
                    "pass override=True to replace it"
                )
        table.update(rows)
        if override and _early_overrides is not None:
            _early_overrides.append((table, rows))
    _notify()


def _notify() -> None:
    for listener in listeners:
        listener()


def _caller() -> str:
    frame = sys._getframe(2)
    return f"{frame.f_code.co_filename}:{frame.f_lineno}"
