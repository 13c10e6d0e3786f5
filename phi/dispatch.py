"""The fast half of a call: one look-up in a bounded cache, then allocate and run."""

import contextlib
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from phi.plan_cache import PlanCache
from phi.registry import ArraySpec, Device, InvalidArgumentError, Layout, PhiError, Plan, table
from phi.registry.lookup import get_device, get_op, select_kernel
from phi.registry.records import Run
from phi.resolve import Explanation, blame, check_together, explain, is_array

_calls: PlanCache["PreparedCall"] = PlanCache()
_array_types: dict[type, Device] = {}


def call(op: str, /, *args: Any, out: Any = None, **attributes: Any) -> Any:
    """Run an op by name, on the device of its arrays.

    The arrays come first, by position. `out` receives the result; for several it is a tuple.

    >>> phi.call("pool1d", np.array([[[1.0, 5.0, 2.0, 4.0]]]), kernel_size=2)
    array([[[5., 4.]]])
    """
    try:
        prepared = _calls.current.entries[_key(op, args, attributes)]
    except (KeyError, TypeError):
        prepared = None
    if prepared is None:
        prepared = _prepare(op, args, attributes)
    try:
        return prepared.run(args, out)
    except PhiError as error:
        raise blame(op, error) from None


def call_planned(op: str, plan: Plan, inputs: Sequence[Any]) -> Any:
    """Run a plan that no attributes could spell, such as a piece of a validated one."""
    calls = _calls.current
    arrays = {f"input {number}": a for number, a in enumerate(inputs) if a is not None}
    try:
        device = check_together(arrays)
        key = op, plan, device.backend, *map(device.backend.fingerprint, arrays.values())
        if (prepared := calls.entries.get(key)) is None:
            prepared = PreparedCall(Explanation(plan, select_kernel(op, device.name, plan)), inputs)
            calls.add(key, prepared, plan)
        return prepared.run(inputs, None)
    except PhiError as error:
        raise blame(op, error) from None


def _key(op: str, args: Sequence[Any], attributes: Mapping[str, Any]) -> Hashable:
    key: list[Hashable] = [op, *attributes]
    for value in args:
        device = _array_types.get(type(value))
        key.append((device, device.fingerprint(value)) if device else _freeze(value))
    for value in attributes.values():
        key.append(value if type(value) is int else _freeze(value))
    # An array given as an attribute by position is told apart by its values, not by its shape.
    for value in args[len(table.ops[op].inputs) :]:
        key.append(_freeze(value))
    return tuple(key)


def _freeze(value: Any) -> Any:
    """A key that tells 2 from 2.0 and 1 from True. Raises TypeError if there is none."""
    kind = type(value)
    if kind is int or value is None:
        return value
    if kind is bool or isinstance(value, str):
        return kind, value
    if isinstance(value, float | np.generic):
        return kind, repr(value)  # which also tells 0.0 from -0.0
    if isinstance(value, tuple | list):
        return tuple, *map(_freeze, value)
    if kind is np.ndarray and value.size <= 16 and value.dtype.kind in "iu":
        return value.dtype, value.shape, value.tobytes()
    raise TypeError


def _prepare(op: str, args: Sequence[Any], attributes: Mapping[str, Any]) -> "PreparedCall":
    calls, array_types = _calls.current, _array_types
    prepared = PreparedCall(explain(op, *args, **attributes), args)
    for position in prepared.arrays.values():
        array_types[type(args[position])] = prepared.device
    with contextlib.suppress(KeyError, TypeError):
        calls.add(_key(op, args, attributes), prepared, prepared.plan)
    return prepared


def _forget_array_types() -> None:
    global _array_types
    _array_types = {}


table.listeners.append(_forget_array_types)


