"""The fast half of a call: one look-up in a bounded cache, then allocate and run."""

import contextlib
import struct
from collections.abc import Callable, Hashable, Mapping, Sequence, Set
from typing import Any

import numpy as np

from phi.plan_cache import PlanCache
from phi.registry import ArraySpec, InvalidArgumentError, Layout, PhiError, Plan, table
from phi.registry.float_mode import default_float_mode
from phi.registry.interrupts import uninterrupted
from phi.registry.lookup import get_device, get_op, select_kernel
from phi.registry.records import Run
from phi.resolve import Explanation, blame, check_together, explain, is_array

_calls: PlanCache["PreparedCall"] = PlanCache()
_fingerprinters: dict[type, Callable[[Any], Hashable]] = {}  # by the type of an array
_built: set[tuple[str, str]] = set()  # the ops and devices whose imports are done
_PLAIN = frozenset({int, str})


def call(op: str, /, *args: Any, out: Any = None, **attributes: Any) -> Any:
    """Run an op by name, on the device of its arrays.

    The arrays come first, by position. `out` receives the result; for several it is a tuple.

    >>> phi.call("pool1d", np.array([[[1.0, 5.0, 2.0, 4.0]]]), kernel_size=2)
    array([[[5., 4.]]])
    """
    return call_with(op, args, attributes, out)


def call_with(op: str, args: Sequence[Any], attributes: Mapping[str, Any], out: Any) -> Any:
    try:
        prepared = _calls.current.entries[_key(op, args, attributes)]
    except (KeyError, TypeError):
        prepared = None
    if prepared is None:
        prepared = _prepare(op, args, attributes)
    try:
        return prepared.run(args) if out is None else prepared.run_to(args, out)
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
        return prepared.run(inputs)
    except PhiError as error:
        raise blame(op, error) from None


def _key(op: str, args: Sequence[Any], attributes: Mapping[str, Any]) -> Hashable:
    key: list[Any] = [op, *attributes]
    inputs = len(table.ops[op].inputs)
    for value in args:
        kind = type(value)
        # An array given as an attribute is told apart by its values, not by its shape.
        if inputs > 0 and kind in _fingerprinters:
            key += kind, _fingerprinters[kind](value)
        else:
            key.append(value if kind in _PLAIN else _freeze(value))
        inputs -= 1
    for value in attributes.values():
        key.append(value if type(value) in _PLAIN else _freeze(value))
    return tuple(key)


def _freeze(value: Any) -> Any:
    """A key that tells 2 from 2.0 and 1 from True. Raises TypeError if there is none."""
    kind = type(value)
    if kind in _PLAIN or value is None:
        return value
    if kind is bool or isinstance(value, str):
        return kind, value
    # The bits of a float tell 0.0 from -0.0, and from a subnormal in any float mode.
    if isinstance(value, float):
        return kind, struct.pack("d", value)
    if isinstance(value, np.generic):
        return value.dtype, value.tobytes()
    if isinstance(value, tuple | list):
        return tuple, *map(_freeze, value)
    if isinstance(value, Set):
        return frozenset(map(_freeze, value))
    if kind is np.ndarray and value.size <= 16 and value.dtype.kind in "iu":
        return value.dtype, value.shape, value.tobytes()
    raise TypeError


def _prepare(op: str, args: Sequence[Any], attributes: Mapping[str, Any]) -> "PreparedCall":
    calls, fingerprinters = _calls.current, _fingerprinters
    prepared = PreparedCall(explain(op, *args, **attributes), args)
    for position in prepared.arrays.values():
        fingerprinters[type(args[position])] = prepared.device.fingerprint
    with contextlib.suppress(KeyError, TypeError):
        calls.add(_key(op, args, attributes), prepared, prepared.plan)
    return prepared


def _forget_array_types() -> None:
    global _fingerprinters
    _fingerprinters = {}


table.listeners.append(_forget_array_types)


