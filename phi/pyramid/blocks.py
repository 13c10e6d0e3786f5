"""How large the boxes are that are stored, read and held. This is what bounds the memory."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from phi.pyramid.levels import Level
from phi.pyramid.regions import Shape, shrunk

CHUNK_BYTES = 2 << 20
PIECE_BYTES = 8 << 20
BLOCK_BYTES = 32 << 20
HELD_BYTES = 48 << 20  # a larger block waits on disk
WRITING_BYTES = 20 << 20  # Zarr compresses ten chunks at once
TOTAL_BYTES = 240 << 20  # for all the tasks that run at once in this process


@dataclass(frozen=True)
class Blocking:
    """The shapes in which a task works, counted in cells of its source.

    A grain is the box in which the source is stored: a chunk, tile or strip.
    """

    block: Shape  # what one task reads: at least a grain, and it makes whole chunks
    piece: Shape  # what is read at once: whole grains
    part: Shape  # what is held and written at once: the block, unless that is too large
    task_bytes: int


def chunk_shape(level: Level, cell_bytes: int) -> Shape:
    """A chunk that is nearly a cube in space, and has one time point and one channel."""
    chunk = [1] * len(level.shape)
    while 2 * math.prod(chunk) * cell_bytes <= CHUNK_BYTES:
        room = [at for at, x in enumerate(level.axes) if x.is_space and chunk[at] < level.shape[at]]
        if not room:
            break
        chunk[min(reversed(room), key=chunk.__getitem__)] *= 2
    return _clipped(chunk, level.shape)


def plan_blocks(shape: Shape, grain: Shape, unit: Shape, cell_bytes: int) -> Blocking:
    """For an array that is stored in boxes of `grain`, and needed in boxes of `unit`."""
    grain, unit = _clipped(grain, shape), _clipped(unit, shape)
    block = _grown(_rounded_up(grain, unit), shape, BLOCK_BYTES // cell_bytes, grain)
    piece = _grown(grain, _rounded_up(block, grain), PIECE_BYTES // cell_bytes, grain)
    held = math.prod(block) * cell_bytes <= HELD_BYTES
    part = block if held else _grown(unit, block, BLOCK_BYTES // cell_bytes, unit)
    # A piece is in memory three times: compressed, decoded, and copied to its array. If it is the
    # whole part, the part needs no memory of its own.
    cells = 3 * math.prod(piece) + (0 if piece == part else math.prod(part))
    return Blocking(block, piece, part, cells * cell_bytes + WRITING_BYTES)


def _rounded_up(box: Shape, unit: Shape) -> Shape:
    return tuple(count * length for count, length in zip(shrunk(box, unit), unit, strict=True))


def _clipped(box: Sequence[int], shape: Shape) -> Shape:
    return tuple(map(min, box, shape))


def _grown(box: Sequence[int], shape: Shape, cells: int, grain: Shape) -> Shape:
    """Double the box along one axis at a time, while it has at most `cells` cells.

    Axes along which its sides cut the most grains go first. The rest go from last to first.
    """
    grown = list(_clipped(box, shape))
    while 2 * math.prod(grown) <= cells:
        room = [at for at in reversed(range(len(shape))) if grown[at] < shape[at]]
        if not room:
            break
        at = max(room, key=lambda at: grain[at] / grown[at] if grown[at] % grain[at] else 0)
        grown[at] = min(2 * grown[at], shape[at])
    return tuple(grown)
