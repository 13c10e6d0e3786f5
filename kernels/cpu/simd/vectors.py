"""Explicit vectors for Numba kernels: a type, its operators, and operations on its lanes.

Numba vectorises only the simplest loops by itself. These map straight to LLVM's generic vectors,
which it turns into AVX-512, AVX2, SSE or NEON, whichever the processor has.

A `Vector` type is passed to the functions that make one: `full(Reals, 0)`. Operators take two
vectors of one type, or a vector and then a scalar.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import extending, types

from phi.kernels.cpu.runtime.jit import processor_features
from phi.kernels.cpu.runtime.numba_internals import PrimitiveModel, cgutils

Lanes: TypeAlias = Any  # a value of a Vector type, inside a kernel
I32 = ir.IntType(32)
# By lanes and their bits: an instruction, and the processors that have it.
_PERMUTES = {
    (8, 32): ("llvm.x86.avx2.permd", "+avx2"),
    (16, 32): ("llvm.x86.avx512.permvar.si.512", "+avx512f"),
}


class Vector(types.Type):  # type: ignore[misc]
    def __init__(self, element: Any, lanes: int) -> None:
        self.element, self.lanes = element, lanes
        super().__init__(f"Vector({element}, {lanes})")

    @property
    def is_float(self) -> bool:
        return isinstance(self.element, types.Float)


class _VectorModel(PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Vector) -> None:
        element = manager.lookup(kind.element).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, kind.lanes))


extending.register_model(Vector)(_VectorModel)


def register_bytes() -> int:
    """The width of the processor's vector registers. Narrower ones are used in pairs."""
    return 64 if "+avx512f" in processor_features() else 32


def intrinsic(define: Callable[..., Any]) -> Callable[..., Any]:
    """Numba's decorator, with constants passed as their values."""
    function: Callable[..., Any] = extending.intrinsic(prefer_literal=True)(define)
    return function


def is_signed(element: Any) -> bool:
    return bool(getattr(element, "signed", True))


def constant(vector_type: Any, value: float) -> Any:
    return ir.Constant(vector_type, [vector_type.element(value)] * vector_type.count)


def shuffle(builder: Any, vector: Any, picks: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(I32, len(picks))(picks))


def convert_lanes(builder: Any, vector: Any, element: Any, signed: bool = True) -> Any:
    """Convert each lane, as C does. `signed` says how to read an integer lane."""
    source, target = vector.type.element, ir.VectorType(element, vector.type.count)
    if source == element:
        return vector
    if isinstance(source, ir.IntType) and isinstance(element, ir.IntType):
        extend = builder.sext if signed else builder.zext
        return (extend if element.width > source.width else builder.trunc)(vector, target)
    if isinstance(source, ir.IntType):
        return (builder.sitofp if signed else builder.uitofp)(vector, target)
    if isinstance(element, ir.IntType):
        return builder.fptosi(vector, target)
    return (builder.fpext if element == ir.DoubleType() else builder.fptrunc)(vector, target)


def _broadcast(context: Any, builder: Any, value: Any, given: Any, kind: Vector) -> Any:
    if isinstance(given, Vector):
        return value
    scalar = context.cast(builder, value, given, kind.element)
    vector = builder.insert_element(context.get_value_type(kind)(None), scalar, I32(0))
    return shuffle(builder, vector, [0] * kind.lanes)


def _define_operator(function: Any, on_floats: str, on_integers: str) -> None:
    compares = not on_integers.isidentifier()

    def result_type(left: Any, right: Any) -> Vector | None:
        if isinstance(left, Vector) and (right == left or isinstance(right, types.Number)):
            return Vector(types.boolean, left.lanes) if compares else left
        return None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind, given = signature.args
        operands = values[0], _broadcast(context, builder, values[1], given, kind)
        if not compares:
            return getattr(builder, on_floats if kind.is_float else on_integers)(*operands)
        if not kind.is_float:
            compare = builder.icmp_signed if is_signed(kind.element) else builder.icmp_unsigned
            return compare(on_integers, *operands)
        compare = builder.fcmp_unordered if on_floats == "!=" else builder.fcmp_ordered
        return compare(on_floats, *operands)

    extending.type_callable(function)(lambda context: result_type)
    for right in (Vector, types.Number):
        extending.lower_builtin(function, Vector, right)(lower)


