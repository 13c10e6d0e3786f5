"""Wraps a kernel as a function of Python's, which lets go of the GIL while it runs.

The wrapper first writes the call into a *frame* of 64-bit words, which any thread can run without
Python. It holds the address of a function that runs it, the result, and the arguments, last first.
"""

import ctypes
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from llvmlite import ir

from phi.kernels.cpu.compiler.control_register import in_default_mode
from phi.kernels.cpu.compiler.instructions import (
    ADDRESS,
    BIT,
    BYTE,
    I32,
    I64,
    VOID,
    call_named,
    counting,
    on_stack,
)
from phi.kernels.cpu.compiler.kinds import FlatArray, is_float, register_types
from phi.kernels.cpu.compiler.translate import TranslationError, translate
from phi.kernels.cpu.compiler.values import Value, assemble, cast, kind_of
from phi.plans.dtypes import INTEGERS

SYMBOL = "entry"
RESULT, LAST_ARGUMENT = 1, 2  # places in a frame
RUN_TYPE = ir.FunctionType(BIT, [I64.as_pointer()])
OUT_OF_BOUNDS = "index is out of bounds"
# How a NumPy array begins, after Python's header: its data, its rank and its shape.
_ARRAY_FIELDS = ir.LiteralStructType([ADDRESS, I32, I64.as_pointer()])
_TAKES_A_TUPLE = 1  # METH_VARARGS


def module_of(function: Any, kinds: tuple[Any, ...], constants: Mapping[str, Any]) -> Any:
    """LLVM's IR for a kernel that returns an integer or nothing, and for its wrapper."""
    module = ir.Module()
    signature = ir.FunctionType(BIT, [I64.as_pointer(), *register_types(kinds)])
    # It returns false if a bounds check failed.
    kernel = ir.Function(module, signature, f"phi.{function.__name__}")
    kernel.linkage = "internal"
    kernel.attributes.add("noinline")  # so that no arithmetic moves out of the float mode
    builder = ir.IRBuilder(kernel.append_basic_block())
    slot, *registers = kernel.args
    result = translate(builder, function, constants, *assemble(kinds, iter(registers)))
    if result is not None:
        if kind_of(result) not in (*INTEGERS, "bool"):
            raise TranslationError(f"{function.__name__} must return an integer or nothing")
        builder.store(cast(builder, result, "int64"), slot)
    builder.ret(BIT(1))
    _Wrapper(module).write(_runner(kernel), kinds)
    return module


def _runner(kernel: Any) -> Any:
    """The function that runs a frame."""
    run = ir.Function(kernel.module, RUN_TYPE, "run")
    run.linkage = "internal"
    run.attributes.add("noinline")
    builder, (frame,) = ir.IRBuilder(run.append_basic_block()), run.args
    places = _places(builder, frame, [register.type for register in kernel.args[1:]])
    builder.store(I64(0), slot := builder.gep(frame, [I64(RESULT)]))
    with in_default_mode(builder):
        stayed_inside = builder.call(kernel, [slot, *map(builder.load, places)])
    builder.ret(stayed_inside)
    return run


def _places(builder: Any, frame: Any, types: list[Any]) -> list[Any]:
    words = (builder.gep(frame, [I64(LAST_ARGUMENT + n)]) for n in reversed(range(len(types))))
    return [builder.bitcast(word, t.as_pointer()) for word, t in zip(words, types, strict=True)]


def frame_of(kernel: Callable[..., Any], *arguments: Any) -> bytearray:
    """The call, not yet made. It does not keep its arrays alive."""
    frame: bytearray = kernel(*arguments, None)
    return frame


