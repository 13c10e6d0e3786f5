"""Launches of the kernels for windows that overlap much. See pool_slide.h."""

import math
from typing import Any

from phi.kernels.gpu.pool.launches import Grid, Launcher, Steps, axis_sizes
from phi.kernels.gpu.runtime.launch import Launch
from phi.plans import slides
from phi.plans.dtypes import numpy_dtype
from phi.plans.windows import Pooling

MOST_OVERLAP = 48  # up to this, pool_any.cl serves; it reads a cell once for each window
BASE = 16  # as in pool_slide.h
GROUP = 16
TOP_ITEMS = 4  # a level is built if a window holds so many of its items
PART_WORDS = 2


def overlaps_much(pooling: Pooling) -> bool:
    return pooling.overlap > MOST_OVERLAP


class SlideLauncher(Launcher):
    def batches(self) -> list[tuple[int, int]]:
        itemsize = numpy_dtype(self.plan.cell_dtype).itemsize
        return slides.batches(self.pooling, PART_WORDS * max(itemsize, 4), itemsize)

    def forward(self, write_y: bool) -> Steps:
        return self._passes(backward=False, write_y=write_y)

    def gradient(self) -> Steps:
        if self.plan.pooling_type == "max":
            return self._to_winners()
        return self._passes(backward=True, write_y=True)

    def _passes(self, backward: bool, write_y: bool) -> Steps:
        """The scratch has two arrays of parts, which take turns, and then the pyramids."""
        passes = slides.slides(self.pooling, backward)
        room = max(each.target_size for each in passes)
        places = [number % 2 * room for number in range(len(passes))]
        levels_at = max(places) + room
        size = levels_at + max(each.outer * each.sources * each.inner for each in passes) // 7
        index, launches = self.index(2 * size), []
        for each, source_at, target_at in zip(passes, [0, *places], places, strict=False):
            constants = {"BACKWARD": backward, "READS_CELLS": each is passes[0], "PACK_SIZE": 1}
            constants["KEEPS_SHRUNK"] = self.plan.may_overflow and not backward
            at = {"source_at": source_at, "levels_at": levels_at, "target_at": target_at}
            launches += self._pass(each, constants, at, index)
        counts = [axis.size if backward else axis.count for axis in self.pooling.axes]
        grid, ends = self.grid(counts, self.packs), {"BACKWARD": backward, "WRITE_Y": write_y}
        sizes = {"parts_at": places[-1]}
        finish = self.launch("pool_finish", grid, ends, index=index, more_sizes=sizes)
        word = max(numpy_dtype(self.plan.sum_dtype).itemsize, numpy_dtype(index).itemsize)
        return Steps([*launches, finish], [(PART_WORDS * size, f"int{8 * word}")])

    def _pass(
        self, slide: slides.Slide, constants: dict[str, int], places: dict[str, int], index: str
    ) -> list[Launch]:
        axis, backward = slide.axis, constants["BACKWARD"]
        gap, apart = (axis.cover_gap, axis.dilation)[:: 1 if backward else -1]
        items = -(-slide.sources // gap)
        longest = min(axis.span // axis.stride // gap + 1 if backward else axis.kernel, items)
        levels = (max(longest // TOP_ITEMS, 1).bit_length() - 1) // (BASE.bit_length() - 1)
        shared = {
            "axis": axis_sizes(axis), "inner": slide.inner, "gap": gap, "cells": self.pooling.cells,
            "outer": slide.outer, "sources": slide.sources, "levels": levels, **places,
        }  # fmt: skip

        def launch(name: str, rows: int, more: dict[str, int], **sizes: Any) -> Launch:
            grid = Grid(slide.outer * rows * slide.inner, 1, 1, 1, 1)
            sizes["pass"] = shared
            return self.launch(name, grid, constants | more, index=index, more_sizes=sizes)

        counts = {level: items // BASE**level for level in range(1, levels + 1)}
        totals = [launch("pool_totals", n * gap, {}, items=n, level=at) for at, n in counts.items()]
        # Every range in a group must reach the point where the group's last range starts.
        members = min(axis.span // (apart * (1 if backward else axis.stride)) + 1, GROUP)
        apart, common = min(apart, slide.targets), axis.dilation // axis.cover_gap
        groups = -(-slide.targets // (members * apart))
        return [*totals, launch(
            "pool_slide", groups * apart, {"GROUP": GROUP},
            apart=apart, groups=groups, targets=slide.targets, members=members,
            common=common, inverse=pow(axis.stride // common, -1, axis.cover_gap),
        )]  # fmt: skip

    def _to_winners(self) -> Steps:
        pooling = self.pooling
        cells = self.grid([axis.size for axis in pooling.axes], pooling.channels)
        outputs = self.grid([axis.count for axis in pooling.axes], pooling.channels)
        words = cells.threads * (4 if self.plan.dtype == "float64" else 3)
        terms = math.prod(min(axis.kernel, axis.count) for axis in pooling.axes)
        sizes = {"width": pooling.width.size, "height": pooling.height.size}
        launches = [
            self.launch(
                "pool_winners_grad", grid, {"PACK_SIZE": 1}, index=self.index(words),
                more_sizes={**sizes, "stage": stage, "spare": terms.bit_length()},
            )
            for stage, grid in enumerate([cells, outputs, outputs, cells])
        ]  # fmt: skip
        return Steps(launches, [(words, "uint32")])
