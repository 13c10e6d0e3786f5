"""A named tuple of ints and flat arrays as one array of words, which a kernel thaws again.

That is faster than to read each field from Python, on every call.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from phi.kernels.cpu.compiler.instructions import I64
from phi.kernels.cpu.compiler.kinds import register_types
from phi.kernels.cpu.compiler.translate import intrinsic
from phi.kernels.cpu.compiler.values import Array, assemble


def freeze(fields: tuple[Any, ...]) -> NDArray[np.int64]:
    """An array becomes its address and length, so it must outlive the words."""
    parts = [(f.ctypes.data, len(f)) if isinstance(f, np.ndarray) else (f,) for f in fields]
    return np.array([word for part in parts for word in part], np.int64)


@intrinsic
def thaw(builder: Any, kind: tuple[Any, ...], words: Array) -> Any:
    registers = []
    for number, register_type in enumerate(register_types(kind)):
        word = builder.load(builder.gep(words.data, [I64(number)]))
        registers.append(word if register_type == I64 else builder.inttoptr(word, register_type))
    return assemble(kind, iter(registers))
