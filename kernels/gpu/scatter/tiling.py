"""Whether a scatter goes by tiles, and how it is cut. That follows from one sample's shapes."""

import math
from typing import NamedTuple

from phi.kernels.gpu.runtime.device import Room
from phi.plans.dtypes import FLOATS, numpy_dtype
from phi.plans.scatter import ScatterPlan

BLOCK, AT_ONCE = 512, 8  # threads, and the terms that each takes in a round
MOST_ENTRIES = 2**30  # lists count them in 32 bits
BLOCKS_WANTED = 528  # enough to fill a large GPU twice
LIST_TERMS = 16384  # so few are still in the cache when a block reads them again
SLAB_BYTES = 16 << 20  # of updates whose rows are fetched at random; the cache holds this much
# For rows wider than this, sorting the entries costs little beside moving the rows. With few rows
# the sort takes only two passes, so the limit is lower.
WIDEST_ROW, WIDEST_OF_FEW_ROWS, FEW_ROWS = 31, 16, 1 << 16
SCANS, LAYERED_SCANS = 2, 8  # the most tiles that each read all their group's entries
FEW_TERMS = 1 << 22  # reading this many again takes less time than launching a grouping
RECORD_BYTES = 16  # at the most


class Tiling(NamedTuple):
    """The table falls into groups of `planes` planes, each with updates of its own.

    A plane has the indexed axes and all later ones. A group's cells are cut into `tiles` of
    `tile_cells`, and its terms into `slabs`. If `listed`, a group is a batch.
    """

    listed: bool
    planes: int
    tiles: int
    tile_cells: int
    slabs: int


class Record(NamedTuple):
    """As in records.h."""

    numbered: bool = True
    carried: int = 0
    words: int = 2

    def constants(self) -> dict[str, int]:
        return {"NUMBERED": self.numbered, "CARRIED": self.carried, "RECORD_WORDS": self.words}


def words_of(plan: ScatterPlan) -> int:
    """How many words tallies.h keeps for a cell."""
    reduction = plan.reduction()
    return 3 + (reduction.dtype == "float64") + (reduction.name == "mean")


def most_cells(plan: ScatterPlan, room: Room) -> int:
    return room.shared_bytes // (4 * words_of(plan))


def most_tiles(room: Room) -> int:
    """group.cl keeps a count for each tile, in a third of the shared memory."""
    return room.shared_bytes // 12


def plane_sizes(plan: ScatterPlan) -> tuple[int, int, int]:
    """How many planes there are, and the cells and the terms of one."""
    planes = math.prod(plan.shape[: plan.batch_dims])
    return planes, math.prod(plan.shape) // planes, math.prod(plan.named_shape) // planes


def record_of(plan: ScatterPlan) -> Record:
    """A record carries its row of the updates if that fits, and if every row is needed."""
    itemsize = numpy_dtype(plan.dtype).itemsize
    is_ordered = plan.reduce in ("min", "max") and plan.dtype in FLOATS  # the first zero wins
    size = max(8 if is_ordered else 4, itemsize) + plan.width * itemsize
    if plan.reduce == "assign" or size > RECORD_BYTES:
        return Record()
    return Record(is_ordered, plan.width, 2 if size <= 8 else 4)


def tiling_for(plan: ScatterPlan, room: Room) -> Tiling | None:
    """None where the entries are to be sorted."""
    if plan.reduce == "mul" or (plan.reduce == "mean" and plan.dtype not in FLOATS):
        return None  # no integer holds a product, and totals.h has the long division
    usual = plan.in_usual_batch()
    (planes, cells, terms), most = plane_sizes(usual), most_cells(plan, room)
    tiles = -(-cells // most)
    is_small = planes * tiles * max(terms, most) <= FEW_TERMS
    # Tiles visit every cell, and in place the cost must follow the updates.
    if plan.count >= MOST_ENTRIES or not (is_small or 4 * terms >= cells):
        return None
    if is_small or tiles <= (SCANS if usual.table.layers == 1 else LAYERED_SCANS):
        wanted = min(BLOCKS_WANTED // (planes * tiles), terms // max(4 * cells, LIST_TERMS))
        return _scanned(plan, room, slabs=max(wanted, -(-terms // MOST_ENTRIES)))
    widest = WIDEST_OF_FEW_ROWS if usual.rows < FEW_ROWS else WIDEST_ROW
    widest = min(4 if plan.reduce == "assign" else widest, room.threads)
    return _listed(plan, most, room) if usual.table.layers == 1 and plan.width <= widest else None


def _scanned(plan: ScatterPlan, room: Room, slabs: int) -> Tiling:
    """Planes share a tile only if all their terms fit one round, so each sums as it does alone."""
    (planes, cells, terms), most = plane_sizes(plan), most_cells(plan, room)
    in_round = AT_ONCE * min(BLOCK, room.threads) if slabs == 1 else 0
    together = max(min(most // cells, in_round // terms, planes), 1)
    tiles = -(-cells // most)
    return Tiling(False, together, tiles, -(-together * cells // tiles), slabs)


def _listed(plan: ScatterPlan, most: int, room: Room) -> Tiling | None:
    (_, cells, terms), rows = plane_sizes(plan), plan.table.rows
    fewest = -(-rows // (most // plan.width))
    if fewest > most_tiles(room):
        return None
    slabs, tiles = 1, fewest
    if not record_of(plan).carried and plan.reduce != "assign":  # so rows are fetched at random
        in_cache = terms * numpy_dtype(plan.dtype).itemsize // SLAB_BYTES
        slabs = max(min(in_cache, plan.per_batch // (2 * cells)), 1)
        tiles = min(max(terms // (slabs * LIST_TERMS), fewest), most_tiles(room))
    tile_rows = -(-rows // tiles)
    return Tiling(True, 1, -(-rows // tile_rows), tile_rows * plan.width, slabs)