for _row in (
    (operator.add, "fadd", "add"),
    (operator.iadd, "fadd", "add"),
    (operator.sub, "fsub", "sub"),
    (operator.mul, "fmul", "mul"),
    (operator.truediv, "fdiv", "sdiv"),
    (operator.and_, "and_", "and_"),
    (operator.iand, "and_", "and_"),
    (operator.or_, "or_", "or_"),
    (operator.lt, "<", "<"),
    (operator.gt, ">", ">"),
    (operator.eq, "==", "=="),
    (operator.ne, "!=", "!="),
):
    _define_operator(*_row)


@intrinsic
def keep_loops_rolled(typing: Any) -> Any:
    """For a function with short loops: LLVM's unrolled copies cost more to enter than to run."""
    return types.void(), lambda c, builder, s, v: builder.function.attributes.add("optsize")


@intrinsic
def unlikely(typing: Any, condition: Any) -> Any:
    """The condition, for a branch that is to stay one, out of the way of its loop."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _call(builder, "llvm.expect.i1", values[0], cgutils.false_bit)

    return types.boolean(types.boolean), lower


@intrinsic
def full(typing: Any, kind: Any, value: Any) -> Any:
    """A vector of this type, or like this one, with `value` in every lane."""
    result = getattr(kind, "instance_type", kind)
    return result(kind, value), lambda c, b, s, v: _broadcast(c, b, v[1], value, result)


@intrinsic
def lane_numbers(typing: Any, kind: Any) -> Any:
    """0, 1, 2 and so on, in a vector of this type or like this one."""
    result = getattr(kind, "instance_type", kind)
    return result(kind), lambda c, b, s, v: c.get_value_type(result)(list(range(result.lanes)))


@intrinsic
def convert(typing: Any, kind: Any, vector: Any) -> Any:
    """`vector` with the element type of `kind`."""
    result = Vector(kind.instance_type.element, vector.lanes)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        element = context.get_value_type(result.element)
        return convert_lanes(builder, values[1], element, is_signed(vector.element))

    return result(kind, vector), lower


@intrinsic
def select(typing: Any, condition: Any, chosen: Any, otherwise: Any) -> Any:
    """Lane by lane, `chosen if condition else otherwise`. The last may be a scalar."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(
            *values[:2], _broadcast(context, builder, values[2], otherwise, chosen)
        )

    return chosen(condition, chosen, otherwise), lower


@intrinsic
def within(typing: Any, positions: Any, size: Any) -> Any:
    """Lane by lane, `0 <= position < size`, in one comparison."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        limit = _broadcast(context, builder, values[1], size, positions)
        return builder.icmp_unsigned("<", values[0], limit)

    return Vector(types.boolean, positions.lanes)(positions, size), lower


@intrinsic
def any_lane(typing: Any, condition: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = builder.bitcast(values[0], ir.IntType(condition.lanes))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(condition), lower


@intrinsic
def lane_bits(typing: Any, condition: Any) -> Any:
    """The number whose bit `lane` is that lane's condition."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.zext(builder.bitcast(values[0], ir.IntType(condition.lanes)), ir.IntType(64))

    return types.int64(condition), lower


