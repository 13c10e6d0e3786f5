"""Sets up the scatter kernels for a plan, and shares their work among threads.

Here every array is a dense table of rows.
"""

import functools
import itertools
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from phi.kernels.cpu.primitives import passes
from phi.kernels.cpu.primitives.passes import RANGE, Pass
from phi.kernels.cpu.runtime.jit import specialise
from phi.kernels.cpu.runtime.threads import share_out, threads_for
from phi.kernels.cpu.scatter import locating, moves, reducing
from phi.kernels.cpu.scatter.locating import BLOCK_ENTRIES, PICK_LANES
from phi.kernels.cpu.scatter.moves import Share
from phi.kernels.cpu.simd.memory import element_type, flat_array
from phi.kernels.cpu.simd.vectors import Vector
from phi.plans.dtypes import FLOATS, numpy_dtype, sum_dtype
from phi.plans.scatter import Reduction, ScatterPlan

Table = NDArray[Any]

SHARE = numba.typeof(Share(0, 0, 0, 0, 0))
BYTES = flat_array("uint8")
TILE_BYTES = 8192  # wider rows are also split by columns, which no skew can unbalance
LINE_BYTES = 64
MOST_DIGIT_BITS = 16  # the counters of a sort's pass must stay in the cache
SAMPLE_SIZE = 512


def target_dtype(plan: ScatterPlan) -> str:
    return "int32" if max(plan.rows, plan.count) < passes.INT32_LIMIT else "int64"


def locator(plan: ScatterPlan) -> Callable[[Table], Table]:
    """The function from an index to its targets. It raises if the plan checks and one is stray."""
    dtype, sizes = target_dtype(plan), np.array(plan.indexed_sizes, np.int64)
    kernel = specialise(
        locating.locate,
        (*map(flat_array, (plan.index.dtype, "int64", dtype)), *RANGE, *RANGE),
        DEPTH=len(sizes),
        SIGNED=plan.index.dtype.startswith("int"),
    )
    count, per_batch, rows = plan.count, max(plan.per_batch, 1), plan.rows

    def locate(index: Table) -> Table:
        flat, targets, strays = np.ravel(index), np.empty(count, dtype), []
        work = functools.partial(kernel, flat, sizes, targets, per_batch, rows)
        share_out(lambda *part: strays.append(work(*part)), count, flat.nbytes + targets.nbytes)
        if plan.check_indices and any(strays):
            raise plan.stray_entry(np.asarray(index))
        return targets

    return locate


