"""The `cuda` and `opencl` kernels of `resize_nd` and `downsample_nd`."""

import functools

from phi.kernels.gpu.primitives.lines import line_resizer
from phi.kernels.gpu.rescale.passes import by_tiles
from phi.kernels.gpu.rescale.votes import by_votes, vote_limit
from phi.kernels.gpu.runtime.cuda import CUDA
from phi.kernels.gpu.runtime.device import GpuDevice, Tables
from phi.kernels.gpu.runtime.launch import Launch, cell_constants, index_dtype, widest_pack
from phi.kernels.gpu.runtime.opencl import OPENCL
from phi.kernels.rescale import nearest_offsets
from phi.plans.dtypes import ALL_DTYPES
from phi.plans.rescale import RESCALE_OPS, RescalePlan
from phi.registry import register_kernel
from phi.registry.records import Run


def rescale(device: GpuDevice, plan: RescalePlan, dtype: str) -> Run:
    if not plan.order:
        return lambda x, y: device.copy(y, x)
    if plan.is_long:
        return line_resizer(device, plan.lines(), plan.line_dtype, plan.real_dtype)
    return {"nearest": by_picks, "mode": by_votes}.get(plan.method, by_tiles)(device, plan)


def by_picks(device: GpuDevice, plan: RescalePlan) -> Run:
    rows, columns, pixel = nearest_offsets(plan.lower())
    cells, pack = plan.outputs[0].size, widest_pack(plan.cell_dtype)
    index = index_dtype(cells, int(rows[-1] + columns[-1]) + pixel)
    constants = {**cell_constants(plan.cell_dtype), "PACK_SIZE": pack}
    launch = Launch.of(
        "rescale/pick", {**constants, "WHOLE_PACKS": pixel % pack == 0},
        threads=-(-cells // pack), block_size=256, index=index,
        sizes={"pixel": pixel, "width": len(columns), "cells": cells},
    )  # fmt: skip
    tables = Tables(device, rows.astype(index), columns.astype(index))
    return lambda x, y: device.run(launch, (x, y, *tables.beside(x)))


for _name, _device in (("cuda", CUDA), ("opencl", OPENCL)):
    _build = functools.partial(rescale, _device)
    register_kernel(RESCALE_OPS, _name, ALL_DTYPES, limits=vote_limit)(_build)