@intrinsic
def same_bits(typing: Any, first: Any, second: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        whole = ir.IntType(first.lanes * first.element.bitwidth)
        return builder.icmp_unsigned("==", *(builder.bitcast(value, whole) for value in values))

    return types.boolean(first, first), lower


@intrinsic
def count_bits(typing: Any, number: Any) -> Any:
    return number(number), lambda c, builder, s, values: builder.ctpop(values[0])


@intrinsic
def taps_of(typing: Any, kind: Any, block: Any, stride: Any, taps: Any, pixel: Any) -> Any:
    """A vector for each of `taps` neighbouring pixels, of windows `stride` pixels apart."""
    result = types.UniTuple(kind.instance_type, taps.literal_value)
    step, size = stride.literal_value, pixel.literal_value
    firsts = [lane // size * step * size + lane % size for lane in range(result.dtype.lanes)]

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        picks = ([first + tap * size for first in firsts] for tap in range(result.count))
        return context.make_tuple(builder, result, [shuffle(builder, values[1], p) for p in picks])

    return result(kind, block, stride, taps, pixel), lower


@intrinsic
def swap(typing: Any, vector: Any, distance: Any) -> Any:
    """Each lane exchanged with the one `distance` away, a constant power of two."""
    picks = [lane ^ distance.literal_value for lane in range(vector.lanes)]
    return vector(vector, distance), lambda c, b, s, v: shuffle(b, v[0], picks)


@intrinsic
def permute(typing: Any, vector: Any, picks: Any) -> Any:
    """Lane by lane, `vector[pick]`, with picks taken modulo the lanes.

    LLVM knows the general pattern, but loses it where it moves the picks out of a loop.
    """
    instruction, feature = _PERMUTES.get((vector.lanes, vector.element.bitwidth), ("", "none"))
    is_native = feature in processor_features() and picks.element == types.int32

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if is_native:
            words = builder.bitcast(values[0], values[1].type)
            return builder.bitcast(_call(builder, instruction, words, values[1]), values[0].type)
        result, indices = (
            values[0],
            builder.and_(values[1], constant(values[1].type, vector.lanes - 1)),
        )
        for lane in map(I32, range(vector.lanes)):
            picked = builder.extract_element(values[0], builder.extract_element(indices, lane))
            result = builder.insert_element(result, picked, lane)
        return result

    return vector(vector, picks), lower


def _call(builder: Any, symbol: str, *operands: Any) -> Any:
    function_type = ir.FunctionType(operands[0].type, [operands[0].type] * len(operands))
    function = cgutils.get_or_insert_function(builder.module, function_type, symbol)
    return builder.call(function, operands)


def _call_llvm(builder: Any, name: str, *operands: Any) -> Any:
    kind = operands[0].type
    return _call(builder, f"llvm.{name}.v{kind.count}{kind.element.intrinsic_name}", *operands)


@intrinsic
def opaque(typing: Any, vector: Any) -> Any:
    """The same vector. It keeps a selection of floats from becoming a masked store.

    Those are slow on AMD's processors.
    """

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _call_llvm(builder, "arithmetic.fence", *values) if vector.is_float else values[0]

    return vector(vector), lower


@intrinsic
def magnitude(typing: Any, vector: Any) -> Any:
    return vector(vector), lambda c, b, s, v: _call_llvm(b, "fabs", *v)


@intrinsic
def multiply_add(typing: Any, vector: Any, factor: Any, addend: Any) -> Any:
    """`vector * factor + addend`, rounded once on a processor that can."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        factors = _broadcast(context, builder, values[1], factor, vector)
        return _call_llvm(builder, "fmuladd", values[0], factors, values[2])

    return vector(vector, factor, vector), lower


@intrinsic
def differing_bits(typing: Any, first: Any, second: Any) -> Any:
    """Lane by lane, the exclusive or of the two, as integers."""
    result = Vector(types.Integer.from_bitwidth(first.element.bitwidth), first.lanes)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        words = context.get_value_type(result)
        return builder.xor(*(builder.bitcast(value, words) for value in values))

    return result(first, first), lower


@intrinsic
def nearest(typing: Any, vector: Any) -> Any:
    """The nearest whole numbers. Halves go to the even one."""
    return vector(vector), lambda c, b, s, v: _call_llvm(b, "rint", *v)


@intrinsic
def floor(typing: Any, vector: Any) -> Any:
    return vector(vector), lambda c, b, s, v: _call_llvm(b, "floor", *v)


@intrinsic
def lane_sum(typing: Any, vector: Any) -> Any:
    """The sum of a vector of floats, by halves."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        sums = values[0]
        while (half := sums.type.count // 2) > 0:
            parts = (shuffle(builder, sums, list(range(n, n + half))) for n in (0, half))
            sums = builder.fadd(*parts)
        return builder.extract_element(sums, I32(0))

    return vector.element(vector), lower


@intrinsic
def square_root(typing: Any, vector: Any) -> Any:
    return vector(vector), lambda c, b, s, v: _call_llvm(b, "sqrt", *v)


@intrinsic
def library_power(typing: Any, base: Any, exponent: Any) -> Any:
    """The C library's `pow`, called for each lane."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        exponents = _broadcast(context, builder, values[1], exponent, base)
        return _call_llvm(builder, "pow", values[0], exponents)

    return base(base, exponent), lower
