"""The nearest cells along any axes. It moves a pixel at a time, and copies a repeated row."""

import numpy as np

from phi.kernels.cpu.primitives.passes import RANGE
from phi.kernels.cpu.primitives.tables import power_of_two
from phi.kernels.cpu.runtime.jit import compiled, specialise
from phi.kernels.cpu.runtime.threads import share_out
from phi.kernels.cpu.simd.memory import Flat, flat_array, item, load, store
from phi.kernels.cpu.simd.vectors import Vector
from phi.kernels.rescale import nearest_offsets
from phi.plans.dtypes import numpy_dtype
from phi.plans.rescale import RescalePlan
from phi.registry.records import Run

WIDEST_WORD = 32
STRETCH = 1 << 15  # the pixels of a row that a thread takes at a time

# Each specialisation gives these its own values.
WORD = 4  # bytes, which are a pixel's or more, or else the widest
Word = Vector("uint8", WORD)
Line = Vector("uint8", WIDEST_WORD)


@compiled
def pick(x: Flat, y: Flat, rows: Flat, columns: Flat, pixel: int, start: int, stop: int) -> None:
    """A unit is a stretch of a row. Those of one stretch are numbered together."""
    pitch, before = len(columns) * pixel, -1
    for unit in range(start, stop):
        stretch, row = divmod(unit, len(rows))
        first, end = stretch * STRETCH, min((stretch + 1) * STRETCH, len(columns))
        at, to, limit = item(rows, row), row * pitch + first * pixel, row * pitch + end * pixel
        if at == before and row:
            for place in range(to, limit, WIDEST_WORD):
                store(y, place, load(Line, y, place - pitch), limit)
        else:
            for column in range(first, end):
                source = at + item(columns, column)
                for byte in range(0, pixel if WORD == WIDEST_WORD else 1, WORD):
                    store(y, to + byte, load(Word, x, source + byte), limit)
                to += pixel
        before = at


def by_picks(plan: RescalePlan) -> Run:
    rows, columns, pixel = nearest_offsets(plan.lower(), numpy_dtype(plan.dtype).itemsize)
    word = min(power_of_two(pixel), WIDEST_WORD)
    arrays = *[flat_array("uint8")] * 2, *[flat_array("int64")] * 2
    kernel = specialise(pick, (*arrays, "int64", *RANGE), WORD=word, Word=Vector("uint8", word))
    units = len(rows) * -(-len(columns) // STRETCH)
    cost = len(rows) * len(columns) * max(2 * pixel, 8)

    def run(x: Flat, y: Flat) -> None:
        source, target = x.ravel("K").view(np.uint8), y.ravel("K").view(np.uint8)
        share_out(kernel, lambda: (source, target, rows, columns, pixel), units, cost)

    return run
