"""The unpooling kernels of `cpu`. They import the compiler only when first built."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from phi.kernels.cpu.runtime.threads import share_out, threads_for
from phi.kernels.runs import with_new
from phi.plans.dtypes import ALL_DTYPES, FLOATS, bits_dtype
from phi.plans.unpool import UNPOOL_GRAD_OPS, UNPOOL_OPS, UnpoolPlan
from phi.registry import register_kernel
from phi.registry.records import Run

Array = NDArray[Any]


@register_kernel(UNPOOL_OPS, "cpu", ALL_DTYPES)
def unpool(plan: UnpoolPlan, dtype: str) -> Run:
    move = _mover(plan, gradient=False)
    return with_new(lambda x, indices, y, is_new: move(indices, x, y, is_new))


@register_kernel(UNPOOL_GRAD_OPS, "cpu", FLOATS)
def unpool_grad(plan: UnpoolPlan, dtype: str) -> Run:
    move = _mover(plan, gradient=True)
    return with_new(lambda x, indices, dy, dx, is_new: move(indices, dx, dy, is_new))


def _mover(plan: UnpoolPlan, gradient: bool) -> Run:
    from phi.kernels.cpu.primitives.passes import RANGE
    from phi.kernels.cpu.runtime.jit import kind_of, specialise
    from phi.kernels.cpu.simd.memory import flat_array
    from phi.kernels.cpu.unpool import planes as code

    pooling, bits = plan.lower(), bits_dtype(plan.dtype)
    planes, cells, channels = pooling.planes, pooling.cells, pooling.channels
    types = tuple(map(flat_array, (plan.index_dtype, bits, bits, "int8")))
    arguments = (*types, kind_of(code.Planes(0, 0, 0, 0, 0)), *RANGE)
    kernel = specialise(code.unpool, arguments, BY_CHANNEL=channels > 1, GRADIENT=gradient)
    count_outside = specialise(code.count_outside, (types[0], *RANGE, *RANGE))
    lowest = -1 if plan.index_dtype.startswith("int") else 0

    def move(indices: Array, small: Array, large: Array, is_new: bool) -> None:
        if plan.check_indices and not is_new:
            checked = indices.ravel("K"), lowest, cells
            if share_out(count_outside, lambda: checked, indices.size, indices.nbytes):
                raise plan.stray_entry(indices)
        arrays = [array.ravel("K") for array in (indices, small, large)]
        cost = sum(array.nbytes for array in arrays)
        stretch = -(-cells // -(-threads_for(cost) // planes))
        sizes = pooling.windows, cells, channels, stretch, lowest

        def given() -> tuple[Any, ...]:
            return *arrays, np.empty(stretch * channels if gradient else 0, np.int8), sizes

        if share_out(kernel, given, planes * -(-cells // stretch), cost) and plan.check_indices:
            raise plan.stray_entry(indices)

    return move
