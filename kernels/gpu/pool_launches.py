"""Which pooling kernel serves a problem, and in what shape it is launched.

Small windows go to the tile kernels, which have the window compiled in; all others go to the
`any` kernels. Every choice follows from the plan alone, never from a timing or an address.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from phi.kernels.dtypes import numpy_dtype
from phi.kernels.gpu.launch import WIDEST_ACCESS, Divisor, Launch, index_dtype
from phi.plans.axis import Axis
from phi.plans.pool import Pooling, PoolPlan

TILE_BLOCK = 128
ANY_BLOCK = 256
_KINDS = ("max", "avg", "lp")


class Tile(NamedTuple):
    """What one thread writes, and how many columns it reads and writes in one access."""

    rows: int
    columns: int
    read_columns: int = 1
    write_columns: int = 1


class Sharing(NamedTuple):
    """How threads share a large window, as powers of two. See `Sizes` in pool_any.cl."""

    inner_bits: int
    sharer_bits: int
    piece_bits: int
    column_bits: int


class Forward(NamedTuple):
    """The launches of a forward pass, and the size of the scratch between them if there are two."""

    launches: tuple[Launch, ...]
    pieces: int = 0
    index: str = ""


def fits_tiles(pooling: Pooling) -> bool:
    """Whether the window is small enough to unroll, with its taps numbered in one byte."""
    return math.prod(axis.kernel for axis in pooling.axes) < 255 and all(
        not axis.adaptive and axis.stride <= 8 and max(axis.span, axis.begin) <= 16
        for axis in pooling.axes
    )


@dataclass(frozen=True)
class Launcher:
    """Makes the launches for one batch of planes. `trace` is the dtype of pool.h's trace."""

    plan: PoolPlan
    pooling: Pooling
    trace: str | None

    def forward(self, write_y: bool) -> Forward:
        if not fits_tiles(self.pooling):
            return self._any_forward(write_y)
        stacked = self._stacked()
        counts = [axis.count for axis in stacked.pooling.axes]
        tile = stacked.forward_tile()
        return Forward((self._tiled("pool_tile", tile, counts, WRITE_Y=write_y),))

    def gradient(self) -> Launch:
        if fits_tiles(self.pooling):
            stacked = self._stacked()
            sizes = [axis.size for axis in stacked.pooling.axes]
            return self._tiled("pool_tile_grad", stacked.gradient_tile(), sizes)
        repeat = self.repeat(gradient=True)
        grid = self._grid([axis.size for axis in self.pooling.axes], self.packs, repeat)
        return self._launch("pool_any_grad", grid, ANY_BLOCK, REPEAT=repeat)

    def mask_check(self) -> Launch:
        _, _, height, width, channels = self.pooling
        grid = self._grid([axis.count for axis in self.pooling.axes], channels)
        sizes = [Divisor(width.size), Divisor(height.size)]
        return self._launch("pool_check_mask", grid, ANY_BLOCK, sizes, LANES=1)

    @property
    def itemsize(self) -> int:
        return numpy_dtype(self.plan.dtype).itemsize

    @property
    def lanes(self) -> int:
        """The channels that a thread moves in one access."""
        return math.gcd(self.pooling.channels, self.widest)

    @property
    def widest(self) -> int:
        return WIDEST_ACCESS // self.itemsize

    @property
    def packs(self) -> int:
        return self.pooling.channels // self.lanes

    def forward_tile(self) -> Tile:
        height, width = self.pooling.height, self.pooling.width
        rows = 4 if height.stride == 1 else 2
        if self.plan.channels_last:
            return Tile(rows, 2 if width.stride == 1 else 1)
        read, write = math.gcd(width.size, self.widest), math.gcd(width.count, self.widest)
        columns = max(write, read // math.gcd(read, width.stride))
        return Tile(rows * (2 if columns == 1 else 1), columns, read, write)

    def gradient_tile(self) -> Tile:
        height, width = self.pooling.height, self.pooling.width
        rows = height.stride * max(4 // height.stride, 1)
        if self.plan.channels_last:
            return Tile(rows, width.stride if width.stride <= 2 and self.packs > 4 else 1)
        columns = math.gcd(width.size, self.widest)
        read = 1 if columns % width.stride else math.gcd(columns // width.stride, width.count)
        return Tile(rows * (2 if columns == 1 else 1), columns, read, columns)

    def repeat(self, gradient: bool) -> int:
        """The planes that one thread of an `any` kernel takes."""
        return max((8 if gradient else 4) // self.lanes, 1)

    def sharing(self) -> Sharing:
        _, height, width = (min(axis.kernel, axis.size) for axis in self.pooling.axes)
        cells_each = 32 if self.plan.channels_last else 6
        inner = min(_bits_to_hold(self.packs), 5)
        wanted = max(self.pooling.taps // cells_each, 1).bit_length() - 1
        wanted = min(wanted, _bits_to_hold(width) + _bits_to_hold(height))
        sharer = min(wanted, _bits_to_hold(ANY_BLOCK) - inner)
        # Pieces cost a second launch, so threads first take up to four times as many cells.
        piece = min(wanted - sharer - 1, 10) if wanted - sharer > 2 else 0
        return Sharing(inner, sharer, piece, min(sharer + piece, _bits_to_hold(width)))

    def _any_forward(self, write_y: bool) -> Forward:
        sharing, repeat = self.sharing(), self.repeat(gradient=False)
        # A few packs are padded to a power of two, so that one warp has all of a window's channels.
        packs = max(self.packs, 1 << sharing.inner_bits)
        grid = self._grid([axis.count for axis in self.pooling.axes], packs, repeat)
        blocks = -(-(grid.threads << sharing.sharer_bits) // ANY_BLOCK)
        pieces = grid.threads * repeat * self.lanes << sharing.piece_bits
        stages = [(blocks << sharing.piece_bits, False), (blocks, True)]
        launches = tuple(
            self._launch(
                "pool_any", grid, ANY_BLOCK, sharing, threads=count * ANY_BLOCK, reach=pieces,
                REPEAT=repeat, WRITE_Y=write_y, JOIN_PIECES=joins,
            )
            for count, joins in stages[: 2 if sharing.piece_bits else 1]
        )  # fmt: skip
        return Forward(launches, pieces if sharing.piece_bits else 0, self.index(pieces))

    def _stacked(self) -> "Launcher":
        """The same problem, with 1-D signals stacked as the rows of one plane."""
        if self.pooling.rank > 1:
            return self
        rows = Axis(size=self.pooling.planes, count=self.pooling.planes)
        return replace(self, pooling=self.pooling._replace(planes=1, height=rows))

    def _tiled(self, name: str, tile: Tile, written: Sequence[int], **constants: int) -> Launch:
        stacked = self._stacked()
        slices, rows, columns = written
        if self.pooling.rank == 1 and rows < tile.rows:
            tile = tile._replace(rows=1)
        for letter, axis in zip("DHW", stacked.pooling.axes, strict=True):
            window = (axis.kernel, axis.stride, axis.dilation, axis.begin)
            constants.update(zip((prefix + letter for prefix in "KSDP"), window, strict=True))
        constants.update(zip(("TH", "TW", "READ_COLUMNS", "WRITE_COLUMNS"), tile, strict=True))
        constants.update(TAP_TRACE=self.trace == "uint8", ROWS_ARE_PLANES=self.pooling.rank == 1)
        constants.update(RANK=max(self.pooling.rank, 2))
        tiles = [slices, -(-rows // tile.rows), -(-columns // tile.columns)]
        grid = stacked._grid(tiles, self.packs)
        return stacked._launch(name, grid, TILE_BLOCK, headers=["pool_tile.h"], **constants)

    def index(self, reach: int = 0) -> str:
        planes, *axes, channels = self.pooling
        elements = planes * max(self.pooling.cells, self.pooling.windows) * channels
        return index_dtype(elements, reach, *(axis.reach for axis in self.pooling.axes))

    def _grid(self, counts: Sequence[int], packs: int, repeat: int = 1) -> "_Grid":
        threads = -(-self.pooling.planes // repeat) * math.prod(counts) * packs
        return _Grid(threads, *map(Divisor, (packs, *reversed(counts))))

    def _launch(
        self,
        name: str,
        grid: "_Grid",
        block_size: int,
        more_sizes: Sequence[int | Divisor] = (),
        headers: Sequence[str] = (),
        threads: int = 0,
        reach: int = 0,
        **constants: int,
    ) -> Launch:
        plan, pooling = self.plan, self.pooling
        sizes: list[int | Divisor] = [pooling.planes, pooling.channels, plan.divisor_override or 0]
        for axis in pooling.axes:
            sizes += axis.size, axis.count, axis.shift, axis.span, axis.end
            sizes += map(Divisor, (axis.scale, axis.step, axis.dilation))
        defaults = {
            "CELL_BYTES": self.itemsize,
            "BFLOAT": plan.dtype == "bfloat16",
            "KIND": _KINDS.index(plan.pooling_type),
            "NORM": plan.norm_type if plan.pooling_type == "lp" else 2.0,
            "DIVISOR": _divisor_rule(plan),
            "ADAPTIVE": plan.adaptive,
            "DILATED": pooling.dilated,
            "RANK": self.pooling.rank,
            "CHANNELS_LAST": plan.channels_last,
            "LANES": self.lanes,
            "TRACE_BYTES": numpy_dtype(self.trace).itemsize if self.trace else 0,
        }
        return Launch.of(
            name,
            ["cells.h", "pool.h", *headers],
            defaults | constants,
            threads=threads or grid.threads,
            block_size=block_size,
            index=self.index(max(reach, grid.threads)),
            sizes=[*sizes, *grid, *more_sizes],
        )


class _Grid(NamedTuple):
    """`Grid` of pool.h."""

    threads: int
    packs: Divisor
    columns: Divisor
    rows: Divisor
    slices: Divisor


def _divisor_rule(plan: PoolPlan) -> int:
    """REAL_CELLS, PADDED_CELLS or OVERRIDE of pool.h."""
    if plan.pooling_type == "avg" and plan.divisor_override:
        return 2
    return int(plan.pooling_type == "avg" and not plan.exclusive and not plan.adaptive)


def _bits_to_hold(count: int) -> int:
    return (count - 1).bit_length()
