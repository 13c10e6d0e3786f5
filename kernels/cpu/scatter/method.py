"""How a call is cut into units of work, as locating.py describes them.

Only slabs change the order of a sum, and so they follow one sample's shapes alone. The other
choices may also follow the count of threads.
"""

from typing import NamedTuple

from phi.plans.dtypes import numpy_dtype
from phi.plans.scatter import ScatterPlan

TILE_BYTES = 8192  # wider rows are also split by columns, which no skew can unbalance
DIRECT_BYTES = 4 << 20  # of the largest plane that is reached at random, with no grouping
BUCKET_BYTES = 128 << 10  # of the rows of a bucket, or of their totals
MOST_BUCKETS = 512  # grouping writes to each in turn, and their lines must stay in the cache
MOST_SLABS = 64  # of all planes together
SLAB_BYTES = 1 << 20  # of updates and index, at the least
CARRIED_BYTES = 32  # a longer row is not moved in grouping, but found by its entry
UNITS_PER_THREAD = 4


class Method(NamedTuple):
    """`parts` are buckets of 2 ** `shift` rows if `grouped`, and else slabs."""

    grouped: bool = False
    parts: int = 1
    shift: int = 0
    tiles: int = 1
    threads: int = 1


def row_bytes(plan: ScatterPlan) -> int:
    return plan.table.columns * numpy_dtype(plan.dtype).itemsize


def tiles_of(plan: ScatterPlan) -> int:
    return -(-row_bytes(plan) // TILE_BYTES)


def planes_of(plan: ScatterPlan) -> int:
    return plan.table.batches * plan.table.layers


def cost_of(plan: ScatterPlan, fills: bool = True) -> int:
    """About the bytes that move. A call `fills` a whole table, or touches only the named rows."""
    rows = plan.count + 2 * (plan.rows if fills else min(plan.rows, plan.count))
    return plan.table.layers * (rows * row_bytes(plan) + 16 * plan.count)


def uses_table(plan: ScatterPlan) -> bool:
    """Whether a total for every row costs less than a sort of the entries."""
    rows, count = plan.table.rows, plan.named.rows
    return 4 * count >= rows if plan.table.columns <= 8 else count >= 16 * rows


def slabs_of(plan: ScatterPlan, total_bytes: int) -> int:
    """Into how many a small plane's entries are cut, given the size of one row's totals."""
    plane_bytes, count = plan.table.rows * total_bytes, plan.named.rows
    if plan.reduce == "mul" or plane_bytes > DIRECT_BYTES or tiles_of(plan) > 1:
        return 1
    most = count * (row_bytes(plan) + 8) // SLAB_BYTES, 4 * count // plane_bytes
    return max(min(MOST_SLABS // planes_of(plan.in_usual_batch()), *most), 1)


def method_for(
    plan: ScatterPlan, kept_bytes: int, threads: int, slabs: int = 1, marks: bool = False
) -> Method:
    """For work that keeps so many bytes in the cache for each row. It `marks` every row, or not."""
    rows, tiles = plan.table.rows, tiles_of(plan)
    kept_bytes = -(-kept_bytes // tiles)
    is_shared_out = planes_of(plan) * tiles >= threads
    stays_cached = min(rows, 4 * plan.per_batch) * kept_bytes <= DIRECT_BYTES
    if slabs > 1 or (is_shared_out and stays_cached and rows * marks <= DIRECT_BYTES):
        return Method(False, slabs, 0, tiles, threads)
    fitting = max(min(BUCKET_BYTES // kept_bytes, rows // (UNITS_PER_THREAD * threads)), 1)
    shift = max(fitting.bit_length() - 1, ((rows - 1) // MOST_BUCKETS).bit_length())
    return Method(True, ((rows - 1) >> shift) + 1, shift, tiles, threads)


def gathering_method(plan: ScatterPlan, threads: int) -> Method:
    tiles = tiles_of(plan)
    slabs = -(-UNITS_PER_THREAD * threads // (planes_of(plan) * tiles)) if threads > 1 else 1
    return Method(False, min(slabs, plan.named.rows), 0, tiles, threads)
