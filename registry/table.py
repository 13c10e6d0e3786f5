"""The tables of ops, devices and kernels, and every way to change them."""

import inspect
import sys
import threading
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar, get_args

from .device import Device
from .errors import AlreadyExistsError, InvalidArgumentError
from .plan import Plan
from .records import Build, DeviceEntry, Kernel, Limits, Op, Pieces, Reads, Role, Shapes, Tangent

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
    skips_unwanted: bool = False,
    override: bool = False,
) -> Callable[[BuildT], BuildT]:
    """Decorate `build(plan, dtype)`, which returns `run(*inputs, *outputs)`.

    `op` and `dtypes` are each one or several. `limits(plan)` returns None, or the reason why the
    kernel cannot serve the plan. `phi kernels` shows the first line of its docstring. With
    `skips_unwanted`, `run` gets None for each result that `wanted=` leaves out.
    """
    source = _caller()
    names = [op] if isinstance(op, str) else list(op)
    several = isinstance(dtypes, Iterable) and not isinstance(dtypes, str)
    dtype_names = [dtype_name(dtype) for dtype in (dtypes if several else [dtypes])]

    def decorate(build: BuildT) -> BuildT:
        keys = [(name, device, dtype) for name in names for dtype in dtype_names]
        rows = {key: Kernel(*key, source, build, limits, skips_unwanted) for key in keys}
        _add(kernels, rows, override)
        return build

    return decorate


def register_op(
    name: str,
    *,
    outputs: Iterable[str] = ("y",),
    grad: str | None = None,
    roles: Mapping[str, Role] | None = None,
    reads: Reads | None = None,
    shapes: Shapes | None = None,
    linear: bool = False,
    tangent: Tangent | None = None,
    batch_axes: int | None = None,
    pieces: Pieces | None = None,
    kit: str | None = None,
    gives_way: bool = False,
    override: bool = False,
) -> Callable[[PlannerT], PlannerT]:
    """Decorate a planner, which validates one call and returns its `Plan`.

    The planner's positional-only parameters are the op's inputs, each given as an `ArraySpec` or
    None, and the others are its attributes. The inputs of the op named by `grad` are matched by
    name: this op's inputs and `outputs`, and `d<output>` for the gradient of an output.

    The facts below are optional. A gradient op inherits `linear`, `tangent`, `batch_axes`, `pieces`
    and `kit` from its forward op. An override that declares no facts, and has the same inputs and
    outputs, keeps those of the op that it replaces.

    Args:
        roles: For each input that is not plain "data": "index" for integer positions,
            "coordinates" for float ones, or "shape" if its values are not read.
        reads: `reads(attributes)` names the "shape" inputs that this call reads after all.
        shapes: A function of the planner's arguments that returns the shape of each result. It
            must only do arithmetic, since a size may be a compiler's symbol. A gradient needs none
            if each of its results `d<name>` has an input `<name>`.
        linear: Whether the op is linear in its float inputs, taken together.
        tangent: For an op that is linear only piece by piece, such as a maximum.
            `tangent(call, arrays, attributes)` calls other ops to work out how the results change
            with the inputs. `arrays` has the arrays that the gradient reads, the shapes of the
            others, and the change of each input as `d<input>`.
        batch_axes: How many leading axes are a batch. All arrays have those axes, and the entries
            along them do not affect each other.
        pieces: `pieces(plan)` gives a `Cutter` for each other axis, which says what part of the
            input a part of the result reads. With no cutters, Dask keeps those axes whole.
        kit: Where the op's `phi.testing.Kit` is, as "module:name". It is imported on first use.
        gives_way: For a built-in op whose name a plug-in could use in an earlier release. If
            another op is registered under the name, this one is removed, with its gradient and
            their kernels.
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
        for input_name, role in (roles or {}).items():
            if input_name not in inputs or role not in get_args(Role):
                raise InvalidArgumentError(
                    f"{name}: roles must take some of {inputs} to some of {get_args(Role)}, "
                    f"got {input_name!r}: {role!r}"
                )
        basics = name, planner, signature, inputs, tuple(outputs), grad, source, gives_way
        facts: dict[str, Any] = {
            "roles": dict(roles or {}), "reads": reads, "shapes": shapes, "linear": linear,
            "tangent": tangent, "batch_axes": batch_axes, "pieces": pieces, "kit": kit,
        }  # fmt: skip
        if (
            name in ops
            and ops[name].gives_way
            and not (override and signature == ops[name].signature)
        ):
            _withdraw(ops[name])
        record, earlier = Op(*basics, **facts), ops.get(name)
        is_alike = earlier and (earlier.inputs, earlier.outputs) == (inputs, record.outputs)
        if is_alike and batch_axes is None and not any(facts.values()):
            record = Op(*basics, **{fact: getattr(earlier, fact) for fact in facts})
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
    """A function that repeats the overrides made so far, so that they win over the plug-ins'."""
    global _early_overrides
    early, _early_overrides = _early_overrides or [], None

    def restate() -> None:
        for table, rows in early:
            _add(table, rows, override=True)

    return restate


def _withdraw(op: Op) -> None:
    names = {name for name in (op.name, op.grad) if name in ops and ops[name].gives_way}
    with _lock:
        for name in names:
            del ops[name]
        for key in [key for key in kernels if key[0] in names]:
            del kernels[key]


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
