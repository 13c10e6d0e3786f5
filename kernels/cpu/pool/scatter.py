"""The gradient of max pooling, as a scatter inside a slab of the input that one thread owns.

The slab is zeroed, and while it is still in the cache the outputs that may cover it are added to
it in row-major order. An entry of the mask that is not a cell of its own window adds nothing, so
the result is the same however a plane is cut. That is checked a vector at a time, unless `TRUSTS`.

An output may cover two slabs. If one thread has both and sums in dx itself, it takes that output
once, with the later slab.
"""

from typing import NamedTuple

import numpy as np

from phi.kernels.cpu.primitives.sweep import (
    BY_CHANNEL,
    COLUMNS,
    LANES,
    PIXEL,
    RANK,
    Indices,
    Reals,
    lane_channels,
)
from phi.kernels.cpu.primitives.tables import AHEAD
from phi.kernels.cpu.runtime.jit import compiled
from phi.kernels.cpu.simd.memory import Flat, load, load_padded, prefetch, store, store_padded
from phi.kernels.cpu.simd.sums import rounding_error
from phi.kernels.cpu.simd.vectors import (
    Lanes,
    Vector,
    any_lane,
    convert,
    full,
    keep_loops_rolled,
    lane_numbers,
    select,
    within,
)

# Each specialisation gives these its own values.
ADAPTIVE = DILATED = False
SUMS_IN_DX = True  # false for the half types and for long sums, which are made in scratch
COMPENSATES = False  # whether what rounding lost is kept too, in the second half of that scratch
TRUSTS = False  # the mask is phi's own or has been checked, so no entry is stray
ONLY_CHECKS = False  # write nothing, and return whether a mask entry is stray
Masks = Vector("int32", LANES)
Quotients = Vector("float32", LANES)

QUEUE = 64  # entries that are checked before they are added


class Rule(NamedTuple):
    """One axis, in the terms of plans/axis.py."""

    size: int
    outputs: int
    scale: int
    shift: int
    step: int
    span: int
    dilation: int


class Scatter(NamedTuple):
    depth: Rule
    height: Rule
    width: Rule
    channels: int
    slabs: Flat  # as tables.slabs makes them


@compiled
def quotient(numbers: Lanes, divisor: int) -> Lanes:
    """`numbers // divisor`, through floats, since no processor divides integer vectors."""
    return convert(Indices, (convert(Quotients, numbers) + 0.5) * (1 / divisor))


@compiled
def along(rule: Rule, output: int, beyond: Lanes, cells: Lanes, pitch: int) -> tuple[Lanes, Lanes]:
    """Whether the window of each `output + beyond` has its cell, as far as this axis goes.

    `pitch` cells make one step along the axis. It also returns each cell's place within its step.
    """
    first = beyond * rule.step + (output * rule.step - rule.shift)
    if ADAPTIVE:
        steps = cells if pitch == 1 else quotient(cells, pitch)
        return within(steps * rule.scale - first, rule.span), cells - steps * pitch
    offsets = cells - first * pitch
    inside, gap = within(offsets, rule.span * pitch), rule.dilation * pitch
    rest = offsets - quotient(offsets, gap) * gap
    return inside & within(rest, pitch) if DILATED else inside, rest


@compiled
def in_window(s: Scatter, cells: Lanes, od: int, oh: int, ow: int) -> Lanes:
    same = full(Indices, 0)
    inside = same == 0
    if RANK == 3:
        inside, cells = along(s.depth, od, same, cells, s.height.size * s.width.size)
    if RANK > 1:
        in_rows, cells = along(s.height, oh, same, cells, s.width.size)
        inside &= in_rows
    beyond = same if BY_CHANNEL else lane_numbers(Indices) / PIXEL
    return inside & along(s.width, ow, beyond, cells, 1)[0]


