"""Launches of the kernels for any window, and how threads share a large one.

The sharing sets the order of a sum. It follows from the window and the channels, not the batch.
"""

import functools
from typing import NamedTuple

from phi.kernels.gpu.pool.launches import Launcher, Steps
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


class AnyLauncher(Launcher):
    def forward(self, write_y: bool) -> Steps:
        sharing, repeat = self.sharing(), self.repeat(gradient=False)
        # A few packs are padded to a power of two, so that one warp has all of a window's channels.
        packs = max(self.packs, 1 << sharing.inner_bits)
        grid = self.grid([axis.count for axis in self.pooling.axes], packs, repeat)
        sections = grid.threads * repeat * self.pack_size << sharing.section_bits
        index = self.index(sections)

        def stage(joins: bool, block: int) -> Launch:
            own = sharing.within(block)
            blocks = -(-(grid.threads << own.sharer_bits) // block)
            constants = {"REPEAT": repeat, "WRITE_Y": write_y, "JOIN_SECTIONS": joins}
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
        repeat = self.repeat(gradient=True)
        grid = self.grid([axis.size for axis in self.pooling.axes], self.packs, repeat)
        return Steps([self.launch("pool_any_grad", grid, {"REPEAT": repeat})])

    def repeat(self, gradient: bool) -> int:
        """The planes that one thread takes."""
        if gradient and self.pack_size == 1:
            most = 16 if self.plan.adaptive and self.plan.pooling_type == "max" else 8
        elif gradient:
            most = 4 if self.pooling.windows == 1 else 2
        else:  # one 16-bit cell is too small a load
            most = 4 if self.pack_size == 1 and self.widest == 8 else 1
        return min(most, 1 << _bits_to_hold(self.pooling.planes))

    def sharing(self) -> Sharing:
        _, height, width = (min(axis.kernel, axis.size) for axis in self.pooling.axes)
        cells_each = 32 if self.channels_last else 24
        inner = min(_bits_to_hold(self.packs), 5)
        wanted = max(self.pooling.taps // cells_each, 1).bit_length() - 1
        wanted = min(wanted, _bits_to_hold(width) + _bits_to_hold(height))
        sharer = min(wanted, _BLOCK_BITS - inner)
        # Sections cost a second launch, so threads first take up to four times as many cells.
        section = min(wanted - sharer, 10) if wanted - sharer > 2 else 0
        return Sharing(inner, sharer, section, min(sharer + section, _bits_to_hold(width)))


def _bits_to_hold(count: int) -> int:
    return (count - 1).bit_length()
