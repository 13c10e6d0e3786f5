"""Loads and stores of vectors in flat arrays, converting to and from the stored type.

Rows are seldom a whole number of vectors, so kernels let vectors hang over their ends. That is
safe here: a load never leaves its array, and a store stops at the limit that it is given.
"""

from typing import Any, TypeAlias

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numpy.typing import NDArray

from phi.kernels.cpu.runtime.jit import compiled
from phi.kernels.cpu.runtime.numba_internals import cgutils
from phi.kernels.cpu.simd import halves
from phi.kernels.cpu.simd.vectors import I32, convert_lanes, intrinsic, is_signed

Flat: TypeAlias = NDArray[Any]

_HALF_TYPES = {"float16": halves.FLOAT16, "bfloat16": halves.BFLOAT16}


def element_type(dtype: str) -> Any:
    return _HALF_TYPES.get(dtype) or getattr(types, dtype)


def flat_array(dtype: str) -> Any:
    """The Numba type of a flat array of this dtype."""
    return types.Array(element_type(dtype), 1, "C")


@compiled
def is_below(position: int, size: int) -> bool:
    """`0 <= position < size`, in one comparison."""
    return bool(np.uint64(position) < np.uint64(size))


class Access:
    """Writes the code of one access to an array."""

    def __init__(self, context: Any, builder: Any, array_type: Any, array: Any) -> None:
        parts = context.make_array(array_type)(context, builder, array)
        self.context, self.builder, self.dtype = context, builder, array_type.dtype
        self.data, self.size = parts.data, parts.nitems
        self.element = context.get_data_type(self.dtype)

    def at(self, offset: Any) -> Any:
        return self.builder.gep(self.data, [offset])

    def vector_at(self, pointer: Any, lanes: int) -> Any:
        return self.builder.bitcast(pointer, ir.VectorType(self.element, lanes).as_pointer())

    def check(self, offset: Any) -> None:
        if numba.config.BOUNDSCHECK:
            cgutils.do_boundscheck(self.context, self.builder, offset, self.size)

    def span(self, offset: Any, count: Any) -> Any:
        """The address of `count` elements, which are at least one."""
        self.check(offset)
        self.check(self.builder.add(offset, self.builder.sub(count, count.type(1))))
        return self.at(offset)

    def decode(self, stored: Any, kind: Any) -> Any:
        if self.dtype in _HALF_TYPES.values():
            stored = halves.widen(self.builder, stored, self.dtype)
        element = self.context.get_value_type(kind.element)
        return convert_lanes(self.builder, stored, element, is_signed(self.dtype))

    def encode(self, vector: Any) -> Any:
        if self.dtype not in _HALF_TYPES.values():
            return convert_lanes(self.builder, vector, self.element)
        floats = convert_lanes(self.builder, vector, ir.FloatType())
        return halves.narrow(self.builder, floats, self.dtype)

    def read(self, offset: Any, count: int) -> Any:
        """`count` elements. Those outside the array come as zeros, by a slow way round."""
        builder, index = self.builder, offset.type
        room = builder.sub(self.size, index(count - 1))
        room = builder.select(builder.icmp_signed("<", room, index(0)), index(0), room)
        direct, origin = self.at(offset), builder.block
        with cgutils.if_unlikely(builder, builder.icmp_unsigned(">=", offset, room)):
            spare = cgutils.alloca_once(builder, self.element, size=count)
            with cgutils.for_range(builder, index(count)) as loop:
                source, target = builder.add(offset, loop.index), builder.gep(spare, [loop.index])
                builder.store(self.element(0), target)
                with builder.if_then(builder.icmp_unsigned("<", source, self.size)):
                    builder.store(builder.load(self.at(source)), target)
                self.keep_scalar()
            detour = builder.block
        pointer = builder.phi(direct.type)
        pointer.add_incoming(direct, origin)
        pointer.add_incoming(spare, detour)
        return builder.load(self.vector_at(pointer, count), align=1)

    def spaced(self, offset: Any, stride: Any, count: Any, *, lanes: int) -> list[Any]:
        """The addresses of `count` elements so far apart. Further lanes repeat the last."""
        builder, last = self.builder, self.builder.sub(count, count.type(1))
        pointers = []
        for lane in map(count.type, range(lanes)):
            own = builder.select(builder.icmp_signed("<", lane, count), lane, last)
            self.check(place := builder.add(offset, builder.mul(own, stride)))
            pointers.append(self.at(place))
        return pointers

    def keep_scalar(self) -> None:
        """Keeps LLVM from unrolling a rare loop or making a call of it, which spills registers."""
        self.builder.asm(ir.FunctionType(ir.VoidType(), []), "", "", [], side_effect=True)


@intrinsic
def load(typing: Any, kind: Any, array: Any, offset: Any) -> Any:
    """`array[offset + lane]`, as a vector of type `kind`."""
    result = kind.instance_type

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        access = Access(context, builder, array, values[1])
        return access.decode(access.read(values[2], result.lanes), result)

    return result(kind, array, types.intp), lower


@intrinsic
def item(typing: Any, table: Any, position: Any) -> Any:
    """`table[position]`, without the test for a negative position."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        access = Access(context, builder, table, values[0])
        access.check(values[1])
        return context.unpack_value(builder, table.dtype, access.at(values[1]), align=1)

    return table.dtype(table, types.intp), lower


@intrinsic
def set_item(typing: Any, table: Any, position: Any, value: Any) -> Any:
    """`table[position] = value`, without the test for a negative position."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        access = Access(context, builder, table, values[0])
        access.check(values[1])
        context.pack_value(builder, table.dtype, values[2], access.at(values[1]), align=1)

    return types.void(table, types.intp, table.dtype), lower


