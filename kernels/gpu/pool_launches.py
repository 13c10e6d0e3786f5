"""The constants and sizes that every pooling kernel is launched with. They mirror src/pool.h."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from phi.kernels.gpu.launch import Divisor, Launch, cell_constants, index_dtype, widest_pack
from phi.plans.dtypes import numpy_dtype
from phi.plans.pool import Pooling, PoolPlan

_KINDS = ("max", "avg", "lp")
_REAL_CELLS, _PADDED_CELLS, _OVERRIDE = range(3)


class Grid(NamedTuple):
    threads: int
    packs: Divisor
    columns: Divisor
    rows: Divisor
    slices: Divisor


class Forward(NamedTuple):
    """The launches of a forward pass, and the size and dtype of each scratch array they take."""

    launches: Sequence[Launch]
    scratch: Sequence[tuple[int, str]] = ()


@dataclass(frozen=True)
class Launcher(ABC):
    """Makes the launches for one batch of planes. `trace` is the dtype of pool.h's trace.

    Every choice follows from the plan alone, never from a timing or an address.
    """

    plan: PoolPlan
    pooling: Pooling
    trace: str | None
    most_lanes: int = 8

    @abstractmethod
    def forward(self, write_y: bool) -> Forward: ...

    @abstractmethod
    def gradient(self) -> Launch: ...

    def mask_check(self) -> Launch:
        _, _, height, width, channels = self.pooling
        grid = self.grid([axis.count for axis in self.pooling.axes], channels)
        sizes = [Divisor(width.size), Divisor(height.size)]
        return self.launch("pool_check_mask", grid, {"LANES": 1}, more_sizes=sizes)

    @property
    def channels_last(self) -> bool:
        return self.pooling.channels > 1

    @property
    def widest(self) -> int:
        """The cells in the widest access."""
        return widest_pack(self.plan.cell_dtype)

    @property
    def lanes(self) -> int:
        """The channels that a thread moves in one access."""
        return math.gcd(self.pooling.channels, self.widest, self.most_lanes)

    @property
    def packs(self) -> int:
        return self.pooling.channels // self.lanes

    def grid(self, counts: Sequence[int], packs: int, repeat: int = 1) -> Grid:
        """A thread for each pack, each of `counts` along the three axes, and `repeat` planes."""
        threads = -(-self.pooling.planes // repeat) * math.prod(counts) * packs
        return Grid(threads, *map(Divisor, (packs, *reversed(counts))))

    def launch(
        self,
        name: str,
        grid: Grid,
        constants: Mapping[str, int],
        *,
        block_size: int = 256,
        threads: int = 0,
        index: str = "",
        headers: Sequence[str] = (),
        more_sizes: Sequence[int | Divisor] = (),
        at_once: int = 1,
    ) -> Launch:
        plan, pooling = self.plan, self.pooling
        sizes: list[int | Divisor] = [pooling.planes, pooling.channels, plan.divisor_override or 0]
        for axis in pooling.axes:
            sizes += axis.size, axis.count, axis.shift, axis.span, axis.end
            sizes += map(Divisor, (axis.scale, axis.step, axis.dilation))
        shared = {
            **cell_constants(plan.cell_dtype, plan.sum_dtype),
            "IN_HALVES": plan.in_halves,
            "KIND": _KINDS.index(plan.pooling_type),
            "NORM": plan.norm_type,
            "DIVISOR": _OVERRIDE
            if plan.divisor_override
            else _REAL_CELLS
            if plan.exclusive
            else _PADDED_CELLS,
            "ADAPTIVE": plan.adaptive,
            "DILATED": pooling.dilated,
            "RANK": pooling.rank,
            "CHANNELS_LAST": self.channels_last,
            "LANES": self.lanes,
            "TRACE_BYTES": numpy_dtype(self.trace).itemsize if self.trace else 0,
        }
        return Launch.of(
            name,
            ["cells.h", "pool.h", "pool_values.h", *headers],
            {**shared, **constants},
            threads=threads or grid.threads,
            at_once=at_once,
            block_size=block_size,
            index=index or self.index(grid.threads),
            sizes=[*sizes, *grid, *more_sizes],
        )

    def index(self, reach: int) -> str:
        """The index type, for a kernel that also counts up to `reach`."""
        pooling = self.pooling
        elements = pooling.planes * max(pooling.cells, pooling.windows) * pooling.channels
        return index_dtype(elements, reach, *(axis.reach for axis in pooling.axes))
