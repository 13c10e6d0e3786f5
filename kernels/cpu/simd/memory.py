"""Loads and stores of vectors in flat arrays, converting to and from the stored type.

Rows are seldom a whole number of vectors, so kernels let vectors hang over their ends. That is
safe here: a load never leaves its array, and a store stops at the limit that it is given.
"""

from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numpy.typing import NDArray

from phi.kernels.cpu.compiler import elements
from phi.kernels.cpu.compiler.elements import position_of
from phi.kernels.cpu.compiler.instructions import (
    ADDRESS,
    I32,
    I64,
    VOID,
    call_named,
    counting,
    on_stack,
)
from phi.kernels.cpu.compiler.kinds import (
    HALVES,
    FlatArray,
    Vector,
    bits_of,
    is_signed,
    stored_type,
    value_type,
)
from phi.kernels.cpu.compiler.translate import compiled, intrinsic
from phi.kernels.cpu.compiler.values import Array, Value
from phi.kernels.cpu.simd import halves
from phi.kernels.cpu.simd.vectors import convert_lanes

Flat: TypeAlias = NDArray[Any]


def flat_array(dtype: str) -> Any:
    """The kind of a flat array of this dtype."""
    return FlatArray(dtype)


@compiled
def is_below(position: int, size: int) -> bool:
    """`0 <= position < size`, in one comparison."""
    return bool(np.uint64(position) < np.uint64(size))


