"""The launches of the data's gradient by tiles: list_points.cl and spread_points.cl."""

import math
from typing import Any, NamedTuple

from phi.kernels.gpu.primitives.lists import Ledger
from phi.kernels.gpu.runtime.device import GpuDevice, Room
from phi.kernels.gpu.runtime.launch import Launch, index_dtype
from phi.kernels.gpu.sampling.channels import Pack, pack_of
from phi.kernels.gpu.sampling.taps import lanes_of, point_constants, reaches_of, sampling_of
from phi.plans.sampling import TAPS, PointsPlan

BLOCK, LIST_BLOCK = 256, 256
PACK, MOST_LANES = Pack(4, 4), 8
LEAST_TILE = 64  # cells; so a point touches at most two tiles along an axis
LONGEST_RUN, FEW_QUERIES = 4, 4096  # with fewer queries, runs would leave too few threads busy
SECTION = 4096  # records, for each bundle, which bounds the slots' memory
WINDOW = 4096  # the tiles that a block counts in shared memory; a few layers of a large volume's
# A plane needs no lists if it has at most FEW_POINTS points, or FEW_VISITS points times tiles.
FEW_POINTS, FEW_VISITS = 512, 4096
FIXED_WORDS = 3  # with two, many small terms beside a large one in their sample would be lost
MOST_RECORDS = 2**32 - 1


class Tiles(NamedTuple):
    """How dx is cut into tiles. `extent` is a tile's size along each axis, last axis first."""

    extent: list[int]
    lanes: int
    bundles: int
    sums: int  # the most sums that a block keeps

    def counts(self, level: tuple[int, ...]) -> list[int]:
        return [-(-size // own) for size, own in zip(level[::-1], self.extent, strict=True)]


def most_records(plan: PointsPlan) -> int:
    return plan.count * int(min(TAPS[plan.mode], 2) ** plan.rank)


def spread_limit(plan: PointsPlan) -> str | None:
    """The data's gradient takes under 2**30 points in 2-D, and 2**29 in 3-D."""
    if 0 not in plan.unwanted and most_records(plan) > MOST_RECORDS:
        return f"the data's gradient takes fewer points than {plan.count}; split the batch"
    return None


class Spreading:
    def __init__(self, plan: PointsPlan, directed: bool, room: Room) -> None:
        tiles, constants = _tiles(plan, room), point_constants(plan, directed, PACK)
        sampling = sampling_of(plan, list(map(tiles.counts, plan.levels)))
        planes, points = plan.batch * plan.heads, plan.queries * sum(plan.points)
        is_few = points <= FEW_POINTS or points * sampling["groups"] <= FEW_VISITS
        listed = len(plan.levels) > 1 or not is_few
        cells, self.records = math.prod(tiles.extent), most_records(plan) * listed
        sums = cells * tiles.lanes * int(constants["PACK_SIZE"])
        self.ledger = Ledger.of(
            planes * sampling["groups"],
            self.records,
            SECTION * tiles.bundles,
            2 * tiles.bundles * FIXED_WORDS * sums,
        )
        constants["RUN"] = run = LONGEST_RUN if listed and plan.queries >= FEW_QUERIES else 1
        # Runs go down the columns of a wide grid. Any other queries are treated as rows of 32, a
        # warp.
        stride = (
            1 if plan.weight_dtype else plan.row if 32 <= plan.row <= plan.queries // run else 32
        )
        block = min(LIST_BLOCK, room.threads)
        strips = -(-plan.queries // (run * stride))
        blocks = -(-strips * stride * sum(plan.points) // block)
        reaches = self.records, self.ledger.words, self.ledger.slot_words, planes * blocks * block
        self.index = index_dtype(*reaches_of(plan), *reaches, 2 * run * run * blocks * block)
        tiling = {"stride": stride, "extent": tiles.extent, "lists": self.ledger.lists}
        shared = {"tiling": tiling, "sampling": sampling}
        self.listing = [
            Launch.of(
                "sampling/list_points",
                constants | {"PLACES": places, "WINDOW": min(WINDOW, room.shared_bytes // 8)},
                threads=planes * blocks * block,
                block_size=block,
                index=self.index,
                sizes={"blocks": blocks, "columns": stride, **shared},
            )
            for places in (False, True) * listed
        ]
        self.planning, block = self.ledger.planning(self.index), min(BLOCK, room.threads)
        constants |= {"LISTED": listed, "LANES": tiles.lanes, "TILE": tiles.sums}
        self.spreading = [
            Launch.of(
                "sampling/spread_points",
                constants | {"FIXED_WORDS": FIXED_WORDS},
                threads=stints * tiles.bundles * block,
                block_size=block,
                index=self.index,
                sizes={"finishes": finishes, "cells": cells, "bundles": tiles.bundles, **shared},
            )
            for finishes in (False, True)
            if (stints := self.ledger.blocks(with_lists=not finishes))
        ]

    def __call__(
        self, device: GpuDevice, dx: Any, dy: Any, coordinates: Any, extra: Any, scales: Any
    ) -> None:
        lists = self._lists(device, coordinates) if self.listing else (None, None, None)
        for launch in self.spreading:
            device.run(launch, (dx, dy, coordinates, extra, scales, *lists))

    def _lists(self, device: GpuDevice, coordinates: Any) -> tuple[Any, Any, Any]:
        """The ledger, the records and the slots."""
        counting, placing = self.listing
        ledger = device.zeros(self.ledger.words, "uint32", coordinates)
        device.run(counting, (ledger, coordinates, None, None))
        device.run(self.planning, (ledger,))
        records = device.scratch(self.records, self.index, ledger)
        slots = self.ledger.new_slots(device, ledger)
        device.run(placing, (ledger, coordinates, records, slots))
        return ledger, records, slots


def _tiles(plan: PointsPlan, room: Room) -> Tiles:
    pack = pack_of(plan, plan.interleaves, PACK)[0]
    sums = room.shared_bytes // (4 * FIXED_WORDS)
    most = min(MOST_LANES, 1 << (sums // (pack * LEAST_TILE)).bit_length() - 1)
    lanes = lanes_of(plan, plan.interleaves, PACK, most)
    sizes = [max(axis) for axis in zip(*plan.levels, strict=True)][::-1]
    extent, counts = sizes.copy(), [1] * plan.rank
    while math.prod(extent) * lanes * pack > sums:
        # Row-major tiles are kept wide, so that their rows fill whole lines.
        lengths = [extent[0] / (1 if plan.interleaves else 2), *extent[1:]]
        axis = lengths.index(max(lengths))
        counts[axis] += counts[axis] // 16 + 1
        extent[axis] = -(-sizes[axis] // counts[axis])
    # A small plane takes less of the shared memory, so that more blocks run at once.
    quarter = -(-sums // 4)
    sums = min(-(-math.prod(extent) * lanes * pack // quarter) * quarter, sums)
    return Tiles(extent, lanes, -(-plan.channels // (lanes * pack)), sums)
