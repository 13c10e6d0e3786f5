"""All that the conformance kit asks of one call. Each trial raises AssertionError if it fails."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import phi
from phi.registry.lookup import get_op
from phi.resolve import as_tuple, declared_shapes, describe_call, takes_wanted
from phi.testing.case import Array, Case, ErrorCase

POISONS = (0x5A, 0xC3)  # bytes with which results are filled beforehand


def try_case(case: Case, judge: Callable[[Sequence[Array]], None], device: str) -> None:
    op = get_op(case.op)
    inputs = [_place(value, device) for value in case.inputs]

    def call(arrays: Sequence[Any] = inputs, **more: Any) -> list[Array]:
        results = as_tuple(phi.call(case.op, *arrays, **case.attributes, **more))
        return [phi.to_numpy(result).copy("K") for result in results if result is not None]

    def into(poison: int) -> list[Array]:
        return call(out=[phi.to_device(_filled(result, poison), device) for result in first])

    first = call()
    for position, (before, after) in enumerate(zip(case.inputs, inputs, strict=True)):
        if isinstance(before, np.ndarray):
            _same_bits([before], [phi.to_numpy(after)], f"input {position} was changed")
    results = into(POISONS[0])
    _same_bits(results, into(POISONS[0]), "two runs gave different bits")
    _same_bits(results, into(POISONS[1]), "a cell of the result was not written")
    _same_bits(results, first, "two runs gave different bits")

    shapes = declared_shapes(op, *describe_call(op, inputs, case.attributes)[1:])
    if shapes is not None and list(map(tuple, shapes)) != [result.shape for result in results]:
        raise AssertionError(f"the op's record declares the shapes {shapes}, unlike its planner")
    for name, result in zip(op.outputs, results, strict=True) if takes_wanted(op) else ():
        _same_bits([result], call(wanted=[name]), f"{name} was different when wanted alone")

    plan = phi.explain(case.op, *inputs, **case.attributes).plan
    if not plan.channels_last:  # a strided copy of a channels-last input would run another kernel
        spread = [_spread_out(value, device) for value in case.inputs]
        _same_bits(results, call(spread), "strided inputs gave another result")
    if plan.in_place:
        call(out=inputs[0])
        _same_bits(results, [phi.to_numpy(inputs[0])], "out=x gave another result")
    judge(results)


def try_error(case: ErrorCase, device: str) -> None:
    try:
        case.call.run(device) if case.is_stray else case.call.plan()
    except case.error as error:
        if case.message not in str(error):
            raise AssertionError(f"the error must say {case.message!r}, got {error}") from None
    else:
        fault = "an index out of range" if case.is_stray else f"a call with {case.message!r}"
        raise AssertionError(f"{fault} did not raise {case.error.__name__}")


def _place(value: Any, device: str) -> Any:
    """A copy, even on `cpu`, so that a kernel cannot spoil the case."""
    return phi.to_device(value.copy("K"), device) if isinstance(value, np.ndarray) else value


def _spread_out(value: Any, device: str) -> Any:
    """Every other cell of a longer array, sliced on the device if its arrays can be."""
    if not isinstance(value, np.ndarray) or not (value.ndim and value.size):
        return _place(value, device)
    longer = np.repeat(value, 2, axis=-1)
    longer[..., 1::2] = _filled(value, POISONS[0])
    moved = phi.to_device(longer, device)
    can_slice = hasattr(moved, "__getitem__")
    return moved[..., ::2] if can_slice else phi.to_device(longer[..., ::2], device)


def _filled(like: Array, byte: int) -> Array:
    cell = bytes([byte]) * like.itemsize if like.dtype != bool else bytes([byte & 1])
    return np.full_like(like, np.frombuffer(cell, like.dtype)[0], order="K")


def _same_bits(some: Sequence[Array], others: Sequence[Array], complaint: str) -> None:
    for one, other in zip(some, others, strict=True):
        differs = one.view(f"V{one.itemsize}") != other.view(f"V{other.itemsize}")
        if differs.any():
            cell = np.unravel_index(differs.argmax(), differs.shape)
            raise AssertionError(
                f"{complaint}\nAt {list(map(int, cell))}: {one[cell]}, and then {other[cell]}"
            )
