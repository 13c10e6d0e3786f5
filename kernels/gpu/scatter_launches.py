"""The launches of a scatter or gather, for one plan and one layout of its table of rows."""

import enum
import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

from phi.kernels.gpu.launch import (
    WIDEST_ACCESS,
    Divisor,
    Launch,
    c_type,
    cell_constants,
    index_dtype,
)
from phi.kernels.gpu.sort import Sorter
from phi.kernels.strided import merged_axes
from phi.plans.dtypes import FLOATS, bits_dtype, numpy_dtype, sum_dtype
from phi.plans.scatter import Reduction, ScatterPlan

BLOCK = 128
PACKS_PER_BLOCK = 4096  # of the rows that a block copies
GROUP = 32  # the fragments that make one of the next level
LONG_PIECE, SHORT_PIECE = 32, 8  # the entries that one thread reduces
NARROW_BYTES = 32  # in rows up to this, short pieces keep neighbouring threads' loads together


class Stage(enum.IntEnum):
    """As in reduce_runs.cl."""

    FRAGMENTS = 0
    JOIN = 1
    FINISH = 2
    SHARE = 3


class Board(NamedTuple):
    """As in winners.h."""

    words: int
    hash_bits: int

    @classmethod
    def of(cls, targets: int, entries: int) -> "Board":
        bits = (entries + entries // 2).bit_length()
        return cls(targets, 0) if targets <= 2 << bits else cls(2 << bits, bits)


class Runs(NamedTuple):
    """The launches of reduce_runs.cl, and the size and dtype of their fragments."""

    launches: list[Launch]
    scratch: tuple[int, str]


class Launcher:
    """`strides`, in cells, are those of the table: `x`, or whatever is laid out as it is.

    If it `carries` the updates, they are sorted with their targets, which spares a gather.
    """

    def __init__(self, plan: ScatterPlan, strides: Sequence[int], carries: bool) -> None:
        self.carries = carries
        self.plan, self.padded = plan, -(-plan.count // LONG_PIECE) * LONG_PIECE
        self.board = Board.of(plan.rows, plan.count)
        reach = sum(size * abs(stride) for size, stride in zip(plan.shape, strides, strict=True))
        sizes = plan.rows, plan.index.size, self.padded * max(plan.width, 1), self.board.words
        self.index = index_dtype(reach, *sizes, *plan.indexed_sizes)

        axes = [(max(size, 1), stride) for size, stride in zip(plan.shape, strides, strict=True)]
        lead = merged_axes(axes[: plan.lead][::-1]) or [(1, 0)]
        (run, step), *outer = merged_axes(axes[plan.lead :][::-1]) or [(1, 1)]
        widest = WIDEST_ACCESS // numpy_dtype(plan.dtype).itemsize if step == 1 else 1
        self.lanes = math.gcd(run, widest, *(stride for _, stride in lead + outer))
        self.packs = max(plan.width // self.lanes, 1)
        trail = [(run // self.lanes, step * self.lanes), *outer]
        self.table: list[int | Divisor] = [plan.rows, Divisor(self.packs)]
        for size, stride in lead + trail:
            self.table += Divisor(size), stride
        self.table_constants = {"LEAD": len(lead), "TRAIL": len(trail), "LANES": self.lanes}

    @functools.cached_property
    def locate(self) -> Launch:
        plan = self.plan
        sizes: list[int | Divisor] = [plan.count, self.padded, plan.rows, plan.check_indices]
        return Launch.of(
            "locate",
            [],
            {"ENTRY": c_type(plan.index.dtype), "DEPTH": len(plan.indexed_sizes)},
            threads=self.padded,
            at_once=4,
            block_size=256,
            index=self.index,
            sizes=[*sizes, Divisor(plan.per_batch), *plan.indexed_sizes, 0],
        )

    @functools.cached_property
    def drop_losers(self) -> list[Launch]:
        return [
            Launch.of(
                "drop_losers",
                ["winners.h"],
                {},
                threads=self.plan.count,
                block_size=256,
                index=self.index,
                sizes=[drops, self.plan.count, self.plan.rows, *self.board],
            )
            for drops in (False, True)
        ]

    def move(self, reads: bool, clears: bool = False) -> Launch:
        constants = cell_constants(bits_dtype(self.plan.dtype)) | self.table_constants
        return Launch.of(
            "move_rows",
            ["cells.h", "rows.h"],
            constants | {"READS": reads, "CLEARS": clears},
            threads=self.plan.count * self.packs,
            at_once=2,
            block_size=BLOCK,
            index=self.index,
            sizes=[self.plan.count * self.packs, *self.table],
        )

    @functools.cached_property
    def sorter(self) -> Sorter:
        plan = self.plan
        cargo, loaded = (bits_dtype(plan.dtype), plan.count) if self.carries else (self.index, 0)
        return Sorter(self.padded, plan.rows.bit_length(), self.index, cargo, loaded)

    def copy_unnamed(self, from_zero: bool) -> Launch:
        rows_each = max(min(BLOCK, PACKS_PER_BLOCK // self.packs), 1)
        constants = cell_constants(bits_dtype(self.plan.dtype)) | self.table_constants
        return Launch.of(
            "copy_unnamed",
            ["cells.h", "rows.h"],
            constants | {"AT_ONCE": 4},
            threads=-(-self.plan.rows // rows_each) * BLOCK,
            block_size=BLOCK,
            index=self.index,
            sizes=[self.padded, rows_each, from_zero, *self.table],
        )

    def runs(self, reduction: Reduction, from_zero: bool, in_place: bool) -> Runs:
        parts, real = _total_of(reduction)
        constants = cell_constants(reduction.dtype, real) | self.table_constants
        constants |= {"REDUCE": f"REDUCE_{reduction.name}", "GRADIENT": reduction.gradient}
        narrow = self.plan.width * numpy_dtype(reduction.dtype).itemsize <= NARROW_BYTES
        piece = SHORT_PIECE if narrow else LONG_PIECE
        constants |= {"PARTS": parts, "PIECE": piece, "GROUP": GROUP, "CARRIED": self.carries}
        # Loads in flight: as many as registers allow.
        constants["AT_ONCE"] = 8 if self.lanes == 1 and parts == 1 else 4
        pieces = self.padded // piece

        def launch(stage: Stage, groups: int, *level: int) -> Launch:
            threads = groups * self.packs
            sizes = [stage, threads, self.plan.count, pieces, from_zero, in_place]
            return Launch.of(
                "reduce_runs",
                ["cells.h", "rows.h", "totals.h"],
                constants,
                threads=threads,
                block_size=BLOCK,
                index=self.index,
                sizes=[*sizes, *(level or (0, 0, 0)), *self.table],
            )

        launches = [launch(Stage.FRAGMENTS, pieces)] if pieces > 1 else []
        start, count, span = 0, pieces, piece
        while count > GROUP:
            groups = -(-count // GROUP)
            launches.append(launch(Stage.JOIN, groups, start, count, span))
            start, count, span = start + count, groups, span * GROUP
        launches.append(launch(Stage.FINISH, pieces))
        if reduction.gradient:
            launches.append(launch(Stage.SHARE, pieces))
        return Runs(launches, ((start + count) * self.plan.width * parts, real))


def _total_of(reduction: Reduction) -> tuple[int, str]:
    """How many numbers a total of totals.h holds, and their dtype."""
    name, dtype, gradient = reduction
    if dtype in FLOATS:
        paired = name in ("mean", "mul")
        parts = 4 if gradient and name == "mul" else 2 if gradient or paired else 1
        return parts, sum_dtype(dtype)
    return (3, "int64") if name == "mean" else (1, sum_dtype(dtype))
