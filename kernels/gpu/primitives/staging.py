"""How the blocks of a kernel that includes staging.h share its result."""

from typing import NamedTuple

from phi.kernels.gpu.runtime.launch import WARP

SECTOR = 16  # cells, as in staging.h
SECTOR_BYTES = 32
BLOCK = 128
USUAL_HELD_BYTES, MOST_HELD_BYTES = 24 << 10, 40 << 10


class Staging(NamedTuple):
    """The fields of staging.h's struct."""

    threads: int
    row_threads: int
    row_cells: int
    height: int
    strip_rows: int
    strips: int
    slice_strips: int
    together: int = 1
    piece_cells: int = 0
    pitch: int = 0
    team_bits: int = 0
    pieces: int = 1
    piece_threads: int = 1


class Stage(NamedTuple):
    """`threads` is how many to launch, and `held` the constant HELD."""

    threads: int
    held: int
    staging: Staging


def splits_sectors(row_bytes: int) -> bool:
    return row_bytes % SECTOR_BYTES > 0


def block_for(row_threads: int, held_bytes: int) -> int:
    """The usual block, twice that if it idles much less, or half if it would not fit.

    `held_bytes` is for each thread.
    """
    if BLOCK * held_bytes > MOST_HELD_BYTES:
        return BLOCK // 2

    def busy(block: int) -> float:
        whole_strips = block // row_threads * row_threads
        return (whole_strips or row_threads / -(-row_threads // block)) / block

    fits = 2 * BLOCK * held_bytes <= USUAL_HELD_BYTES
    return 2 * BLOCK if fits and busy(2 * BLOCK) > 1.12 * busy(BLOCK) else BLOCK


def _team_bits(block: int, pieces: int, rows: int) -> int:
    """Whole strips are one run, which the whole block stores. A piece has a run for each row."""
    team = block if pieces == 1 else max(block // rows, min(block, WARP))
    return team.bit_length() - 1


def stage_for(
    shape: tuple[int, ...], own: tuple[int, ...], block: int, stages: bool, held_tiles: int = 0
) -> Stage:
    """For a result of (slices, rows, columns, channels), in tiles of the last three.

    If it `stages`, a tile has all channels of its columns. A block holds one tile for each of its
    threads, or else `held_tiles`.
    """
    (slices, height, width, channels), (rows, columns, pack) = shape, own
    packs, tiles, slice_strips = channels // pack, -(-width // columns), -(-height // rows)
    row_threads, row_cells, strips = tiles * packs, width * channels, slices * slice_strips
    plain = Staging(
        strips * row_threads, row_threads, row_cells, height, rows, strips, slice_strips
    )
    if not stages:
        return Stage(plain.threads, 0, plain)
    assert packs == 1
    held_tiles = held_tiles or block
    pieces = -(-tiles // held_tiles)
    piece_tiles, together = -(-tiles // pieces), max(held_tiles // tiles, 1)
    piece_cells = min(piece_tiles * columns * channels, row_cells)
    staging = plain._replace(
        together=together, pieces=pieces, piece_threads=piece_tiles,
        piece_cells=piece_cells, pitch=piece_cells + (row_cells - piece_cells) % SECTOR,
        team_bits=_team_bits(block, pieces, min(rows, height)),
    )  # fmt: skip
    held = held_tiles * rows * columns * pack + SECTOR * (rows + 2)
    return Stage(-(-strips // together) * pieces * block, held, staging)
