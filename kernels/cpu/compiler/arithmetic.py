"""The operators and the built-in functions that a kernel may use.

Integers are widened to 64 bits, and the result is unsigned only if both operands are. Floats
promote as in NumPy, with a Python float as a float64. Division never raises. Between a vector and a
number, the number is converted to the vector's kind.
"""

import ast
import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from phi.kernels.cpu.compiler.instructions import call_llvm
from phi.kernels.cpu.compiler.kinds import (
    HALVES,
    Vector,
    common_kind,
    element_of,
    is_float,
    is_signed,
)
from phi.kernels.cpu.compiler.values import Array, Value, cast, is_constant, kind_of

# For each: what it does to constants, and LLVM's instruction for floats and for integers.
_OPERATORS: dict[type, tuple[Callable[[Any, Any], Any], str, str]] = {
    ast.Add: (operator.add, "fadd", "add"),
    ast.Sub: (operator.sub, "fsub", "sub"),
    ast.Mult: (operator.mul, "fmul", "mul"),
    ast.Div: (operator.truediv, "fdiv", "sdiv"),
    ast.FloorDiv: (operator.floordiv, "", ""),
    ast.Mod: (operator.mod, "", ""),
    ast.Pow: (operator.pow, "", ""),
    ast.BitAnd: (operator.and_, "", "and_"),
    ast.BitOr: (operator.or_, "", "or_"),
    ast.BitXor: (operator.xor, "", "xor"),
    ast.LShift: (operator.lshift, "", "shl"),
    ast.RShift: (operator.rshift, "", "ashr"),
}
_COMPARISONS: dict[type, tuple[Callable[[Any, Any], Any], str]] = {
    ast.Lt: (operator.lt, "<"),
    ast.LtE: (operator.le, "<="),
    ast.Gt: (operator.gt, ">"),
    ast.GtE: (operator.ge, ">="),
    ast.Eq: (operator.eq, "=="),
    ast.NotEq: (operator.ne, "!="),
}


def binary(builder: Any, op: type, left: Any, right: Any) -> Any:
    on_constants, on_floats, on_integers = _OPERATORS[op]
    if isinstance(left, tuple) or (_is_plain(left) and _is_plain(right)):
        return on_constants(left, right)
    kind = _working_kind(left, right)
    if op is ast.Div and kind in ("int64", "uint64"):
        kind = "float64"
    elif op in (ast.FloorDiv, ast.Mod):
        return divide(builder, left, right)[op is ast.Mod]
    elif op in (ast.LShift, ast.RShift):
        kind = _working_kind(left, left)
    elif op in (ast.BitAnd, ast.BitOr, ast.BitXor):
        kind = "bool" if kind_of(left) == kind_of(right) == "bool" else kind
    if not (name := on_floats if is_float(kind) else on_integers):
        raise TypeError(f"a kernel has no {on_constants.__name__} of {kind}")
    if not is_signed(kind):
        name = {"ashr": "lshr", "sdiv": "udiv"}.get(name, name)
    # The promise that positions do not overflow lets LLVM count a loop's turns.
    flags = ["nsw"] if kind == "int64" and name in ("add", "sub", "mul") else []
    operands = cast(builder, left, kind), cast(builder, right, kind)
    return Value(kind, getattr(builder, name)(*operands, flags=flags))


def compare(builder: Any, op: type, left: Any, right: Any) -> Any:
    if op in (ast.Is, ast.IsNot):
        return (left is right) == (op is ast.Is)
    on_constants, sign = _COMPARISONS[op]
    if is_constant(left) and is_constant(right):
        return bool(on_constants(left, right))
    kind = _working_kind(left, right)
    if is_float(kind):
        test = builder.fcmp_unordered if op is ast.NotEq else builder.fcmp_ordered
    else:
        test = builder.icmp_signed if is_signed(kind) else builder.icmp_unsigned
    code = test(sign, cast(builder, left, kind), cast(builder, right, kind))
    if isinstance(kind, Vector):
        return Value(Vector("bool", kind.lanes), code)
    if kind == "int64":  # a uint64 from 2**63 on is above any signed number
        for side, answer in ((left, on_constants(1, 0)), (right, on_constants(0, 1))):
            if kind_of(side) == "uint64":
                is_huge = test("<", cast(builder, side, kind), cast(builder, 0, kind))
                code = builder.select(is_huge, code.type(answer), code)
    return Value("bool", code)


def unary(builder: Any, op: type, operand: Any) -> Any:
    if op is ast.Not:
        return binary(builder, ast.BitXor, truth(builder, operand), True)
    if op is ast.UAdd:
        return operand
    if is_constant(operand):
        return -operand if op is ast.USub else ~operand
    if op is ast.Invert:
        return Value(operand.kind, builder.not_(operand.code))
    if is_float(_working_kind(operand, operand)):
        return Value(operand.kind, builder.fneg(operand.code))
    return binary(builder, ast.Sub, 0, operand)


