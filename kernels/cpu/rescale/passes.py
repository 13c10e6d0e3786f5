"""The tile, the scratch and the constants with which tiles.py serves a plan."""

import math
from typing import Any

import numpy as np

from phi.kernels.cpu.primitives.overflow import ALARM, NO_ALARM, Constants, without_overflow
from phi.kernels.cpu.primitives.passes import RANGE
from phi.kernels.cpu.rescale import tiles
from phi.kernels.cpu.runtime.jit import kind_of, specialise
from phi.kernels.cpu.runtime.threads import share_out
from phi.kernels.cpu.simd.memory import Flat, flat_array
from phi.kernels.cpu.simd.squares import SIDE
from phi.kernels.cpu.simd.vectors import Vector
from phi.kernels.rescale import SECTION, Appetite, Box, Passes, choose_tile
from phi.plans.dtypes import FLOATS, numpy_dtype, value_range
from phi.plans.rescale import BlockAxis, Lowered, RescalePlan
from phi.registry.records import Run

VECTOR_BYTES = 128
TILE_BYTES = 512 << 10  # of a core's second cache
LINE_BYTES = 12 << 10  # of its first
LONGEST_LINE = 8192  # cells; a filter that reads more is not transposed
ROW_COST = 256
FOLDED_ROW = 500


def by_tiles(plan: RescalePlan) -> Run:
    lowered, cell = plan.lower(), numpy_dtype(plan.cell_dtype)

    def build(extras: Constants) -> Run:
        work = _folded(plan, lowered, extras) or _runner(plan, lowered, extras)
        return lambda x, y, alarm=NO_ALARM: work(*[a.ravel("K").view(cell) for a in (x, y)], alarm)

    return without_overflow(build) if plan.method == "avg" else build({})


