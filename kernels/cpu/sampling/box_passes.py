"""Sets up the kernels of boxes.py for a plan, and shares their work among threads."""

import math
from typing import Any

import numpy as np

from phi.kernels.cpu.primitives.passes import Pass
from phi.kernels.cpu.runtime.jit import specialise
from phi.kernels.cpu.runtime.threads import share_out
from phi.kernels.cpu.sampling import boxes
from phi.kernels.cpu.sampling.lanes import Lanes, arrays_type, flat, last_types, parts_for
from phi.kernels.cpu.simd.memory import Flat
from phi.plans.dtypes import numpy_dtype
from phi.plans.sampling import BoxesPlan

USUAL_RATIO = 3  # where the boxes decide it


def over_boxes(plan: BoxesPlan, spreads: bool) -> Pass:
    """It takes x or dx, the boxes, and y or dy."""
    cells, real = math.prod(plan.size), plan.real
    taps = plan.boxes * math.prod(plan.bins) * 4 * (plan.sampling_ratio or USUAL_RATIO) ** 2
    spaced = not plan.channels_last and plan.channels > 1
    lanes = Lanes.of(plan, spaced, cells, 0 if spreads else -(-taps // plan.batch))
    given = [plan.dtype, plan.dtype, real, "int64", "int64"]
    arrays = arrays_type(boxes.Arrays, [*given, plan.dtype, "float64", "int64", "int64", real])
    constants = lanes.constants(real) | {"real": numpy_dtype(real).type}
    entry = boxes.spread if spreads else boxes.read
    kernel = specialise(entry, (arrays, *last_types(boxes.Job)), **constants)
    layouts = tuple(plan.strides(plan.size)), tuple(plan.strides(plan.bins))
    units = plan.batch * -(-plan.channels // lanes.bundle)
    cost = plan.channels * (2 * taps + 8 * plan.batch * cells * spreads)
    most_taps = (2 * plan.sampling_ratio + 4) * sum(plan.bins) + 2 * sum(plan.size) + 8

    def room() -> tuple[Flat, ...]:
        packed = lanes.room_to_pack(cells, numpy_dtype(plan.dtype))
        ends, listed = np.empty(sum(plan.bins) + 1, np.int64), np.empty(most_taps, np.int64)
        return (
            packed,
            np.empty(cells * lanes.width * spreads),
            ends,
            listed,
            np.empty(most_taps, real),
        )

    def run(x: Any, given: Any, y: Any) -> None:
        samples = plan.check(given := np.asarray(given))
        order = samples.argsort(kind="stable")
        firsts = samples[order].searchsorted(np.arange(plan.batch + 1))
        if not spreads:  # the strays come last
            np.asarray(y)[order[firsts[-1] :]] = 0
        with np.errstate(over="ignore", invalid="ignore"):
            corners = given[:, 1:].astype(real) * plan.spatial_scale - plan.aligned / 2
        shared = flat(x, plan.dtype), flat(y, plan.dtype), corners.ravel(), order, firsts
        parts = 1 if spreads else parts_for(units, cost)
        job = plan.channels, lanes.bundle, parts, *plan.size, *plan.bins
        sizes = (*job, plan.sampling_ratio, int(plan.aligned)), *layouts
        share_out(kernel, lambda: ((*shared, *room()), *sizes), units * parts, cost)

    return run
