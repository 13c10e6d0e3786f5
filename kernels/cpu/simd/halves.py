"""Conversion between vectors of float32 and of the two half types, in LLVM's terms.

Few processors compute in either, so they are stored as integers of 16 bits.
"""

from typing import Any

from llvmlite import ir

from phi.kernels.cpu.compiler import machine
from phi.kernels.cpu.simd.vectors import constant


def _converts_float16() -> bool:
    """Without such instructions, LLVM calls a library function that is not there, and crashes."""
    processor = machine.processor()
    return "+f16c" in processor.features or processor.is_arm


class _Bits:
    """Arithmetic on the bits of float32 lanes, with Python numbers as constants."""

    def __init__(self, builder: Any, lanes: int) -> None:
        self.builder = builder
        self.shorts = ir.VectorType(ir.IntType(16), lanes)
        self.words = ir.VectorType(ir.IntType(32), lanes)
        self.halves = ir.VectorType(ir.HalfType(), lanes)
        self.floats = ir.VectorType(ir.FloatType(), lanes)

    def __call__(self, instruction: str, left: Any, right: Any) -> Any:
        if instruction in ("fadd", "fmul"):
            value = self.builder.bitcast(left, self.floats)
            result = getattr(self.builder, instruction)(value, constant(self.floats, right))
            return self.builder.bitcast(result, self.words)
        right = constant(self.words, right) if isinstance(right, int) else right
        return getattr(self.builder, instruction)(left, right)

    def if_above(self, value: Any, bound: int, chosen: Any, otherwise: Any) -> Any:
        above = self.builder.icmp_unsigned(">", value, constant(self.words, bound))
        chosen = constant(self.words, chosen) if isinstance(chosen, int) else chosen
        return self.builder.select(above, chosen, otherwise)

    def round_off(self, word: Any, bits: int) -> Any:
        """`word >> bits`, to nearest, ties to even."""
        odd = self("and_", self("lshr", word, bits), 1)
        return self("lshr", self("add", self("add", word, (1 << bits - 1) - 1), odd), bits)


def widen(builder: Any, stored: Any, dtype: str) -> Any:
    bits = _Bits(builder, stored.type.count)
    if dtype == "float16" and _converts_float16():
        return builder.fpext(builder.bitcast(stored, bits.halves), bits.floats)
    word = bits("shl", builder.zext(stored, bits.words), 16)
    if dtype == "float16":
        size = bits("lshr", bits("and_", word, 0x7FFF0000), 3)
        finite = bits("fmul", size, 2.0**112)  # moves the exponent's bias, subnormals included
        size = bits.if_above(size, 0x0F7FFFFF, bits("or_", size, 0x7F800000), finite)
        word = bits("or_", size, bits("and_", word, -(2**31)))
    return builder.bitcast(word, bits.floats)


def narrow(builder: Any, floats: Any, dtype: str) -> Any:
    bits = _Bits(builder, floats.type.count)
    if dtype == "float16" and _converts_float16():
        return builder.bitcast(builder.fptrunc(floats, bits.halves), bits.shorts)
    word = builder.bitcast(floats, bits.words)
    size = bits("and_", word, 0x7FFFFFFF)
    if dtype == "bfloat16":
        half = bits.round_off(word, 16)
    else:
        normal = bits.round_off(bits("sub", size, 112 << 23), 13)
        subnormal = bits("sub", bits("fadd", size, 0.5), 0x3F000000)  # the addition rounds it
        half = bits.if_above(size, (113 << 23) - 1, normal, subnormal)
        half = bits.if_above(size, (143 << 23) - 1, 0x7C00, half)
        half = bits("or_", half, bits("and_", bits("lshr", word, 16), 0x8000))
    return builder.trunc(bits.if_above(size, 0x7F800000, 0x7FFF, half), bits.shorts)
