"""Sets up the kernels of points.py for a plan, and shares their work among threads."""

import math
from typing import Any

import numpy as np

from phi.kernels.cpu.runtime.jit import specialise
from phi.kernels.cpu.runtime.threads import share_out
from phi.kernels.cpu.sampling import points
from phi.kernels.cpu.sampling.lanes import Lanes, arrays_type, flat, last_types, parts_for
from phi.kernels.cpu.sampling.taps import POINTS_AT_ONCE, Points
from phi.kernels.cpu.simd.memory import Flat
from phi.kernels.cpu.simd.vectors import Vector
from phi.plans.dtypes import FLOATS, bits_dtype, numpy_dtype
from phi.plans.sampling import TAPS, PointsPlan

BLOCK_POINTS = 256


class PointsPass:
    """It is called on coordinates, extra, x, x2, y, dcoordinates and dweights, or None for each."""

    def __init__(self, plan: PointsPlan, entry: Any, directed: bool) -> None:
        self.plan, self.taps, self.points = plan, TAPS[plan.mode], sum(plan.points)
        self.corners, self.spreads = self.taps**plan.rank, entry is points.spread
        self.each = max(BLOCK_POINTS // self.points, 1)
        self.pitch = -(-max(BLOCK_POINTS, self.points) // POINTS_AT_ONCE) * POINTS_AT_ONCE
        # With one tap, a read only copies bits, and slopes read no cell.
        copies, has_no_cells = (self.taps == 1 and entry is e for e in (points.read, points.slopes))
        # Only one array can be packed, and its zeros outside would turn an infinite weight to NaN.
        may_pack = not (directed or has_no_cells or plan.weight_dtype)
        reads = plan.queries * self.corners if may_pack else 1
        self.lanes = Lanes.of(plan, not plan.interleaves, plan.cells, 0 if self.spreads else reads)
        self.bundles = -(-plan.channels // self.lanes.bundle)

        real, data = plan.real, bits_dtype(plan.dtype) if copies else plan.dtype
        given = plan.coordinate_dtype, plan.weight_dtype or plan.coordinate_dtype
        self.dtypes, self.summed = (
            (*given, *[data] * 3, *given),
            "float64" if self.spreads else real,
        )
        self.kernel = specialise(
            entry,
            (
                arrays_type(Points, [*given, "int64", "int32", "int32", real, "int32", real]),
                arrays_type(points.Arrays, [*self.dtypes[2:], data, real, self.summed]),
                *last_types(points.Job),
            ),
            **self._constants(data if copies else real, entry is points.slopes, directed),
        )
        query, point = np.divmod(np.arange(self.pitch), self.points)
        levels = np.column_stack([np.fliplr(plan.levels), plan.level_starts]).repeat(plan.points, 0)
        self.tables = query * plan.heads * self.points + point, levels[point].T.astype("i4").ravel()
        self.layouts = tuple(plan.strides(plan.cells)), tuple(plan.strides(plan.queries))
        self.units = plan.batch * plan.heads * (self.bundles if self.spreads else 1)
        cells = plan.batch * plan.heads * plan.cells * plan.channels
        self.cost = 4 * plan.count * self.corners * (plan.channels + 2) + 8 * cells * self.spreads

    def __call__(self, *arrays: Any) -> None:
        plan, flats = self.plan, list(map(flat, arrays, self.dtypes))
        parts = min(parts_for(self.units, self.cost), plan.cells if self.spreads else plan.queries)
        job = plan.heads, plan.queries, self.points, plan.channels, plan.cells
        sizes = (*job, self.lanes.bundle, parts, self.each), *self.layouts

        def arguments() -> tuple[Any, ...]:
            own = (*flats[:2], *self.tables, *self._room_for_taps())
            return own, (*flats[2:], *self._room_for_sums(parts)), *sizes

        share_out(self.kernel, arguments, self.units * parts, self.cost)

    def _room_for_taps(self) -> tuple[Flat, ...]:
        taps, corners, real = self.plan.rank * self.taps, self.corners * self.pitch, self.plan.real
        axes = np.empty(taps * POINTS_AT_ONCE, np.int32), np.empty(3 * taps * self.pitch, real)
        return *axes, np.empty(corners + points.AHEAD, np.int32), np.empty(2 * corners, real)

    def _room_for_sums(self, parts: int) -> tuple[Flat, ...]:
        plan = self.plan
        if self.spreads:
            sums = (plan.cells // parts + 1) * self.lanes.width
        else:  # slopes are kept from bundle to bundle
            blocks = -(-plan.queries // (parts * self.each)) + 1 if self.bundles > 1 else 1
            sums = blocks * (plan.rank + 1) * self.pitch
        packed = self.lanes.room_to_pack(plan.cells, numpy_dtype(self.dtypes[2]))
        return (
            packed,
            np.empty(2 * self.corners * self.pitch, plan.real),
            np.empty(sums, self.summed),
        )

    def _constants(self, cells: str, has_slopes: bool, directed: bool) -> dict[str, Any]:
        """`cells` is the dtype in which they are held."""
        plan, real, lanes = self.plan, self.plan.real, self.lanes.lanes
        missing = np.array(math.nan if plan.dtype in FLOATS else 0).astype(numpy_dtype(plan.dtype))
        is_apart = self.lanes.spaced and not (self.lanes.packed or has_slopes or self.spreads)
        by_planes = plan.channels == 1 or is_apart
        eights = {"Singles": cells, "Reals": real, "Places": "int32", "Longs": "int64"}
        return {
            **self.lanes.constants(cells),
            **{name: Vector(dtype, POINTS_AT_ONCE) for name, dtype in eights.items()},
            "Real": Vector(real, 1), "Block": Vector(real, POINTS_AT_ONCE << plan.rank - 1),
            "Counts": Vector(real.replace("float", "int"), lanes),
            "RANK": plan.rank, "TAPS": self.taps, "CORNERS": self.corners, "PITCH": self.pitch,
            "CLAMPS": plan.padding_mode != "zeros", "REFLECTS": plan.padding_mode == "reflection",
            "ALIGNS": plan.align_corners, "WEIGHTED": bool(plan.weight_dtype), "DIRECTED": directed,
            "KEEPS_AXES": has_slopes, "ORDERS": 1 + directed + has_slopes,
            "ALONG_POINTS": by_planes and not (plan.weight_dtype or directed),
            "RAGGED": plan.channels % lanes != 0,
            "MISSING": math.nan if cells == real else missing.view(cells)[()],
        }  # fmt: skip
