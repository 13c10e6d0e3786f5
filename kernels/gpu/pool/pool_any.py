"""Launches of the kernels for any window, and how threads share a large one.

The sharing sets the order of a sum. It follows from the window and the channels, not the batch.
"""

import functools
from dataclasses import replace
from typing import NamedTuple

from phi.kernels.gpu.pool.launches import Launcher, Steps
from phi.kernels.gpu.pool.pool_bands import banded_forward, fits_bands
from phi.kernels.gpu.runtime.launch import Launch

_BLOCK_BITS = 8


class Sharing(NamedTuple):
    """How threads share a window, as exponents of two. See `Sizes` in pool_any.cl."""

    inner_bits: int
    sharer_bits: int
    section_bits: int
    column_bits: int

    def within(self, block: int) -> "Sharing":
        """With no more sharers than a block of so many threads has room for."""
        sharer = min(self.sharer_bits, _bits_to_hold(block) - self.inner_bits)
        column = min(self.column_bits, sharer + self.section_bits)
        return self._replace(sharer_bits=sharer, column_bits=column)


class Load(NamedTuple):
    """A thread's planes, the cells of each that it loads at once, and about how many in all."""

    repeat: int
    batch: int
    cells: int


class AnyLauncher(Launcher):
    def forward(self, write_y: bool) -> Steps:
        if fits_bands(self):
            return banded_forward(self, write_y)
        if not self.pack:  # narrower packs make more threads, and three channels are read together
            pack = 3 if self.pooling.channels == 3 else min(self.pack_size, 4)
            return replace(self, pack=pack).forward(write_y)
        load = self.load()
        sharing, repeat = self.sharing(load.cells), self._at_most(load.repeat)
        # A few packs are padded to a power of two, so that one warp has all of a window's channels.
        packs = max(self.packs, 1 << sharing.inner_bits)
        grid = self.grid([axis.count for axis in self.pooling.axes], packs, repeat)
        sections = grid.threads * repeat * self.pack_size << sharing.section_bits
        index = self.index(sections)

        def stage(joins: bool, block: int) -> Launch:
            own = sharing.within(block)
            blocks = -(-(grid.threads << own.sharer_bits) // block)
            constants = {"REPEAT": repeat, "WRITE_Y": write_y, "JOIN_SECTIONS": joins}
            constants["BATCH"] = load.batch
            return self.launch(
                "pool_any", grid, constants, block_size=block, index=index,
                threads=blocks * block << (0 if joins else own.section_bits),
                more_sizes=own._asdict(),
            )  # fmt: skip

        launches = [
            Launch.shrinkable(
                functools.partial(stage, joins), 1 << _BLOCK_BITS, 1 << sharing.inner_bits
            )
            for joins in ((False, True) if sharing.section_bits else (False,))
        ]
        size = sections if sharing.section_bits else 0
        note = index if self.plan.pooling_type == "max" else self.plan.sum_dtype
        return Steps(launches, [(size, self.plan.sum_dtype), (size, note)])

    def gradient(self) -> Steps:
        repeat = min(self._planes_back(), 1 << self.pooling.planes.bit_length() - 1)
        grid = self.grid([axis.size for axis in self.pooling.axes], self.packs, repeat)
        return Steps([self.launch("pool_any_grad", grid, {"REPEAT": repeat})])

    def _planes_back(self) -> int:
        """The planes that a thread of the gradient takes."""
        if self.plan.pooling_type == "avg" and self.pooling.windows > 1:
            return 4 if self.pack_size > 2 else 2 * self.widest
        return 8 if self.pack_size == 1 else 4 if self.pooling.windows == 1 else 2

    def load(self) -> Load:
        """The one that came out best for its kind of problem on an H100."""
        taps, is_half = self.pooling.taps, self.widest == 8
        is_max = self.plan.pooling_type == "max"
        if self.channels_last:
            is_long = taps > 800 or (is_half and self.pooling.channels > 3)
            return Load(1, 4 if is_max and self.pooling.channels > 3 else 8, 64 if is_long else 16)
        if self.pooling.rank == 1 and 10 < taps < 10_000:  # so that a warp reads neighbouring cells
            return Load(1, 8, 16)
        if is_max:
            return Load(2, 4, 128 if self.pooling.rank == 3 else 32)
        if is_half:
            return Load(4, 4, 16) if taps <= 64 else Load(2, 8, 64)
        return Load(1, 16, 32)

    def _at_most(self, repeat: int) -> int:
        return min(repeat, 1 << _bits_to_hold(self.pooling.planes))

    def sharing(self, cells_each: int) -> Sharing:
        _, height, width = (min(axis.kernel, axis.size) for axis in self.pooling.axes)
        inner = min(_bits_to_hold(self.packs), 5)
        wanted = max(self.pooling.taps // cells_each, 1).bit_length() - 1
        wanted = min(wanted, _bits_to_hold(width) + _bits_to_hold(height))
        sharer = min(wanted, _BLOCK_BITS - inner)
        # Sections cost a second launch, so threads first take up to four times as many cells.
        section = min(wanted - sharer, 10) if wanted - sharer > 2 else 0
        return Sharing(inner, sharer, section, min(sharer + section, _bits_to_hold(width)))


def _bits_to_hold(count: int) -> int:
    return (count - 1).bit_length()
