"""The launches of a scatter or gather, for one plan and one layout of its table of rows."""

import enum
import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

from phi.kernels.gpu.primitives.sort import Sorter
from phi.kernels.gpu.primitives.winners import Board
from phi.kernels.gpu.runtime.launch import (
    WIDEST_ACCESS,
    Launch,
    c_type,
    cell_constants,
    index_dtype,
)
from phi.kernels.strided import merged_axes
from phi.plans.dtypes import FLOATS, bits_dtype, numpy_dtype, sum_dtype
from phi.plans.scatter import Reduction, ScatterPlan

BLOCK = 128
PACKS_PER_BLOCK = 4096  # of the rows that a block copies
GROUP = 32  # the fragments that make one of the next level
LONG_SECTION, SHORT_SECTION = 32, 8  # the entries that one thread reduces
NARROW_BYTES = 32  # in rows up to this, short sections keep neighbouring threads' loads together


class Stage(enum.IntEnum):
    """As in reduce_segments.cl."""

    FRAGMENTS = 0
    JOIN = 1
    FINISH = 2
    SHARE = 3


class Segments(NamedTuple):
    """The launches of reduce_segments.cl, and the size and dtype of their fragments."""

    launches: list[Launch]
    scratch: tuple[int, str]


class Launcher:
    """`strides`, in cells, are those of the table: `x`, or whatever is laid out as it is.

    If it `carries` the updates, they are sorted with their targets, which spares a gather.
    """

    def __init__(self, plan: ScatterPlan, strides: Sequence[int], carries: bool) -> None:
        self.carries = carries
        self.plan, self.padded = plan, -(-plan.count // LONG_SECTION) * LONG_SECTION
        self.board = Board.of(plan.rows, plan.count)
        reach = sum(size * abs(stride) for size, stride in zip(plan.shape, strides, strict=True))
        sizes = plan.rows, plan.index.size, self.padded * max(plan.width, 1), self.board.words
        self.index = index_dtype(reach, *sizes, *plan.indexed_sizes)

        axes = [(max(size, 1), stride) for size, stride in zip(plan.shape, strides, strict=True)]
        lead = merged_axes(axes[: plan.lead][::-1]) or [(1, 0)]
        (length, step), *outer = merged_axes(axes[plan.lead :][::-1]) or [(1, 1)]
        widest = WIDEST_ACCESS // numpy_dtype(plan.dtype).itemsize if step == 1 else 1
        self.pack_size = math.gcd(length, widest, *(stride for _, stride in lead + outer))
        self.packs = max(plan.width // self.pack_size, 1)
        trail = [(length // self.pack_size, step * self.pack_size), *outer]
        self.table = {
            "rows": plan.rows,
            "packs": self.packs,
            "lead": [{"size": size, "stride": stride} for size, stride in lead],
            "trail": [{"size": size, "stride": stride} for size, stride in trail],
        }
        self.table_constants = {"LEAD": len(lead), "TRAIL": len(trail), "PACK_SIZE": self.pack_size}

    @functools.cached_property
    def locate(self) -> Launch:
        plan = self.plan
        sizes = {
            "entries": plan.count, "padded": self.padded, "rows": plan.rows,
            "checks": plan.check_indices, "per_batch": plan.per_batch,
            "axes": [*plan.indexed_sizes, 0],
        }  # fmt: skip
        return Launch.of(
            "scatter/locate",
            {"ENTRY": c_type(plan.index.dtype), "DEPTH": len(plan.indexed_sizes)},
            threads=self.padded,
            at_once=4,
            block_size=256,
            index=self.index,
            sizes=sizes,
        )

    @functools.cached_property
    def drop_losers(self) -> list[Launch]:
        sizes = {"entries": self.plan.count, "rows": self.plan.rows, "board": self.board}
        return [
            Launch.of(
                "scatter/drop_losers",
                {},
                threads=self.plan.count,
                block_size=256,
                index=self.index,
                sizes=sizes | {"drops": drops},
            )
            for drops in (False, True)
        ]

    def move(self, reads: bool, clears: bool = False) -> Launch:
        constants = cell_constants(bits_dtype(self.plan.dtype)) | self.table_constants
        return Launch.of(
            "scatter/move_rows",
            constants | {"READS": reads, "CLEARS": clears},
            threads=self.plan.count * self.packs,
            at_once=2,
            block_size=BLOCK,
            index=self.index,
            sizes={"threads": self.plan.count * self.packs, "table": self.table},
        )

    @functools.cached_property
    def sorter(self) -> Sorter:
        plan = self.plan
        cargo, loaded = (bits_dtype(plan.dtype), plan.count) if self.carries else (self.index, 0)
        return Sorter(self.padded, plan.rows.bit_length(), self.index, cargo, loaded)

    def copy_unnamed(self, from_zero: bool) -> Launch:
        rows_each = max(min(BLOCK, PACKS_PER_BLOCK // self.packs), 1)
        sizes = {"keys": self.padded, "rows_each": rows_each, "from_zero": from_zero}
        constants = cell_constants(bits_dtype(self.plan.dtype)) | self.table_constants
        return Launch.of(
            "scatter/copy_unnamed",
            constants | {"AT_ONCE": 4},
            threads=-(-self.plan.rows // rows_each) * BLOCK,
            block_size=BLOCK,
            index=self.index,
            sizes=sizes | {"table": self.table},
        )

    def segments(self, reduction: Reduction, from_zero: bool, in_place: bool) -> Segments:
        parts, real = _total_of(reduction)
        constants = cell_constants(reduction.dtype, real) | self.table_constants
        constants |= {"REDUCE": f"REDUCE_{reduction.name}", "GRADIENT": reduction.gradient}
        narrow = self.plan.width * numpy_dtype(reduction.dtype).itemsize <= NARROW_BYTES
        section = SHORT_SECTION if narrow else LONG_SECTION
        constants |= {"PARTS": parts, "SECTION": section, "GROUP": GROUP, "CARRIED": self.carries}
        # Loads in flight: as many as registers allow.
        constants["AT_ONCE"] = 8 if self.pack_size == 1 and parts == 1 else 4
        sections = self.padded // section

        def launch(
            stage: Stage, groups: int, start: int = 0, count: int = 0, span: int = 0
        ) -> Launch:
            threads = groups * self.packs
            sizes = {
                "stage": stage, "threads": threads, "entries": self.plan.count,
                "sections": sections, "from_zero": from_zero, "in_place": in_place,
                "wants_dx": self.plan.wants_dx, "wants_dupdates": self.plan.wants_dupdates,
                "level_start": start, "level_count": count, "level_span": span, "table": self.table,
            }  # fmt: skip
            return Launch.of(
                "scatter/reduce_segments",
                constants,
                threads=threads,
                block_size=BLOCK,
                index=self.index,
                sizes=sizes,
            )

        launches = [launch(Stage.FRAGMENTS, sections)] if sections > 1 else []
        start, count, span = 0, sections, section
        while count > GROUP:
            groups = -(-count // GROUP)
            launches.append(launch(Stage.JOIN, groups, start, count, span))
            start, count, span = start + count, groups, span * GROUP
        launches.append(launch(Stage.FINISH, sections))
        if reduction.gradient and self.plan.wants_dupdates:
            launches.append(launch(Stage.SHARE, sections))
        return Segments(launches, ((start + count) * self.plan.width * parts, real))


def _total_of(reduction: Reduction) -> tuple[int, str]:
    """How many numbers a total of totals.h holds, and their dtype."""
    name, dtype, gradient = reduction
    if dtype in FLOATS:
        paired = name in ("mean", "mul")
        parts = 4 if gradient and name == "mul" else 2 if gradient or paired else 1
        return parts, sum_dtype(dtype)
    return (3, "int64") if name == "mean" else (1, sum_dtype(dtype))
