"""The resizing kernels of `cuda` and `opencl`."""

import functools

from phi.kernels.gpu.primitives.lines import line_resizer
from phi.kernels.gpu.primitives.resample import resampler
from phi.kernels.gpu.primitives.staging import SECTOR
from phi.kernels.gpu.runtime.cuda import CUDA
from phi.kernels.gpu.runtime.device import GpuDevice
from phi.kernels.gpu.runtime.opencl import OPENCL
from phi.kernels.resize import cut_short
from phi.plans.dtypes import FLOATS, INTEGERS, sum_dtype
from phi.plans.resize import RESIZE_OPS, ResizePlan
from phi.registry import register_kernel
from phi.registry.records import Run

TILE_COLUMNS = 256  # of a signal whose taps repeat; their table stays in the first-level cache


def resize(device: GpuDevice, plan: ResizePlan, dtype: str) -> Run:
    is_signal = all(axis.size == axis.count == 1 for axis in plan.axes[:-1])
    if is_signal and (cut := cut_short(plan, TILE_COLUMNS, SECTOR)):
        run = resampler(device, cut[:1], plan.cell_dtype, plan.selects, repeat=cut[1])
    elif plan.is_long:
        run = line_resizer(device, plan.lines(), plan.cell_dtype, sum_dtype(plan.cell_dtype))
    else:
        run = resampler(device, plan.lower(), plan.cell_dtype, plan.selects)
    return (lambda x, dy, dx: run(dy, dx)) if plan.is_gradient else run


for _name, _device in (("cuda", CUDA), ("opencl", OPENCL)):
    for _ops, _dtypes in ((RESIZE_OPS, FLOATS), ("nearest_interp", (*INTEGERS, "bool"))):
        register_kernel(_ops, _name, _dtypes)(functools.partial(resize, _device))
