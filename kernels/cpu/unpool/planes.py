"""Unpooling and its gradient, on the bits of cells. One thread owns a stretch of a result's plane.

It walks the plane's indices in order, so the last of duplicates wins. The gradient walks them
backwards and marks the cells that it has served.
"""

from typing import NamedTuple

import numpy as np

from phi.kernels.cpu.runtime.jit import compiled
from phi.kernels.cpu.simd.memory import Flat, is_below, item, set_item

BY_CHANNEL = False
GRADIENT = False


class Planes(NamedTuple):
    """Each has `windows` indices into `cells` cells, and is cut into stretches of `stretch`."""

    windows: int
    cells: int
    channels: int
    stretch: int


@compiled
def count_outside(indices: Flat, lowest: int, cells: int, start: int, stop: int) -> int:
    count = 0
    for entry in range(start, stop):
        count += not is_below(int(np.int64(item(indices, entry))) - lowest, cells - lowest)
    return count


@compiled
def unpool(
    indices: Flat, small: Flat, large: Flat, unserved: Flat, p: Planes, start: int, stop: int
) -> None:
    """`small` is x or dx, and `large` is y or dy."""
    channels, stretches = p.channels if BY_CHANNEL else 1, -(-p.cells // p.stretch)
    for unit in range(start, stop):
        plane, first = unit // stretches, unit % stretches * p.stretch
        length = min(p.stretch, p.cells - first)
        origin = (plane * p.cells + first) * channels
        if GRADIENT:
            unserved[: length * channels] = -1  # a mask, since a branch would be mispredicted
        else:
            large[origin : origin + length * channels] = 0
        for turn in range(p.windows):
            window = plane * p.windows + (p.windows - 1 - turn if GRADIENT else turn)
            for channel in range(channels):
                entry = window * channels + channel
                cell = int(np.int64(item(indices, entry)))
                place = (cell - first) * channels + channel
                if is_below(cell - first, length):
                    if GRADIENT:
                        set_item(small, entry, item(large, origin + place) & item(unserved, place))
                        set_item(unserved, place, 0)
                    else:
                        set_item(large, origin + place, item(small, entry))
                elif GRADIENT and first == 0 and not is_below(cell, p.cells):
                    set_item(small, entry, 0)