def gatherer(plan: ScatterPlan) -> Pass:
    kernel = _mover(moves.gather, plan, numba.int64)
    tiles = _tiles(plan.width * numpy_dtype(plan.dtype).itemsize, 1)

    def gather(targets: Table, x: Table, y: Table) -> None:
        arguments, count, width = (targets, _bytes(x), _bytes(y), len(x)), len(y), y[0].nbytes

        def work(start: int, stop: int) -> None:
            for tile in range(start // count, -(-stop // count)):
                first, last = max(start - tile * count, 0), min(stop - tile * count, count)
                kernel(*arguments, (width, first, last, *tiles[tile]))

        share_out(work, len(tiles) * count, count * (2 * width + LINE_BYTES))

    return gather


def assigner(plan: ScatterPlan, gradient: bool) -> Pass:
    dtype, size = target_dtype(plan), numpy_dtype(plan.dtype).itemsize
    kernel = _mover(moves.assign, plan, flat_array(dtype), CLAIMS=gradient)

    def assign(targets: Table, start: Table | None, y: Table, updates: Table) -> None:
        def work(share: Share) -> None:
            width, first, last, left, right = share
            in_bytes = width * size, first, last, left * size, right * size
            kernel(targets, _bytes(updates), _bytes(y), _block(dtype), in_bytes)

        _in_shares(work, targets, start, y, visits_rows=start is not y)

    return assign


def reducer(plan: ScatterPlan, gradient: bool) -> Pass:
    reduction, index = plan.reduction(gradient), target_dtype(plan)
    real, constants = _form(reduction, plan.width)
    constants["Entries"] = _entries(index)
    dtypes = index, index, real, *[reduction.dtype] * 5
    types = numba.types.BaseTuple.from_types(list(map(flat_array, dtypes)), reducing.Arrays)
    kernel_of = functools.cache(lambda entry: specialise(entry, (types, SHARE), **constants))
    lanes, parts = constants["LANES"], constants["PARTS"]

    def reduce(
        targets: Table, start: Table | None, y: Table, updates: Table, *saved: Table
    ) -> None:
        """For a gradient, `saved` is dupdates and x."""
        tabled = not gradient and len(y) * max(plan.width, lanes) * parts <= 2 * len(targets)
        # A table is compared with what it began from, which in place must be kept aside.
        dupdates, x = saved or (y, y.copy() if tabled and start is y else y)
        dx = y if plan.wants_dx else y[:0]
        cells = [table.reshape(-1) for table in (x, updates, y, dx, dupdates)]
        kernel = kernel_of(reducing.through_table if tabled else reducing.through_segments)

        def work(share: Share) -> None:
            entries = _block(index) if tabled else _sorted(targets, share)
            pitch = -(-(share.right - share.left) // lanes) * lanes * parts
            totals = np.empty((share.last - share.first if tabled else 1) * pitch, real)
            kernel((targets, entries, totals, *cells), share)

        _in_shares(work, targets, start, y, visits_rows=tabled or start is not y)

    return reduce


def _form(reduction: Reduction, width: int) -> tuple[str, dict[str, Any]]:
    """The dtype of the totals, and the constants of totals.py and reducing.py."""
    name, dtype, gradient = reduction
    adds, is_float = name in ("add", "mean"), dtype in FLOATS
    if not is_float:
        real = "int64" if name == "mean" else dtype
    else:
        real = sum_dtype(dtype) if name in ("min", "max") and not gradient else "float64"
    compensates = adds and dtype == "float64" and not gradient
    parts = 3 if name == "mean" else 4 if gradient and name == "mul" else 1 + gradient + compensates
    lanes = 1 if width == 1 else 4 if width <= 4 else 16
    return real, {
        "Reals": Vector(element_type(real), lanes),
        "LANES": lanes,
        "NARROW": lanes < 16,
        "WIDTH": int(width == 1),
        "LINE": LINE_BYTES // numpy_dtype(dtype).itemsize,
        "PARTS": parts,
        "ADDS": adds,
        "AVERAGES": name == "mean",
        "MULTIPLIES": name == "mul",
        "MAXIMISES": name == "max",
        "GRADIENT": gradient,
        "COMPENSATES": compensates,
        "HALVES_INTEGERS": name == "mean" and not is_float,
        "SIGNED": not dtype.startswith("uint"),
    }


def _mover(entry: Any, plan: ScatterPlan, fourth: Any, **constants: Any) -> Pass:
    row_bytes, index = plan.width * numpy_dtype(plan.dtype).itemsize, target_dtype(plan)
    step = 1 << min(max(row_bytes, 1), LINE_BYTES).bit_length() - 1
    constants |= {"Bytes": Vector(numba.uint8, step), "STEP": step, "Entries": _entries(index)}
    constants["WIDTH"] = step if row_bytes == step else 0
    return specialise(entry, (flat_array(index), BYTES, BYTES, fourth, SHARE), **constants)


def _entries(dtype: str) -> Vector:
    return Vector(element_type(dtype), PICK_LANES)


def _block(dtype: str) -> Table:
    return np.empty(BLOCK_ENTRIES + PICK_LANES, dtype)


def _bytes(table: Table) -> Table:
    return table.reshape(-1).view(np.uint8)


def _tiles(width: int, itemsize: int) -> list[tuple[int, int]]:
    count = -(-width * itemsize // TILE_BYTES)
    return [(width * tile // count, width * (tile + 1) // count) for tile in range(count)]


def _in_shares(
    work: Callable[[Share], None], targets: Table, start: Table | None, y: Table, visits_rows: bool
) -> None:
    """Fill each share of `y` from `start`, or with zeros, and then call `work` on it."""
    (rows, width), tiles = y.shape, _tiles(y.shape[1], y.itemsize)
    cost = len(targets) * (y[0].nbytes + LINE_BYTES) + (2 * y.nbytes if visits_rows else 0)
    edges = _row_edges(targets, rows, -(-threads_for(cost) // len(tiles)), visits_rows)
    shares = [Share(width, *part, *tile) for part in itertools.pairwise(edges) for tile in tiles]

    def run(begin: int, end: int) -> None:
        for share in shares[begin:end]:
            if start is not y:
                own = np.s_[share.first : share.last, share.left : share.right]
                y[own] = 0 if start is None else start[own]
            work(share)

    share_out(run, len(shares), cost)


def _row_edges(targets: Table, rows: int, ranges: int, visits_rows: bool) -> list[int]:
    """Where to cut the rows into ranges of about equal work, judged by a sample."""
    if ranges == 1:
        return [0, rows]
    every_row = rows if visits_rows else 0
    step = (len(targets) + every_row) // SAMPLE_SIZE | 1
    sample = np.sort(np.concatenate([targets[::step], np.arange(0, every_row, step)]))
    return sorted({0, *sample[np.arange(1, ranges) * len(sample) // ranges].tolist(), rows})


def _sorted(targets: Table, share: Share) -> Table:
    """The entries of the share's rows, by target and then by position."""
    count_owned, pick_owned, sort_by_digit = _sorters(targets.dtype)
    count = count_owned(targets, share.first, share.last)
    order, spare = (np.empty(count + PICK_LANES, targets.dtype) for _ in range(2))
    pick_owned(targets, 0, len(targets), share.first, share.last, order)
    order, spare = order[:count], spare[:count]
    bits = max(share.last - share.first - 1, 1).bit_length()
    rounds = -(-bits // min(max(count.bit_length(), 10), MOST_DIGIT_BITS))
    digit_bits = -(-bits // rounds)
    for shift in range(0, bits, digit_bits):
        counters = np.zeros(1 << digit_bits, targets.dtype)
        sort_by_digit(targets, share.first, shift, order, spare, counters)
        order, spare = spare, order
    return order


@functools.cache
def _sorters(dtype: np.dtype[Any]) -> tuple[Pass, Pass, Pass]:
    flat, entries = flat_array(dtype.name), _entries(dtype.name)
    return (
        specialise(locating.count_owned, (flat, *RANGE)),
        specialise(locating.pick_owned, (flat, *RANGE, *RANGE, flat), Entries=entries),
        specialise(locating.sort_by_digit, (flat, *RANGE, flat, flat, flat)),
    )