class Access:
    """Writes the code of one access to an array. Offsets and counts are code."""

    def __init__(self, builder: Any, array: Array) -> None:
        self.builder, self.data, self.size = builder, array.data, array.length
        self.dtype: Any = array.kind.element
        self.element = stored_type(self.dtype)

    def at(self, offset: Any) -> Any:
        elements.check_bounds(self.builder, offset, self.size)
        return self.unchecked_at(offset)

    def unchecked_at(self, offset: Any) -> Any:
        return self.builder.gep(self.data, [offset])

    def vector_at(self, pointer: Any, lanes: int) -> Any:
        return self.builder.bitcast(pointer, ir.VectorType(self.element, lanes).as_pointer())

    def span(self, offset: Any, count: Any) -> Any:
        """The address of `count` elements, which are at least one."""
        if elements.CHECKS_BOUNDS:
            self.at(self.builder.add(offset, self.builder.sub(count, I64(1))))
        return self.at(offset)

    def byte_span(self, start: Any, count: Any) -> tuple[Any, Any]:
        """The address and the size in bytes of a stretch."""
        builder = self.builder
        start, count = position_of(builder, start), position_of(builder, count)
        size = builder.mul(count, I64(bits_of(self.dtype) // 8))
        return builder.bitcast(self.span(start, count), ADDRESS), size

    def decode(self, stored: Any, kind: Vector) -> Value:
        if self.dtype in HALVES:
            stored = halves.widen(self.builder, stored, self.dtype)
        element = value_type(kind.element)
        return Value(kind, convert_lanes(self.builder, stored, element, is_signed(self.dtype)))

    def encode(self, vector: Value) -> Any:
        if self.dtype not in HALVES:
            return convert_lanes(self.builder, vector.code, self.element)
        floats = convert_lanes(self.builder, vector.code, ir.FloatType())
        return halves.narrow(self.builder, floats, self.dtype)

    def read(self, offset: Any, count: int) -> Any:
        """`count` elements. Those outside the array come as zeros, by a slow way round."""
        builder = self.builder
        room = builder.sub(self.size, I64(count - 1))
        room = builder.select(builder.icmp_signed("<", room, I64(0)), I64(0), room)
        direct, origin = self.unchecked_at(offset), builder.block
        with builder.if_then(builder.icmp_unsigned(">=", offset, room), likely=False):
            spare = on_stack(builder, self.element, count)
            with counting(builder, I64(count)) as lane:
                source, target = builder.add(offset, lane), builder.gep(spare, [lane])
                builder.store(self.element(0), target)
                with builder.if_then(builder.icmp_unsigned("<", source, self.size)):
                    builder.store(builder.load(self.at(source)), target)
                self.keep_scalar()
            detour = builder.block
        pointer = builder.phi(direct.type)
        pointer.add_incoming(direct, origin)
        pointer.add_incoming(spare, detour)
        return builder.load(self.vector_at(pointer, count), align=1)

    def read_each(self, pointers: list[Any]) -> Any:
        """A vector of the elements at these addresses."""
        stored = ir.VectorType(self.element, len(pointers))(None)
        for lane, pointer in enumerate(pointers):
            stored = self.builder.insert_element(stored, self.builder.load(pointer), I32(lane))
        return stored

    def spaced(self, spacing: tuple[Any, Any, Any], lanes: int) -> list[Any]:
        """The addresses for an offset, a stride and a count. Further lanes repeat the last."""
        builder = self.builder
        offset, stride, count = (position_of(builder, each) for each in spacing)
        last, pointers = builder.sub(count, I64(1)), []
        for lane in map(I64, range(lanes)):
            own = builder.select(builder.icmp_signed("<", lane, count), lane, last)
            pointers.append(self.at(builder.add(offset, builder.mul(own, stride))))
        return pointers

    def keep_scalar(self) -> None:
        """Keeps LLVM from unrolling a rare loop or making a call of it, which spills registers."""
        self.builder.asm(ir.FunctionType(VOID, []), "", "", [], side_effect=True)


@intrinsic
def item(builder: Any, table: Array, position: Any) -> Any:
    """`table[position]`, without the test for a negative position."""
    pointer = Access(builder, table).at(position_of(builder, position))
    return elements.read(builder, table.kind.element, pointer)


@intrinsic
def set_item(builder: Any, table: Array, position: Any, value: Any) -> None:
    """`table[position] = value`, without the test for a negative position."""
    pointer = Access(builder, table).at(position_of(builder, position))
    elements.write(builder, table.kind.element, pointer, value)


@intrinsic
def load(builder: Any, kind: Vector, array: Array, offset: Any) -> Value:
    """`array[offset + lane]`, as a vector of this kind."""
    access = Access(builder, array)
    return access.decode(access.read(position_of(builder, offset), kind.lanes), kind)


@intrinsic
def load_padded(builder: Any, kind: Vector, array: Array, offset: Any) -> Value:
    """`load` with no guard, for the tables and scratch that end in a vector of padding."""
    access = Access(builder, array)
    pointer = access.span(position_of(builder, offset), I64(kind.lanes))
    return access.decode(builder.load(access.vector_at(pointer, kind.lanes), align=1), kind)


@intrinsic
def gather(builder: Any, kind: Vector, array: Array, offset: Any, picks: Value) -> Value:
    """`array[offset + pick]` for each lane. Every pick must be inside the array."""
    access, start = Access(builder, array), position_of(builder, offset)
    steps = (builder.extract_element(picks.code, I32(lane)) for lane in range(kind.lanes))
    pointers = [access.at(builder.add(start, builder.sext(step, I64))) for step in steps]
    return access.decode(access.read_each(pointers), kind)


@intrinsic
def store(builder: Any, array: Array, offset: Any, vector: Value, limit: Any) -> None:
    """`array[offset + lane] = vector[lane]`, for the lanes that land before `limit`."""
    access, start, lanes = Access(builder, array), position_of(builder, offset), vector.kind.lanes
    stored, room = access.encode(vector), builder.sub(position_of(builder, limit), start)
    target = access.span(start, room)
    with builder.if_else(builder.icmp_signed(">=", room, I64(lanes)), likely=True) as (whole, part):
        with whole:
            builder.store(stored, access.vector_at(target, lanes), align=1)
        with part:
            spare = on_stack(builder, access.element, lanes)
            builder.store(stored, access.vector_at(spare, lanes), align=1)
            with counting(builder, room) as lane:
                builder.store(builder.load(builder.gep(spare, [lane])), builder.gep(target, [lane]))
                access.keep_scalar()


@intrinsic
def store_padded(builder: Any, array: Array, offset: Any, vector: Value) -> None:
    """`store` with no limit, for scratch that ends in a vector of padding."""
    access, lanes = Access(builder, array), vector.kind.lanes
    pointer = access.span(position_of(builder, offset), I64(lanes))
    builder.store(access.encode(vector), access.vector_at(pointer, lanes), align=1)


@intrinsic
def load_spaced(
    builder: Any, kind: Vector, array: Array, offset: Any, stride: Any, count: Any
) -> Value:
    """`array[offset + lane * stride]`, for the first `count` lanes. The others repeat the last."""
    access = Access(builder, array)
    return access.decode(access.read_each(access.spaced((offset, stride, count), kind.lanes)), kind)


@intrinsic
def store_spaced(
    builder: Any, array: Array, offset: Any, stride: Any, count: Any, vector: Value
) -> None:
    """`array[offset + lane * stride] = vector[lane]`, for the first `count` lanes."""
    access, lanes = Access(builder, array), vector.kind.lanes
    stored, pointers = access.encode(vector), access.spaced((offset, stride, count), lanes)
    for lane in reversed(range(lanes)):  # so that the last one overwrites the spare ones
        builder.store(builder.extract_element(stored, I32(lane)), pointers[lane])


@intrinsic
def copy_item(builder: Any, target: Array, to: Any, source: Array, at: Any) -> None:
    """`target[to] = source[at]`, bit for bit."""
    stored = builder.load(Access(builder, source).at(position_of(builder, at)), align=1)
    builder.store(stored, Access(builder, target).at(position_of(builder, to)), align=1)


@intrinsic
def copy_items(builder: Any, target: Array, source: Array, start: Any, count: Any) -> None:
    """`target[start : start + count] = source[start : start + count]`, bit for bit."""
    into, _ = Access(builder, target).byte_span(start, count)
    call_named(builder, "memcpy", ADDRESS, into, *Access(builder, source).byte_span(start, count))


@intrinsic
def clear_items(builder: Any, target: Array, start: Any, count: Any) -> None:
    """`target[start : start + count] = 0`."""
    address, size = Access(builder, target).byte_span(start, count)
    call_named(builder, "memset", ADDRESS, address, I32(0), size)


@intrinsic
def prefetch(builder: Any, array: Array, offset: Any) -> None:
    """Start fetching `array[offset]`. It is only a hint, so any offset is harmless."""
    address = Access(builder, array).unchecked_at(position_of(builder, offset))
    hints = I32(0), I32(3), I32(1)  # for reading, to keep, as data
    call_named(builder, "llvm.prefetch.p0", VOID, builder.bitcast(address, ADDRESS), *hints)
