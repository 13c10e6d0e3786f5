"""The padding kernels of `cuda` and `opencl`: the launches of pad.cl and pad_grad.cl."""

import functools
import math
from dataclasses import replace
from typing import Any, NamedTuple

from phi.kernels.gpu.runtime.cuda import CUDA
from phi.kernels.gpu.runtime.device import GpuDevice
from phi.kernels.gpu.runtime.launch import WIDEST_ACCESS, Launch, cell_constants, index_dtype
from phi.kernels.gpu.runtime.opencl import OPENCL
from phi.plans.dtypes import ALL_DTYPES, FLOATS, bits_dtype, numpy_dtype, sum_dtype
from phi.plans.pad import MODES, Fold, Lowered, PadAxis, PadPlan
from phi.registry import register_kernel
from phi.registry.records import Run

BLOCK = 128
AT_ONCE = 2  # the packs that a thread copies


class Copy(NamedTuple):
    """What copy.h needs to know of one pass."""

    packs: int
    index_dtype: str
    constants: dict[str, Any]
    sizes: dict[str, Any]

    @classmethod
    def of(cls, lowered: Lowered[PadAxis], dtype: str, fill: int = 0) -> "Copy":
        """`dtype` is the target's."""
        _, axes, channels = lowered
        widest = WIDEST_ACCESS // numpy_dtype(dtype).itemsize
        group = math.gcd(channels, widest)
        groups, row = lowered.cells("count") // group, axes[-1].count * channels // group
        in_pack = min(widest // group, 1 << row.bit_length() - 1)  # so a pack spans at most 2 rows
        constants = {
            "MODE": MODES.index(axes[0].mode), "RANK": len(axes), "GROUPS": in_pack, "GROUP": group,
            "HAS_CHANNELS": channels > group, "WHOLE": row % in_pack == 0,
            "READS_CELLS": True, "WRITES_CELLS": True,
        }  # fmt: skip
        sizes = {
            "groups": groups, "rows": groups // row, "row": row, "position": channels // group,
            "fill": divmod(fill, 2**32)[::-1],
            "axes": [
                {"count": a.count, "period": a.period or 1, "size": a.size, "shift": shift}
                for a in reversed(axes)
                for shift in [-a.begin % a.period if a.period else -a.begin]
            ],
        }  # fmt: skip
        reach = max(8 * (axis.size + axis.count) + abs(axis.begin) for axis in axes)
        index = index_dtype(lowered.cells("size"), lowered.cells("count"), reach)
        return cls(-(-groups // in_pack), index, constants, sizes)

    def launch(self, name: str, constants: dict[str, Any], **more: Any) -> Launch:
        """The launch of a kernel that includes copy.h. `more` are its other sizes."""
        return Launch.of(
            f"pad/{name}",
            self.constants | constants,
            threads=self.packs,
            at_once=AT_ONCE,
            block_size=BLOCK,
            least_block=1,
            index=self.index_dtype,
            sizes={"copy": self.sizes, **more},
        )


def pad(device: GpuDevice, plan: PadPlan, dtype: str) -> Run:
    copy = Copy.of(plan.lower(), dtype, plan.fill)
    launch = copy.launch("pad", cell_constants(bits_dtype(dtype)))
    return lambda x, y: device.run(launch, (x, y))


def pad_grad(device: GpuDevice, plan: PadPlan, dtype: str) -> Run:
    if plan.mode == "constant":  # nothing is added up, so it only undoes the padding
        axes = tuple(PadAxis(a.count, a.size, -a.begin, a.mode) for a in plan.axes)
        crop = pad(device, replace(plan, axes=axes, fill=0), dtype)
        return lambda x, dy, dx: crop(dy, dx)
    passes, real = plan.lower_gradient(), sum_dtype(dtype)
    dtypes = [dtype, *[real] * (len(passes) - 1), dtype]
    *earlier, last = (_folding(each, dtype, *dtypes[n : n + 2]) for n, each in enumerate(passes))

    def run(x: Any, dy: Any, dx: Any) -> None:
        for launch, each in zip(earlier, passes, strict=False):
            device.run(launch, (dy, sums := device.scratch(each.cells("size"), real, dy)))
            dy = sums
        device.run(last, (dy, dx))

    return run


def _folding(lowered: Lowered[Fold], dtype: str, source: str, target: str) -> Launch:
    planes, folds, channels = lowered
    # The crop may read any cell for a position at an edge, because a sum then overwrites it.
    # "replicate" is the cheapest mode that stays inside the array.
    crop = tuple(PadAxis(fold.count, fold.size, -fold.shift, "replicate") for fold in folds)
    copy = Copy.of(Lowered(planes, crop, channels), target)
    structs, inner = [], copy.sizes["position"]
    for fold in reversed(folds):
        structs.append({
            "shift": fold.shift % fold.period if fold.period else fold.shift,
            "period": fold.period, "left": fold.left, "left_end": fold.left_end,
            "right": fold.right, "right_start": fold.right_start,
            "plain_start": fold.plain.start, "plain_length": len(fold.plain),
            "edges": max(fold.size - len(fold.plain), 1), "inner": inner,
        })  # fmt: skip
        inner *= fold.size
    constants = {"PERIODIC": bool(folds[0].period), "MIRRORS": folds[0].mirrors}
    constants |= {"READS_CELLS": source == dtype, "WRITES_CELLS": target == dtype}
    return copy.launch("pad_grad", cell_constants(dtype) | constants, folds=structs)


for _name, _device in (("cuda", CUDA), ("opencl", OPENCL)):
    register_kernel("pad", _name, ALL_DTYPES)(functools.partial(pad, _device))
    register_kernel("pad_grad", _name, FLOATS)(functools.partial(pad_grad, _device))
