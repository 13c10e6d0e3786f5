"""The host's half of locating.py: it groups an index, and shares the units among threads."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from phi.kernels.cpu.primitives import passes
from phi.kernels.cpu.primitives.passes import RANGE, Pass
from phi.kernels.cpu.runtime.jit import kind_of, specialise
from phi.kernels.cpu.runtime.threads import share_out, threads_for
from phi.kernels.cpu.scatter import locating, method
from phi.kernels.cpu.scatter.locating import (
    BLOCK_ENTRIES,
    CLEAR,
    COPY,
    KEEP,
    LINE_BYTES,
    Job,
    Pages,
    Source,
)
from phi.kernels.cpu.scatter.method import Method
from phi.kernels.cpu.scatter.orders import groups_of
from phi.kernels.cpu.simd.memory import Flat, flat_array
from phi.kernels.cpu.simd.vectors import Vector
from phi.plans.dtypes import numpy_dtype
from phi.plans.scatter import ScatterPlan

Steps = tuple[int, ...]
Arguments = Callable[[], Sequence[Any]]

JOB = kind_of(Job(*[0] * len(Job._fields)))
BYTES, LONGS = flat_array("uint8"), flat_array("int64")
NO_STEPS = 0, 0, 0, 0
NOTHING = np.empty(0, np.int64)
CHUNK_ENTRIES = 1 << 20  # at the most
PAGE_RECORDS = 2056  # at the most; with a power of two, pages would share sets of the cache


class Tables(NamedTuple):
    """Flat arrays in the order of `orders.groups_of`, as `reducing.Arrays` has them.

    `x` is None for zeros. `steps` are the strides of `updates`, in cells, but for its columns.
    """

    x: Any
    updates: Flat
    y: Flat
    values: Flat
    dupdates: Flat
    steps: Steps


class Walk:
    """The units of one call. Its kernels count in `unit_bytes`: a cell's, or 1 to move bytes."""

    def __init__(
        self, plan: ScatterPlan, how: Method = Method(), unit_bytes: int = 1,  # noqa: B008
        may_carry: bool = False,
    ) -> None:  # fmt: skip
        self.plan, self.how, self.cost = plan, how, method.cost_of(plan) * (how.threads > 1)
        itemsize, row_bytes = numpy_dtype(plan.dtype).itemsize, method.row_bytes(plan)
        self.scale = itemsize // unit_bytes
        self.units = method.planes_of(plan) * how.parts * how.tiles
        self.unit_rows = 1 << how.shift if how.grouped else plan.table.rows
        may_carry &= how.grouped and plan.table.layers == 1 and row_bytes <= method.CARRIED_BYTES
        self.carried = row_bytes * may_carry
        is_long = max(plan.table.rows, 2 * plan.per_batch) >= passes.INT32_LIMIT
        self.word = np.dtype("int64" if is_long or (self.carried and itemsize == 8) else "int32")
        self.record = 1 + (-(-self.carried // self.word.itemsize) or 1)
        self.sizes, self.no_records = np.array(plan.indexed_sizes, np.int64), np.empty(0, self.word)
        dtypes = plan.index.dtype, "int64", self.word.name, "int64", "int64"
        self.source = Source(*map(flat_array, dtypes))
        groups = groups_of(plan.table_axes)[:3]
        self.planes = [math.prod(plan.shape[axis] for axis in group) for group in groups]
        sizes = plan.table.rows, plan.table.columns * self.scale, plan.per_batch, plan.inner
        self.shape = *self.planes[1:], *sizes, how.parts, how.shift, how.tiles
        self.locating: dict[str, Any] = {
            "DEPTH": len(plan.indexed_sizes),
            "FROM_END": plan.from_end and plan.index.dtype.startswith("int"),
            "INNER": plan.inner > 1,
        }
        self.records = {"RECORD": self.record, "CARRIED": self.carried}
        self.records["WORD_BYTES"] = self.word.itemsize

    def kernel(self, entry: Any, *arguments: Any, **constants: Any) -> Pass:
        """Compile a kernel that takes the source, these arguments, the job and a range."""
        if self.how.grouped:
            constants |= self.records | {"GROUPED": True}
        else:
            vectors = {"Longs": Vector("int64", 8), "Words": Vector(self.word.name, 8)}
            constants |= self.locating | vectors
        return specialise(entry, (self.source, *arguments, JOB, *RANGE), **constants)

    def job(self, steps: Steps, begins: int = KEEP, scale: int = 0) -> tuple[int, ...]:
        return *self.shape, *[step * (scale or self.scale) for step in steps], begins

    def direct(self, index: NDArray[Any], records: Flat | None = None) -> tuple[Flat, ...]:
        """One thread's source of an index that is not grouped."""
        records = np.empty(BLOCK_ENTRIES, self.word) if records is None else records
        return index.ravel(), self.sizes, records, NOTHING, NOTHING

    def count_strays(self, index: NDArray[Any], targets: Flat | None = None) -> int:
        """It raises if there are any and the plan checks. It fills in `targets`, if given."""
        source = self.direct(index, self.no_records if targets is None else targets)
        given = source, self.job(NO_STEPS)
        return self._checked(self._locate_all, lambda: given, self.plan.count, index.nbytes, index)

    def share_units(self, kernel: Pass, given: Arguments, index: NDArray[Any]) -> None:
        self._checked(kernel, given, self.units, self.cost, index)

    def run(
        self, kernel: Pass, arguments: Callable[[Tables, int], Sequence[Any]], index: NDArray[Any],
        tables: Tables, is_new: bool,
    ) -> None:  # fmt: skip
        """`arguments(tables, most)` makes one thread's, for units of up to so many entries."""
        x, y, strays, most = tables.x, tables.y, 0, self.plan.per_batch
        begins = KEEP if x is y or not y.size else CLEAR if x is None else COPY
        if x is None:
            tables = tables._replace(x=y)
        source = None
        if self.how.grouped:
            source, sizes, strays = self._group(index, tables)
            most = int(sizes.max())
            if self.carried:  # the records then stand for the updates
                step = self.record * self.word.itemsize // y.itemsize
                tables = tables._replace(updates=source[2][1:].view(y.dtype), steps=(0, 0, 0, step))
        elif tables.dupdates.size or (self.plan.check_indices and not is_new):
            strays = self.count_strays(index)
        if strays:
            tables.dupdates[...] = 0
        job = self.job(tables.steps, begins)

        def given() -> tuple[Any, ...]:
            return source or self.direct(index), *arguments(tables, most), job

        if self.how.grouped:
            weights = self._of_each_unit(sizes + 1 + (begins != KEEP) * self.unit_rows)
            share_out(kernel, given, len(weights), self.cost, weights)
        else:
            self.share_units(kernel, given, index)

    def _checked(
        self, kernel: Pass, given: Arguments, units: int, cost: int, index: NDArray[Any]
    ) -> int:
        if (strays := share_out(kernel, given, units, cost)) and self.plan.check_indices:
            raise self.plan.stray_entry(index)
        return strays

    def _group(self, index: NDArray[Any], tables: Tables) -> tuple[Any, NDArray[Any], int]:
        """The source, the size of each bucket, and the count of strays."""
        batches, count, parts = self.plan.table.batches, self.plan.per_batch, self.how.parts
        cost = index.nbytes + 2 * self.plan.count * self.record * self.word.itemsize
        chunks = max(-(-count // CHUNK_ENTRIES), -(-threads_for(cost) // batches))
        chunks = min(chunks, count)
        entries = -(-count // chunks)
        size = min(entries // (2 * parts) + 1, PAGE_RECORDS)
        each = entries // size + min(parts, entries)
        owners, stops = np.full(batches * chunks * each, -1), np.empty(batches * chunks * each, int)
        records = np.empty(len(owners) * size * self.record, self.word)
        source = self.direct(index, records)
        job = self.job(tables.steps, scale=tables.updates.itemsize)
        arrays = tables.updates.view(np.uint8), records.view(np.uint8), job

        def given() -> tuple[Any, ...]:
            pages = owners, stops, np.empty(2 * parts + 1, np.int64), chunks, each, size
            return source, pages, *arrays

        strays = self._checked(self._grouper, given, batches * chunks, cost, index)
        pages = np.flatnonzero(owners >= 0)
        pages = pages[owners[pages].argsort(kind="stable")]
        runs = np.stack([pages * size, stops[pages]], axis=1)
        buckets = owners[pages].searchsorted(np.arange(batches * parts + 1))
        sizes = np.bincount(owners[pages], runs[:, 1] - runs[:, 0], batches * parts).astype(int)
        return (*source[:3], runs.ravel(), buckets), sizes, strays

    def _of_each_unit(self, of_each_bucket: NDArray[Any]) -> NDArray[Any]:
        shape = *self.planes, self.how.parts, self.how.tiles
        return np.broadcast_to(of_each_bucket.reshape(shape[1], 1, -1, 1), shape).ravel()

    @functools.cached_property
    def _locate_all(self) -> Pass:
        return specialise(locating.locate_all, (self.source, JOB, *RANGE), **self.locating)

    @functools.cached_property
    def _grouper(self) -> Pass:
        pages = Pages._make([LONGS] * 3 + ["int64"] * 3)
        constants = self.locating | self.records | byte_vectors(self.carried)
        arguments = self.source, pages, BYTES, BYTES, JOB, *RANGE
        return specialise(locating.group, arguments, **constants)


def byte_vectors(row_bytes: int) -> dict[str, Any]:
    """The constants with which `locating.copy_bytes` moves such a row."""
    step = 1 << min(max(row_bytes, 1), LINE_BYTES).bit_length() - 1
    return {"Bytes": Vector("uint8", step), "STEP": step}