@intrinsic
def load_padded(typing: Any, kind: Any, array: Any, offset: Any) -> Any:
    """`load` with no guard, for the tables and scratch that end in a vector of padding."""
    result = kind.instance_type

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        access, start = Access(context, builder, array, values[1]), values[2]
        access.check(start)
        access.check(builder.add(start, start.type(result.lanes - 1)))
        pointer = access.vector_at(access.at(start), result.lanes)
        return access.decode(builder.load(pointer, align=1), result)

    return result(kind, array, types.intp), lower


@intrinsic
def gather(typing: Any, kind: Any, array: Any, offset: Any, picks: Any) -> Any:
    """`array[offset + pick]` for each lane. Every pick must be inside the array."""
    result = kind.instance_type

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        access = Access(context, builder, array, values[1])
        stored = ir.VectorType(access.element, result.lanes)(None)
        for lane in map(I32, range(result.lanes)):
            pick = builder.sext(builder.extract_element(values[3], lane), values[2].type)
            access.check(source := builder.add(values[2], pick))
            stored = builder.insert_element(stored, builder.load(access.at(source)), lane)
        return access.decode(stored, result)

    return result(kind, array, types.intp, picks), lower


@intrinsic
def store(typing: Any, array: Any, offset: Any, vector: Any, limit: Any) -> Any:
    """`array[offset + lane] = vector[lane]`, for the lanes that land before `limit`."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        access, start, end = Access(context, builder, array, values[0]), values[1], values[3]
        access.check(start)
        access.check(builder.sub(end, end.type(1)))
        stored, room = access.encode(values[2]), builder.sub(end, start)
        fits = builder.icmp_signed(">=", room, room.type(vector.lanes))
        with builder.if_else(fits, likely=True) as (whole, part):
            with whole:
                builder.store(stored, access.vector_at(access.at(start), vector.lanes), align=1)
            with part:
                spare = cgutils.alloca_once(builder, access.element, size=vector.lanes)
                builder.store(stored, access.vector_at(spare, vector.lanes), align=1)
                with cgutils.for_range(builder, room) as loop:
                    lane = builder.load(builder.gep(spare, [loop.index]))
                    builder.store(lane, access.at(builder.add(start, loop.index)))
                    access.keep_scalar()

    return types.void(array, types.intp, vector, types.intp), lower


@intrinsic
def store_padded(typing: Any, array: Any, offset: Any, vector: Any) -> Any:
    """`store` with no limit, for scratch that ends in a vector of padding."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        access, start = Access(context, builder, array, values[0]), values[1]
        access.check(start)
        access.check(builder.add(start, start.type(vector.lanes - 1)))
        pointer = access.vector_at(access.at(start), vector.lanes)
        builder.store(access.encode(values[2]), pointer, align=1)

    return types.void(array, types.intp, vector), lower


@intrinsic
def load_spaced(typing: Any, kind: Any, array: Any, offset: Any, stride: Any, count: Any) -> Any:
    """`array[offset + lane * stride]`, for the first `count` lanes. The others repeat the last."""
    result = kind.instance_type

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        access = Access(context, builder, array, values[1])
        stored = ir.VectorType(access.element, result.lanes)(None)
        for lane, pointer in enumerate(access.spaced(*values[2:], lanes=result.lanes)):
            stored = builder.insert_element(stored, builder.load(pointer), I32(lane))
        return access.decode(stored, result)

    return result(kind, array, types.intp, types.intp, types.intp), lower


@intrinsic
def store_spaced(typing: Any, array: Any, offset: Any, stride: Any, count: Any, vector: Any) -> Any:
    """`array[offset + lane * stride] = vector[lane]`, for the first `count` lanes."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        access = Access(context, builder, array, values[0])
        stored = access.encode(values[4])
        pointers = access.spaced(*values[1:4], lanes=vector.lanes)
        for lane in reversed(range(vector.lanes)):  # so that the last one overwrites the spare ones
            builder.store(builder.extract_element(stored, I32(lane)), pointers[lane])

    return types.void(array, types.intp, types.intp, types.intp, vector), lower


@intrinsic
def copy_items(typing: Any, target: Any, source: Any, start: Any, count: Any) -> Any:
    """`target[start : start + count] = source[start : start + count]`, bit for bit."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        into, given = (Access(context, builder, target, array) for array in values[:2])
        ends = [each.span(*values[2:]) for each in (into, given)]
        cgutils.raw_memcpy(builder, *ends, values[3], context.get_abi_sizeof(into.element))

    return types.void(target, source, types.intp, types.intp), lower


@intrinsic
def clear_items(typing: Any, target: Any, start: Any, count: Any) -> Any:
    """`target[start : start + count] = 0`."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        access = Access(context, builder, target, values[0])
        size = builder.mul(values[2], values[2].type(context.get_abi_sizeof(access.element)))
        cgutils.memset(builder, access.span(*values[1:]), size, 0)

    return types.void(target, types.intp, types.intp), lower


@intrinsic
def prefetch(typing: Any, array: Any, offset: Any) -> Any:
    """Start fetching `array[offset]`. It is only a hint, so any offset is harmless."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = Access(context, builder, array, values[0]).at(values[1])
        pointer = builder.bitcast(address, cgutils.voidptr_t)
        function_type = ir.FunctionType(ir.VoidType(), [pointer.type, I32, I32, I32])
        function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        builder.call(function, [pointer, I32(0), I32(3), I32(1)])  # for reading, to keep, as data

    return types.void(array, types.intp), lower
