"""The slow half of a call: bind its arguments, validate them into a plan, and find the kernel."""

import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from phi.arrays import owner
from phi.registry import ArraySpec, InvalidArgumentError, PhiError, Plan
from phi.registry.errors import suggest
from phi.registry.lookup import get_op, select_kernel
from phi.registry.records import DeviceEntry, Kernel, Op
from phi.registry.table import dtype_name


@dataclass(frozen=True, repr=False)
class Explanation:
    """What a call would do: its validated plan, and the kernel that would run it."""

    plan: Plan
    kernel: Kernel

    @property
    def output_shapes(self) -> tuple[tuple[int, ...], ...]:
        return tuple(spec.shape for spec in self.plan.outputs)

    def __repr__(self) -> str:
        kernel = self.kernel
        results = zip(get_op(kernel.op).outputs, self.plan.outputs, strict=False)
        rows = [*self.plan.describe().items(), *results, ("kernel", kernel.source)]
        width = max(len(name) for name, _ in rows)
        lines = (f"  {name:{width}}  {value}" for name, value in rows)
        return "\n".join([f"{kernel.op} on {kernel.device} in {kernel.dtype}", *lines])


def explain(op: str, /, *args: Any, **attributes: Any) -> Explanation:
    """Validate a call as `phi.call` would, and run nothing. The result prints as a summary.

    >>> x = np.zeros((1, 3, 8, 8), "float32")
    >>> report = phi.explain("pool2d", x, kernel_size=3, strides=2, padding_algorithm="SAME")
    >>> report.output_shapes, report.plan.paddings, report.kernel.device
    (((1, 3, 4, 4),), ((0, 1), (0, 1)), 'cpu')
    """
    record = get_op(op)
    try:
        inputs, attributes = bind(record, args, attributes)
        device = _common_device(inputs)
        specs = [_describe(value, device) for value in inputs.values()]
    except PhiError as error:
        raise blame(op, error) from None
    return explain_specs(op, device.name, specs, attributes)


def explain_specs(
    op: str, device: str, specs: Sequence[ArraySpec | None], attributes: Mapping[str, Any]
) -> Explanation:
    """`explain` with no arrays, and so for a device that need not be usable here."""
    record = get_op(op)
    try:
        inputs, attributes = bind(record, specs, attributes)
        plan = record.planner(*specs, **attributes)
        for name, spec in inputs.items():
            if not (spec and spec.dtype) and name not in plan.as_given:
                raise InvalidArgumentError(f"{name} must be an array, got {spec and spec.shape}")
    except PhiError as error:
        raise blame(op, error) from None
    return Explanation(plan, select_kernel(op, device, plan))


def blame(op: str, error: PhiError) -> PhiError:
    """Put the op's name at the head of the message, so that no check has to know it."""
    error.args = (f"{op}: {error}",)
    return error


def bind(
    op: Op, args: Sequence[Any], attributes: Mapping[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The inputs and the attributes of a call, each by name, with defaults filled in."""
    known = [name for name in op.signature.parameters if name not in op.inputs]
    for name in attributes:
        if name in op.inputs:
            raise InvalidArgumentError(f"{name} is an input, so it goes by position, not by name")
        if name not in known:
            raise InvalidArgumentError(f"there is no attribute {name!r}. {suggest(name, known)}")
    try:
        bound = op.signature.bind(*args, **attributes)
    except TypeError as error:
        raise InvalidArgumentError(f"{error}; the inputs are {', '.join(op.inputs)}") from None
    bound.apply_defaults()
    values = bound.arguments
    return {name: values[name] for name in op.inputs}, {name: values[name] for name in known}


def is_array(value: object) -> bool:
    """False for None and for a shape, the two things that may stand for an input."""
    is_shape = isinstance(value, tuple | list) and all(
        isinstance(n, numbers.Integral) and not isinstance(n, bool) and int(n) >= 0 for n in value
    )
    return value is not None and not is_shape


def check_together(arrays: Mapping[str, Any]) -> DeviceEntry:
    """The one device of these arrays, which must also share one of its memories."""
    (first_name, first), *others = arrays.items()
    device = owner(first, first_name)
    place = device.backend.place(first)
    for name, array in others:
        if (other := owner(array, name)) is not device:
            raise InvalidArgumentError(
                f"{first_name} is on {device.name} but {name} is on {other.name}; "
                "move one with phi.to_device"
            )
        if (elsewhere := device.backend.place(array)) != place:
            raise InvalidArgumentError(
                f"{first_name} is on {place} but {name} is on {elsewhere}; they must be on one"
            )
    return device


def _common_device(inputs: Mapping[str, Any]) -> DeviceEntry:
    arrays = {name: value for name, value in inputs.items() if is_array(value)}
    if not arrays:
        name, value = list(inputs.items())[-1]
        raise InvalidArgumentError(f"{name} must be an array, got {value!r}")
    return check_together(arrays)


def _describe(value: Any, device: DeviceEntry) -> ArraySpec | None:
    if value is None:
        return None
    if not is_array(value):
        return ArraySpec(tuple(map(int, value)))
    shape = tuple(map(int, value.shape))
    return ArraySpec(shape, dtype_name(value.dtype), device.backend.is_channels_last(value))