def truth(builder: Any, thing: Any) -> Any:
    if is_constant(thing):
        return bool(thing)
    return Value("bool", cast(builder, thing, "bool"))


def divide(builder: Any, left: Any, right: Any) -> tuple[Any, Any]:
    """`divmod` of integers. Both results are 0 if the divisor is 0."""
    if (kind := _working_kind(left, right)) not in ("int64", "uint64"):
        raise TypeError(f"a kernel has no // or % of {kind}")
    x, y = cast(builder, left, kind), cast(builder, right, kind)
    zero, one = y.type(0), y.type(1)
    if type(right) is int and right > 0 and right.bit_count() == 1:
        shift = builder.ashr if is_signed(kind) else builder.lshr
        results = shift(x, y.type(right.bit_length() - 1)), builder.and_(x, y.type(right - 1))
        return Value(kind, results[0]), Value(kind, results[1])
    by_zero = builder.icmp_signed("==", y, zero)
    x, y = builder.select(by_zero, zero, x), builder.select(by_zero, one, y)
    if not is_signed(kind):
        return Value(kind, builder.udiv(x, y)), Value(kind, builder.urem(x, y))
    quotient, rest = builder.sdiv(x, y), builder.srem(x, y)  # which round towards zero
    opposed = builder.icmp_signed("<", builder.xor(rest, y), zero)
    is_high = builder.and_(opposed, builder.icmp_signed("!=", rest, zero))
    quotient = builder.sub(quotient, builder.zext(is_high, y.type))
    return Value(kind, quotient), Value(kind, builder.select(is_high, builder.add(rest, y), rest))


def choose(builder: Any, condition: Value, chosen: Any, otherwise: Any) -> Value:
    kind = common_kind(kind_of(chosen), kind_of(otherwise))
    options = cast(builder, chosen, kind), cast(builder, otherwise, kind)
    return Value(kind, builder.select(condition.code, *options))


def converted(kind: Any, builder: Any, number: Any) -> Value:
    return Value(kind, cast(builder, number, kind))


def _is_plain(thing: Any) -> bool:
    """Whether it is a Python number, on which Python's arithmetic matches a kernel's."""
    return type(thing) in (bool, int, float)


def _working_kind(left: Any, right: Any) -> Any:
    kinds = kind_of(left), kind_of(right)
    for kind in kinds:
        if not isinstance(kind, str | Vector) or element_of(kind) in HALVES:
            raise TypeError(f"a kernel has no arithmetic on {kind}")
    if vectors := [kind for kind in kinds if isinstance(kind, Vector)]:
        return vectors[0]
    if any(map(is_float, kinds)):
        return common_kind(*kinds)
    return "uint64" if all(kind.startswith("uint") for kind in kinds) else "int64"


def _extreme(op: type, builder: Any, *numbers: Any) -> Any:
    def better(best: Any, number: Any) -> Any:
        wins = compare(builder, op, number, best)
        if is_constant(wins):
            return number if wins else best
        return choose(builder, wins, number, best)

    return functools.reduce(better, numbers)


def _magnitude(builder: Any, number: Value) -> Value:
    if is_float(number.kind):
        return Value(number.kind, call_llvm(builder, "fabs", number.code))
    opposite = Value(number.kind, builder.neg(number.code))
    return choose(builder, compare(builder, ast.Lt, number, 0), opposite, number)


def _whole(builder: Any, number: Value) -> Value:
    return number if number.kind == "uint64" else converted("int64", builder, number)


def _of_floats(name: str, builder: Any, number: Value) -> Value:
    kind = common_kind(number.kind, "float32")
    return Value(kind, call_llvm(builder, name, cast(builder, number, kind)))


def _length(builder: Any, sequence: Any) -> Any:
    return Value("int64", sequence.length) if isinstance(sequence, Array) else len(sequence)


# Each takes the builder first. If all its arguments are constants, Python's own is called.
FUNCTIONS: dict[Any, Callable[..., Any]] = {
    abs: _magnitude,
    bool: truth,
    divmod: divide,
    float: functools.partial(converted, "float64"),
    int: _whole,
    len: _length,
    max: functools.partial(_extreme, ast.Gt),
    min: functools.partial(_extreme, ast.Lt),
    math.sqrt: functools.partial(_of_floats, "sqrt"),
    np.ceil: functools.partial(_of_floats, "ceil"),
    np.floor: functools.partial(_of_floats, "floor"),
}
