"""Resizing along one very long axis, with no table of taps (see plans/lines.py).

The weights of a stretch of targets are worked out into scratch, and serve a group of lines. Where
a target has many taps, the lanes lie along those in place of the targets.
"""

import math
from typing import Any, NamedTuple

from phi.kernels.cpu.runtime.jit import compiled
from phi.kernels.cpu.simd.memory import (
    Flat,
    gather,
    item,
    load,
    load_padded,
    load_spaced,
    store,
    store_padded,
    store_spaced,
)
from phi.kernels.cpu.simd.powers import polynomial
from phi.kernels.cpu.simd.sums import rounding_error
from phi.kernels.cpu.simd.vectors import (
    Lanes,
    Vector,
    any_lane,
    convert,
    floor,
    full,
    keep_loops_rolled,
    lane_numbers,
    lane_sum,
    magnitude,
    multiply_add,
    nearest,
    select,
    swap,
)
from phi.plans.lines import Terms

LANES = 8  # on every processor, since it sets the order of a sum
STRETCH = 256  # targets
NEAREST, LINEAR, CUBIC, LANCZOS, AREA = range(5)
SINC = tuple((-(math.pi**2)) ** n / math.factorial(2 * n + 1) for n in reversed(range(11)))
Doubles, Longs = Vector("float64", LANES), Vector("int64", LANES)

# Each specialisation gives these its own values.
MODE, SLOPE = LINEAR, -0.75
ANTIALIAS = BACKWARD = False
MAKES_TOTALS = False  # in place of results, it writes the sum of each target's weights
ROUNDS = False  # to an integer between these
LOWEST, HIGHEST = 0, 255
Reals = Vector("float32", LANES)


class Arrays(NamedTuple):
    source: Flat
    target: Flat
    table: Flat
    totals: Flat
    weights: Flat  # this and the next are scratch
    picks: Flat


class Sizes(NamedTuple):
    lines: int
    group: int  # the lines in a unit of work
    inner: int
    sources: int
    targets: int
    taps: int


@compiled
def sinc(x: Lanes) -> Lanes:
    """`sin(pi * x) / (pi * x)`, which is exactly 0 at the whole numbers from 1 on."""
    whole = nearest(x)
    rest, sign = x - whole, select(floor(whole * 0.5) * 2 == whole, full(x, 1), -1)
    return select(x != 0, sign * rest / x * polynomial(SINC, rest * rest), 1)


@compiled
def filtered(t: Terms, gaps: Lanes) -> Lanes:
    """The filters of plans/filters.py."""
    gaps = magnitude(gaps)
    if MODE == AREA:
        overlap, most = t.reach - gaps, min(t.width, t.unit)
        weights = select(overlap < most, overlap, most) / t.width
    elif MODE == LINEAR:
        weights = 1 - gaps / t.width
    elif MODE == LANCZOS:
        weights = sinc(gaps / t.width) * sinc(gaps / t.reach)
    else:
        d = gaps / t.width
        weights = (d - 1) * select(d < 1, (SLOPE + 2) * d * d - d - 1, SLOPE * (d - 2) * (d - 2))
    return select(gaps < t.reach, weights, 0)


