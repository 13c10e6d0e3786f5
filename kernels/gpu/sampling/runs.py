"""The launches of the data's gradient by a sort: sort_points.cl and gather_points.cl."""

import math
from typing import Any

from phi.kernels.gpu.primitives.sort import Sorter
from phi.kernels.gpu.runtime.device import GpuDevice
from phi.kernels.gpu.runtime.launch import Launch, index_dtype
from phi.kernels.gpu.sampling.channels import Pack
from phi.kernels.gpu.sampling.taps import point_constants, reaches_of, sampling_of
from phi.plans.sampling import TAPS, PointsPlan

BLOCK = 128
PACK, NODE_PACK = Pack(8, 8, loads=2), Pack(4, 4)
# Points that a thread loads at once. The second is for fewer than four points for each cell.
AT_ONCE, SPARSE_AT_ONCE = 4, 2
LEAST_CHANNELS = 32  # with fewer, to sort a point costs more than to add its terms by atomics
LEAST_SECTION, TIER_BITS = 32, 5


def is_sorted(plan: PointsPlan, directed: bool) -> bool:
    """Whether the data's gradient goes by a sort, and not by tiles.

    The two give different bits, so the choice must not depend on the batch size.
    """
    is_wide = plan.interleaves and plan.channels >= LEAST_CHANNELS
    return is_wide and TAPS[plan.mode] <= 2 and not directed


class Gathering:
    def __init__(self, plan: PointsPlan) -> None:
        before, corners = TAPS[plan.mode] - 1, TAPS[plan.mode] ** plan.rank
        firsts = [[size + before for size in level[::-1]] for level in plan.levels]
        self.plan, self.sampling = plan, sampling_of(plan, firsts)
        self.keys = plan.batch * plan.heads * sum(map(math.prod, firsts))
        # Sections grow with the channels, so that the nodes take four numbers for each point.
        section = max(LEAST_SECTION, plan.channels * corners // 4)
        self.section_bits = (section - 1).bit_length()
        longest = plan.queries * max(plan.points)
        spans = range(self.section_bits, longest.bit_length(), TIER_BITS)
        starts = [
            sum(plan.count >> bits for bits in spans[:tier]) for tier in range(len(spans) + 1)
        ]
        self.node_cells = starts[-1] * corners * plan.channels
        self.index = index_dtype(*reaches_of(plan), 2 * self.keys, 8 * plan.count, self.node_cells)
        self.record_words = 4 if (plan.real, self.index) == ("float32", "int32") else 8
        self.sorter = Sorter(plan.count, self.keys.bit_length(), self.index, self.index)
        self.keying, self.recording = (self._sorting(records) for records in (False, True))
        self.gathering = [
            self._gathering(plan.count >> bits, bits, starts[tier], starts[tier - 1])
            for tier, bits in enumerate(spans)
        ]
        self.gathering.append(self._gathering(plan.batch * plan.heads * plan.cells))

    def __call__(self, device: GpuDevice, dx: Any, dy: Any, coordinates: Any, extra: Any) -> None:
        keys = device.scratch(self.plan.count, self.index, dy)
        device.run(self.keying, (keys, coordinates, extra, None, None, None))
        keys, order = self.sorter(device, keys)
        records = device.scratch(self.plan.count * self.record_words, "uint32", dy)
        runs = device.zeros(2 * self.keys, self.index, dy)
        device.run(self.recording, (keys, coordinates, extra, order, records, runs))
        nodes = device.scratch(self.node_cells, self.plan.real, dy) if self.node_cells else None
        for launch in self.gathering:
            device.run(launch, (dx, dy, keys, runs, records, nodes))

    def _sorting(self, records: bool) -> Launch:
        return Launch.of(
            "sampling/sort_points",
            point_constants(self.plan, False, PACK) | {"RECORDS": records},
            threads=self.plan.count,
            at_once=AT_ONCE,
            block_size=BLOCK,
            index=self.index,
            sizes={"count": self.plan.count, "keys": self.keys, "sampling": self.sampling},
        )

    def _gathering(self, items: int, span_bits: int = 0, start: int = 0, lower: int = 0) -> Launch:
        """The launch that makes `items` cells of dx, or with `span_bits`, that many nodes."""
        plan = self.plan
        constants = point_constants(plan, False, NODE_PACK if span_bits else PACK)
        packs = -(-plan.channels // int(constants["PACK_SIZE"]))
        is_sparse = not span_bits and plan.queries * sum(plan.points) < 4 * plan.cells
        constants |= {"NODES": span_bits > 0, "AT_ONCE": SPARSE_AT_ONCE if is_sparse else AT_ONCE}
        sizes = {
            "threads": items * packs, "count": plan.count, "keys": self.keys, "packs": packs,
            "section_bits": self.section_bits, "span_bits": span_bits, "tier_start": start,
            "lower_start": lower, "cells": plan.cells, "sampling": self.sampling,
        }  # fmt: skip
        return Launch.of(
            "sampling/gather_points",
            constants,
            threads=items * packs,
            block_size=BLOCK,
            index=self.index,
            sizes=sizes,
        )
