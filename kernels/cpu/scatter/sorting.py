"""A stable radix sort of pairs of words by their first, inside one thread."""

from phi.kernels.cpu.runtime.jit import compiled
from phi.kernels.cpu.simd.memory import Flat, clear_items, item, set_item

MOST_DIGIT_BITS = 12  # the counters must stay in the first cache


def room_to_sort(count: int) -> int:
    """The words that so many pairs need: twice their own, and the counters."""
    return 4 * count + (1 << MOST_DIGIT_BITS)


@compiled
def sort_pairs(words: Flat, count: int, limit: int) -> int:
    """Sort the first `count` pairs, whose keys are below `limit`. Returns where they then begin."""
    bits, source, target, counters, shift = 2, 0, 2 * count, 4 * count, 0
    while bits < MOST_DIGIT_BITS and 1 << bits < min(4 * count, limit):
        bits += 1
    mask = (1 << bits) - 1
    while count > 1 and (limit - 1) >> shift:
        clear_items(words, counters, mask + 1)
        for pair in range(source, source + 2 * count, 2):
            counter = counters + (item(words, pair) >> shift & mask)
            set_item(words, counter, item(words, counter) + 1)
        before = 0
        for counter in range(counters, counters + mask + 1):
            before, own = before + item(words, counter), before
            set_item(words, counter, own)
        for pair in range(source, source + 2 * count, 2):
            counter = counters + (item(words, pair) >> shift & mask)
            place = item(words, counter)
            set_item(words, counter, place + 1)
            set_item(words, target + 2 * place, item(words, pair))
            set_item(words, target + 2 * place + 1, item(words, pair + 1))
        source, target, shift = target, source, shift + bits
    return source