class _Wrapper:
    """Writes the C function that Python calls, which unpacks the arguments and runs the kernel.

    That function gets the type `np.ndarray` as its `self`, and returns 0 if the kernel returns
    nothing. Given one argument too many, it returns the frame and runs nothing.
    """

    def __init__(self, module: Any) -> None:
        function = ir.Function(module, ir.FunctionType(ADDRESS, [ADDRESS, ADDRESS]), SYMBOL)
        self.builder = ir.IRBuilder(function.append_basic_block())
        self.array_type, self.given = function.args

    def write(self, run: Any, kinds: Any) -> None:
        builder, words = self.builder, LAST_ARGUMENT + len(register_types(kinds))
        frame = builder.alloca(I64, words)
        builder.store(builder.ptrtoint(run, I64), frame)
        registers = self.unbox(self.given, kinds)
        places = _places(builder, frame, register_types(kinds))
        for register, place in zip(registers, places, strict=True):
            builder.store(register, place)
        self.fail_if_raised()
        given = self.call("PyTuple_Size", I64, self.given)
        with builder.if_then(builder.icmp_signed(">", given, I64(len(kinds)))):
            block = builder.bitcast(frame, ADDRESS), I64(8 * words)
            builder.ret(self.call("PyByteArray_FromStringAndSize", ADDRESS, *block))
        thread = self.call("PyEval_SaveThread", ADDRESS)
        stayed_inside = builder.call(run, [frame])
        self.call("PyEval_RestoreThread", VOID, thread)
        self.fail_if_raised()  # by a signal's handler, which a kernel may run
        self.fail_if(builder.not_(stayed_inside), "PyExc_IndexError", OUT_OF_BOUNDS)
        result = builder.load(builder.gep(frame, [I64(RESULT)]))
        builder.ret(self.call("PyLong_FromLongLong", ADDRESS, result))

    def fail_if_raised(self) -> None:
        error = self.call("PyErr_Occurred", ADDRESS)
        self.fail_if(self.builder.icmp_unsigned("!=", error, ADDRESS(None)))

    def unbox(self, given: Any, kind: Any) -> list[Any]:
        builder, registers = self.builder, []
        if isinstance(kind, tuple):
            for number, field in enumerate(kind):
                item = self.call("PyTuple_GetItem", ADDRESS, given, I64(number))
                self.fail_if(builder.icmp_unsigned("==", item, ADDRESS(None)))
                registers += self.unbox(item, field)
            return registers
        if isinstance(kind, FlatArray):
            is_array = self.call("PyObject_IsInstance", I32, given, self.array_type)
            is_other = builder.icmp_signed("!=", is_array, I32(1))
            self.fail_if(is_other, "PyExc_TypeError", "a kernel needs an array")
            data, length = self.cells_of(given)
            return [builder.bitcast(data, register_types(kind)[0]), length]
        if is_float(kind):
            read = Value("float64", self.call("PyFloat_AsDouble", ir.DoubleType(), given))
        else:
            read = Value("int64", self.call("PyLong_AsUnsignedLongLongMask", I64, given))
        return [cast(builder, read, kind)]

    def cells_of(self, array: Any) -> tuple[Any, Any]:
        """The address of an array's cells and their count."""
        builder = self.builder
        start = builder.gep(array, [I64(object.__basicsize__)])
        fields = builder.load(builder.bitcast(start, _ARRAY_FIELDS.as_pointer()))
        data, rank, shape = (builder.extract_value(fields, number) for number in range(3))
        builder.store(I64(1), count := on_stack(builder, I64))
        with counting(builder, builder.sext(rank, I64)) as axis:  # np.matrix is never flat
            size = builder.load(builder.gep(shape, [axis]))
            builder.store(builder.mul(builder.load(count), size), count)
        return data, builder.load(count)

    def fail_if(self, condition: Any, error: str = "", message: str = "") -> None:
        """Raise this error, or else the one that Python has set."""
        builder = self.builder
        with builder.if_then(condition, likely=False):
            if error:
                module = builder.module
                kind = module.globals.get(error) or ir.GlobalVariable(module, ADDRESS, error)
                text = ir.ArrayType(BYTE, len(message) + 1)(bytearray(f"{message}\0", "ascii"))
                words = ir.GlobalVariable(module, text.type, module.get_unique_name("message"))
                words.initializer, words.linkage, words.global_constant = text, "private", True
                self.call("PyErr_SetString", VOID, builder.load(kind), words.bitcast(ADDRESS))
            builder.ret(ADDRESS(None))

    def call(self, symbol: str, result: Any, *operands: Any) -> Any:
        return call_named(self.builder, symbol, result, *operands)


class _MethodDef(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("address", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


_definitions: list[_MethodDef] = []  # kept alive, since each function points at its definition
_NEW_FUNCTION = ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p
_new_function = ctypes.PYFUNCTYPE(*_NEW_FUNCTION)(("PyCFunction_NewEx", ctypes.pythonapi))


def function_at(address: int, name: str) -> Callable[..., int]:
    """Make a Python function of the wrapper that was loaded at `address`."""
    _definitions.append(definition := _MethodDef(name.encode(), address, _TAKES_A_TUPLE, None))
    function: Callable[..., int] = _new_function(ctypes.addressof(definition), np.ndarray, None)
    return function
