"""Explicit vectors for kernels, and operations on their lanes.

They map straight to LLVM's generic vectors, which it turns into AVX-512, AVX2, SSE or NEON,
whichever the processor has.

A `Vector` is the kind of one, and is passed to the functions that make one: `full(Reals, 0)`.
Operators take two vectors of one kind, or a vector and a scalar.
"""

from typing import Any, TypeAlias

from llvmlite import ir

from phi.kernels.cpu.compiler import instructions, machine
from phi.kernels.cpu.compiler.instructions import BIT, I32, call_llvm, call_named, shuffle
from phi.kernels.cpu.compiler.kinds import Vector as Vector
from phi.kernels.cpu.compiler.kinds import bits_of, is_float, is_signed, value_type
from phi.kernels.cpu.compiler.translate import compile_for_size as compile_for_size
from phi.kernels.cpu.compiler.translate import intrinsic
from phi.kernels.cpu.compiler.translate import keep_loops_rolled as keep_loops_rolled
from phi.kernels.cpu.compiler.values import Value, cast

Lanes: TypeAlias = Any  # a vector, inside a kernel
# By lanes and their bits: an instruction, and the processors that have it.
_PERMUTES = {
    (8, 32): ("llvm.x86.avx2.permd", "+avx2"),
    (16, 32): ("llvm.x86.avx512.permvar.si.512", "+avx512f"),
}


def register_bytes() -> int:
    """The width of the processor's vector registers. Narrower ones are used in pairs."""
    return 64 if "+avx512f" in machine.processor().features else 32


def constant(vector_type: Any, value: float) -> Any:
    return ir.Constant(vector_type, [vector_type.element(value)] * vector_type.count)


def convert_lanes(builder: Any, vector: Any, element: Any, signed: bool = True) -> Any:
    """Convert each lane, as C does. `signed` says how to read or make an integer lane."""
    return instructions.convert(builder, vector, ir.VectorType(element, vector.type.count), signed)


def _kind_like(model: Vector | Value) -> Any:
    return model.kind if isinstance(model, Value) else model


def _on_lanes(builder: Any, name: str, vector: Value, *others: Any) -> Value:
    """One of LLVM's functions. The other operands may be scalars."""
    operands = (cast(builder, each, vector.kind) for each in (vector, *others))
    return Value(vector.kind, call_llvm(builder, name, *operands))


@intrinsic
def unlikely(builder: Any, condition: Any) -> Value:
    """The condition, for a branch that is to stay one, out of the way of its loop."""
    return Value("bool", call_llvm(builder, "expect", cast(builder, condition, "bool"), BIT(0)))


@intrinsic
def full(builder: Any, model: Vector | Value, value: Any) -> Value:
    """A vector of this kind, or like this one, with `value` in every lane."""
    return Value(kind := _kind_like(model), cast(builder, value, kind))


@intrinsic
def lane_numbers(builder: Any, model: Vector | Value) -> Value:
    """0, 1, 2 and so on, in a vector of this kind or like this one."""
    return Value(kind := _kind_like(model), value_type(kind)(list(range(kind.lanes))))


@intrinsic
def convert(builder: Any, kind: Vector, vector: Value) -> Value:
    """`vector` with the element of `kind`."""
    code = convert_lanes(builder, vector.code, value_type(kind.element), is_signed(vector.kind))
    return Value(Vector(kind.element, vector.kind.lanes), code)


@intrinsic
def select(builder: Any, condition: Value, chosen: Value, otherwise: Any) -> Value:
    """Lane by lane, `chosen if condition else otherwise`. The last may be a scalar."""
    others = cast(builder, otherwise, chosen.kind)
    return Value(chosen.kind, builder.select(condition.code, chosen.code, others))


@intrinsic
def within(builder: Any, positions: Value, size: Any) -> Value:
    """Lane by lane, `0 <= position < size`, in one comparison."""
    code = builder.icmp_unsigned("<", positions.code, cast(builder, size, positions.kind))
    return Value(Vector("bool", positions.kind.lanes), code)


@intrinsic
def any_lane(builder: Any, condition: Value) -> Value:
    bits = builder.bitcast(condition.code, ir.IntType(condition.kind.lanes))
    return Value("bool", builder.icmp_unsigned("!=", bits, bits.type(0)))


