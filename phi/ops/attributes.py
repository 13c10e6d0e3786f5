"""Reading of attributes as people give them, each with a message that says what would be right."""

import abc
import functools
import math
import reprlib
from collections.abc import Callable, Collection, Mapping, Sequence
from fractions import Fraction
from typing import Any, NoReturn, TypeAlias, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from phi.plans.dtypes import INTEGERS
from phi.registry import ArraySpec, InvalidArgumentError

T = TypeVar("T")
ArrayT = TypeVar("ArrayT")
Input: TypeAlias = ArraySpec | None
Attributes: TypeAlias = Mapping[str, Any]
Shape: TypeAlias = tuple[int, ...]
Integer: TypeAlias = int | np.integer[Any]
PerAxis: TypeAlias = Integer | Sequence[Integer] | NDArray[np.integer[Any]]
Paddings: TypeAlias = PerAxis | Sequence[Sequence[Integer]]
Scales: TypeAlias = float | np.number[Any] | Sequence[float] | NDArray[np.number[Any]]

MAX_SIZE = 2**31 - 1
DATA_FORMATS = {1: "NCL", 2: "NCHW", 3: "NCDHW"}
ON_1D, ON_2D, ON_3D = ({"data_format": name} for name in DATA_FORMATS.values())  # as defaults


class Symbol(abc.ABC):  # noqa: B024  (it only gathers the types that are registered with it)
    """An int that a compiler traces. Its example value has been validated in its place."""


def refuse(name: str, expected: str, value: object) -> NoReturn:
    raise InvalidArgumentError(f"{name} must be {expected}, got {reprlib.repr(value)}")


def plain(value: Any) -> Any:
    """NumPy's scalars and small arrays as Python's numbers and lists."""
    if isinstance(value, np.generic | np.ndarray) and value.size <= 16:
        return value.tolist()
    return value


def is_sequence(value: object) -> bool:
    return isinstance(value, Sequence) and not isinstance(value, str | bytes)


def integer(name: str, value: Any, least: int) -> int:
    if isinstance(value := plain(value), Symbol):
        return cast(int, value)
    if isinstance(value, bool) or not isinstance(value, int):
        refuse(name, "an int", value)
    if value < least:
        refuse(name, f"at least {least}", value)
    if value > MAX_SIZE:
        refuse(name, f"at most {MAX_SIZE}", value)
    return int(value)


def axis_number(name: str, value: Any, rank: int, expected: str) -> int:
    """An axis's number, which may be given from the end."""
    if not -rank <= (number := integer(name, value, -MAX_SIZE)) < rank:
        refuse(name, expected, number)
    return int(number) % rank


def each_axis(
    name: str, value: Any, rank: int, noun: str, read_one: Callable[[str, Any], T],
    per: str = "spatial axis",
) -> tuple[T, ...]:  # fmt: skip
    """One value for all axes, or one for each."""
    value = plain(value)
    if not is_sequence(value):
        return (read_one(name, value),) * rank
    if len(value) != rank:
        refuse(name, f"one {noun}, or {rank} (one per {per})", value)
    return tuple(read_one(f"{name}[{axis}]", item) for axis, item in enumerate(value))


def per_axis(name: str, value: Any, rank: int, least: int = 1) -> tuple[int, ...]:
    return each_axis(name, value, rank, "int", functools.partial(integer, least=least))


