"""The gradient of max pooling, as a scatter inside a slab of the input that one thread owns.

The slab is zeroed, and while it is still in the cache the outputs that may cover it are added to
it in row-major order. Their masks are checked a vector at a time, and an entry that is not a cell
of its own window adds nothing, so the result is the same however a plane is cut.
"""

from typing import NamedTuple

import numpy as np
from numba import types

from phi.kernels.cpu.jit import compiled
from phi.kernels.cpu.memory import load, load_padded, prefetch, store, store_padded
from phi.kernels.cpu.pool_values import CHANNELS_LAST, LANES, Flat, Indices, Reals
from phi.kernels.cpu.vectors import Lanes, Vector, any_lane, convert, full, lane_numbers, select, within

# Each specialisation gives these its own values.
RANK = 2
DILATED = False
SUMS_IN_DX = True  # false for the half types, which sum in scratch
ONLY_CHECKS = False  # write nothing, and return whether a mask entry is stray
Masks = Vector(types.int32, LANES)
AHEAD = 512

Doubles = Vector(types.float64, LANES)
QUEUE = 512  # entries that are checked before they are added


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
    slabs: Flat  # as pool_tables.slabs makes them


@compiled
def quotient(numbers: Lanes, divisor: int) -> Lanes:
    """`numbers // divisor` for numbers from 0 to 2**51. Processors cannot divide integer vectors."""
    return convert(Indices, (convert(Doubles, numbers) + 0.5) * (1 / divisor))


@compiled
def covers(rule: Rule, outputs: Lanes, inputs: Lanes) -> Lanes:
    offsets = inputs * rule.scale + rule.shift - outputs * rule.step
    inside = within(offsets, rule.span)
    if DILATED:
        offsets = select(inside, offsets, 0)
        inside &= quotient(offsets, rule.dilation) * rule.dilation == offsets
    return inside


@compiled
def add_queue(sums: Flat, at: int, targets: Flat, amounts: Flat, count: int) -> None:
    for entry in range(np.uint64(count)):
        sums[np.uint64(at + targets[entry])] += amounts[entry]


@compiled
def scatter(
    mask: Flat, dy: Flat, dx: Flat, sums: Flat, targets: Flat, amounts: Flat,
    s: Scatter, start: int, stop: int,
) -> bool:  # fmt: skip
    """Write slabs `start` to `stop`, counted plane by plane. `targets` and `amounts` are scratch."""
    depth, height, width = s.depth, s.height, s.width
    channels, step = (s.channels, 1) if CHANNELS_LAST else (1, LANES)
    cells = depth.size * height.size * width.size
    windows = depth.outputs * height.outputs * width.outputs
    lanes = lane_numbers(Indices)
    plane, slab = divmod(start, len(s.slabs))
    for _ in range(start, stop):
        low, high, output, end = s.slabs[slab, 0], s.slabs[slab, 1], s.slabs[slab, 2], s.slabs[slab, 3]
        home, size = (plane * cells + low) * channels, (high - low) * channels
        base = home if SUMS_IN_DX else 0
        if not ONLY_CHECKS:
            for position in range(np.uint64(base), np.uint64(base + size)):
                sums[position] = 0
        # Entries that do not count add 0, each to a cell of its own so as not to wait in line.
        nowhere = select(lanes < size, lanes, 0)
        od = oh = ow = queued = 0
        if output:
            row, ow = divmod(output, width.outputs)
            od, oh = divmod(row, height.outputs)
        while output < end:
            length = min(width.outputs - ow, end - output)
            for column in range(0, length, step):
                for channel in range(0, channels, LANES):
                    at = (plane * windows + output + column) * channels + channel
                    real = min(channels - channel if CHANNELS_LAST else length - column, LANES)
                    prefetch(mask, at + AHEAD)
                    entries = load(Masks, mask, at)
                    valid = within(entries, cells) if ONLY_CHECKS else within(entries - low, high - low)
                    cell = convert(Indices, select(valid, entries, low))
                    w = cell
                    if RANK > 1:
                        h = quotient(cell, width.size)
                        w = cell - h * width.size
                        if RANK > 2:
                            d = quotient(h, height.size)
                            h = h - d * height.size
                            valid &= covers(depth, full(Indices, od), d)
                        valid &= covers(height, full(Indices, oh), h)
                    if CHANNELS_LAST:
                        valid &= covers(width, full(Indices, ow + column), w)
                        target = (cell - low) * channels + channel + lanes
                    else:
                        valid &= covers(width, lanes + (ow + column), w)
                        target = cell - low
                    if ONLY_CHECKS:
                        if any_lane((select(valid, full(Masks, -1), entries) != -1) & (lanes < real)):
                            return True
                        continue
                    prefetch(dy, at + AHEAD)
                    store_padded(targets, queued, select(valid, target, nowhere))
                    store_padded(amounts, queued, select(valid, load(Reals, dy, at), 0))
                    queued += real
                    if queued >= QUEUE:
                        add_queue(sums, base, targets, amounts, queued)
                        queued = 0
            output, ow, oh = output + length, 0, oh + 1
            if oh == height.outputs:
                oh, od = 0, od + 1
        add_queue(sums, base, targets, amounts, queued)
        if not SUMS_IN_DX and not ONLY_CHECKS:
            for position in range(0, size, LANES):
                store(dx, home + position, load_padded(Reals, sums, position), home + size)
        slab += 1
        if slab == len(s.slabs):
            slab, plane = 0, plane + 1
    return False
