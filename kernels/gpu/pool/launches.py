"""The constants and sizes that every pooling kernel is launched with. They mirror pool.h."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from phi.kernels.gpu.runtime.device import GpuDevice
from phi.kernels.gpu.runtime.launch import Launch, cell_constants, index_dtype, widest_pack
from phi.plans.axis import Axis
from phi.plans.dtypes import numpy_dtype
from phi.plans.pool import PoolPlan
from phi.plans.windows import Pooling

FEW_CHANNELS = 4  # where threads go down columns, one block takes all of so many
_KINDS = ("max", "avg", "lp")
_AXIS_FIELDS = ("size", "count", "shift", "span", "end", "scale", "step", "dilation")
_REAL_CELLS, _PADDED_CELLS, _OVERRIDE = range(3)


class Grid(NamedTuple):
    threads: int
    packs: int
    columns: int
    rows: int
    slices: int


class Steps(NamedTuple):
    """The launches of a pass, and the size and dtype of each scratch array that they take.

    Going forward they are given x, y and the trace, and going backward dy, dx, the trace and x.
    Scratch arrays always start at the fifth argument.
    """

    launches: Sequence[Launch]
    scratch: Sequence[tuple[int, str]] = ()

    def run(self, device: GpuDevice, arrays: Sequence[Any], skips: Sequence[int] = ()) -> None:
        if self.scratch:
            made = (device.scratch(n, dtype, arrays[0]) if n else None for n, dtype in self.scratch)
            arrays = (*arrays, *[None] * (4 - len(arrays)), *made)
        for launch in self.launches:
            device.run(launch, arrays, skips)


def axis_sizes(axis: Axis) -> dict[str, int]:
    return {field: getattr(axis, field) for field in _AXIS_FIELDS}


def pitch_under(axis: Axis, windows: int) -> int:
    """The columns under so many windows, made odd so that held rows share no banks."""
    return (windows - 1) * axis.stride + axis.span | 1


@dataclass(frozen=True)
class Launcher(ABC):
    """Makes the launches for one batch of planes. `trace` is the dtype of pool.h's trace.

    Every choice follows from the plan alone, never from a timing or an address.
    """

    plan: PoolPlan
    pooling: Pooling
    trace: str | None
    pack: int = 0  # in place of the usual `pack_size`

    @abstractmethod
    def forward(self, write_y: bool) -> Steps: ...

    @abstractmethod
    def gradient(self) -> Steps: ...

    def batches(self) -> list[tuple[int, int]]:
        """(first plane, planes) in batches that keep its own scratch small."""
        return [(0, self.pooling.planes)]

    def mask_check(self) -> Launch:
        _, _, height, width, channels = self.pooling
        grid = self.grid([axis.count for axis in self.pooling.axes], channels)
        sizes = {"width": width.size, "height": height.size}
        return self.launch("pool_check_mask", grid, {"PACK_SIZE": 1}, more_sizes=sizes)

    @property
    def channels_last(self) -> bool:
        return self.pooling.channels > 1

    @property
    def trace_words(self) -> int:
        """The numbers that the trace holds for each window."""
        return 2 if self.plan.pooling_type == "lp" else 1

    @property
    def trace_bytes(self) -> int:
        return self.trace_words * numpy_dtype(self.trace).itemsize if self.trace else 0

    @property
    def widest(self) -> int:
        """The cells in the widest access."""
        return widest_pack(self.plan.cell_dtype)

    @property
    def pack_size(self) -> int:
        """The channels that a thread moves in one access."""
        return self.pack or math.gcd(self.pooling.channels, self.widest)

    @property
    def packs(self) -> int:
        return self.pooling.channels // self.pack_size

    def grid(self, counts: Sequence[int], packs: int, repeat: int = 1) -> Grid:
        """A thread for each pack, each of `counts` along the three axes, and `repeat` planes."""
        threads = -(-self.pooling.planes // repeat) * math.prod(counts) * packs
        return Grid(threads, packs, *reversed(counts))

    def launch(
        self,
        name: str,
        grid: Grid,
        constants: Mapping[str, int],
        *,
        block_size: int = 256,
        threads: int = 0,
        index: str = "",
        more_sizes: Mapping[str, Any] | None = None,
        at_once: int = 1,
    ) -> Launch:
        plan, pooling = self.plan, self.pooling
        sizes: dict[str, Any] = {"planes": pooling.planes, "channels": pooling.channels}
        sizes["divisor_override"] = plan.divisor_override or 0
        for key, axis in zip(("depth", "height", "width"), pooling.axes, strict=True):
            sizes[key] = axis_sizes(axis)
        shared = {
            **cell_constants(plan.cell_dtype, plan.sum_dtype),
            "IN_HALVES": plan.in_halves,
            "KIND": _KINDS.index(plan.pooling_type),
            "NORM": plan.norm_type if plan.norm_type < math.inf else "INFINITY",
            "HAS_PEAKS": plan.has_peaks,
            "KEEPS_SHRUNK": plan.may_overflow and not name.endswith("_grad"),
            "DIVISOR": _OVERRIDE
            if plan.divisor_override
            else _REAL_CELLS
            if plan.exclusive
            else _PADDED_CELLS,
            "ADAPTIVE": plan.adaptive,
            "DILATED": pooling.dilated,
            "RANK": pooling.rank,
            "CHANNELS_LAST": self.channels_last,
            "PACK_SIZE": self.pack_size,
            "TRACE_BYTES": numpy_dtype(self.trace).itemsize if self.trace else 0,
        }
        return Launch.of(
            f"pool/{name}",
            {**shared, **constants},
            threads=threads or grid.threads,
            at_once=at_once,
            block_size=block_size,
            index=index or self.index(grid.threads),
            sizes={"pooling": sizes, "grid": grid, **(more_sizes or {})},
        )

    def index(self, reach: int) -> str:
        """The index type, for a kernel that also counts up to `reach`."""
        pooling = self.pooling
        elements = pooling.planes * max(pooling.cells, pooling.windows) * pooling.channels
        return index_dtype(elements, reach, *(axis.reach for axis in pooling.axes))
