"""The slow half of a call: bind its arguments, validate them into a plan, and find the kernel."""

import contextlib
import numbers
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from phi.arrays import owner
from phi.registry import ArraySpec, InvalidArgumentError, PhiError, Plan
from phi.registry.errors import suggest
from phi.registry.float_mode import default_float_mode
from phi.registry.lookup import forward_of, get_op, select_kernel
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
        specs = enumerate(self.plan.outputs)
        fates = ("not wanted" if number in self.plan.unwanted else spec for number, spec in specs)
        results = zip(get_op(kernel.op).outputs, fates, strict=False)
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
        device, specs, attributes = describe_call(record, args, attributes)
    except PhiError as error:
        raise blame(op, error) from None
    return explain_specs(op, device, specs, attributes)


def describe_call(
    op: Op, args: Sequence[Any], attributes: Mapping[str, Any]
) -> tuple[str, list[ArraySpec | None], dict[str, Any]]:
    """Describe a call without its arrays: the device's name, the inputs' specs, the attributes."""
    inputs, settings = bind(op, args, attributes)
    device = _common_device(inputs)
    specs = [_describe(value, device) for value in inputs.values()]
    return device.name, specs, {**attributes, **settings}


def explain_specs(
    op: str, device: str, specs: Sequence[ArraySpec | None], attributes: Mapping[str, Any]
) -> Explanation:
    """`explain` for specs instead of arrays, so the device need not be usable."""
    plan = plan_call(get_op(op), specs, attributes)
    return Explanation(plan, select_kernel(op, device, plan))


@default_float_mode()
def plan_call(op: Op, specs: Sequence[ArraySpec | None], attributes: Mapping[str, Any]) -> Plan:
    """The planner's plan, with what the op's record and `wanted=` add to it."""
    try:
        inputs, settings = bind(op, specs, attributes)
        plan = op.planner(*specs, **settings)
        if unread := op.unread(settings):
            plan = replace(plan, as_given=(*plan.as_given, *unread))
        if attributes.get("wanted") is not None and takes_wanted(op):
            plan = replace(plan, unwanted=_unwanted(op, attributes["wanted"]))
        for name, spec in inputs.items():
            if not (spec and spec.dtype) and name not in plan.as_given:
                raise InvalidArgumentError(f"{name} must be an array, got {spec and spec.shape}")
    except PhiError as error:
        raise blame(op.name, error) from None
    return plan


def declared_shapes(
    op: Op, specs: Sequence[ArraySpec | None], attributes: Mapping[str, Any]
) -> Sequence[tuple[Any, ...]] | None:
    """The result shapes of a valid call, whose sizes may be symbols. None if the op has no rule."""
    inputs, settings = bind(op, specs, attributes)
    if op.shapes:
        return op.shapes(*specs, **settings)
    originals = [inputs.get(name.removeprefix("d")) for name in op.outputs]
    return [spec.shape for spec in originals if spec] if all(originals) and forward_of(op) else None


def takes_wanted(op: Op) -> bool:
    """Whether the op is a gradient with several results, and has no attribute called `wanted`."""
    return len(op.outputs) > 1 and "wanted" not in op.signature.parameters and bool(forward_of(op))


def as_names(wanted: Any) -> list[Any]:
    """`wanted=` may be one name or a collection."""
    is_several = isinstance(wanted, Collection) and not isinstance(wanted, str)
    return list(wanted) if is_several else [wanted]


def _unwanted(op: Op, wanted: Any) -> tuple[int, ...]:
    names = as_names(wanted)
    for name in names:
        if not isinstance(name, str) or name not in op.outputs:
            raise InvalidArgumentError(
                f"wanted must name results, got {name!r}. {suggest(name, op.outputs)}"
            )
    return tuple(number for number, name in enumerate(op.outputs) if name not in names)


def blame(op: str, error: PhiError) -> PhiError:
    """Put the op's name at the head of the message, so that no check has to know it."""
    error.args = (f"{op}: {error}",)
    return error


@contextlib.contextmanager
def blaming(function: str, in_place_of: str = "") -> Iterator[None]:
    """Start the message of an error in the block with the name of the function that was called.

    `in_place_of` is an op that the function calls. Its name is removed, since users do not know it.
    """
    try:
        yield
    except PhiError as error:
        error.args = (str(error).removeprefix(f"{in_place_of}: "),)
        raise blame(function, error) from None


def bind(
    op: Op, args: Sequence[Any], attributes: Mapping[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The inputs and the attributes of a call, each by name, with defaults filled in.

    `wanted=` is let through, but is no attribute: a planner never sees it.
    """
    if "wanted" in attributes and takes_wanted(op):
        attributes = {name: value for name, value in attributes.items() if name != "wanted"}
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


def as_tuple(results: Any) -> tuple[Any, ...]:
    """What a call returned, as a tuple even if it is one array."""
    return results if isinstance(results, tuple) else (results,)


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