def _folded(plan: RescalePlan, lowered: Lowered, extras: Constants) -> Run | None:
    """A long signal has no rows to fill the lanes. Blocks are all alike, so it can be cut up."""
    (number, *others), sizes = lowered.order, [axis.size for axis in lowered.axes]
    signal, after = lowered.axes[number], lowered.axes[number + 1 :]
    if others or not isinstance(signal, BlockAxis) or math.prod(sizes[:number]) >= SIDE:
        return None
    row = BlockAxis(signal.factor * -(-FOLDED_ROW // signal.factor), signal.factor)
    rows, left = divmod(signal.size, row.size)
    if rows < SIDE:
        return None
    body = _runner(plan, Lowered([BlockAxis(rows), row, *after], [1]), extras)
    rest = Lowered([BlockAxis(left, signal.factor), *after], [0])
    tail = _runner(plan, rest, extras) if left else None
    signals, pixel = math.prod(sizes[:number]), math.prod(sizes[number + 1 :])

    def run(x: Flat, y: Flat, alarm: Flat) -> None:
        for source, target in zip(x.reshape(signals, -1), y.reshape(signals, -1), strict=True):
            body(source, target, alarm)
            if tail:
                tail(source[rows * row.size * pixel :], target[rows * row.count * pixel :], alarm)

    return run


def _runner(plan: RescalePlan, lowered: Lowered, extras: Constants) -> Run:
    """It takes flat arrays."""
    passes, real = Passes.of(lowered, plan.method), numpy_dtype(plan.real_dtype)
    lanes, across = VECTOR_BYTES // real.itemsize, _transposed_axis(passes)
    # An enlarged tile is the largest box, so its pass writes straight to the result.
    *order, final = passes.order
    if not (order and plan.is_filter) or plan.in_halves or final >= passes.row_axis:
        order, final = passes.order, -1
    held = slice(0 if across == order[0] else 1, len(order) + 1)
    appetite = Appetite(TILE_BYTES // real.itemsize, held, ROW_COST, lanes if across >= 0 else 1)
    tile = choose_tile(passes, appetite)
    boxes = passes.boxes(tile)

    chunk, line, results = _chunk(passes, across, tile) if across >= 0 else (0, 0, 0)
    rooms = [0] * held.start + [_room(box, across) for box in boxes[held]]
    rooms += [rooms[-1] * (plan.in_halves or plan.method == "avg"), line * lanes, results * lanes]
    *places, lines_at, results_at, total = np.cumsum(
        [0] + [-(-r // lanes) * lanes + 2 * lanes for r in rooms]
    )
    spans, weights, starts = passes.joined_tables("C")
    axes = np.zeros(len(tile), tiles.AXIS)
    for number, (axis, count) in enumerate(zip(passes.axes, passes.tiles(tile), strict=True)):
        axes[number] = (
            axis.size, axis.count, passes.factor(number), *starts[number], passes.taps(number),
            tile[number], count, *[0] * 5,
        )  # fmt: skip
    t = tiles.Tables(
        spans, weights.astype(real), np.array(order), np.array(places),
        across, chunk, final, int(lines_at), int(results_at),
    )  # fmt: skip
    kernel = _kernel(plan, passes, lanes, t, extras)
    runs = max(math.prod(box[:-1]) for box in boxes)
    units = math.prod(passes.tiles(tile))
    cost = units * sum(map(math.prod, boxes)) * real.itemsize

    def run(source: Flat, target: Flat, alarm: Flat) -> None:
        def arguments() -> tuple[Any, ...]:
            scratch = axes.copy(), _aligned_zeros(total, real), *np.empty((2, runs), np.int64)
            return (source, target, alarm, *scratch), t

        share_out(kernel, arguments, units, cost)

    return run


def _transposed_axis(passes: Passes) -> int:
    """That of the rows, if it changes and there are enough of them to fill some lanes. Else -1."""
    row = passes.row_axis
    if row not in passes.order:
        return -1
    box = passes.boxes([axis.count for axis in passes.axes])[passes.order.index(row)]
    is_short = passes.taps(row) * math.prod(box[row + 1 :]) <= LONGEST_LINE
    return row if is_short and math.prod(box[:row]) > 2 else -1


def _chunk(passes: Passes, across: int, tile: Box) -> tuple[int, int, int]:
    """The outputs that are transposed at a time, the cells that they read, and those they make."""
    pixel, step = math.prod(tile[across + 1 :]), passes.axes[across].step
    chunk = LINE_BYTES // VECTOR_BYTES // (pixel * (1 + step))
    chunk = min(max(chunk - chunk % SIDE, SIDE if step <= 64 else 1), tile[across])
    return chunk, passes.extent(across, chunk) * pixel + SIDE, chunk * pixel + SIDE


def _room(box: Box, across: int) -> int:
    """A transposed square may hang over the end of a row, and over the last row."""
    if across < 0:
        return math.prod(box)
    return (math.prod(box[:across]) + SIDE) * (math.prod(box[across:]) + SIDE)


def _aligned_zeros(size: int, dtype: np.dtype[Any]) -> Flat:
    """Zeros, since idle lanes that met subnormal leftovers would be slow."""
    values = np.zeros(size + 64, dtype)
    return values[-values.ctypes.data % 64 // dtype.itemsize :]


def _kernel(
    plan: RescalePlan, passes: Passes, lanes: int, t: tiles.Tables, extras: Constants
) -> Any:
    real, cell = plan.real_dtype, plan.cell_dtype
    lowest, highest = value_range(plan.line_dtype.replace("64", "32"))
    # A sum that keeps flat runs apart needs three times the registers.
    run_lanes = lanes if plan.is_filter and (cell in FLOATS or plan.in_halves) else 2 * lanes
    cells, longs, axes = flat_array(cell), flat_array("int64"), kind_of(np.empty(0, tiles.AXIS))
    arrays = tiles.Arrays(cells, cells, flat_array(ALARM), axes, flat_array(real), longs, longs)
    return specialise(
        tiles.rescale, (arrays, kind_of(t), *RANGE),
        FILTERS=plan.is_filter, AVERAGES=plan.method == "avg", MINIMISES=plan.method == "min",
        SKIPS_NAN=plan.skipna, OF_FLOATS=cell in FLOATS, IN_HALVES=plan.in_halves,
        LOWEST=lowest, HIGHEST=highest, SECTION=SECTION, IS_LONG=passes.is_long(plan),
        PARTS=2 if plan.in_halves or (plan.skipna and plan.method == "avg") else 1,
        LINE_CELLS=64 // numpy_dtype(cell).itemsize, RUN_LANES=run_lanes, ACROSS_LANES=lanes,
        Run=Vector(real, run_lanes), Across=Vector(real, lanes),
        Wholes=Vector(real.replace("float", "int"), run_lanes), **extras,
    )  # fmt: skip