@compiled
def weights_of(t: Terms, s: Sizes, gaps: Lanes, cells: Lanes) -> Lanes:
    """Without antialiasing, a cell at an edge also has the weights of those that would lie past."""
    keep_loops_rolled()
    weights, last = filtered(t, gaps), (s.targets if BACKWARD else s.sources) - 1
    if not ANTIALIAS and any_lane((cells == 0) | (cells == last)):
        inward = select(cells == 0, full(gaps, t.unit), -t.unit)
        others = zeros = full(gaps, 0)
        for distance in range(1, 2 * t.reach // t.unit):
            others += filtered(t, gaps + inward * distance)
        is_near = select(cells == 0, zeros - gaps, gaps) < t.reach
        weights = select(((cells == 0) | (cells == last)) & is_near, 1 - others, weights)
        weights = weights if last else zeros + 1
    return weights


@compiled
def first_of(t: Terms, target: int) -> tuple[int, int]:
    return divmod(target * abs(t.per_target) + t.start, t.divisor)


@compiled
def gap_of(t: Terms, source: int, target: int) -> int:
    return source * t.per_source + target * t.per_target + t.offset


@compiled
def tabulate(a: Arrays, t: Terms, s: Sizes, target: int, at: int, taps: int) -> None:
    """The picks and the weights of a vector of targets. Doubles hold the whole numbers exactly."""
    keep_loops_rolled()
    lanes = lane_numbers(Doubles)
    lanes = select(lanes < s.targets - target, lanes, 0)
    if MODE == NEAREST:
        firsts = load(Doubles, a.table, target)
        ends = load(Doubles, a.table, target + 1) if BACKWARD else firsts + 1
    else:
        base, rest = first_of(t, target)
        firsts = floor((lanes * abs(t.per_target) + rest) / t.divisor) + base
        firsts = select(firsts > 0, select(firsts < s.sources, firsts, s.sources - 1), 0)
        gaps = (firsts - base) * t.per_source + lanes * t.per_target + gap_of(t, base, target)
        ends = full(Doubles, s.sources)
    total = full(Doubles, 0)
    for tap in range(taps):
        sources = select(firsts + tap < ends, firsts + tap, 0)
        weights = full(Doubles, 1)
        if MODE != NEAREST:
            cells = lanes + target if BACKWARD else sources
            weights = weights_of(t, s, gaps + tap * t.per_source, cells)
        if BACKWARD and ANTIALIAS:
            weights = weights / gather(Doubles, a.totals, 0, convert(Longs, sources))
        weights = select(firsts + tap < ends, weights, 0)
        total += weights
        store_padded(a.weights, at + tap * LANES, weights)
        store_padded(a.picks, at + tap * LANES, convert(Longs, sources) * s.inner)
    if MAKES_TOTALS:
        store(a.target, target, total, s.targets)
    elif ANTIALIAS and not BACKWARD:
        for place in range(at, at + taps * LANES, LANES):
            store_padded(a.weights, place, load_padded(Doubles, a.weights, place) / total)


@compiled
def start_of(s: Sizes, line: int, length: int) -> int:
    return line // s.inner * length * s.inner + line % s.inner


@compiled
def finished(values: Lanes) -> Lanes:
    if not ROUNDS:
        return values
    clipped = select(values > LOWEST, select(values < HIGHEST, values, HIGHEST), LOWEST)
    return convert(Longs, nearest(clipped))


@compiled
def combine(a: Arrays, start: int, at: int, taps: int) -> Lanes:
    """Rounded weights do not add up to 1, so a target of equal cells takes their value."""
    keep_loops_rolled()
    if MODE == NEAREST and not BACKWARD:
        return gather(Reals, a.source, start, load_padded(Longs, a.picks, at))
    total, any_cell = full(Reals, 0), full(Reals, math.nan)
    changes = full(Reals, 0)
    for place in range(at, at + taps * LANES, LANES):
        cells = gather(Reals, a.source, start, load_padded(Longs, a.picks, place))
        weights = load_padded(Reals, a.weights, place)
        total = select(weights != 0, multiply_add(cells, weights, total), total)  # never 0 * inf
        changes = select((weights != 0) & (cells != any_cell), changes + 1, changes)
        any_cell = select(weights != 0, cells, any_cell)
    return total if BACKWARD else finished(select(changes == 1, any_cell, total))


@compiled
def few_taps(a: Arrays, t: Terms, s: Sizes, start: int, stop: int) -> None:
    """A unit is a stretch of targets in a group of lines."""
    keep_loops_rolled()
    stretches = -(-s.targets // STRETCH)
    for unit in range(start, stop):
        first_line, first = unit // stretches * s.group, unit % stretches * STRETCH
        end = min(first + STRETCH, s.targets)
        for target in range(first, end, LANES):
            tabulate(a, t, s, target, (target - first) * s.taps, s.taps)
        for line in range(first_line, 0 if MAKES_TOTALS else min(first_line + s.group, s.lines)):
            source, to = start_of(s, line, s.sources), start_of(s, line, s.targets)
            for target in range(first, end, LANES):
                results = combine(a, source, (target - first) * s.taps, s.taps)
                if s.inner == 1:
                    store(a.target, to + target, results, to + end)
                else:
                    count = min(end - target, LANES)
                    store_spaced(a.target, to + target * s.inner, s.inner, count, results)


@compiled
def add_exactly(total: Lanes, lost: Lanes, more: Lanes) -> tuple[Lanes, Lanes]:
    later = total + more
    error = rounding_error(total, more, later)
    return later, lost + select(magnitude(later) < math.inf, error, 0)


@compiled
def many_taps(a: Arrays, t: Terms, s: Sizes, start: int, stop: int) -> None:
    """A unit is one target of one line."""
    keep_loops_rolled()
    lanes, zeros = lane_numbers(Doubles), full(Doubles, 0)
    # Weights are divided by about their sum at once, so that a sum of large cells cannot overflow.
    scale = 1.0 if MODE == AREA else t.unit / t.width
    for unit in range(start, stop):
        line, target = divmod(unit, s.targets)
        if MODE == NEAREST:
            first, end = int(item(a.table, target)), int(item(a.table, target + 1))
        else:
            first = min(max(first_of(t, target)[0], 0), s.sources - 1)
            end = min(first + s.taps, s.sources)
        total = lost = weight = lost_weight = zeros
        lowest, highest = full(Doubles, math.inf), full(Doubles, -math.inf)
        origin = start_of(s, line, s.sources)
        for source in range(first, end, LANES):
            weights, count = full(Doubles, 1), min(end - source, LANES)
            if MODE != NEAREST:
                cells = full(Doubles, target) if BACKWARD else lanes + source
                weights = weights_of(t, s, lanes * t.per_source + gap_of(t, source, target), cells)
            if ANTIALIAS:
                weights = weights / load(Doubles, a.totals, source) if BACKWARD else weights * scale
            weights = select(lanes < count, weights, 0)
            weight, lost_weight = add_exactly(weight, lost_weight, weights)
            if not MAKES_TOTALS:
                values = load_spaced(Doubles, a.source, origin + source * s.inner, s.inner, count)
                total, lost = add_exactly(total, lost, select(weights != 0, values * weights, 0))
                lowest = select((weights != 0) & (values < lowest), values, lowest)
                highest = select((weights != 0) & (values > highest), values, highest)
        result, divisor = lane_sum(total + lost), lane_sum(weight + lost_weight)
        if MAKES_TOTALS:
            result = divisor / scale
        elif not BACKWARD:
            result /= divisor
            flat = extreme(highest)
            result = flat if flat == -extreme(zeros - lowest) and result == result else result
        to = start_of(s, line, s.targets) + target * s.inner
        store(a.target, to, finished(full(Doubles, result)), to + 1)


@compiled
def extreme(values: Lanes) -> Any:
    """The largest lane."""
    for distance in 4, 2, 1:
        values = select(swap(values, distance) > values, swap(values, distance), values)
    return lane_sum(select(lane_numbers(values) == 0, values, 0))
