"""The launches of sampling at points, and of its gradients."""

import math
from typing import Any, NamedTuple

from phi.kernels.gpu.primitives.lists import Ledger
from phi.kernels.gpu.runtime.device import GpuDevice, Room
from phi.kernels.gpu.runtime.launch import Launch, index_dtype
from phi.kernels.gpu.runtime.sources import Constant
from phi.kernels.gpu.sampling.channels import channel_constants, pack_of, words_of
from phi.plans.dtypes import FLOATS, bits_dtype
from phi.plans.sampling import TAPS, PointsPlan

BLOCK, SPREAD_BLOCK = 128, 256
READ_PACK, SUMMED_PACK = 8, 4  # the most channels of a thread
MOST_LANES, MOST_SPREAD_LANES = 32, 8
LEAST_TILE = 64  # cells; so a point touches at most two tiles along an axis
LONGEST_RUN, FEW_QUERIES = 8, 4096  # with fewer, runs would leave too few threads at work
SECTION = 4096  # records, for each bundle, which bounds the slots' memory
COUNTER_SPACING = 8  # words; atomics on one sector of the cache would take turns
FIXED_WORDS = 3  # with two, many small terms beside a large one in their sample would be lost
MOST_RECORDS = 2**32 - 1


class Tiles(NamedTuple):
    """Those of the data's gradient. Axes come last first."""

    extent: list[int]
    lanes: int
    bundles: int
    sums: int  # the most of a block

    def counts(self, level: tuple[int, ...]) -> list[int]:
        return [-(-size // own) for size, own in zip(level[::-1], self.extent, strict=True)]


def most_records(plan: PointsPlan) -> int:
    return plan.count * int(min(TAPS[plan.mode], 2) ** plan.rank)


def spread_limit(plan: PointsPlan) -> str | None:
    """The data's gradient takes under 2**30 points in 2-D, and 2**29 in 3-D."""
    if 0 not in plan.unwanted and most_records(plan) > MOST_RECORDS:
        return f"the data's gradient takes fewer points than {plan.count}; split the batch"
    return None


def reading(plan: PointsPlan, directed: bool) -> Launch:
    copies, items = plan.mode == "nearest", plan.queries * plan.heads
    constants = _constants(plan, directed, READ_PACK, bits_dtype(plan.dtype) if copies else "")
    packs = -(-plan.channels // int(constants["PACK_SIZE"]))
    sizes = {
        "threads": plan.batch * items * packs, "items": items, "inner": packs, "outer": packs,
        "missing": words_of(math.nan if plan.dtype in FLOATS else 0, plan.dtype),
        "sampling": _sampling(plan),
    }  # fmt: skip
    return Launch.of(
        "sampling/read_points",
        constants | {"INTERLEAVED": plan.interleaves},
        threads=plan.batch * items * packs,
        block_size=BLOCK,
        index=index_dtype(*_reaches(plan)),
        sizes=sizes,
    )


def sloping(plan: PointsPlan, directed: bool, peaks: bool, wanted: tuple[bool, ...]) -> Launch:
    """`wanted` is for the gradients of the coordinates and of the weights."""
    lanes, items = _lanes(plan, MOST_LANES), plan.queries * plan.heads
    blocks = -(-items * lanes // BLOCK)
    own = {"LANES": lanes, "SLOPES": any(wanted), "PEAKS": peaks}
    sizes = dict(zip(("wants_coordinates", "wants_weights"), wanted, strict=True))
    return Launch.of(
        "sampling/slopes",
        _constants(plan, directed, SUMMED_PACK) | own,
        threads=plan.batch * blocks * BLOCK,
        block_size=BLOCK,
        index=index_dtype(*_reaches(plan)),
        sizes={"items": items, "blocks": blocks, "sampling": _sampling(plan), **sizes},
    )


class Spreading:
    """The launches of the data's gradient."""

    def __init__(self, plan: PointsPlan, directed: bool, room: Room) -> None:
        tiles, self.records = _tiles(plan, room), most_records(plan)
        cells, constants = math.prod(tiles.extent), _constants(plan, directed, SUMMED_PACK)
        per_plane = sum(math.prod(tiles.counts(level)) for level in plan.levels)
        lists, section = plan.batch * plan.heads * per_plane, SECTION * tiles.bundles
        sums = cells * tiles.lanes * int(constants["PACK_SIZE"])
        slot_words = 2 * tiles.bundles * FIXED_WORDS * sums
        self.ledger = Ledger.of(lists, self.records, section, slot_words, COUNTER_SPACING)
        run = LONGEST_RUN if plan.queries >= FEW_QUERIES else 1
        # Runs go down the columns of a wide grid. Other queries are taken as rows of a warp.
        stride = (
            1 if plan.weight_dtype else plan.row if 32 <= plan.row <= plan.queries // run else 32
        )
        strips = -(-plan.queries // (run * stride))
        threads = plan.batch * strips * stride * plan.heads * sum(plan.points)
        reaches = self.records, self.ledger.words, self.ledger.slot_words, 2 * run * threads
        self.index = index_dtype(*_reaches(plan), *reaches, LONGEST_RUN * plan.count // plan.batch)
        tiling = {"stride": stride, "run": run, "per_plane": per_plane, "extent": tiles.extent}
        shared = {
            "tiling": tiling | {"lists": self.ledger.lists},
            "sampling": _sampling(plan, tiles),
        }
        self.counting, self.placing = (
            Launch.of(
                "sampling/list_points",
                constants | {"PLACES": places},
                threads=threads,
                block_size=BLOCK,
                index=self.index,
                sizes={"threads": threads, "columns": stride, "strips": strips, **shared},
            )
            for places in (False, True)
        )
        self.planning, sections = self.ledger.planning(self.index), self.ledger.lists.sections
        block = min(SPREAD_BLOCK, room.threads)
        self.spreading = [
            Launch.of(
                "sampling/spread_points",
                constants | {"LANES": tiles.lanes, "TILE": tiles.sums, "FIXED_WORDS": FIXED_WORDS},
                threads=stints * tiles.bundles * block,
                block_size=block,
                index=self.index,
                sizes={"finishes": finishes, "cells": cells, "bundles": tiles.bundles, **shared},
            )
            for finishes, stints in ((False, sections + lists), (True, sections))
            if stints
        ]

    def __call__(
        self, device: GpuDevice, dx: Any, dy: Any, coordinates: Any, extra: Any, scales: Any
    ) -> None:
        ledger = device.zeros(self.ledger.words, "uint32", dy)
        device.run(self.counting, (ledger, coordinates, extra, None, None))
        device.run(self.planning, (ledger,))
        lists = device.scratch(self.records, self.index, dy), self.ledger.new_slots(device, dy)
        device.run(self.placing, (ledger, coordinates, extra, *lists))
        for launch in self.spreading:
            device.run(launch, (dx, dy, coordinates, extra, scales, ledger, *lists))


def _lanes(plan: PointsPlan, most: int) -> int:
    """How many threads share a position's channels."""
    packs = -(-plan.channels // pack_of(plan, plan.interleaves, SUMMED_PACK)[0])
    return min(1 << (packs - 1).bit_length(), most) if plan.interleaves else 1


def _tiles(plan: PointsPlan, room: Room) -> Tiles:
    pack = pack_of(plan, plan.interleaves, SUMMED_PACK)[0]
    sums = room.shared_bytes // (4 * FIXED_WORDS)
    lanes = _lanes(
        plan, min(MOST_SPREAD_LANES, 1 << (sums // (pack * LEAST_TILE)).bit_length() - 1)
    )
    sizes = [max(axis) for axis in zip(*plan.levels, strict=True)][::-1]
    extent, counts = sizes.copy(), [1] * plan.rank
    while math.prod(extent) * lanes * pack > sums:
        # Row-major tiles are kept wide, so that their rows fill whole lines.
        lengths = [extent[0] / (1 if plan.interleaves else 2), *extent[1:]]
        axis = lengths.index(max(lengths))
        counts[axis] += counts[axis] // 16 + 1
        extent[axis] = -(-sizes[axis] // counts[axis])
    # A small plane takes less of the shared memory, so that more blocks run at once.
    sums = sums // 2 if 2 * math.prod(extent) * lanes * pack <= sums else sums
    return Tiles(extent, lanes, -(-plan.channels // (lanes * pack)), sums)


def _constants(plan: PointsPlan, directed: bool, pack: int, dtype: str = "") -> dict[str, Constant]:
    return channel_constants(plan, plan.interleaves, pack, dtype) | {
        "RANK": plan.rank, "TAPS": TAPS[plan.mode], "LEVELS": len(plan.levels),
        "CLAMPS": plan.padding_mode != "zeros", "REFLECTS": plan.padding_mode == "reflection",
        "ALIGNS": plan.align_corners, "WEIGHTED": bool(plan.weight_dtype), "DIRECTED": directed,
        "EXTRA": f"KIND_{plan.weight_dtype or plan.coordinate_dtype}",
    }  # fmt: skip


def _sampling(plan: PointsPlan, tiles: Tiles | None = None) -> dict[str, Any]:
    levels, first_tile = [], 0
    for number, (level, start) in enumerate(zip(plan.levels, plan.level_starts, strict=True)):
        counts = tiles.counts(level) if tiles else [0] * plan.rank
        firsts = {
            "start": start,
            "first_point": sum(plan.points[:number]),
            "first_tile": first_tile,
        }
        levels.append({"size": level[::-1], "tiles": counts, **firsts})
        first_tile += math.prod(counts)
    return {
        "queries": plan.queries, "channels": plan.channels, "heads": plan.heads,
        "points": sum(plan.points), "x": plan.strides(plan.cells), "y": plan.strides(plan.queries),
        "levels": levels,
    }  # fmt: skip


def _reaches(plan: PointsPlan) -> tuple[int, ...]:
    positions = max(plan.cells, plan.queries) * plan.batch * plan.heads
    return positions * (plan.channels + READ_PACK), plan.count * plan.rank
