"""The host's half of links.h, and the two kernels that need no more: locate.cl and gather.cl."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from phi.kernels.gpu.runtime.launch import (
    WIDEST_ACCESS,
    Launch,
    c_type,
    cell_constants,
    index_dtype,
)
from phi.kernels.gpu.runtime.sources import Constant
from phi.kernels.strided import dense_strides, merged_axes
from phi.plans.dtypes import bits_dtype, numpy_dtype
from phi.plans.scatter import ScatterPlan

Strides = Sequence[int]  # in cells

GATHER_BLOCK, PACKS_AT_ONCE, CELLS_AT_ONCE = 256, 4, 8


class Walked(NamedTuple):
    size: int
    index: int  # type: ignore[assignment]  # the source's name, which a tuple also has
    named: int
    table: int


class Links(NamedTuple):
    """The constants and the struct of links.h, for positions of `pack_size` cells."""

    constants: dict[str, Constant]
    fields: dict[str, Any]
    pack_size: int


def numbering(shape: Sequence[int], axes: Sequence[int]) -> Strides:
    """The strides that number the positions on these axes in row-major order, and ignore others."""
    return dense_strides(shape, 1, axes)


def reach_of(shape: Sequence[int], strides: Strides) -> int:
    return sum(size * abs(stride) for size, stride in zip(shape, strides, strict=True))


def links_of(
    plan: ScatterPlan, table: Strides, named: Strides, by_entry: bool = False, widest: int = 1
) -> Links:
    """Positions are the updates' cells in row-major order, or `by_entry` the index's entries."""
    depth, own = len(plan.indexed_sizes), plan.index_shape
    steps = dense_strides(own, depth, range(len(own)))
    index = [step * (size > 1) for size, step in zip(own, steps, strict=True)]
    along = [*table[: plan.batch_dims], *[0] * len(plan.entry_shape), *table[plan.lead :]]
    axes = list(zip(own if by_entry else plan.named_shape, index, named, along, strict=True))
    first, *others = (Walked(*axis) for axis in merged_axes(axes[::-1]) or [(1, 0, 0, 0)])
    picked = table[plan.batch_dims : plan.lead]
    strides = (stride for axis in others for stride in axis[2:])
    size = math.gcd(widest, first.size, *picked, *strides) if first[1:] == (0, 1, 1) else 1
    first = Walked(first.size // size, first.index, first.named * size, first.table * size)
    indexed = [
        {"size": length, "stride": stride, "from_end": length * plan.from_end}
        for length, stride in zip((*plan.indexed_sizes, 0), (*picked, 0), strict=True)
    ]
    constants: dict[str, Constant] = {"ENTRY": c_type(plan.index.dtype), "DEPTH": depth}
    constants |= {"RANK": 1 + len(others), "HALTS": plan.halts}
    fields = {"checks": plan.check_indices, "walked": [first, *others], "indexed": indexed}
    return Links(constants, fields, size)


def updates_alone(plan: ScatterPlan, named: Strides) -> Links:
    """For a kernel that follows no index, so that more of the axes merge."""
    links = links_of(plan, [0] * len(plan.shape), named)
    axes = merged_axes(list(zip(plan.named_shape, named, strict=True))[::-1]) or [(1, 0)]
    walked = [Walked(size, 0, stride, 0) for size, stride in axes]
    return Links(links.constants | {"RANK": len(walked)}, links.fields | {"walked": walked}, 1)


def locate(plan: ScatterPlan, room: int = 0, index: str = "") -> Launch:
    """With no `room` for targets, it only checks."""
    rows = numbering(plan.shape, plan.table_axes.batches + plan.table_axes.rows)
    links = links_of(plan, rows, [0] * len(plan.named_shape), by_entry=True)
    return Launch.of(
        "scatter/locate",
        links.constants,
        threads=max(room, plan.count),
        at_once=4,
        block_size=256,
        index=index or index_dtype(plan.index.size, *plan.indexed_sizes),
        sizes={"entries": plan.count, "room": room, "rows": plan.rows, "links": links.fields},
    )


def gather(plan: ScatterPlan, table: Strides) -> Launch:
    shape, widest = plan.named_shape, WIDEST_ACCESS // numpy_dtype(plan.dtype).itemsize
    links = links_of(plan, table, numbering(shape, range(len(shape))), widest=widest)
    packs, constants = math.prod(shape) // links.pack_size, cell_constants(bits_dtype(plan.dtype))
    sizes = math.prod(shape), plan.index.size, reach_of(plan.shape, table), *plan.indexed_sizes
    return Launch.of(
        "scatter/gather",
        constants | links.constants | {"PACK_SIZE": links.pack_size},
        threads=packs,
        at_once=PACKS_AT_ONCE if links.pack_size > 1 else CELLS_AT_ONCE,
        block_size=GATHER_BLOCK,
        index=index_dtype(*sizes),
        sizes={"packs": packs, "links": links.fields},
    )
