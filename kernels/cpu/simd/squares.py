"""Transposes a square of 8 by 8 cells in registers."""

from typing import Any

from llvmlite import ir
from numba import types

from phi.kernels.cpu.simd.memory import Access
from phi.kernels.cpu.simd.vectors import I32, intrinsic

SIDE = 8
HALF = SIDE // 2
# x86 shuffles fast only inside each half of a register. So the halves are loaded where they belong,
# and two rounds of taking these lanes from a pair of rows do the rest.
_INTERLEAVE = [0, 8, 1, 9, 4, 12, 5, 13], [2, 10, 3, 11, 6, 14, 7, 15]


@intrinsic
def transpose(typing: Any, array: Any, at: Any, pitch: Any, to: Any, to_pitch: Any) -> Any:
    """`array[to + i * to_pitch + j] = array[at + j * pitch + i]`, in scratch that has room."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        access = Access(context, builder, array, values[0])

        def cells(square: Any, row: int, column: int, count: int) -> Any:
            start, step = square
            offset = builder.add(
                builder.add(start, builder.mul(step, step.type(row))), step.type(column)
            )
            return access.vector_at(access.span(offset, offset.type(count)), count)

        def shuffle(pair: Any, lanes: list[int]) -> Any:
            return builder.shuffle_vector(*pair, ir.VectorType(I32, SIDE)(lanes))

        for column in (0, HALF):
            halves = [
                builder.load(cells(values[1:3], n, column, HALF), align=1) for n in range(SIDE)
            ]
            rows = [shuffle(halves[n::HALF], list(range(SIDE))) for n in range(HALF)]
            for _ in range(2):
                rows = [shuffle(rows[n::2], lanes) for n in range(2) for lanes in _INTERLEAVE]
            for number, row in enumerate(rows, start=column):
                builder.store(row, cells(values[3:], number, 0, SIDE), align=1)

    return types.void(array, *[types.intp] * 4), lower
