"""A named tuple of ints and flat arrays as one array of words, which a kernel thaws again.

Numba takes microseconds to read such a tuple from Python, on every call.
"""

from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from phi.kernels.cpu.runtime.numba_internals import struct_value
from phi.kernels.cpu.simd.vectors import intrinsic


def freeze(fields: tuple[Any, ...]) -> NDArray[np.int64]:
    """An array becomes its address and length, so it must outlive the words."""
    parts = [(f.ctypes.data, len(f)) if isinstance(f, np.ndarray) else (f,) for f in fields]
    return np.array([word for part in parts for word in part], np.int64)


@intrinsic
def thaw(typing: Any, kind: Any, words: Any) -> Any:
    result = kind.instance_type

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data, index = (
            context.make_array(words)(context, builder, values[1]).data,
            context.get_constant,
        )
        loads = (
            builder.load(builder.gep(data, [index(numba.intp, i)])) for i in range(2 * len(result))
        )
        fields = []
        for field in result:
            value = next(loads)
            if isinstance(field, numba.types.Array):
                array = context.make_array(field)(context, builder)
                size = index(numba.intp, context.get_abi_sizeof(context.get_data_type(field.dtype)))
                address = builder.inttoptr(value, array.data.type)
                layout = {"shape": [next(loads)], "strides": [size], "itemsize": size}
                context.populate_array(array, data=address, meminfo=None, **layout)
                value = struct_value(array)
            fields.append(value)
        return context.make_tuple(builder, result, fields)

    return result(kind, words), lower
