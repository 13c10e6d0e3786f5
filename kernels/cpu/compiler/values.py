"""The things that a name in a kernel can stand for while the kernel is translated.

A `Value`, an `Array` and a `Record` are known only when the kernel runs. A tuple is a Python tuple
of things, so it costs nothing. Anything else is a constant.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from phi.kernels.cpu.compiler.instructions import I32, convert, shuffle
from phi.kernels.cpu.compiler.kinds import (
    HALVES,
    FlatArray,
    Structure,
    Vector,
    is_float,
    is_signed,
    tuple_like,
    value_type,
)


@dataclass(frozen=True, eq=False)
class Value:
    """A number, a boolean or a vector."""

    kind: Any
    code: Any


@dataclass(frozen=True, eq=False)
class Array:
    kind: FlatArray
    data: Any
    length: Any


@dataclass(frozen=True, eq=False)
class Record:
    """An element of an array with a structured dtype, in place."""

    kind: Structure
    address: Any


def is_constant(thing: Any) -> bool:
    if isinstance(thing, tuple):
        return all(map(is_constant, thing))
    return not isinstance(thing, Value | Array | Record)


def kind_of(thing: Any) -> Any:
    """The kind of a thing, or of a kernel's argument: a number, an array or a tuple of those."""
    match thing:
        case Value() | Array() | Record():
            return thing.kind
        case bool():
            return "bool"
        case int():
            return "int64" if thing < 2**63 else "uint64"
        case float():
            return "float64"
        case tuple():
            return tuple_like(thing, map(kind_of, thing))
        case np.generic():
            return thing.dtype.name
        case np.ndarray():
            return FlatArray(Structure(thing.dtype) if thing.dtype.names else thing.dtype.name)
        case None:
            return None
    raise TypeError(f"{thing!r} can only be a constant")


def cast(builder: Any, thing: Any, kind: Any) -> Any:
    """The code of a number or a vector as this kind. A number fills a vector's lanes."""
    given = kind_of(thing)
    if isinstance(thing, Value) and given == kind:
        return thing.code
    if isinstance(given, str) and isinstance(kind, Vector):
        first = cast(builder, thing, kind.element)
        vector = builder.insert_element(value_type(kind)(None), first, I32(0))
        return shuffle(builder, vector, [0] * kind.lanes)
    if not (isinstance(given, str) and isinstance(kind, str)):
        raise TypeError(f"{kind} is needed, got {given}")
    if given in HALVES or (kind in HALVES and repr(thing) != "0"):
        raise TypeError(f"{given} cannot become {kind}; only loads and stores of vectors do that")
    code = thing.code if isinstance(thing, Value) else value_type(given)(np.asarray(thing).item())
    if kind == "bool":
        differs = builder.fcmp_unordered if is_float(given) else builder.icmp_signed
        return differs("!=", code, code.type(0))
    return convert(builder, code, value_type(kind), is_signed(kind if is_float(given) else given))


def take_apart(builder: Any, thing: Any, kind: Any) -> list[Any]:
    """The registers that hold a thing, as this kind."""
    if isinstance(kind, tuple):
        pairs = zip(thing, kind, strict=True)
        return [register for pair in pairs for register in take_apart(builder, *pair)]
    if isinstance(thing, Array):
        return [thing.data, thing.length]
    if isinstance(thing, Record):
        return [thing.address]
    return [] if kind is None else [cast(builder, thing, kind)]


def assemble(kind: Any, registers: Iterator[Any]) -> Any:
    """The inverse of `take_apart`: rebuild a thing of this kind from its registers."""
    if isinstance(kind, tuple):
        return tuple_like(kind, [assemble(field, registers) for field in kind])
    if isinstance(kind, FlatArray):
        return Array(kind, next(registers), next(registers))
    if isinstance(kind, Structure):
        return Record(kind, next(registers))
    return None if kind is None else Value(kind, next(registers))
