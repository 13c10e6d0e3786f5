"""From an index to its targets, and from all targets to those of one thread.

A target is the number of a row, or the count of rows for an entry that is skipped. Each thread owns
a range of rows and takes their entries in order of position, so no result depends on the ranges.
"""

from typing import Any

import numpy as np

from phi.kernels.cpu.runtime.jit import compiled
from phi.kernels.cpu.simd.memory import (
    Flat,
    is_below,
    item,
    load,
    load_padded,
    prefetch,
    set_item,
    store_padded,
)
from phi.kernels.cpu.simd.vectors import count_bits, lane_bits, within

DEPTH = 1  # the coordinates in an entry
SIGNED = True
Entries: Any = None

BLOCK_ENTRIES = 2048  # picked at a time
PICK_LANES = 8
# For each mask of lanes, the numbers of those that are set, and then the others.
_CLEAR = ~np.arange(1 << PICK_LANES)[:, None] >> np.arange(PICK_LANES) & 1
SET_LANES = np.argsort(_CLEAR, kind="stable").astype(np.int8).ravel()


@compiled
def locate(
    index: Flat, sizes: Flat, targets: Flat, per_batch: int, rows: int, start: int, stop: int
) -> int:
    """Fill in these entries' targets, and return how many were outside their axes."""
    strays = 0
    for batch in range(start // per_batch, -(-stop // per_batch)):
        for entry in range(max(start, batch * per_batch), min(stop, (batch + 1) * per_batch)):
            target, valid = batch, True
            for axis in range(DEPTH):
                size, place = item(sizes, axis), int(np.int64(item(index, entry * DEPTH + axis)))
                if SIGNED:
                    place += size if place < 0 else 0
                valid &= is_below(place, size)
                target = target * size + place
            set_item(targets, entry, target if valid else rows)
            strays += not valid
    return strays


@compiled
def count_owned(targets: Flat, first: int, last: int) -> int:
    count = 0
    for entry in range(targets.size):
        count += is_below(item(targets, entry) - first, last - first)
    return count


@compiled
def pick_owned(targets: Flat, start: int, stop: int, first: int, last: int, picked: Flat) -> int:
    """List the entries in `start:stop` whose rows are in `first:last`, and return how many.

    A branch would be mispredicted, so a whole vector is written: `picked` needs one to spare.
    """
    count = 0
    for entry in range(start, stop, PICK_LANES):
        prefetch(targets, entry + BLOCK_ENTRIES)
        owned = lane_bits(within(load(Entries, targets, entry) - first, last - first))
        owned &= (1 << min(stop - entry, PICK_LANES)) - 1
        store_padded(picked, count, load_padded(Entries, SET_LANES, owned * PICK_LANES) + entry)
        count += count_bits(owned)
    return count


@compiled
def sort_by_digit(
    targets: Flat, first: int, shift: int, order: Flat, result: Flat, counters: Flat
) -> None:
    """One pass of a radix sort of entries by target. `counters` are zeros, one for each digit."""
    mask = counters.size - 1
    for place in range(order.size):
        digit = item(targets, item(order, place)) - first >> shift & mask
        set_item(counters, digit, item(counters, digit) + 1)
    before = 0
    for digit in range(counters.size):
        counters[digit], before = before, before + counters[digit]
    for place in range(order.size):
        entry = item(order, place)
        digit = item(targets, entry) - first >> shift & mask
        set_item(result, item(counters, digit), entry)
        set_item(counters, digit, item(counters, digit) + 1)
