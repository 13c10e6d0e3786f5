"""The resizing kernels of `cpu`. They import the compiler only when first built."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from phi.kernels.resize import cut_short
from phi.plans.dtypes import FLOATS, INTEGERS, sum_dtype
from phi.plans.resize import RESIZE_OPS, ResizePlan
from phi.registry import register_kernel
from phi.registry.records import Run


@register_kernel(RESIZE_OPS, "cpu", FLOATS)
@register_kernel("nearest_interp", "cpu", (*INTEGERS, "bool"))
def resize(plan: ResizePlan, dtype: str) -> Run:
    from phi.kernels.cpu.primitives.line_passes import line_resizer
    from phi.kernels.cpu.primitives.passes import tile_columns
    from phi.kernels.cpu.resize.passes import resampler

    result, cell = plan.outputs[0], plan.cell_dtype
    if cut := cut_short(plan, tile_columns(result.shape[1] if result.channels_last else 1)):
        resample = resampler(cut[0], result, cell, cell, plan.selects, repeat=cut[1])
        return lambda *arrays: resample(*arrays[-2:])
    if plan.is_long:
        by_lines = line_resizer(plan.lines(), cell, sum_dtype(cell))
        return lambda *arrays: by_lines(*arrays[-2:])
    lowered, real = plan.lower(), sum_dtype(cell)
    between = [resampling.target_size for resampling in lowered[:-1]]
    dtypes = [cell, *[real] * len(between), cell]
    *earlier, last = (
        resampler(resampling, result, dtypes[number], dtypes[number + 1], plan.selects)
        for number, resampling in enumerate(lowered)
    )

    def run(*arrays: NDArray[Any]) -> None:
        source = arrays[-2]
        for resample, size in zip(earlier, between, strict=True):
            resample(source, target := np.empty(size, real))
            source = target
        last(source, arrays[-1])

    return run if earlier or plan.is_gradient else last
