"""Sets up the scatter kernels for a plan and a count of threads."""

import functools
from typing import Any

import numpy as np

from phi.kernels.cpu.primitives.passes import Pass
from phi.kernels.cpu.runtime.threads import share_out
from phi.kernels.cpu.scatter import method, moves, reducing
from phi.kernels.cpu.scatter.locating import LINE_BYTES
from phi.kernels.cpu.scatter.sorting import room_to_sort
from phi.kernels.cpu.scatter.walk import BYTES, NO_STEPS, Tables, Walk, byte_vectors
from phi.kernels.cpu.simd.memory import Flat, flat_array
from phi.kernels.cpu.simd.vectors import Vector
from phi.plans.dtypes import FLOATS, numpy_dtype, sum_dtype, value_range
from phi.plans.scatter import Reduction, ScatterPlan

CLAIMED_BYTES = 64  # from here on, to skip a loser's row saves more than the branch costs
CACHED_BYTES = 256 << 10


def gatherer(plan: ScatterPlan, threads: int) -> Pass:
    walk = Walk(plan, method.gathering_method(plan, threads))
    kernel, job = walk.kernel(moves.gather, BYTES, BYTES, **_moving(walk)), walk.job(NO_STEPS)

    def gather(x: Flat, index: Any, y: Flat, is_new: bool) -> None:
        if plan.check_indices and not is_new:
            walk.count_strays(index)
        arguments = x.view(np.uint8), y.view(np.uint8), job
        walk.share_units(kernel, lambda: (walk.direct(index), *arguments), index)

    return gather


def assigner(plan: ScatterPlan, threads: int, gradient: bool = False) -> Pass:
    row_bytes = method.row_bytes(plan)
    claims = gradient or row_bytes >= CLAIMED_BYTES
    how = method.method_for(plan, row_bytes, threads, marks=claims)
    walk = Walk(plan, how, may_carry=not claims)
    entry, types = (moves.claim, [BYTES] * 4) if claims else (moves.overwrite, [BYTES] * 3)
    kernel = walk.kernel(entry, *types, GRADIENT=gradient, **_moving(walk))

    def arguments(t: Tables, largest: int) -> list[Flat]:
        arrays = [a.view(np.uint8) for a in (t.x, t.dupdates if gradient else t.updates, t.y)]
        return [*arrays, np.zeros(walk.unit_rows + 1, np.uint8)] if claims else arrays

    return functools.partial(walk.run, kernel, arguments)


def reducer(plan: ScatterPlan, threads: int, gradient: bool = False, splits: bool = True) -> Pass:
    """Unless it `splits` the entries into slabs, every sum is in order of position."""
    reduction = plan.reduction(gradient)
    real, constants = _form(reduction, plan.table.columns)
    lanes, tiles = constants["LANES"], method.tiles_of(plan)
    pitch = -(-plan.table.columns // (tiles * lanes)) * lanes * constants["PARTS"]
    total_bytes = pitch * tiles * numpy_dtype(real).itemsize
    tabled = not gradient and method.uses_table(plan)
    slabs = method.slabs_of(plan, total_bytes) if tabled and splits else 1
    how = method.method_for(plan, total_bytes if tabled else method.row_bytes(plan), threads, slabs)
    walk = Walk(plan, how, numpy_dtype(plan.dtype).itemsize, may_carry=not gradient)
    marks = "uint8" if tabled else walk.word.name
    dtypes = *[reduction.dtype] * 5, real, marks
    types = reducing.Arrays(*map(flat_array, dtypes))
    constants["EXCLUDES"] = not plan.include_self
    entry = reducing.through_table if tabled else reducing.through_segments
    kernel = walk.kernel(entry, types, **constants)

    def scratch(largest: int) -> tuple[Flat, Flat]:
        if not tabled:
            return np.empty(pitch, real), np.empty(room_to_sort(largest), marks)
        rows = walk.unit_rows * (walk.units if slabs > 1 else 1)
        return np.empty(rows * pitch, real), np.empty(0 if plan.include_self else rows, marks)

    if slabs == 1:
        return functools.partial(walk.run, kernel, lambda t, most: [(*t[:5], *scratch(most))])
    join = walk.kernel(reducing.join_slabs, types, **constants)

    def reduce_slabs(index: Any, tables: Tables, is_new: bool) -> None:
        totals, named = scratch(0)
        walk.run(kernel, lambda t, most: [(*t[:5], totals, named)], index, tables, is_new)
        arguments = walk.direct(index), (*[tables.y] * 5, totals, named), walk.job(NO_STEPS)
        share_out(join, lambda: arguments, method.planes_of(plan), totals.nbytes)

    return reduce_slabs


def _form(reduction: Reduction, width: int) -> tuple[str, dict[str, Any]]:
    """The dtype of the totals, and the constants of totals.py and reducing.py."""
    name, dtype, gradient = reduction
    adds, is_float = name in ("add", "mean"), dtype in FLOATS
    if not is_float:
        real = "int64" if name == "mean" else dtype
    else:
        real = sum_dtype(dtype) if name in ("min", "max") and not gradient else "float64"
    compensates = adds and dtype == "float64" and not gradient
    if gradient:
        parts = 4 if name == "mul" else 2
    else:
        parts = 1 + compensates + (name == "mean") * (1 if is_float and not compensates else 2)
    lanes = 1 if width == 1 else 4 if width <= 4 else 8 if -width % 16 >= 8 else 16
    lowest, highest = value_range(dtype)
    neutral = {"max": lowest, "min": highest, "mul": 1}.get(name, -0.0 if is_float else 0)
    return real, {
        "Reals": Vector(real, lanes),
        "LANES": lanes,
        "Scalars": Vector(real, reducing.SCALARS_AT_ONCE) if width == 1 and parts == 1 else None,
        "NARROW": width <= 8,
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
        "NEUTRAL": numpy_dtype(real).type(neutral),
    }


def _moving(walk: Walk) -> dict[str, Any]:
    """The constants of moves.py."""
    constants = byte_vectors(row_bytes := method.row_bytes(walk.plan))
    # The processor overlaps the moves of many scalars by itself, which hides the outer caches too.
    near_bytes = method.DIRECT_BYTES if row_bytes <= 8 else CACHED_BYTES
    constants["FETCHES"] = not walk.carried and walk.plan.table.rows * row_bytes > near_bytes
    return constants | {"WIDTH": row_bytes if row_bytes == constants["STEP"] else 0}
