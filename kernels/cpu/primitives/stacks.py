"""Runs a kernel on small row-major planes as if they were channels-last.

A short row leaves most of a vector idle, while a vector of channels is always full. So a thread
transposes a stack of planes into scratch, where each plane is a channel, runs the kernel there, and
transposes the results back. The scratch stays in the cache, so memory is still crossed only once.
"""

from collections.abc import Callable
from typing import Any

from phi.kernels.cpu.runtime.jit import compiled
from phi.kernels.cpu.simd.memory import Flat, copy_item, prefetch
from phi.kernels.cpu.simd.squares import SIDE, transpose
from phi.kernels.cpu.simd.vectors import keep_loops_rolled

LINE = 16  # cells in a cache line, if each has four bytes

# Each specialisation gives these its own values.
READ: tuple[int, ...] = (0,)  # the places of the stacked arrays among the kernel's arrays
WRITTEN: tuple[int, ...] = (1,)
walk: Callable[..., None]


@compiled
def in_stacks(
    a: Any, wholes: Any, cells: Any, planes: int, depth: int, units: int, frozen_tables: Flat,
    start: int, stop: int,
) -> None:  # fmt: skip
    """Do the stacks from `start` to `stop`. Each has `depth` planes, but the last may have fewer.

    `a` has scratch in the place of each stacked array of `wholes`, whose planes have `cells` cells.
    `walk` does all `units` of one stack.
    """
    keep_loops_rolled()
    for number in range(start, stop):
        first, count = number * depth, min(depth, planes - number * depth)
        for place in READ:
            move(wholes[place], first * cells[place], a[place], count, cells[place], depth, True)
        walk(a, frozen_tables, 0, units)  # noqa: F821
        for place in WRITTEN:
            move(wholes[place], first * cells[place], a[place], count, cells[place], depth, False)


@compiled
def move(whole: Flat, at: int, stack: Flat, count: int, cells: int, depth: int, up: bool) -> None:
    """Move the `count` planes that start `at` this place `up` into the stack, or else back."""
    keep_loops_rolled()
    in_squares, coming = count - count % SIDE if cells >= SIDE else 0, at + depth * cells
    for plane in range(0, in_squares, SIDE):
        for wanted in range(0, cells, SIDE):
            cell = min(wanted, cells - SIDE)  # the last square overlaps the one before it
            here, there = at + plane * cells + cell, cell * depth + plane
            for line in (0, 1, 2, 3):  # as much of the next stack as a square holds
                prefetch(whole, coming + line * LINE)
            coming += SIDE * SIDE
            if up:
                transpose(whole, here, cells, stack, there, depth)
            else:
                transpose(stack, there, depth, whole, here, cells)
    for plane in range(in_squares, count):
        for cell in range(cells):
            here, there = at + plane * cells + cell, cell * depth + plane
            if up:
                copy_item(stack, there, whole, here)
            else:
                copy_item(whole, here, stack, there)
