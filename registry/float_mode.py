"""A thread's float mode: how it rounds, and whether it treats subnormal numbers as zero.

Other libraries change the mode, as `torch.set_flush_denormal` does. That also changes what NumPy
and Python compute in the thread.
"""

import contextlib
import ctypes
import sys
from collections.abc import Iterator

_Mode = ctypes.c_uint64 * 8  # room for C's fenv_t

# The default is C's FE_DFL_ENV, which is a macro.
if sys.platform == "win32":
    _C, _DEFAULT = ctypes.CDLL("ucrtbase"), _Mode(0x3F00003F)
elif sys.platform == "darwin":
    _DEFAULT = _Mode.in_dll(_C := ctypes.CDLL(None), "_FE_DFL_ENV")
else:
    _C, _DEFAULT = ctypes.CDLL(None), ctypes.c_void_p(-1)


@contextlib.contextmanager
def default_float_mode() -> Iterator[None]:
    """Inside the block, this thread rounds to nearest and keeps subnormals."""
    _C.fegetenv(callers := _Mode())
    try:
        _C.fesetenv(_DEFAULT)
        yield
    finally:
        _C.fesetenv(callers)