@compiled
def add_queue(sums: Flat, at: int, targets: Flat, amounts: Flat, count: int) -> None:
    for entry in range(np.uint64(count)):
        cell = np.uint64(at + targets[entry])
        earlier, amount = sums[cell], amounts[entry]
        sums[cell] = total = earlier + amount
        if COMPENSATES and abs(total) < np.inf:
            sums[cell + sums.size // 2] += rounding_error(earlier, amount, total)


@compiled
def zero(sums: Flat, start: int, stop: int) -> None:
    for position in range(np.uint64(start), np.uint64(stop)):
        sums[position] = 0


@compiled
def scatter(
    mask: Flat, dy: Flat, dx: Flat, sums: Flat, targets: Flat, amounts: Flat,
    s: Scatter, start: int, stop: int,
) -> bool:  # fmt: skip
    """Write slabs `start` to `stop`, counted plane by plane. The last two arrays are scratch."""
    keep_loops_rolled()
    channels = s.channels if BY_CHANNEL else PIXEL
    cells = s.depth.size * s.height.size * s.width.size
    windows = s.depth.outputs * s.height.outputs * s.width.outputs
    lanes = lane_numbers(Indices)
    channel_of_lane = lanes if BY_CHANNEL else lane_channels()
    lines = min(-(-cells * LANES // (windows * 16)), 8)  # of dx, for each vector of outputs
    plane, number = divmod(start, len(s.slabs))
    owned = s.slabs[number].low  # the first cell of this plane that it may add to
    for unit in range(start, stop):
        slab = s.slabs[number]
        low, high, output, end = slab.low, slab.high, slab.first, slab.end
        if not SUMS_IN_DX or number == 0:
            owned = low
        if SUMS_IN_DX and unit + 1 < stop and number + 1 < len(s.slabs):
            end = min(end, s.slabs[number + 1].first)
        home, size = (plane * cells + low) * channels, (high - low) * channels
        base = home if SUMS_IN_DX else 0
        if not ONLY_CHECKS:
            zero(sums, base, sums.size if COMPENSATES else base + size)
        # Entries that do not count add 0, each to a cell of its own so as not to wait in line.
        nowhere = select(lanes < size, lanes, 0)
        od = oh = ow = queued = 0
        coming = home + size
        if output:
            row, ow = divmod(output, s.width.outputs)
            od, oh = divmod(row, s.height.outputs)
        while output < end:
            length = min(s.width.outputs - ow, end - output)
            for column in range(0, length, COLUMNS):
                for channel in range(0, channels if BY_CHANNEL else 1, LANES):
                    at = (plane * windows + output + column) * channels + channel
                    real = (
                        min(channels - channel, LANES)
                        if BY_CHANNEL
                        else min(length - column, COLUMNS) * PIXEL
                    )
                    prefetch(mask, at + AHEAD)
                    entries = load(Masks, mask, at)
                    valid = (
                        within(entries, cells)
                        if ONLY_CHECKS
                        else within(entries - owned, high - owned)
                    )
                    cell = convert(Indices, select(valid, entries, low))
                    if not TRUSTS:
                        valid &= in_window(s, cell, od, oh, ow + column)
                    if ONLY_CHECKS:
                        if any_lane(
                            (select(valid, full(Masks, -1), entries) != -1) & (lanes < real)
                        ):
                            return True
                        continue
                    prefetch(dy, at + AHEAD)
                    for _ in range(lines):  # fetch the next slab now, or zeroing it would wait
                        prefetch(dx, min(coming, home + 2 * size))
                        coming += 16
                    target = (cell - low) * channels + (channel_of_lane + channel)
                    store_padded(targets, queued, select(valid, target, nowhere))
                    store_padded(amounts, queued, select(valid, load(Reals, dy, at), 0))
                    queued += real
                    if queued >= QUEUE:
                        add_queue(sums, base, targets, amounts, queued)
                        queued = 0
            output, ow, oh = output + length, 0, oh + 1
            if oh == s.height.outputs:
                oh, od = 0, od + 1
        add_queue(sums, base, targets, amounts, queued)
        if not SUMS_IN_DX and not ONLY_CHECKS:
            for position in range(0, size, LANES):
                totals = load_padded(Reals, sums, position)
                if COMPENSATES:
                    totals += load_padded(Reals, sums, position + sums.size // 2)
                store(dx, home + position, totals, home + size)
        number += 1
        if number == len(s.slabs):
            number, plane = 0, plane + 1
    return False