@intrinsic
def same_bits(builder: Any, first: Value, second: Value) -> Value:
    whole = ir.IntType(first.kind.lanes * bits_of(first.kind))
    both = (builder.bitcast(each.code, whole) for each in (first, second))
    return Value("bool", builder.icmp_unsigned("==", *both))


@intrinsic
def taps_of(
    builder: Any, kind: Vector, block: Value, stride: int, taps: int, pixel: int
) -> tuple[Value, ...]:
    """A vector for each of `taps` neighbouring pixels, of windows `stride` pixels apart."""
    firsts = [lane // pixel * stride * pixel + lane % pixel for lane in range(kind.lanes)]
    picks = ([first + tap * pixel for first in firsts] for tap in range(taps))
    return tuple(Value(kind, shuffle(builder, block.code, lanes)) for lanes in picks)


@intrinsic
def swap(builder: Any, vector: Value, distance: int) -> Value:
    """Each lane exchanged with the one `distance` away, a constant power of two."""
    picks = [lane ^ distance for lane in range(vector.kind.lanes)]
    return Value(vector.kind, shuffle(builder, vector.code, picks))


@intrinsic
def rotate(builder: Any, vector: Value, distance: int) -> Value:
    """Each lane takes the one that is a constant `distance` further on, round the end."""
    picks = [(lane + distance) % vector.kind.lanes for lane in range(vector.kind.lanes)]
    return Value(vector.kind, shuffle(builder, vector.code, picks))


@intrinsic
def permute(builder: Any, vector: Value, picks: Value) -> Value:
    """Lane by lane, `vector[pick]`, with picks taken modulo the lanes.

    LLVM knows the general pattern, but loses it where it moves the picks out of a loop.
    """
    kind, result = vector.kind, vector.code
    instruction, feature = _PERMUTES.get((kind.lanes, bits_of(kind)), ("", "none"))
    if feature in machine.processor().features and picks.kind.element == "int32":
        words = builder.bitcast(vector.code, picks.code.type)
        moved = call_named(builder, instruction, words.type, words, picks.code)
        return Value(kind, builder.bitcast(moved, result.type))
    indices = builder.and_(picks.code, constant(picks.code.type, kind.lanes - 1))
    for lane in map(I32, range(kind.lanes)):
        picked = builder.extract_element(vector.code, builder.extract_element(indices, lane))
        result = builder.insert_element(result, picked, lane)
    return Value(kind, result)


@intrinsic
def opaque(builder: Any, vector: Value) -> Value:
    """The same vector. It keeps a selection of floats from becoming a masked store.

    Those are slow on AMD's processors.
    """
    return _on_lanes(builder, "arithmetic.fence", vector) if is_float(vector.kind) else vector


@intrinsic
def magnitude(builder: Any, vector: Value) -> Value:
    return _on_lanes(builder, "fabs", vector)


@intrinsic
def multiply_add(builder: Any, vector: Value, factor: Any, addend: Value) -> Value:
    """`vector * factor + addend`, rounded once on a processor that can."""
    return _on_lanes(builder, "fmuladd", vector, factor, addend)


@intrinsic
def differing_bits(builder: Any, first: Value, second: Value) -> Value:
    """Lane by lane, the exclusive or of the two, as integers."""
    kind = Vector(f"int{bits_of(first.kind)}", first.kind.lanes)
    both = (builder.bitcast(each.code, value_type(kind)) for each in (first, second))
    return Value(kind, builder.xor(*both))


@intrinsic
def nearest(builder: Any, vector: Value) -> Value:
    """The nearest whole numbers. Halves go to the even one."""
    return _on_lanes(builder, "rint", vector)


@intrinsic
def floor(builder: Any, vector: Value) -> Value:
    return _on_lanes(builder, "floor", vector)


@intrinsic
def lane_sum(builder: Any, vector: Value) -> Value:
    """The sum of a vector of floats, by halves."""
    sums = vector.code
    while (half := sums.type.count // 2) > 0:
        sums = builder.fadd(*(shuffle(builder, sums, range(n, n + half)) for n in (0, half)))
    return Value(vector.kind.element, builder.extract_element(sums, I32(0)))


@intrinsic
def square_root(builder: Any, vector: Value) -> Value:
    return _on_lanes(builder, "sqrt", vector)
