"""The launches of a scatter by tiles: group.cl, reduce_tiles.cl and join_slabs.cl."""

import enum
import itertools
import math
import operator
from typing import Any, NamedTuple

from phi.kernels.gpu.primitives.lists import Ledger
from phi.kernels.gpu.runtime.device import GpuDevice, Room
from phi.kernels.gpu.runtime.launch import Launch, cell_constants, index_dtype
from phi.kernels.gpu.runtime.sources import Constant
from phi.kernels.gpu.scatter import tiling
from phi.kernels.gpu.scatter.links import Strides, links_of, numbering, reach_of, updates_alone
from phi.kernels.gpu.scatter.rows import total_constants, total_of
from phi.kernels.gpu.scatter.tiling import Record, Tiling
from phi.kernels.strided import merged_axes
from phi.plans.dtypes import bits_dtype
from phi.plans.scatter import ScatterPlan

GROUP_BLOCK, GROUPED_AT_ONCE = 1024, 8
SECTOR_WORDS = 8
SECTION_TERMS, LEAST_SECTION = 32768, 2048  # the latter, in entries, bounds the slots' memory
JOIN_BLOCK, MOST_WAYS = 256, 32


class Stage(enum.IntEnum):
    """As in reduce_tiles.cl."""

    PEAKS = 0
    TALLIES = 1
    FINISH = 2


class Layouts(NamedTuple):
    """The strides of a call's arrays. `x` has none where it is zeros."""

    x: Strides | None
    updates: Strides
    y: Strides
    in_place: bool


