"""The plan of a pooling call."""

import itertools
import math
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from phi.plans.axis import Axis
from phi.plans.dtypes import FLOATS, INTEGERS, numpy_dtype, sum_dtype
from phi.plans.pieces import Cutter
from phi.plans.taps import Resampling, Taps, lowered
from phi.plans.windows import Pooling
from phi.registry import OutOfRangeError, Plan

_RANKS = (1, 2, 3)
POOL_OPS = tuple(f"pool{rank}d" for rank in _RANKS)
INDEX_OPS = tuple(f"max_pool{rank}d_with_index" for rank in _RANKS)
POOL_GRAD_OPS = tuple(f"{name}_grad" for name in POOL_OPS)
INDEX_GRAD_OPS = tuple(f"{name}_grad" for name in INDEX_OPS)

LONGEST_TABLE = 8192


def pooling_types(dtype: str) -> tuple[str, ...]:
    """The kinds of pooling that this dtype has."""
    return ("max", "avg", "lp")[: 1 if dtype == "bool" else 2 if dtype in INTEGERS else 3]


class Window(NamedTuple):
    """`x[cells]` are a window's real cells, and `y[result]` is its result, with every axis kept."""

    cells: tuple[Any, ...]
    result: tuple[Any, ...]
    divisor: int  # of an average