def window(kernel_size: Any, strides: Any, rank: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The kernel sizes, and the strides, which are by default the same."""
    kernels = per_axis("kernel_size", kernel_size, rank)
    return kernels, kernels if strides is None else per_axis("strides", strides, rank)


def begin_and_end(name: str, value: Any, rank: int, least: int = 0) -> list[tuple[int, ...]]:
    """One int, one per axis, or begin and end per axis, flat or as pairs."""
    value = plain(value)
    if not is_sequence(value):
        return [per_axis(name, value, 2, least)] * rank
    if len(value) == 2 * rank:
        flat = per_axis(name, value, 2 * rank, least)
        return [flat[2 * axis : 2 * axis + 2] for axis in range(rank)]
    if len(value) != rank or any(is_sequence(plain(item)) and len(item) != 2 for item in value):
        refuse(name, f"one int, {rank} ints or pairs, or {2 * rank} ints (begin, end, ...)", value)
    return [per_axis(f"{name}[{axis}]", item, 2, least) for axis, item in enumerate(value)]


def flag(name: str, value: Any) -> bool:
    """True or False; also 1 or 0, as ONNX and configuration files have them."""
    value = plain(value)
    if not isinstance(value, int | Symbol) or value not in (0, 1):
        refuse(name, "True or False", value)
    return bool(value)


def positive(name: str, value: Any, may_be_infinite: bool = False) -> float:
    value = plain(value)
    if isinstance(value, bool) or not isinstance(value, int | float | Fraction):
        refuse(name, "a number", value)
    if not (0 < value < 2**1023 or (may_be_infinite and value == math.inf)):
        refuse(name, "positive" if may_be_infinite else "positive and finite", value)
    return float(value)


def word(name: str, value: Any, choices: Sequence[str]) -> str:
    """One of `choices`, in any letter case."""
    for choice in choices:
        if isinstance(value, str) and value.lower() == choice.lower():
            return choice
    refuse(name, f"one of {', '.join(map(repr, choices))}", value)


def check_data_format(value: Any, rank: int) -> None:
    expected = DATA_FORMATS[rank]
    if not isinstance(value, str) or value.upper() != expected:
        order = (0, rank + 1, *range(1, rank + 1))
        raise InvalidArgumentError(
            f"data_format must be {expected!r}, got {reprlib.repr(value)}. For channels-last data "
            f"pass x.transpose{order}, a view that runs with no copy"
        )


def required(name: str, spec: ArraySpec | None) -> ArraySpec:
    """An input whose values are needed, so that neither None nor a shape will do."""
    if spec is None or not spec.dtype:
        refuse(name, "an array", spec and spec.shape)
    return spec


def spatial_rank(x: ArraySpec) -> int:
    if len(x.shape) - 2 not in DATA_FORMATS:
        raise InvalidArgumentError(
            f"x must have 3, 4 or 5 axes (NCL, NCHW or NCDHW), got shape {x.shape}"
        )
    return len(x.shape) - 2


def spatial_sizes(x: ArraySpec, rank: int) -> tuple[int, ...]:
    if len(x.shape) != rank + 2:
        raise InvalidArgumentError(
            f"x must have {rank + 2} axes ({DATA_FORMATS[rank]}), got shape {x.shape}"
        )
    if 0 in x.shape[2:]:
        raise InvalidArgumentError(f"x must have spatial sizes of at least 1, got shape {x.shape}")
    return x.shape[2:]


def gradient_spec(x: ArraySpec | None, dy: ArraySpec) -> ArraySpec:
    """The spec of dx: that of `x`, or where `x` is a bare shape, that shape in the form of `dy`."""
    if x is None:
        refuse("x", "an array or its shape", x)
    if not x.dtype:
        return ArraySpec(x.shape, dy.dtype, dy.channels_last)
    check_same_dtype("dy", dy, "x", x)
    return x


def check_result_shape(dy: ArraySpec, shapes: Collection[tuple[int, ...]]) -> None:
    if dy.shape not in shapes:
        raise InvalidArgumentError(
            f"dy must have the result's shape, {' or '.join(map(str, shapes))}, got {dy.shape}"
        )


def check_integers(name: str, spec: ArraySpec) -> None:
    if spec.dtype not in INTEGERS:
        raise InvalidArgumentError(f"{name} must have an integer dtype, got {spec.dtype}")


def check_same_shape(name: str, spec: ArraySpec, other_name: str, other: ArraySpec) -> None:
    if spec.shape != other.shape:
        raise InvalidArgumentError(
            f"{name} must have the shape of {other_name}, {other.shape}, got {spec.shape}"
        )


def check_same_dtype(name: str, spec: ArraySpec, other_name: str, other: ArraySpec) -> None:
    if spec.dtype != other.dtype:
        raise InvalidArgumentError(
            f"{name} must have the dtype of {other_name}, {other.dtype}, got {spec.dtype}"
        )
