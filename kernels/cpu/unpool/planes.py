"""Unpooling and its gradient, on the bits of cells. One thread owns a stretch of a result's plane.

It walks the plane's indices in order, so the last of duplicates wins. The gradient walks them
backwards and marks the cells that it has served.
"""

from typing import NamedTuple

import numpy as np

from phi.kernels.cpu.runtime.jit import compiled
from phi.kernels.cpu.simd.memory import Flat, clear_items, is_below, item, prefetch, set_item
from phi.kernels.cpu.simd.vectors import unlikely

BY_CHANNEL = False
GRADIENT = False

AHEAD = 1024  # cells of dy


class Planes(NamedTuple):
    """Each has `windows` indices into `cells` cells, and is cut into stretches of `stretch`."""

    windows: int
    cells: int
    channels: int
    stretch: int
    lowest: int  # of the indices that are not stray


@compiled
def count_outside(indices: Flat, lowest: int, cells: int, start: int, stop: int) -> int:
    count = 0
    for entry in range(start, stop):
        count += not is_below(int(np.int64(item(indices, entry))) - lowest, cells - lowest)
    return count


@compiled
def unpool(
    indices: Flat, small: Flat, large: Flat, served: Flat, p: Planes, start: int, stop: int
) -> int:
    """`small` is x or dx, and `large` is y or dy. It returns how many stray indices it met."""
    channels, stretches = p.channels if BY_CHANNEL else 1, -(-p.cells // p.stretch)
    entries, step, strays = p.windows * channels, -1 if GRADIENT else 1, 0
    for unit in range(start, stop):
        plane, first = unit // stretches, unit % stretches * p.stretch
        length = min(p.stretch, p.cells - first)
        origin = (plane * p.cells + first) * channels
        if GRADIENT:
            clear_items(served, 0, length * channels)
        else:
            clear_items(large, origin, length * channels)
        entry = plane * entries + (entries - 1) * GRADIENT
        channel = (channels - 1) * GRADIENT
        for _ in range(entries):
            cell = int(np.int64(item(indices, entry)))
            place = (cell - first) * channels + channel
            if unlikely(not is_below(cell - first, length)):
                strays += not is_below(cell - p.lowest, p.cells - p.lowest)
                if GRADIENT and first == 0 and not is_below(cell, p.cells):
                    set_item(small, entry, 0)
            elif GRADIENT:
                prefetch(large, origin + place - AHEAD)
                # A mask, since a branch would be mispredicted.
                set_item(small, entry, item(large, origin + place) & item(served, place) - 1)
                set_item(served, place, 1)
            else:
                set_item(large, origin + place, item(small, entry))
            entry += step
            if BY_CHANNEL:
                channel += step
                channel = channel if is_below(channel, channels) else (channels - 1) * GRADIENT
    return strays
