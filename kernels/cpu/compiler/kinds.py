"""The types of kernels, which are called kinds to tell them from Python's and LLVM's types.

The kind of a number is the name of its dtype. That of a tuple is a tuple of kinds, of the same
class, so a named tuple keeps its names.
"""

import functools
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from llvmlite import ir

from phi.kernels.cpu.compiler.instructions import ADDRESS, BIT, BYTE, I64
from phi.plans.dtypes import FLOATS, NUMBERS, numpy_dtype

HALVES = ("float16", "bfloat16")  # which LLVM sees as integers of 16 bits


@dataclass(frozen=True)
class Vector:
    element: str
    lanes: int


@dataclass(frozen=True)
class Structure:
    """The kind of an element of an array with a structured dtype."""

    dtype: np.dtype[Any]


@dataclass(frozen=True)
class FlatArray:
    element: str | Structure


def element_of(kind: Any) -> Any:
    """A vector's element, or else the kind itself."""
    return kind.element if isinstance(kind, Vector) else kind


def is_float(kind: Any) -> bool:
    return element_of(kind) in FLOATS


def is_signed(kind: Any) -> bool:
    return not element_of(kind).startswith(("uint", "bool"))


def bits_of(kind: Any) -> int:
    """The width in bits of a number, or of one lane."""
    return 8 * numpy_dtype(element_of(kind)).itemsize


def tuple_like(model: tuple[Any, ...], items: Iterable[Any]) -> tuple[Any, ...]:
    """These items, with the model's names if it has any."""
    return tuple.__new__(type(model), items)


def common_kind(first: Any, second: Any) -> Any:
    """The kind that holds both, as NumPy promotes them, but integers never become floats."""
    if first == second:
        return first
    if isinstance(first, tuple) and isinstance(second, tuple) and len(first) == len(second):
        return tuple_like(first, map(common_kind, first, second))
    if {first, second} <= {*NUMBERS, "bool"} - {*HALVES}:
        common = np.promote_types(first, second).name
        if is_float(first) or is_float(second) or not is_float(common):
            return common
    raise TypeError(f"no kind holds both {first} and {second}")


@functools.cache
def value_type(kind: Any) -> Any:
    """LLVM's type for a number or a vector."""
    if isinstance(kind, Vector):
        return ir.VectorType(value_type(kind.element), kind.lanes)
    others = {"bool": BIT, "float32": ir.FloatType(), "float64": ir.DoubleType()}
    return others.get(kind) or ir.IntType(bits_of(kind))


def stored_type(kind: Any) -> Any:
    """LLVM's type for an element of an array."""
    if isinstance(kind, Structure):
        return ir.ArrayType(BYTE, kind.dtype.itemsize)
    return BYTE if kind == "bool" else value_type(kind)


def register_types(kind: Any) -> list[Any]:
    """LLVM's types for the registers that hold a thing. An array has its address and its length."""
    if isinstance(kind, tuple):
        return [register for field in kind for register in register_types(field)]
    if isinstance(kind, FlatArray):
        return [stored_type(kind.element).as_pointer(), I64]
    if isinstance(kind, Structure):
        return [ADDRESS]
    return [] if kind is None else [value_type(kind)]
