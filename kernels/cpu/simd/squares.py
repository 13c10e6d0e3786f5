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
def transpose(
    builder: Any, source: Array, at: Any, pitch: Any, target: Array, to: Any, to_pitch: Any
) -> None:
    """`target[to + i * to_pitch + j] = source[at + j * pitch + i]`. Both must have room."""

    def cells(array: Array, square: Any, row: int, column: int, count: int) -> Any:
        access, (start, step) = Access(builder, array), (position_of(builder, n) for n in square)
        offset = builder.add(builder.add(start, builder.mul(step, I64(row))), I64(column))
        return access.vector_at(access.span(offset, I64(count)), count)

    for column in (0, HALF):
        places = (cells(source, (at, pitch), n, column, HALF) for n in range(SIDE))
        halves = [builder.load(place, align=1) for place in places]
        rows = [shuffle(builder, halves[n], range(SIDE), halves[n + HALF]) for n in range(HALF)]
        for _ in range(2):
            pairs = (rows[0], rows[2]), (rows[1], rows[3])
            rows = [shuffle(builder, a, lanes, b) for a, b in pairs for lanes in _INTERLEAVE]
        for number, row in enumerate(rows, start=column):
            builder.store(row, cells(target, (to, to_pitch), number, 0, SIDE), align=1)
