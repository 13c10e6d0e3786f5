"""The sum of a vector's taps along a row, for the kernels that supply `tap_at`."""

from collections.abc import Callable

from phi.kernels.cpu.primitives.sweep import Reals, Tile
from phi.kernels.cpu.primitives.tables import Tables
from phi.kernels.cpu.runtime.jit import compiled
from phi.kernels.cpu.simd.memory import Flat
from phi.kernels.cpu.simd.vectors import Lanes, full, keep_loops_rolled

# Each specialisation gives these its own values.
TAPS = 0  # the taps of a column, where they are few enough to unroll; else 0
tap_at: Callable[..., Lanes]


@compiled
def few_taps(array: Flat, at: int, t: Tables, tile: Tile, column: int) -> Lanes:
    total = tap_at(array, at, t, tile, column, 0)  # noqa: F821
    for tap in range(1, TAPS):
        total += tap_at(array, at, t, tile, column, tap)  # noqa: F821
    return total


@compiled
def sum_taps(array: Flat, at: int, t: Tables, tile: Tile, column: int, taps: int) -> Lanes:
    """The vector at `column`, from the row whose tile starts at `at`. `TAPS` overrules `taps`."""
    keep_loops_rolled()
    if TAPS:
        return few_taps(array, at, t, tile, column)
    total = full(Reals, 0)
    for tap in range(taps):
        total += tap_at(array, at, t, tile, column, tap)  # noqa: F821
    return total
