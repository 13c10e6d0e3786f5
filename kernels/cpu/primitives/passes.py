"""What the families share in setting up a pass over flat arrays: its form, scratch and threads."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from phi.kernels.cpu.primitives.frozen import freeze
from phi.kernels.cpu.primitives.stacks import in_stacks
from phi.kernels.cpu.runtime.jit import kind_of, specialise
from phi.kernels.cpu.runtime.threads import is_inline, share_out
from phi.kernels.cpu.simd.memory import Flat, flat_array
from phi.kernels.cpu.simd.vectors import Vector, register_bytes
from phi.plans.dtypes import numpy_dtype
from phi.registry import ArraySpec

Pass = Callable[..., Any]

INT32_LIMIT = 2**30  # from here on indices have 64 bits, with room for the lanes past a row's end
TILE_ELEMENTS = 4096
LEAST_STACK = 16  # planes
STACKED, MOST_STACKED = 1 << 13, 1 << 17  # the cells of a stack: the best number, and the limit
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


class Stacks(NamedTuple):
    """Row-major planes that a pass takes `depth` at a time, as channels. See stacks.py.

    `read` and `written` give the cells of one plane, by the place of each array in the pass.
    """

    planes: int
    depth: int
    read: Mapping[int, int]
    written: Mapping[int, int]


def stack_depth(result: ArraySpec, cells: int) -> int:
    """How many planes to stack, if each has so many cells in all; or 0 where that cannot pay.

    Stacking may change how sums round, so whether it is done never follows from the batch's size.
    """
    channels = result.shape[1]
    if result.channels_last or channels < LEAST_STACK or cells * LEAST_STACK > MOST_STACKED:
        return 0
    return LEAST_STACK * min(max(STACKED // (cells * LEAST_STACK), 1), channels // LEAST_STACK, 4)


def make_pass(
    walk: Callable[..., None], fields: type, dtypes: Sequence[str],
    scratch: Sequence[tuple[int, str]], t: Any, cost: int, stacks: Stacks | None, **constants: Any,
) -> Pass:  # fmt: skip
    """A pass that takes dense arrays of the `dtypes`, or None for those that it does not use.

    The kernel is `walk(arrays, frozen_tables, start, stop)`, over the `t.units` of the tables `t`.
    Its arrays are the named tuple `fields`: those of the pass, then scratch of each size and dtype.
    """
    everything = [*dtypes, *(dtype for _, dtype in scratch)]
    arrays_type, words_type = fields(*map(flat_array, everything)), flat_array("int64")
    constants |= {"TablesType": kind_of(t)}
    empties = [np.empty(0, numpy_dtype(dtype)) for dtype in everything]
    wanted = [
        (place, size, empties[place].dtype)
        for place, (size, _) in enumerate(scratch, start=len(dtypes))
        if size
    ]
    words, units, is_small = freeze(t), t.units, is_inline(cost)
    if stacks:
        kernel, with_stacks = _stacked(walk, arrays_type, stacks, units, constants)
        units = -(-stacks.planes // stacks.depth)
    else:
        kernel = specialise(walk, (arrays_type, words_type, *RANGE), **constants)

    def arguments(arrays: Sequence[Flat | None]) -> tuple[Any, ...]:
        given = empties.copy()
        for place, array in enumerate(arrays):
            if array is not None:
                given[place] = array
        for place, size, dtype in wanted:
            given[place] = np.empty(size, dtype)
        return with_stacks(tuple(given), words) if stacks else (tuple(given), words)

    def run(*arrays: Flat | None, tables: Any = t) -> None:  # which keeps the tables alive
        if is_small:
            kernel(*arguments(arrays), 0, units)
        else:
            share_out(kernel, functools.partial(arguments, arrays), units, cost)

    return run


def _stacked(
    walk: Callable[..., None], arrays_type: Any, stacks: Stacks, units: int, constants: Any
) -> tuple[Pass, Callable[..., tuple[Any, ...]]]:
    """A kernel whose units are stacks, and what makes its arguments from those of `walk`."""
    planes, depth, read, written = stacks
    cells = tuple({**read, **written}.get(place, 0) for place in range(len(arrays_type)))
    kinds = arrays_type, arrays_type, kind_of(cells), *["int64"] * 3, flat_array("int64"), *RANGE
    kernel = specialise(
        in_stacks, kinds, walk=walk, READ=tuple(read), WRITTEN=tuple(written), **constants
    )

    def arguments(wholes: tuple[Flat, ...], words: Flat) -> tuple[Any, ...]:
        # A short stack leaves channels unfilled, where a NaN in fresh memory could raise an alarm.
        pairs = zip(wholes, cells, strict=True)
        arrays = tuple(np.zeros(n * depth, whole.dtype) if n else whole for whole, n in pairs)
        return arrays, wholes, cells, planes, depth, units, words

    return kernel, arguments