@dataclass(frozen=True, kw_only=True)
class PoolPlan(Plan):
    """A validated pooling call, forward or gradient, with its padding resolved.

    Attributes that have no effect on this call hold their defaults.
    """

    axes: tuple[Axis, ...]
    pooling_type: str = "max"
    exclusive: bool = True
    divisor_override: int | None = None
    norm_type: float = 2.0
    mask_dtype: str | None = None
    check_indices: bool = False

    @property
    def batch(self) -> int:
        return self.outputs[0].shape[0]

    @property
    def channels(self) -> int:
        return self.outputs[0].shape[1]

    @property
    def kernel_size(self) -> tuple[int, ...]:
        return tuple(axis.kernel for axis in self.axes)

    @property
    def strides(self) -> tuple[int, ...]:
        return tuple(axis.stride for axis in self.axes)

    @property
    def dilations(self) -> tuple[int, ...]:
        return tuple(axis.dilation for axis in self.axes)

    @property
    def paddings(self) -> tuple[tuple[int, int], ...]:
        return tuple((axis.begin, axis.end) for axis in self.axes)

    @property
    def adaptive(self) -> bool:
        """Whether windows differ in length. Global and evenly divided ones simply slide."""
        return self.axes[0].adaptive

    @property
    def is_float(self) -> bool:
        return self.dtype in FLOATS

    @property
    def is_exact_mean(self) -> bool:
        return self.pooling_type == "avg" and not self.is_float

    @property
    def may_overflow(self) -> bool:
        """Whether it is a mean whose sum can overflow. That of `float16` has room to spare."""
        return self.pooling_type == "avg" and self.is_float and self.dtype != "float16"

    @property
    def has_peaks(self) -> bool:
        """Whether magnitudes are divided by a window's largest, to keep their powers in range."""
        return self.pooling_type == "lp" and self.norm_type != 1

    @property
    def in_halves(self) -> bool:
        """Whether a cell becomes two channels, its low and high 32 bits, to be summed exactly."""
        return self.is_exact_mean and self.dtype.endswith("64")

    @property
    def cell_dtype(self) -> str:
        """The dtype of the lowered problem's cells."""
        dtype = self.dtype.replace("64", "32") if self.in_halves else self.dtype
        return "uint8" if dtype == "bool" else dtype

    @property
    def most_terms(self) -> int:
        """The most cells that a mean counts, padding included if it does."""
        return math.prod(min(a.kernel, a.size) if self.exclusive else a.kernel for a in self.axes)

    @property
    def sum_bound(self) -> int:
        """No sum of integers over a window reaches this, and no divisor."""
        return self.most_terms << 8 * numpy_dtype(self.cell_dtype).itemsize

    @property
    def sum_dtype(self) -> str:
        """The dtype in which a window's cells are compared or summed."""
        if self.is_exact_mean:
            return "int32" if self.sum_bound < 2**31 else "int64"
        is_short_integer = self.cell_dtype in ("uint8", "uint16")  # signed lanes compare faster
        return "int32" if is_short_integer else sum_dtype(self.cell_dtype)

    def windows(self) -> list[Window]:
        """Each window that holds a real cell, in row-major order: all that a plain kernel needs."""
        per_axis = []
        for axis in self.axes:
            outputs, step = np.arange(axis.count), axis.dilation
            columns = outputs, *axis.windows(outputs), axis.divisors(outputs, self.exclusive)
            per_axis.append([
                (slice(first, first + count * step, step), slice(output, output + 1), divisor)
                for output, first, count, divisor in np.column_stack(columns).tolist() if count
            ])  # fmt: skip
        return [
            Window((..., *cells), (..., *result), self.divisor_override or math.prod(divisors))
            for parts in itertools.product(*per_axis)
            for cells, result, divisors in [zip(*parts, strict=True)]
        ]

    def describe(self) -> dict[str, object]:
        window = ("kernel_size", "strides", "dilations", "paddings")
        values = {"avg": ("exclusive", "divisor_override"), "lp": ("norm_type",), "max": ()}
        names = ("pooling_type", *values[self.pooling_type], *(() if self.adaptive else window))
        longest = {"adaptive": f"windows of up to {self.kernel_size}"} if self.adaptive else {}
        return {name: getattr(self, name) for name in names} | longest

    def lower(self) -> Pooling:
        """The same problem on three axes. Offsets within a plane keep their meaning."""
        axes = [axis for axis in self.axes if not (axis.is_whole and axis.size == 1)]
        # Whole axes at the end lie end to end, and one long row is faster than many short ones.
        while len(axes) > 1 and axes[-1].is_whole and axes[-2].is_whole:
            cells = axes.pop().size * axes.pop().size
            axes.append(Axis(size=cells, kernel=cells, stride=cells))
        # A lone tap has no dilation, whatever was asked for.
        axes = [replace(a, dilation=1) if a.kernel == 1 else a for a in axes]
        pooling = Pooling.of(self.outputs[0], axes)
        return pooling._replace(channels=2 * pooling.channels) if self.in_halves else pooling

    @property
    def has_small_spreading(self) -> bool:
        """Whether it is an average whose gradient makes small tables of taps."""

        def is_small(a: Axis) -> bool:
            lie_apart = a.begin == 0 and a.dilation == 1 and a.kernel <= min(a.stride, a.size)
            are_inside = (a.count - 1) * a.stride < a.size
            is_short = max(a.size, a.count) <= LONGEST_TABLE
            return is_short and (a.adaptive or (lie_apart and are_inside))

        is_plain_mean = self.pooling_type == "avg" and not self.divisor_override
        return is_plain_mean and all(map(is_small, self.axes))

    def lower_spreading(self) -> list[Resampling]:
        maps = []
        for axis in self.axes:
            outputs, taps = np.arange(axis.count)[:, None], np.arange(axis.kernel)
            firsts, counts = axis.windows(outputs)
            weights = (taps < counts) / axis.divisors(outputs, self.exclusive)
            maps.append(Taps.of(axis.count, axis.size, firsts + taps, outputs, weights))
        return lowered(maps, self.outputs[0])

    def cutters(self) -> list[Cutter]:
        if self.adaptive or self.check_indices:
            return []
        return [Cutter(a, Fraction(a.stride), Fraction(-a.begin), 0, a.span - 1) for a in self.axes]

    def stray_entry(self, mask: NDArray[Any]) -> OutOfRangeError:
        """The error for the first entry of `mask` that is neither -1 nor a cell of its window."""
        sizes = [axis.size for axis in self.axes]
        outputs: Any = np.indices(mask.shape[2:], sparse=True)
        for plane in np.ndindex(mask.shape[:2]):
            offsets = mask[plane].astype(np.int64)
            valid = (offsets >= 0) & (offsets < math.prod(sizes))
            cells = np.unravel_index(np.where(valid, offsets, 0), sizes)
            for axis, output, cell in zip(self.axes, outputs, cells, strict=True):
                valid &= axis.covers(output, cell)
            for found in np.argwhere(~valid & (offsets != -1)).tolist():
                position = [*plane, *found]
                return OutOfRangeError(
                    f"mask{position} is {mask[tuple(position)]}; it must be -1 or the offset of "
                    f"a cell of its own window, in a plane of {math.prod(sizes)} cells"
                )
        return OutOfRangeError("mask changed while it was being checked")


def exact_sum_limit(plan: PoolPlan) -> str | None:
    """A mean of integers of 32 or 64 bits takes windows of under 2**31 cells."""
    if plan.is_exact_mean and plan.sum_bound >= 2**63:
        cells = plan.most_terms
        most = 2**63 * cells // plan.sum_bound
        return f"a mean of {plan.dtype} takes windows of fewer than {most} cells, got {cells}"
    return None
