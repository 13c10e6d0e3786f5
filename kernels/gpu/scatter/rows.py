"""The launches that take whole rows: to reduce them in sorted order, or to move the winners."""

import enum
import functools
import itertools
import math
from typing import Any, NamedTuple

from phi.kernels.gpu.primitives.sort import Sorter
from phi.kernels.gpu.primitives.winners import Board
from phi.kernels.gpu.runtime.launch import WIDEST_ACCESS, Launch, cell_constants, index_dtype
from phi.kernels.gpu.runtime.sources import Constant
from phi.kernels.gpu.scatter import links
from phi.kernels.gpu.scatter.links import Strides, numbering, reach_of
from phi.kernels.strided import merged_axes
from phi.plans.dtypes import FLOATS, bits_dtype, numpy_dtype, sum_dtype
from phi.plans.scatter import Axes, Reduction, ScatterPlan

BLOCK = 128
PACKS_PER_BLOCK = 4096  # of the rows that a block copies
GROUP = 32  # the fragments that make one of the next level
LONG_SECTION, SHORT_SECTION = 32, 8  # the entries that one thread reduces, at the least
NARROW_BYTES = 32  # in rows up to this, short sections keep neighbouring threads' loads together
# Sections grow until the fragments have at most FRAGMENT_CELLS cells in all, or
# FRAGMENT_CELLS_EACH for each entry.
FRAGMENT_CELLS, FRAGMENT_CELLS_EACH = 1 << 22, 4

Steps = list[tuple[int, ...]]  # sizes and strides, fastest first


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


