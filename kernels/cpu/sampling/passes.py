"""Sets up the sampling kernels for a plan, and shares their work among threads."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numba
import numpy as np

from phi.kernels.cpu.primitives.passes import RANGE, Pass
from phi.kernels.cpu.runtime.jit import specialise
from phi.kernels.cpu.runtime.threads import share_out, threads_for
from phi.kernels.cpu.sampling import boxes, points
from phi.kernels.cpu.sampling.channels import Layout
from phi.kernels.cpu.sampling.taps import POINTS_AT_ONCE, Points
from phi.kernels.cpu.simd.memory import Flat, element_type, flat_array
from phi.kernels.cpu.simd.vectors import Vector
from phi.plans.dtypes import FLOATS, bits_dtype, numpy_dtype
from phi.plans.sampling import TAPS, BoxesPlan, PointsPlan, SamplingPlan

BLOCK_POINTS = 256
SUMMED_CHANNELS = 32  # the most that one unit spreads, so that their sums stay in the cache
PACKED_BYTES = 32 << 20  # the most that a thread packs
UNITS_PER_THREAD = 2
LAYOUT = numba.typeof(Layout(0, 0, 0, 0))


class Lanes(NamedTuple):
    """The constants of channels.py, and the channels of a bundle."""

    constants: dict[str, Any]
    lanes: int
    bundle: int

    @classmethod
    def of(
        cls, plan: SamplingPlan, spaced: bool, cells: int, reads: int, kind: str = ""
    ) -> "Lanes":
        """For planes of so many `cells`, of which a thread `reads` so many; none, to spread."""
        channels = plan.channels
        lanes = 1 if channels == 1 else 4 if channels <= 4 else 8 if spaced or channels <= 8 else 16
        fits = cells * lanes * numpy_dtype(plan.dtype).itemsize <= PACKED_BYTES
        packed = spaced and reads >= 2 * cells and fits
        bundle = (
            lanes if packed or (spaced and not reads) else channels if reads else SUMMED_CHANNELS
        )
        constants = {
            "Channels": Vector(element_type(kind or plan.real), lanes),
            "Sums": Vector(numba.float64, lanes), "LANES": lanes, "SPACED": spaced,
            "PACKED": packed, "ONE_VECTOR": min(bundle, channels) <= lanes,
        }  # fmt: skip
        return cls(constants, lanes, min(bundle, channels))

    def packed_cells(self, cells: int) -> int:
        return cells * self.lanes * bool(self.constants["PACKED"])

    @property
    def width(self) -> int:
        return -(-self.bundle // self.lanes) * self.lanes


def _tuple_type(fields: type, dtypes: Sequence[str]) -> Any:
    return numba.types.BaseTuple.from_types(list(map(flat_array, dtypes)), fields)


def _job_type(fields: Any) -> Any:
    return numba.typeof(fields(*[0] * len(fields._fields)))


def _flat(array: Any, dtype: str) -> Flat:
    """An array that is absent is empty."""
    cells = np.empty(0, np.uint8) if array is None else np.asarray(array).ravel("K")
    return cells.view(numpy_dtype(dtype))


def at_points(plan: PointsPlan, entry: Any, directed: bool) -> Pass:
    """A pass of points.py. It takes coordinates, extra, x, x2, y, dcoordinates and dweights."""
    rank, taps, each_query = plan.rank, TAPS[plan.mode], sum(plan.points)
    corners, planes, real = taps**rank, plan.batch * plan.heads, plan.real
    spreads, copies = entry is points.spread, entry is points.read and taps == 1
    dtype = bits_dtype(plan.dtype) if copies else plan.dtype
    has_no_cells = entry is points.slopes and taps == 1
    reads = 0 if spreads else 1 if directed or has_no_cells else plan.queries * each_query * corners
    lanes = Lanes.of(plan, not plan.interleaves, plan.cells, reads, dtype if copies else real)
    nan = np.array(np.nan if plan.dtype in FLOATS else 0).astype(numpy_dtype(plan.dtype))
    constants = lanes.constants | {
        "Singles": Vector(lanes.constants["Channels"].element, POINTS_AT_ONCE),
        "Reals": Vector(element_type(real), POINTS_AT_ONCE), "Real": Vector(element_type(real), 1),
        "Places": Vector(numba.int32, POINTS_AT_ONCE), "Longs": Vector(numba.int64, POINTS_AT_ONCE),
        "Counts": Vector(numba.int64 if real == "float64" else numba.int32, lanes.lanes),
        "RANK": rank, "TAPS": taps, "CORNERS": corners, "ALIGNS": plan.align_corners,
        "CLAMPS": plan.padding_mode != "zeros", "REFLECTS": plan.padding_mode == "reflection",
        "WEIGHTED": bool(plan.weight_dtype), "DIRECTED": directed,
        "ORDERS": 1 + directed + (entry is points.slopes),
        "ALONG_POINTS": plan.channels == 1 and not (plan.weight_dtype or directed),
        "RAGGED": plan.channels % lanes.lanes != 0,
        "MISSING": nan.view(dtype)[()] if copies else math.nan,
    }  # fmt: skip
    extra, summed = plan.weight_dtype or plan.coordinate_dtype, "float64" if spreads else real
    dtypes = plan.coordinate_dtype, extra, dtype, dtype, dtype, plan.coordinate_dtype, extra
    arguments = (
        _tuple_type(Points, [*dtypes[:2], "int64", "int32", "int32", real, "int32", real]),
        _tuple_type(points.Arrays, [*dtypes[2:], dtype, real, summed]),
    )
    kernel = specialise(
        entry, (*arguments, _job_type(points.Job), LAYOUT, LAYOUT, *RANGE), **constants
    )

    each = max(BLOCK_POINTS // each_query, 1)
    pitch = -(-each * each_query // POINTS_AT_ONCE) * POINTS_AT_ONCE
    query, point = np.divmod(np.arange(pitch), each_query)
    levels = np.array(
        [(*level[::-1], start) for level, start in zip(plan.levels, plan.level_starts, strict=True)]
    )
    tables = (
        query * plan.heads * each_query + point,
        levels.repeat(plan.points, 0)[point].T.astype(np.int32).ravel(),
    )
    layouts = tuple(plan.strides(plan.cells)), tuple(plan.strides(plan.queries))
    bundles = -(-plan.channels // lanes.bundle)
    units = planes * (bundles if spreads else 1)
    cost = (
        4 * plan.count * corners * (plan.channels + 2)
        + 8 * planes * plan.cells * plan.channels * spreads
    )

    def run(*arrays: Any) -> None:
        flats, threads = list(map(_flat, arrays, dtypes)), threads_for(cost)
        wanted = threads if spreads else UNITS_PER_THREAD * threads - 1
        parts = min(-(-wanted // units), plan.cells if spreads else plan.queries)
        job = plan.heads, plan.queries, each_query, plan.channels, plan.cells, lanes.bundle, parts
        blocks = -(-plan.queries // (parts * each)) + 1 if bundles > 1 else 1
        sums = (plan.cells // parts + 1) * lanes.width if spreads else blocks * (rank + 1) * pitch

        def work(start: int, stop: int) -> None:
            axes = (
                np.empty(rank * taps * POINTS_AT_ONCE, np.int32),
                np.empty(3 * rank * taps * POINTS_AT_ONCE, real),
            )
            block = np.empty(corners * pitch, np.int32), np.empty(2 * corners * pitch, real)
            room = (
                np.empty(lanes.packed_cells(plan.cells), flats[2].dtype),
                np.empty(2 * corners * pitch, real),
            )
            own = (*flats[:2], *tables, *axes, *block), (*flats[2:], *room, np.empty(sums, summed))
            kernel(*own, (*job, each, pitch), *layouts, start, stop)

        share_out(work, units * parts, cost)

    return run


def over_boxes(plan: BoxesPlan, entry: Any) -> Pass:
    """A pass of boxes.py. It takes x or dx, the boxes, and y or dy."""
    cells, bins, real = math.prod(plan.size), math.prod(plan.bins), plan.real
    taps_each, spreads = 4 * (plan.sampling_ratio or 3) ** 2, entry is boxes.spread
    reads = 0 if spreads else -(-plan.boxes * bins * taps_each // plan.batch)
    lanes = Lanes.of(plan, not plan.channels_last and plan.channels > 1, cells, reads)
    dtypes = (
        plan.dtype,
        plan.dtype,
        real,
        "int64",
        "int64",
        plan.dtype,
        "float64",
        "int64",
        "int64",
        real,
    )
    arguments = _tuple_type(boxes.Arrays, dtypes), _job_type(boxes.Job), LAYOUT, LAYOUT, *RANGE
    kernel = specialise(entry, arguments, real=numpy_dtype(real).type, **lanes.constants)
    layouts = tuple(plan.strides(plan.size)), tuple(plan.strides(plan.bins))
    units = plan.batch * -(-plan.channels // lanes.bundle)
    cost = plan.channels * (2 * plan.boxes * bins * taps_each + 8 * plan.batch * cells * spreads)
    taps = (2 * plan.sampling_ratio + 4) * sum(plan.bins) + 2 * sum(plan.size) + 8

    def run(x: Any, given: Any, y: Any) -> None:
        samples = plan.check(given := np.asarray(given))
        order = samples.argsort(kind="stable")
        firsts = samples[order].searchsorted(np.arange(plan.batch + 1))
        if not spreads:
            np.asarray(y)[order[firsts[-1] :]] = 0
        with np.errstate(over="ignore"):
            corners = given[:, 1:].astype(real) * plan.spatial_scale - plan.aligned / 2
        arrays = _flat(x, plan.dtype), _flat(y, plan.dtype), corners.ravel(), order, firsts
        parts = 1 if spreads else -(-(UNITS_PER_THREAD * threads_for(cost) - 1) // units)
        job = plan.channels, lanes.bundle, parts, *plan.size, *plan.bins, plan.sampling_ratio

        def work(start: int, stop: int) -> None:
            room = (
                np.empty(lanes.packed_cells(cells), arrays[0].dtype),
                np.empty(cells * lanes.width * spreads),
            )
            lists = (
                np.empty(sum(plan.bins) + 1, np.int64),
                np.empty(taps, np.int64),
                np.empty(taps, real),
            )
            kernel((*arrays, *room, *lists), (*job, int(plan.aligned)), *layouts, start, stop)

        share_out(work, units * parts, cost)

    return run
