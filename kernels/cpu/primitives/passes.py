"""What the families share in setting up a pass over flat arrays: its form, scratch and threads."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from phi.kernels.cpu.primitives.frozen import freeze
from phi.kernels.cpu.primitives.sweep import sweep
from phi.kernels.cpu.primitives.tables import Tables
from phi.kernels.cpu.runtime.jit import kind_of, specialise
from phi.kernels.cpu.runtime.threads import is_inline, share_out
from phi.kernels.cpu.simd.memory import Flat, flat_array
from phi.kernels.cpu.simd.vectors import Vector, register_bytes
from phi.plans.dtypes import numpy_dtype

Pass = Callable[..., Any]

INT32_LIMIT = 2**30  # from here on indices have 64 bits, with room for the lanes past a row's end
TILE_ELEMENTS = 4096
RANGE = ("int64", "int64")  # the types of a kernel's `start` and `stop`


@dataclass(frozen=True)
class Form:
    """The types in which a kernel works, and what its lanes lie along. See sweep.py."""

    real: str
    index: str
    by_channel: bool
    pixel: int
    lanes: int

    @classmethod
    def of(cls, real: str, channels: int, reach: int) -> "Form":
        """The usual form, for a kernel whose lanes count up to `reach`."""
        by_channel = channels > 4
        # Rows are often short, so they take one register. Channels take a cache line.
        lanes = (64 if by_channel else register_bytes()) // numpy_dtype(real).itemsize
        index = "int32" if reach < INT32_LIMIT else "int64"
        return cls(real, index, by_channel, 1 if by_channel else channels, lanes)

    def vector(self, dtype: str, lanes: int = 0) -> Vector:
        return Vector(dtype, lanes or self.lanes)

    def constants(self, rank: int) -> dict[str, Any]:
        return {
            "RANK": rank,
            "BY_CHANNEL": self.by_channel,
            "PIXEL": self.pixel,
            "LANES": self.lanes,
            "COLUMNS": 1 if self.by_channel else self.lanes // self.pixel,
            "Reals": self.vector(self.real),
            "Indices": self.vector(self.index),
        }


def tile_columns(elements_each: int) -> int:
    return max(TILE_ELEMENTS // elements_each, 64)


def sweeper(
    fields: type, dtypes: Sequence[str], scratch: Sequence[tuple[int, str]], t: Tables, cost: int,
    **constants: Any,
) -> Pass:  # fmt: skip
    """A pass of `sweep`. It takes dense arrays of the `dtypes`, or None for those it does not use.

    The kernel gets them flat, as the named tuple `fields`, with scratch of each size and dtype.
    """
    everything = [*dtypes, *(dtype for _, dtype in scratch)]
    arrays_type = fields(*map(flat_array, everything))
    arguments = (arrays_type, flat_array("int64"), *RANGE)
    kernel = specialise(sweep, arguments, TablesType=kind_of(t), **constants)
    empties = [np.empty(0, numpy_dtype(dtype)) for dtype in everything]
    wanted = [
        (place, size, empties[place].dtype)
        for place, (size, _) in enumerate(scratch, start=len(dtypes))
        if size
    ]
    words, units, is_small = freeze(t), t.units, is_inline(cost)

    def work(arrays: Sequence[Flat | None], start: int, stop: int) -> None:
        given = empties.copy()
        for place, array in enumerate(arrays):
            if array is not None:
                given[place] = array.ravel("K")
        for place, size, dtype in wanted:
            given[place] = np.empty(size, dtype)
        kernel(tuple(given), words, start, stop)

    def run(*arrays: Flat | None, tables: Tables = t) -> None:  # which keeps the tables alive
        if is_small:
            work(arrays, 0, units)
        else:
            share_out(functools.partial(work, arrays), units, cost)

    return run
