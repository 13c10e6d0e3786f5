"""Transposes a square of 8 by 8 cells in registers."""

from typing import Any

from phi.kernels.cpu.compiler.elements import position_of
from phi.kernels.cpu.compiler.instructions import I64, shuffle
from phi.kernels.cpu.compiler.translate import intrinsic
from phi.kernels.cpu.compiler.values import Array
from phi.kernels.cpu.simd.memory import Access

SIDE = 8
HALF = SIDE // 2
# x86 shuffles fast only inside each half of a register. So the halves are loaded where they belong,
# and two rounds of taking these lanes from a pair of rows do the rest.
_INTERLEAVE = [0, 8, 1, 9, 4, 12, 5, 13], [2, 10, 3, 11, 6, 14, 7, 15]


@intrinsic
def transpose(builder: Any, array: Array, at: Any, pitch: Any, to: Any, to_pitch: Any) -> None:
    """`array[to + i * to_pitch + j] = array[at + j * pitch + i]`, in scratch that has room."""
    access = Access(builder, array)

    def cells(square: Any, row: int, column: int, count: int) -> Any:
        start, step = (position_of(builder, each) for each in square)
        offset = builder.add(builder.add(start, builder.mul(step, I64(row))), I64(column))
        return access.vector_at(access.span(offset, I64(count)), count)

    for column in (0, HALF):
        halves = [builder.load(cells((at, pitch), n, column, HALF), align=1) for n in range(SIDE)]
        rows = [shuffle(builder, halves[n], range(SIDE), halves[n + HALF]) for n in range(HALF)]
        for _ in range(2):
            pairs = (rows[0], rows[2]), (rows[1], rows[3])
            rows = [shuffle(builder, a, lanes, b) for a, b in pairs for lanes in _INTERLEAVE]
        for number, row in enumerate(rows, start=column):
            builder.store(row, cells((to, to_pitch), number, 0, SIDE), align=1)