class PreparedCall:
    """All that is the same for calls with one key. It holds no arrays."""

    def __init__(self, report: Explanation, args: Sequence[Any]) -> None:
        self.op, self.plan, self.kernel = get_op(report.kernel.op), report.plan, report.kernel
        self.device = get_device(self.kernel.device).backend
        self.arrays = {name: i for i, name in enumerate(self.op.inputs) if is_array(args[i])}
        self.first_array = min(self.arrays.values())
        self.to_pack = [
            (position, last)
            for name, position in self.arrays.items()
            for last in [self.plan.channels_last and name not in self.plan.row_major]
            if name not in self.plan.as_given and not self._is_dense(args[position], last)
        ]
        self.allocators = [self.device.allocator(spec) for spec in self.plan.outputs]
        self.is_idle = self.plan.is_idle
        self.runner: Run | None = None

    def run(self, args: Sequence[Any], out: Any) -> Any:
        if out is None:
            like = args[self.first_array]
            results = targets = [allocate(like) for allocate in self.allocators]
        else:
            results = self._check_out(out, args)
            targets = [self._target(number, result, args) for number, result in enumerate(results)]
            if self._works_in_place(results[0], args):  # `out` may be another view of the input
                position = self.arrays[str(self.plan.in_place)]
                args = [*args[:position], results[0], *args[position + 1 :]]
        self.run_into(args, targets)
        if out is not None:
            for result, target in zip(results, targets, strict=True):
                if result is not target:
                    self.device.copy(result, target)
        return results[0] if len(results) == 1 else tuple(results)

    def run_into(self, args: Sequence[Any], targets: Sequence[Any]) -> None:
        """Fill arrays that are known to be as the plan's outputs describe them."""
        if self.is_idle:
            return
        inputs = list(args[: len(self.op.inputs)])
        for position, last in self.to_pack:
            inputs[position] = self._pack(inputs[position], last)
        # Built after the outputs exist, so that an impossible size fails before any table.
        if self.runner is None:
            self.runner = self.kernel.build(self.plan, self.plan.dtype)
        self.runner(*inputs, *targets)

    def _is_dense(self, array: Any, channels_last: bool) -> bool:
        wanted = Layout.CHANNELS_LAST if channels_last else Layout.ROW_MAJOR
        return wanted in self.device.layout(array)

    def _pack(self, array: Any, channels_last: bool) -> Any:
        spec = ArraySpec(array.shape, table.dtype_name(array.dtype), channels_last)
        dense = self.device.empty(spec, array)
        self.device.copy(dense, array)
        return dense

    def _target(self, number: int, result: Any, args: Sequence[Any]) -> Any:
        """What the kernel writes for one array of `out`: itself if it can, or else a dense one."""
        if self._is_dense(result, self.plan.outputs[number].channels_last):
            return result
        in_place = number == 0 and self._works_in_place(result, args)
        return result if in_place else self.device.empty(self.plan.outputs[number], result)

    def _works_in_place(self, result: Any, args: Sequence[Any]) -> bool:
        name = self.plan.in_place
        return name is not None and self.device.is_same(result, args[self.arrays[name]])

    def _check_out(self, out: Any, args: Sequence[Any]) -> list[Any]:
        results = list(out) if isinstance(out, tuple | list) else [out]
        if len(results) != len(self.plan.outputs):
            raise InvalidArgumentError(
                f"out must hold one array for each of ({', '.join(self.op.outputs)}), "
                f"got {len(results)}"
            )
        taken = {name: args[position] for name, position in self.arrays.items()}
        for number, (result, spec) in enumerate(zip(results, self.plan.outputs, strict=True)):
            name = "out" if len(results) == 1 else f"out[{number}]"
            check_together({**taken, name: result})
            found = (tuple(result.shape), table.dtype_name(result.dtype))
            if found != (spec.shape, spec.dtype):
                raise InvalidArgumentError(
                    f"{name} must be {spec.dtype} of shape {spec.shape}, "
                    f"got {found[1]} of shape {found[0]}"
                )
            if not self.device.is_writable(result):
                raise InvalidArgumentError(f"{name} is read-only or broadcast; it must be writable")
            if number == 0 and self._works_in_place(result, args):
                del taken[str(self.plan.in_place)]
            for other_name, other in taken.items():
                if self.device.overlap(result, other):
                    raise InvalidArgumentError(
                        f"{name} overlaps {other_name}; it must have memory of its own"
                    )
            taken[name] = result
        return results
