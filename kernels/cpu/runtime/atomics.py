"""What compiled code needs to work with other threads: atomic words, locks, and calls.

The locks are Python's, since those are the same on every system. They need no GIL.
"""

import contextlib
from collections.abc import Iterator
from typing import Any

from llvmlite import ir

from phi.kernels.cpu.compiler import machine
from phi.kernels.cpu.compiler.elements import element, position_of
from phi.kernels.cpu.compiler.entry import RUN_TYPE
from phi.kernels.cpu.compiler.instructions import ADDRESS, BIT, I32, I64, VOID, call_named
from phi.kernels.cpu.compiler.kinds import FlatArray
from phi.kernels.cpu.compiler.translate import intrinsic
from phi.kernels.cpu.compiler.values import Array, Value

_ORDER = "seq_cst"
_NO_END = 2**62


def _pointer(builder: Any, address: Any, kind: Any = ADDRESS) -> Any:
    return builder.inttoptr(position_of(builder, address), kind)


@intrinsic
def address_of(builder: Any, words: Array, index: Any) -> Value:
    return Value("int64", builder.ptrtoint(element(builder, words, index)[1], I64))


@intrinsic
def words_at(builder: Any, address: Any) -> Array:
    return Array(FlatArray("int64"), _pointer(builder, address, I64.as_pointer()), I64(_NO_END))


@intrinsic
def read(builder: Any, words: Array, index: Any) -> Value:
    return Value("int64", builder.load_atomic(element(builder, words, index)[1], _ORDER, 8))


@intrinsic
def add(builder: Any, words: Array, index: Any, amount: Any) -> Value:
    """Returns the word as it was before."""
    word, amount = element(builder, words, index)[1], position_of(builder, amount)
    return Value("int64", builder.atomic_rmw("add", word, amount, _ORDER))


@intrinsic
def replace(builder: Any, words: Array, index: Any, old: Any, new: Any) -> Value:
    """Write `new` if the word is `old`, and return whether it was."""
    values = (position_of(builder, each) for each in (old, new))
    outcome = builder.cmpxchg(element(builder, words, index)[1], *values, _ORDER)
    return Value("bool", builder.extract_value(outcome, 1))


@intrinsic
def pause(builder: Any) -> None:
    """Spend some tens of nanoseconds, and leave the core to its other thread meanwhile."""
    if machine.processor().is_x86:
        call_named(builder, "llvm.x86.sse2.pause", VOID)
    elif machine.processor().is_arm:
        call_named(builder, "llvm.aarch64.isb", VOID, I32(15))


@intrinsic
def acquire(builder: Any, lock: Any, microseconds: Any) -> None:
    """Wait for a lock, but no longer than this. With -1 there is no limit."""
    operands = _pointer(builder, lock), position_of(builder, microseconds), I32(0)
    call_named(builder, "PyThread_acquire_lock_timed", I32, *operands)


@intrinsic
def release(builder: Any, lock: Any) -> None:
    call_named(builder, "PyThread_release_lock", VOID, _pointer(builder, lock))


@intrinsic
def run_frame(builder: Any, frame: Array) -> Value:
    """Make the call that a frame holds (see entry.py). Returns whether it came to its end."""
    run = builder.inttoptr(builder.load(frame.data), RUN_TYPE.as_pointer())
    return Value("bool", builder.call(run, [frame.data]))


@intrinsic
def run_on_team(builder: Any, start_team: Any, frame: Array, size: Any) -> None:
    """Have each thread of an OpenMP team make a frame's call. `start_team` is GOMP_parallel."""
    signature = ir.FunctionType(VOID, [ADDRESS, ADDRESS, I32, I32])
    run, data = (
        builder.inttoptr(builder.load(frame.data), ADDRESS),
        builder.bitcast(frame.data, ADDRESS),
    )
    operands = run, data, builder.trunc(position_of(builder, size), I32), I32(0)
    builder.call(_pointer(builder, start_team, signature.as_pointer()), operands)


@contextlib.contextmanager
def _with_gil(builder: Any) -> Iterator[None]:
    state = call_named(builder, "PyGILState_GetThisThreadState", ADDRESS)
    before = call_named(builder, "PyGILState_Ensure", I32)
    # A helper's first hold is never let go, so Python keeps its state, which is slow to make.
    with builder.if_then(builder.icmp_unsigned("==", state, ADDRESS(None))):
        call_named(builder, "PyGILState_Ensure", I32)
    yield
    call_named(builder, "PyGILState_Release", VOID, before)


@intrinsic
def is_interrupted(builder: Any) -> Value:
    """Run Python's handlers of any signals. If one raises, so does the kernel once it returns."""
    with _with_gil(builder):
        status = call_named(builder, "PyErr_CheckSignals", I32)
    return Value("bool", builder.icmp_signed("<", status, I32(0)))


@intrinsic
def call_python(builder: Any, identity: Any, start: Any, stop: Any) -> None:
    """Call the function whose `id` this is. If it raises, the kernel ends."""
    with _with_gil(builder):
        ends = (position_of(builder, end) for end in (start, stop))
        numbers = [call_named(builder, "PyLong_FromLongLong", ADDRESS, end) for end in ends]
        signature = ir.FunctionType(ADDRESS, [ADDRESS], var_arg=True)
        call = ir.Function(builder.module, signature, "PyObject_CallFunctionObjArgs")
        result = builder.call(call, [_pointer(builder, identity), *numbers, ADDRESS(None)])
        for made in (*numbers, result):
            call_named(builder, "Py_DecRef", VOID, made)
    with builder.if_then(builder.icmp_unsigned("==", result, ADDRESS(None)), likely=False):
        builder.ret(BIT(0))