class Rows:
    """For a `table`, which is `x` or whatever is laid out as it is, and updates of these strides.

    If it `carries` the updates, they are sorted with their targets, which spares a gather.
    """

    def __init__(self, plan: ScatterPlan, table: Strides, named: Strides | None = None) -> None:
        shape, itemsize = plan.named_shape, numpy_dtype(plan.dtype).itemsize
        dense = numbering(shape, range(len(shape)))
        named = dense if named is None else named
        self.plan, self.section = plan, _section_of(plan.in_usual_batch())
        self.padded = -(-plan.count // self.section) * self.section
        self.board = Board.of(plan.rows, plan.count)
        sectioned = (plan.count + plan.samples * self.section) * plan.width
        reaches = reach_of(plan.shape, table), reach_of(shape, named), sectioned
        self.index = index_dtype(*reaches, plan.rows, plan.index.size, self.board.words)

        arrays = {"table": _steps(plan.shape, table, plan.table_axes)}
        arrays["named"] = _steps(shape, named, plan.named_axes)
        arrays["shares"] = _steps(shape, dense, plan.named_axes)
        self.may_carry = plan.width == 1 and arrays["named"] == arrays["shares"]
        self.pack_size = math.gcd(WIDEST_ACCESS // itemsize, plan.table.columns)
        for lead, ((length, step), *outer) in arrays.values():
            strides = (stride for _, stride in lead + outer)
            self.pack_size = math.gcd(self.pack_size if step == 1 else 1, length, *strides)
        self.packs = plan.width // self.pack_size
        ranks = [max(len(steps[part]) for steps in arrays.values()) for part in range(2)]
        self.tables = {name: self._table(*steps, *ranks) for name, steps in arrays.items()}
        self.constants: dict[str, Constant] = {"LEAD": ranks[0], "TRAIL": ranks[1]}
        self.constants["PACK_SIZE"] = self.pack_size
        self.locate = links.locate(plan, self.padded, self.index)

    def _table(self, lead: Steps, trail: Steps, leading: int, trailing: int) -> dict[str, Any]:
        """The struct of rows.h. All have as many axes, so some begin with axes of one cell."""
        (length, step), *outer = trail
        trail = [(length // self.pack_size, step * self.pack_size), *outer]
        fields: dict[str, Any] = {"rows": self.plan.rows, "packs": self.packs}
        for name, steps, rank in (("lead", lead, leading), ("trail", trail, trailing)):
            padded = [(1, 0)] * (rank - len(steps)) + steps
            fields[name] = [{"size": size, "stride": stride} for size, stride in padded]
        return fields

    def _order(self, items: int) -> dict[str, int]:
        return {"columns": self.plan.table.columns // self.pack_size, "items": items}

    @functools.cached_property
    def drop_losers(self) -> list[Launch]:
        sizes = {"entries": self.plan.count, "rows": self.plan.rows, "board": self.board}
        return [
            Launch.of(
                "scatter/drop_losers",
                {},
                threads=self.plan.count,
                block_size=256,
                least_block=2,
                index=self.index,
                sizes=sizes | {"drops": drops},
            )
            for drops in (False, True)
        ]

    def move(self, reads: bool, clears: bool = False) -> Launch:
        constants = cell_constants(bits_dtype(self.plan.dtype)) | self.constants
        threads, tables = (
            self.plan.count * self.packs,
            {n: self.tables[n] for n in ("table", "named")},
        )
        return Launch.of(
            "scatter/move_rows",
            constants | {"READS": reads, "CLEARS": clears},
            threads=threads,
            at_once=2,
            block_size=BLOCK,
            index=self.index,
            sizes={"threads": threads, "order": self._order(self.plan.count), **tables},
        )

    def sorter(self, carries: bool) -> Sorter:
        plan = self.plan
        cargo, loaded = (bits_dtype(plan.dtype), plan.count) if carries else (self.index, 0)
        return Sorter(self.padded, plan.rows.bit_length(), self.index, cargo, loaded)

    def copy_unnamed(self, from_zero: bool) -> Launch:
        return Launch.shrinkable(functools.partial(self._copy_unnamed, from_zero), BLOCK)

    def _copy_unnamed(self, from_zero: bool, block: int) -> Launch:
        rows_each = max(min(block, PACKS_PER_BLOCK // self.packs), 1)
        sizes = {"keys": self.padded, "rows_each": rows_each, "from_zero": from_zero}
        constants = cell_constants(bits_dtype(self.plan.dtype)) | self.constants
        return Launch.of(
            "scatter/copy_unnamed",
            constants | {"AT_ONCE": 4},
            threads=-(-self.plan.rows // rows_each) * block,
            block_size=block,
            index=self.index,
            sizes=sizes | {"table": self.tables["table"]},
        )

    def segments(
        self, reduction: Reduction, carries: bool, from_zero: bool = False, in_place: bool = False
    ) -> Segments:
        parts, real = total_of(reduction)
        constants = total_constants(self.plan, reduction) | self.constants
        constants |= {"SECTION": self.section, "GROUP": GROUP, "CARRIED": carries}
        # Loads in flight: as many as registers allow.
        constants["AT_ONCE"] = 8 if self.pack_size == 1 and parts == 1 else 4
        samples = self.plan.samples
        constants["SAMPLED"] = samples > 1
        levels = [-(-self.plan.count // (samples * self.section))]  # a sample's fragments in each
        while levels[-1] > GROUP:
            levels.append(-(-levels[-1] // GROUP))
        sections = levels[0]

        def launch(
            stage: Stage, groups: int, start: int = 0, count: int = 0, span: int = 0
        ) -> Launch:
            threads = samples * groups * self.packs
            sizes = {
                "stage": stage, "threads": threads, "entries": self.plan.count,
                "sections": sections, "from_zero": from_zero, "in_place": in_place,
                "wants_dx": self.plan.wants_dx, "wants_dupdates": self.plan.wants_dupdates,
                "level_start": start, "level_count": count, "level_span": span,
                "sample_entries": self.plan.count // samples, "sample_items": groups,
                "sample_rows": self.plan.rows // samples, "sample_fragments": sum(levels),
                "order": self._order(samples * groups), **self.tables,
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
        for level, (count, groups) in enumerate(itertools.pairwise(levels)):
            start, span = sum(levels[:level]), self.section * GROUP**level
            launches.append(launch(Stage.JOIN, groups, start, count, span))
        launches.append(launch(Stage.FINISH, sections))
        if reduction.gradient and self.plan.wants_dupdates:
            launches.append(launch(Stage.SHARE, sections))
        return Segments(launches, (samples * sum(levels) * self.plan.width * parts, real))


def total_of(reduction: Reduction) -> tuple[int, str]:
    """How many numbers a total of totals.h holds, and their dtype."""
    name, dtype, gradient = reduction
    if dtype in FLOATS:
        parts = {"mul": 4}.get(name, 2) if gradient else {"mean": 3, "mul": 2}.get(name, 1)
        return parts, sum_dtype(dtype)
    return (3, "int64") if name == "mean" else (1, sum_dtype(dtype))


def total_constants(plan: ScatterPlan, reduction: Reduction) -> dict[str, Constant]:
    parts, real = total_of(reduction)
    constants = cell_constants(reduction.dtype, real) | {"REDUCE": f"REDUCE_{reduction.name}"}
    return constants | {
        "GRADIENT": reduction.gradient,
        "PARTS": parts,
        "EXCLUDES": not plan.include_self,
    }


def _section_of(plan: ScatterPlan) -> int:
    is_narrow = plan.width * numpy_dtype(plan.dtype).itemsize <= NARROW_BYTES
    most = max(FRAGMENT_CELLS, FRAGMENT_CELLS_EACH * plan.count)
    needed = -(-plan.count * plan.width // most)
    needed = 1 << (min(needed, plan.count) - 1).bit_length()
    return max(SHORT_SECTION if is_narrow else LONG_SECTION, needed)


def _steps(shape: tuple[int, ...], strides: Strides, axes: Axes) -> tuple[Steps, Steps]:
    """The axes that number an array's rows, and those along a row."""
    lead, trail = (
        merged_axes([(shape[axis], strides[axis]) for axis in reversed(group)])
        for group in (axes.batches + axes.rows, axes.layers + axes.columns)
    )
    return lead or [(1, 0)], trail or [(1, 1)]