def _nothing(like: Any) -> None:
    return None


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
        self.allocators: list[Callable[[Any], Any]] = [
            _nothing if number in self.plan.unwanted else self.device.allocator(spec)
            for number, spec in enumerate(self.plan.outputs)
        ]
        self.is_idle = self.plan.is_idle or len(self.plan.unwanted) == len(self.plan.outputs)
        self.inputs = len(self.op.inputs)
        self.runner: Run | None = None
        self.into_new: Run | None = None  # for results that nobody sees if it raises
        self.plain_runner: Run | None = None  # the same, if it has one result and nothing to pack

    def run(self, args: Sequence[Any]) -> Any:
        like = args[self.first_array]
        if self.plain_runner:
            self.plain_runner(*args[: self.inputs], result := self.allocators[0](like))
            return result
        results = [allocate(like) for allocate in self.allocators]
        self.run_into(args, results, are_new=True)
        return results[0] if len(results) == 1 else tuple(results)

    def run_to(self, args: Sequence[Any], out: Any) -> Any:
        results, in_place = self._check_out(out, args)
        targets = [
            result
            if result is None
            or self._is_dense(result, spec.channels_last)
            or (in_place and result is results[0])
            else self.device.empty(spec, result)
            for result, spec in zip(results, self.plan.outputs, strict=True)
        ]
        if in_place:  # `out` may be another view of the input
            position = self.arrays[str(self.plan.in_place)]
            args = [*args[:position], results[0], *args[position + 1 :]]
        self.run_into(args, targets)
        for result, target in zip(results, targets, strict=True):
            if result is not target:
                self.device.copy(result, target)
        return results[0] if len(results) == 1 else tuple(results)

    def run_into(self, args: Sequence[Any], targets: Sequence[Any], are_new: bool = False) -> None:
        """Fill arrays that are known to be as the plan's outputs describe them."""
        if self.is_idle:
            return
        inputs = list(args[: self.inputs])
        for position, last in self.to_pack:
            inputs[position] = self._pack(inputs[position], last)
        if self.plan.unwanted and not self.kernel.skips_unwanted:
            targets = self._with_spares(targets, args[self.first_array])
        if self.runner and self.into_new:
            (self.into_new if are_new else self.runner)(*inputs, *targets)
            return
        # Built after the outputs exist, so that an impossible size fails before any table.
        with default_float_mode():  # the first run may make tables too
            runner = self._build()
            into_new = getattr(runner, "into_new", runner)
            self.runner, self.into_new = runner, into_new
            self.plain_runner = None if self.to_pack or len(targets) > 1 else into_new
            (into_new if are_new else runner)(*inputs, *targets)

    def _build(self) -> Run:
        key = self.kernel.op, self.kernel.device
        with contextlib.nullcontext() if key in _built else uninterrupted():
            runner = self.kernel.build(self.plan, self.plan.dtype)
        _built.add(key)
        return runner

    def _with_spares(self, targets: Sequence[Any], like: Any) -> list[Any]:
        pairs = zip(targets, self.plan.outputs, strict=True)
        return [self.device.empty(spec, like) if each is None else each for each, spec in pairs]

    def _is_dense(self, array: Any, channels_last: bool) -> bool:
        wanted = Layout.CHANNELS_LAST if channels_last else Layout.ROW_MAJOR
        return wanted in self.device.layout(array)

    def _pack(self, array: Any, channels_last: bool) -> Any:
        spec = ArraySpec(array.shape, table.dtype_name(array.dtype), channels_last)
        dense = self.device.empty(spec, array)
        self.device.copy(dense, array)
        return dense

    def _check_out(self, out: Any, args: Sequence[Any]) -> tuple[list[Any], bool]:
        """The arrays of `out`, and whether the first is the input that the op changes in place."""
        results = list(out) if isinstance(out, tuple | list) else [out]
        if len(results) != len(self.plan.outputs):
            raise InvalidArgumentError(
                f"out must hold one array for each of ({', '.join(self.op.outputs)}), "
                f"got {len(results)}"
            )
        taken = {name: args[position] for name, position in self.arrays.items()}
        source, in_place = self.plan.in_place, False
        for number, (result, spec) in enumerate(zip(results, self.plan.outputs, strict=True)):
            name = "out" if len(results) == 1 else f"out[{number}]"
            if number in self.plan.unwanted:
                if result is not None:
                    raise InvalidArgumentError(f"{name} must be None, since it is not wanted")
                continue
            check_together({**taken, name: result})
            found = (tuple(result.shape), table.dtype_name(result.dtype))
            if found != (spec.shape, spec.dtype):
                raise InvalidArgumentError(
                    f"{name} must be {spec.dtype} of shape {spec.shape}, "
                    f"got {found[1]} of shape {found[0]}"
                )
            if not self.device.is_writable(result):
                raise InvalidArgumentError(f"{name} is read-only or broadcast; it must be writable")
            if number == 0 and source and self.device.is_same(result, taken[source]):
                in_place = True
                del taken[source]
            for other_name, other in taken.items():
                if self.device.overlap(result, other):
                    raise InvalidArgumentError(
                        f"{name} overlaps {other_name}; it must have memory of its own"
                    )
            taken[name] = result
        return results, in_place
