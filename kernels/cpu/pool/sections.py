"""Global pooling of a large plane, cut into sections so that threads can share it.

A whole plane is one run of memory, whatever its rank. The kernels of large.py reduce each section
of that run to a part, and a second pass folds the parts in order.
"""

from phi.kernels.cpu.pool.values import HAS_NOTES, Arrays, Notes, Part, fold, write
from phi.kernels.cpu.primitives.sweep import LANES, Reals, Row, Tile
from phi.kernels.cpu.primitives.tables import Tables
from phi.kernels.cpu.runtime.jit import compiled
from phi.kernels.cpu.simd.memory import load, store
from phi.kernels.cpu.simd.vectors import full


@compiled
def write_part(
    a: Arrays, t: Tables, tile: Tile, row: Row, column: int, at: int, part: Part
) -> None:
    """In place of `write`. The values go to the target, and their notes to the trace."""
    store(a.target, row.target + at, part[0], row.limit)
    if HAS_NOTES:
        store(a.trace, row.target + at, part[1], row.limit)


@compiled
def part_at(a: Arrays, at: int) -> Part:
    return load(Reals, a.source, at), load(Notes, a.extra, at) if HAS_NOTES else full(Notes, 0)


@compiled
def join_parts(a: Arrays, t: Tables, tile: Tile, row: Row) -> None:
    """The values are the source, and their notes the extra array."""
    sections = a.source.size // (t.planes * t.channels)
    for channel in range(0, t.channels, LANES):
        first = row.target * sections + channel
        whole = part_at(a, first)
        for section in range(1, sections):
            whole = fold(whole, part_at(a, first + section * t.channels))
        write(a, t, tile, row, 0, channel, whole)
