"""The launches of passes.cl. A call needs several only for an extreme ratio, or over three axes."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

from phi.kernels.gpu.runtime.device import GpuDevice, Tables
from phi.kernels.gpu.runtime.launch import WARP, Launch, cell_constants, index_dtype
from phi.kernels.rescale import SECTION, Appetite, Box, Passes, cells_held, choose_tile
from phi.kernels.strided import dense_strides
from phi.plans.dtypes import FLOATS, numpy_dtype
from phi.plans.rescale import Lowered, RescalePlan
from phi.registry.records import Run

KINDS = ("filter", "avg", "max", "min")
SHARED_BYTES = 24 << 10
BLOCK_SIZE, SHARING, TAPS_AT_ONCE = 256, 4, 2
ROW_COST, ROWS = 16, 8
MOST_PASSES = 3
STEEP = 32  # an axis that shrinks by this factor gets its own launch, as little data is left
ENOUGH_TILES, ENOUGH_THREADS = 1024, 1 << 17


def by_tiles(device: GpuDevice, plan: RescalePlan) -> Run:
    parts = 3 if plan.method == "avg" else 2 if plan.in_halves else 1
    room = SHARED_BYTES // (parts * numpy_dtype(plan.real_dtype).itemsize)
    stages = list(_stages(plan.lower(), plan.method, Appetite(room, slice(1, -1), ROW_COST, ROWS)))
    prepared = [
        _prepare(device, plan, stage, parts, room, stage is stages[0], stage is stages[-1])
        for stage in stages
    ]
    between = [parts * math.prod(axis.count for axis in stage.axes) for stage in stages[:-1]]

    def run(x: Any, y: Any) -> None:
        for (launch, tables), size in itertools.zip_longest(prepared, between):
            target = y if size is None else device.scratch(size, plan.real_dtype, x)
            device.run(launch, (x, target, *tables.beside(x)))
            x = target

    return run


def _stages(lowered: Lowered, method: str, appetite: Appetite) -> Iterator[Passes]:
    """Split the passes into launches, each with as many as leave shared memory for a tile."""
    done = 0
    while done < len(lowered.order):
        is_steep = lowered.axes[lowered.order[done]].step >= STEEP
        for count in range(1 if is_steep else min(MOST_PASSES, len(lowered.order) - done), 0, -1):
            stage = Passes.of(lowered.part(done, done + count), method)
            if 4 * cells_held(stage.boxes(stage.smallest_tile()), appetite) <= appetite.most_cells:
                break
        yield stage
        done += count


def _prepare(
    device: GpuDevice, plan: RescalePlan, stage: Passes, parts: int, room: int,
    is_first: bool, is_last: bool,
) -> tuple[Launch, Tables]:  # fmt: skip
    sizes, counts = [axis.size for axis in stage.axes], [axis.count for axis in stage.axes]
    # With few but long sums, memory latency is the limit. So each sum gets a thread of its own,
    # which keeps many loads in flight.
    is_sparse = stage.axes[stage.order[0]].step >= STEEP and math.prod(counts) < ENOUGH_THREADS
    sharing, taps_at_once = (1, SECTION) if is_sparse else (SHARING, TAPS_AT_ONCE)
    most_made = min(max(math.prod(counts) // ENOUGH_TILES, BLOCK_SIZE), 2 * room)
    tile = choose_tile(stage, Appetite(room, slice(1, -1), ROW_COST, ROWS, most_made))
    boxes = stage.boxes(tile)
    layouts = [sizes, *boxes[1:-1], counts]
    places = [0, *itertools.accumulate(map(math.prod, boxes[1:-1]), initial=0)]
    places[-1] = 0  # the result's
    spans, weights, starts = stage.joined_tables("F")
    index = index_dtype(2 * math.prod(sizes), 2 * math.prod(counts), spans.size, weights.size)
    axes = [
        {"tiles": tiles, "size": axis.size, "count": axis.count, "tile": tile[n]}
        | {"factor": stage.factor(n), "spans": starts[n][0], "weights": starts[n][1]}
        for n, (axis, tiles) in enumerate(zip(stage.axes, stage.tiles(tile), strict=True))
    ]
    passes = [
        _pass(along, sharing, boxes[p + 1], *layouts[p : p + 2])
        | {"from_place": places[p], "to_place": places[p + 1]}
        for p, along in enumerate(stage.order)
    ]
    constants = cell_constants(plan.cell_dtype, None if plan.is_filter else plan.real_dtype)
    if plan.is_filter and plan.dtype not in FLOATS:
        constants["WIDE_INTEGER"] = "float" if plan.real_dtype == "float32" else "double"
    constants |= {
        "KIND": KINDS.index("filter" if plan.is_filter else plan.method), "PARTS": parts,
        "SKIPS_NAN": plan.skipna, "IS_MASK": plan.is_mask, "IN_HALVES": plan.in_halves,
        "RANK": len(axes), "PASSES": len(passes), "HELD": room if len(passes) > 1 else 1,
        **dict(zip(("FIRST", "SECOND", "THIRD"), [*stage.order, -1, -1], strict=False)),
        "IS_LONG": stage.is_long(plan), "SECTION": SECTION,
        "READS_CELLS": is_first, "WRITES_CELLS": is_last,
        "SHARING": sharing, "TAPS_AT_ONCE": taps_at_once,
    }  # fmt: skip
    launch = Launch.of(
        "rescale/passes", constants, threads=math.prod(stage.tiles(tile)) * BLOCK_SIZE,
        block_size=BLOCK_SIZE, index=index, sizes={"axes": axes, "passes": passes},
        least_block=1, keeps_blocks=True,
    )  # fmt: skip
    return launch, Tables(device, spans.astype(index), weights.astype(plan.real_dtype))


def _pass(along: int, sharing: int, box: Box, source: Box, target: Box) -> dict[str, Any]:
    """The pass that makes `box`, between dense arrays of these shapes."""
    from_strides, to_strides = (dense_strides(s, 1, range(len(s))) for s in (source, target))

    def waste(number: int) -> float:
        """The cost of sharing along this axis: idle threads, and runs too short for a warp."""
        jump = -(-box[number] // sharing)
        return jump * sharing / box[number] * (1 + ROW_COST / (jump * math.prod(box[number + 1 :])))

    shared = min((n for n in range(len(box)) if n != along), key=waste, default=None)
    shape = [-(-size // sharing) if n == shared else size for n, size in enumerate(box)]
    others = math.prod(shape) // box[along]

    def turns(side_by_side: int) -> int:
        """The steps that a thread takes. Finding its cells counts as one."""
        return -(-others * side_by_side // BLOCK_SIZE) * (1 - box[along] // -side_by_side)

    fewest = min(-(-WARP // math.prod(shape[along + 1 :])), box[along])
    shape[along] = min(range(fewest, min(box[along], BLOCK_SIZE) + 1), key=turns)
    jump, from_jump, to_jump = (
        (0, 0, 0)
        if shared is None
        else (shape[shared] * s for s in (1, from_strides[shared], to_strides[shared]))
    )
    return {
        "shape": shape, "from_strides": from_strides, "to_strides": to_strides,
        "is_shared": [int(n == shared) for n in range(len(box))], "items": math.prod(shape),
        "jump": jump, "from_jump": from_jump, "to_jump": to_jump,
    }  # fmt: skip