class Tiles:
    """One plan's launches for some layouts, and the sizes of their scratch."""

    def __init__(self, plan: ScatterPlan, cut: Tiling, room: Room, layouts: Layouts) -> None:
        self.plan, self.cut, self.room, self.layouts = plan, cut, room, layouts
        self.block = min(tiling.BLOCK, room.threads)
        planes, self.plane_cells, self.plane_terms = tiling.plane_sizes(plan)
        self.cells, self.terms = planes * self.plane_cells, planes * self.plane_terms
        self.units = -(-planes // cut.planes) * cut.slabs * cut.tiles
        parts, self.real = total_of(plan.reduction())
        self.outcome_size = cut.slabs * self.cells * (parts + 1) if cut.slabs > 1 else 0

        self.record = tiling.record_of(plan) if cut.listed else Record()
        section = max(SECTION_TERMS // plan.width, LEAST_SECTION)
        slot_words = cut.tile_cells * tiling.words_of(plan)
        self.group_block = min(GROUP_BLOCK, room.threads)
        self.per_slab, chunk = -(-plan.per_batch // cut.slabs), GROUPED_AT_ONCE * self.group_block
        self.chunks = -(-self.per_slab // chunk)
        # Where a chunk has few entries for each tile, most records would be fillers.
        fills = cut.listed and chunk >= 2 * cut.tiles
        self.in_sector = SECTOR_WORDS // self.record.words if fills else 1
        self.records = plan.count + min(self.units * self.chunks, plan.count) * (self.in_sector - 1)
        self.ledger = Ledger.of(self.units, self.records * cut.listed, section, slot_words)

        reaches = [reach_of(plan.shape, strides) for strides in (layouts.x or layouts.y, layouts.y)]
        sizes = self.cells, self.terms, plan.index.size, self.outcome_size, self.ledger.slot_words
        reaches += reach_of(plan.named_shape, layouts.updates), self.records * self.record.words
        self.index = index_dtype(*reaches, *sizes)
        self.grouping = self._grouping() if cut.listed else []
        stages = list(Stage) if self.ledger.sections else [Stage.TALLIES]
        self.reducing = [self._reducing(stage) for stage in stages]
        self.joining = Launch.shrinkable(self._joining, JOIN_BLOCK) if cut.slabs > 1 else None

    def group(self, device: GpuDevice, index: Any, updates: Any) -> tuple[Any, Any, Any]:
        """The ledger, which starts with the flag; the records; and the slots."""
        ledger = device.zeros(self.ledger.words, "uint32", updates)
        count, plan, place = self.grouping
        device.run(count, (ledger, index, None, None, None))
        device.run(plan, (ledger,))
        records = device.scratch(self.records * self.record.words, "uint32", updates)
        slots = self.ledger.new_slots(device, updates)
        device.run(place, (ledger, index, updates, records, slots))
        return ledger, records, slots

    def reduce(
        self, device: GpuDevice, x: Any, index: Any, updates: Any, y: Any, *lists: Any
    ) -> None:
        """`lists` is what `group` returned, or with no grouping `(flag, None, None)`."""
        x = None if x is y else x
        outcomes = device.scratch(self.outcome_size, self.real, y) if self.joining else None
        for launch in self.reducing:
            device.run(launch, (y, x, index, updates, outcomes, *lists))
        if self.joining:
            device.run(self.joining, (y, x, outcomes))

    def _grouping(self) -> list[Launch]:
        plan, cut = self.plan, self.cut
        rows = numbering(plan.shape, plan.table_axes.rows)
        links = links_of(plan, rows, self.layouts.updates, by_entry=True)
        most_tiles = tiling.most_tiles(self.room)
        sizes = {
            "per_batch": plan.per_batch, "per_slab": self.per_slab,
            "chunks": self.chunks, "slabs": cut.slabs, "tiles": cut.tiles,
            "tile_rows": cut.tile_cells // plan.width, "lists": self.ledger.lists,
            "links": links.fields,
        }  # fmt: skip
        # The staged records take the rest of the shared memory.
        sectors = (self.room.shared_bytes // 4 - most_tiles) // SECTOR_WORDS
        staged = sectors * SECTOR_WORDS // self.record.words
        constants = links.constants | {"AT_ONCE": GROUPED_AT_ONCE, "MOST_TILES": most_tiles}
        constants |= {"RECORDS_IN_SECTOR": self.in_sector, "STAGED": staged}

        def launch(places: bool, dtype: str, record: Record) -> Launch:
            return Launch.of(
                "scatter/group",
                constants | cell_constants(dtype) | record.constants() | {"PLACES": places},
                threads=plan.table.batches * cut.slabs * self.chunks * self.group_block,
                block_size=self.group_block,
                index=self.index,
                sizes=sizes | {"columns": [*self._column_offsets(record.carried), 0]},
            )

        # Counting reads no updates.
        return [
            launch(False, "uint32", Record()),
            self.ledger.planning(self.index),
            launch(True, bits_dtype(plan.dtype), self.record),
        ]

    def _column_offsets(self, count: int) -> list[int]:
        axes = self.plan.named_axes.columns
        places = itertools.product(*(range(self.plan.named_shape[axis]) for axis in axes))
        strides = [self.layouts.updates[axis] for axis in axes]
        return [sum(map(operator.mul, place, strides)) for place in itertools.islice(places, count)]

    def _reducing(self, stage: Stage) -> Launch:
        plan, cut = self.plan, self.cut
        table, updates = numbering(plan.shape, range(len(plan.shape))), self.layouts.updates
        links = updates_alone(plan, updates) if cut.listed else links_of(plan, table, updates)
        constants, result = self._result()
        constants |= links.constants | self.record.constants() | {"LISTED": cut.listed}
        constants |= {"WORDS": tiling.words_of(plan), "TILE": tiling.most_cells(plan, self.room)}
        group_terms = cut.planes * self.plane_terms
        sizes = {
            "stage": stage, "terms": self.terms, "abreast": self.block // plan.width,
            "group_terms": group_terms, "slab_terms": -(-group_terms // cut.slabs),
            "cell_terms": -(-self.plane_terms // cut.slabs),
            "group_cells": cut.planes * self.plane_cells, "tile_cells": cut.tile_cells,
            "tiles": cut.tiles, "slabs": cut.slabs, "width": plan.width, "lists": self.ledger.lists,
            "result": result, "links": links.fields,
        }  # fmt: skip
        return Launch.of(
            "scatter/reduce_tiles",
            constants | {"AT_ONCE": tiling.AT_ONCE},
            threads=self.ledger.blocks(stage == Stage.TALLIES) * self.block,
            block_size=self.block,
            index=self.index,
            sizes=sizes,
        )

    def _joining(self, block: int) -> Launch:
        constants, result = self._result()
        ways = min(1 << math.isqrt(self.cut.slabs - 1).bit_length(), MOST_WAYS, block)
        ways = ways if self.cut.slabs > 16 else 1
        each = block // ways
        return Launch.of(
            "scatter/join_slabs",
            constants,
            threads=-(-self.cells // each) * block,
            block_size=block,
            index=self.index,
            sizes={"slabs": self.cut.slabs, "ways": ways, "cells_each": each, "result": result},
        )

    def _result(self) -> tuple[dict[str, Constant], dict[str, Any]]:
        """The constants and the struct of outcomes.h."""
        x, _, y, in_place = self.layouts
        merged = merged_axes(list(zip(self.plan.shape, x or y, y, strict=True))[::-1])
        axes = [dict(zip(("size", "x", "y"), axis, strict=True)) for axis in merged or [(1, 0, 0)]]
        fields = {"cells": self.cells, "from_zero": x is None, "in_place": in_place, "axes": axes}
        return total_constants(self.plan, self.plan.reduction()) | {"TABLE_RANK": len(axes)}, fields
