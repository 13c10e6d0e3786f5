"""The tables of one padding pass, and the form of the kernel that serves it."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from phi.kernels.cpu.pad.rows import Arrays, Tables, gather_rows
from phi.kernels.cpu.primitives import passes
from phi.kernels.cpu.primitives.passes import Pass, Stacks
from phi.kernels.cpu.simd.vectors import Vector
from phi.plans.axis import Indices
from phi.plans.dtypes import bits_dtype, numpy_dtype, sum_dtype
from phi.plans.pad import Fold, Lowered, PadAxis
from phi.registry import ArraySpec

VECTOR_BYTES = 64
FEW_CHANNELS = 4


class Side(NamedTuple):
    """One axis, of `size` cells from `source_size`. The tables leave out the `plain` cells."""

    size: int
    source_size: int
    plain: range
    period: int  # the most cells of an edge that are listed
    shift: int
    starts: Indices
    terms: Indices


def padder(lowered: Lowered[PadAxis], result: ArraySpec, fill: int) -> Pass:
    sides = []
    for number, axis in enumerate(lowered.axes, start=1):
        inside = range(max(axis.begin, 0), min(axis.begin + axis.size, axis.count))
        plain, period = range(0), axis.count
        if number == len(lowered.axes):
            plain, period = inside or plain, axis.period or 1
        sources = axis.sources(_listed(plain, axis.count, period))
        starts, terms = np.cumsum(np.append(0, sources >= 0)), sources[sources >= 0]
        sides.append(Side(axis.count, axis.size, plain, period, -axis.begin, starts, terms))
    bits = bits_dtype(result.dtype)
    return _pass(lowered, sides, result, (bits, bits, bits), fill)


def folder(lowered: Lowered[Fold], result: ArraySpec, source: str, target: str) -> Pass:
    sides = []
    for number, fold in enumerate(lowered.axes, start=1):
        plain = fold.plain if number == len(lowered.axes) else range(0)
        cells = _listed(plain, fold.size, fold.size)
        series = [np.broadcast_arrays(*each) for each in fold.terms(cells)]
        # Each cell's series lie side by side, and then each is spelt out.
        firsts, stops, steps = (np.stack(part, 1).ravel() for part in zip(*series, strict=True))
        counts = np.maximum(-((firsts - stops) // steps), 0)
        starts = np.cumsum(np.append(0, counts))
        turns = np.arange(starts[-1]) - starts[:-1].repeat(counts)
        terms = firsts.repeat(counts) + turns * steps.repeat(counts)
        starts = starts[:: len(series)].copy()
        sides.append(Side(fold.size, fold.count, plain, fold.size, fold.shift, starts, terms))
    return _pass(lowered, sides, result, (source, target, sum_dtype(source)), 0)


def _listed(plain: range, size: int, period: int) -> Indices:
    left, right = min(plain.start, period), min(size - plain.stop, period)
    return np.append(np.arange(left), np.arange(plain.stop, plain.stop + right))


def _pass(
    lowered: Lowered[Any], sides: Sequence[Side], result: ArraySpec, dtypes: tuple[str, str, str],
    fill: int,
) -> Pass:  # fmt: skip
    """`run(source, target)`. The `dtypes` are theirs, and that of the lanes."""
    single = Side(1, 1, range(0), 1, 0, np.arange(2), np.arange(1))
    depth, height, width = [single] * (3 - len(sides)) + list(sides)
    planes, channels, (source, target, real) = lowered.planes, lowered.channels, dtypes
    read, written = math.prod(s.source_size for s in sides), math.prod(s.size for s in sides)
    cost, stacks = planes * (read + written) * channels * numpy_dtype(source).itemsize, None
    looked_up = abs(width.size - width.source_size) if len(width.terms) else 0  # columns of a row
    is_short = channels == 1 and min(width.size, width.source_size) <= 12 + 4 * looked_up
    if is_short and (stacked := passes.stack_depth(result, read + written)):
        stacks, planes, channels = Stacks(planes, stacked, {0: read}, {1: written}), 1, stacked
    tile = max(4 * passes.TILE_ELEMENTS // channels, 1)
    t = Tables(
        planes, depth.size, height.size, width.size, channels,
        depth.source_size, height.source_size, width.source_size,
        width.plain.start, width.plain.stop, width.period, width.shift,
        tile, -(-width.size // tile), int(np.uint64(fill).view(np.int64)),
        depth.starts, depth.terms, height.starts, height.terms, width.starts, width.terms,
    )  # fmt: skip
    lanes = VECTOR_BYTES // numpy_dtype(real).itemsize
    edge_lanes = 1 if channels == 1 else FEW_CHANNELS if channels <= FEW_CHANNELS else lanes
    most_rows = math.prod(max(int(np.diff(side.starts).max()), 1) for side in (depth, height))
    return passes.make_pass(
        gather_rows, Arrays, (source, target), [(most_rows, "int64")], t, cost, stacks,
        SELECTS=real.startswith("uint"), FILLS_EDGES=not len(width.terms), LANES=lanes,
        EDGE_LANES=edge_lanes, Reals=Vector(real, lanes), Edge=Vector(real, edge_lanes),
    )  # fmt: skip
