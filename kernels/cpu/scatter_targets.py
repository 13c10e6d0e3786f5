"""From an index to its targets, and from all targets to those of one thread.

A target is the number of a row, or the count of rows for an entry that is skipped. Each thread owns
a range of rows and takes their entries in order of position, so no result depends on the ranges.
"""

import numpy as np

from phi.kernels.cpu.jit import compiled
from phi.kernels.cpu.memory import item, set_item
from phi.kernels.cpu.sweep import Flat

DEPTH = 1  # the coordinates in an entry
SIGNED = True

DIGIT_BITS = 11  # of the radix sort; its counters then fit in the first cache


@compiled
def is_below(position: int, size: int) -> bool:
    """`0 <= position < size`, in one comparison."""
    return bool(np.uint64(position) < np.uint64(size))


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

    A branch would be mispredicted, so every entry is written, and `picked` needs a spare place.
    """
    count = 0
    for entry in range(start, stop):
        set_item(picked, count, entry)
        count += is_below(item(targets, entry) - first, last - first)
    return count


@compiled
def sort_owned(
    targets: Flat, first: int, last: int, passes: int, order: Flat, spare: Flat, counters: Flat
) -> None:
    """List the entries of rows `first:last` by target, then by position: a radix sort.

    They end in `order` after an even number of passes, and in `spare` after an odd one.
    """
    count, mask = pick_owned(targets, 0, targets.size, first, last, order), counters.size - 1
    for shift in range(0, passes * DIGIT_BITS, DIGIT_BITS):
        counters[:] = 0
        for place in range(count):
            digit = item(targets, item(order, place)) - first >> shift & mask
            set_item(counters, digit, item(counters, digit) + 1)
        before = 0
        for digit in range(counters.size):
            counters[digit], before = before, before + counters[digit]
        for place in range(count):
            entry = item(order, place)
            digit = item(targets, entry) - first >> shift & mask
            set_item(spare, item(counters, digit), entry)
            set_item(counters, digit, item(counters, digit) + 1)
        order, spare = spare, order
