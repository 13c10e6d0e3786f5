"""The padding kernels of `cpu`. They import the compiler only when first built."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from phi.plans.dtypes import ALL_DTYPES, FLOATS, sum_dtype
from phi.plans.pad import PadPlan
from phi.registry import register_kernel
from phi.registry.records import Run


@register_kernel("pad", "cpu", ALL_DTYPES)
def pad(plan: PadPlan, dtype: str) -> Run:
    from phi.kernels.cpu.pad.passes import padder

    return padder(plan.lower(), plan.outputs[0], plan.fill)


@register_kernel("pad_grad", "cpu", FLOATS)
def pad_grad(plan: PadPlan, dtype: str) -> Run:
    from phi.kernels.cpu.pad.passes import folder

    passes, real = plan.lower_gradient(), sum_dtype(dtype)
    dtypes = [dtype, *[real] * (len(passes) - 1), dtype]
    result = plan.outputs[0]
    *earlier, last = (folder(each, result, *dtypes[n : n + 2]) for n, each in enumerate(passes))

    def run(x: Any, dy: NDArray[Any], dx: NDArray[Any]) -> None:
        for fold, each in zip(earlier, passes, strict=False):
            fold(dy, sums := np.empty(each.cells("size"), real))
            dy = sums
        last(dy, dx)

    return run
