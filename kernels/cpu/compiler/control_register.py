"""The register that says how a thread rounds, and whether it takes subnormal numbers for zero.

Other libraries change it, and a new thread inherits it. So each kernel sets it, and puts it back.
"""

import contextlib
from collections.abc import Iterator
from typing import Any

from phi.kernels.cpu.compiler import machine
from phi.kernels.cpu.compiler.instructions import ADDRESS, I32, I64, VOID, call_named, on_stack

_DEFAULT_MXCSR = 0x1F80  # to nearest, with subnormals, and no exception traps
_DEFAULT_FPCR = 0


@contextlib.contextmanager
def in_default_mode(builder: Any) -> Iterator[None]:
    """Code written inside the block runs in IEEE's default mode, on x86-64 and on ARM64."""
    if machine.processor().is_x86:
        callers, default = on_stack(builder, I32), on_stack(builder, I32)
        builder.store(I32(_DEFAULT_MXCSR), default)
        call_named(builder, "llvm.x86.sse.stmxcsr", VOID, builder.bitcast(callers, ADDRESS))
        call_named(builder, "llvm.x86.sse.ldmxcsr", VOID, builder.bitcast(default, ADDRESS))
        yield
        call_named(builder, "llvm.x86.sse.ldmxcsr", VOID, builder.bitcast(callers, ADDRESS))
    elif machine.processor().is_arm:
        callers = call_named(builder, "llvm.aarch64.get.fpcr", I64)
        call_named(builder, "llvm.aarch64.set.fpcr", VOID, I64(_DEFAULT_FPCR))
        yield
        call_named(builder, "llvm.aarch64.set.fpcr", VOID, callers)
    else:
        yield
