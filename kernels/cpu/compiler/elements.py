"""Reading and writing the elements of arrays, the fields of records and the items of tuples."""

import ast
import os
from typing import Any

from phi.kernels.cpu.compiler.arithmetic import choose, compare
from phi.kernels.cpu.compiler.instructions import ADDRESS, BIT, I64, convert
from phi.kernels.cpu.compiler.kinds import Structure, is_signed, stored_type
from phi.kernels.cpu.compiler.values import Array, Record, Value, cast, is_constant, kind_of
from phi.plans.dtypes import INTEGERS

CHECKS_BOUNDS = os.environ.get("PHI_CHECK_BOUNDS") == "1"


def check_bounds(builder: Any, position: Any, length: Any) -> None:
    """If bounds are checked, a position outside its array ends the kernel, which then raises."""
    if CHECKS_BOUNDS:
        with builder.if_then(builder.icmp_unsigned(">=", position, length), likely=False):
            builder.ret(BIT(0))


def position_of(builder: Any, index: Any) -> Any:
    """The code of an index or a count, in 64 bits."""
    if kind_of(index) not in (*INTEGERS, "bool"):
        raise TypeError(f"an integer is needed, got {kind_of(index)}")
    return cast(builder, index, "int64")


def read(builder: Any, kind: Any, pointer: Any) -> Any:
    if isinstance(kind, Structure):
        return Record(kind, builder.bitcast(pointer, ADDRESS))
    code = builder.load(pointer, align=1)
    return Value(kind, cast(builder, Value("uint8", code), kind) if kind == "bool" else code)


def write(builder: Any, kind: Any, pointer: Any, thing: Any) -> None:
    code = convert(builder, cast(builder, thing, kind), stored_type(kind), signed=False)
    builder.store(code, pointer, align=1)


def element(builder: Any, array: Array, index: Any) -> tuple[Any, Any]:
    """The kind and the address of `array[index]`. A negative index counts from the end."""
    position = position_of(builder, index)
    if is_signed(kind_of(index)):
        is_negative = builder.icmp_signed("<", position, I64(0))
        position = builder.add(position, builder.select(is_negative, array.length, I64(0)))
    check_bounds(builder, position, array.length)
    return array.kind.element, builder.gep(array.data, [position], inbounds=True)


def field(builder: Any, record: Record, name: str) -> tuple[Any, Any]:
    """The kind and the address of a record's field."""
    dtype, offset = dict(record.kind.dtype.fields or {})[name][:2]
    address = builder.gep(record.address, [I64(offset)], inbounds=True)
    return dtype.name, builder.bitcast(address, stored_type(dtype.name).as_pointer())


def subscript(builder: Any, sequence: Any, index: Any) -> Any:
    if isinstance(sequence, Array):
        return read(builder, *element(builder, sequence, index))
    if is_constant(index):
        return sequence[index]
    check_bounds(builder, position_of(builder, index), I64(len(sequence)))
    result = sequence[0]
    for number, item in enumerate(sequence[1:], start=1):
        result = choose(builder, compare(builder, ast.Eq, index, number), item, result)
    return result


def attribute(builder: Any, owner: Any, name: str) -> Any:
    if isinstance(owner, Record):
        return read(builder, *field(builder, owner, name))
    if isinstance(owner, Array) and name == "size":
        return Value("int64", owner.length)
    return getattr(owner, name)
