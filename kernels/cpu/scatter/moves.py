"""Gathering and assigning, which move rows as bytes and so serve every dtype.

A row moves in the widest vectors that fit in it. The last one overlaps the one before.
"""

from typing import Any, NamedTuple

from phi.kernels.cpu.runtime.jit import compiled
from phi.kernels.cpu.scatter.locating import BLOCK_ENTRIES, pick_owned
from phi.kernels.cpu.simd.memory import Flat, item, load_padded, prefetch, store_padded
from phi.kernels.cpu.simd.vectors import full, keep_loops_rolled

Bytes: Any = None
STEP = 64  # the lanes of Bytes
WIDTH = 0  # of a row that is one vector; 0 for any other
LINE = 64  # the cells in a cache line
CLAIMS = False  # whether `assign` runs backwards, as its own gradient

FETCHED_LINES = 8  # of each row; the processor's own prefetcher has caught on by then
AHEAD = 32  # rows
STREAM_AHEAD = 1024  # narrow rows that are read in order


class Share(NamedTuple):
    """One thread's part of a table `width` wide: rows `first:last` and columns `left:right`."""

    width: int
    first: int
    last: int
    left: int
    right: int


@compiled
def start_of(row: int, share: Share) -> int:
    return row * WIDTH if WIDTH else row * share.width + share.left


@compiled
def length_of(share: Share) -> int:
    return WIDTH if WIDTH else share.right - share.left


@compiled
def fetch_row(table: Flat, row: int, share: Share) -> None:
    start, length = start_of(row, share), min(length_of(share), FETCHED_LINES * LINE)
    for column in range(0, length - 1 if length > LINE // 4 else 0, LINE):
        prefetch(table, start + column)
    prefetch(table, start + length - 1)


@compiled
def copy_row(target: Flat, to: int, source: Flat, row: int, share: Share) -> None:
    to, start, last = start_of(to, share), start_of(row, share), length_of(share) - STEP
    for column in range(0, last, STEP):
        store_padded(target, to + column, load_padded(Bytes, source, start + column))
    store_padded(target, to + last, load_padded(Bytes, source, start + last))


@compiled
def clear_row(target: Flat, row: int, share: Share) -> None:
    start, last = start_of(row, share), length_of(share) - STEP
    for column in range(0, last + STEP, STEP):
        store_padded(target, start + min(column, last), full(Bytes, 0))


@compiled
def gather(targets: Flat, x: Flat, y: Flat, rows: int, share: Share) -> None:
    """Here the share is of the result."""
    keep_loops_rolled()
    for entry in range(share.first, share.last):
        fetch_row(x, item(targets, min(entry + AHEAD, share.last - 1)), share)
        if item(targets, entry) < rows:
            copy_row(y, entry, x, item(targets, entry), share)
        else:
            clear_row(y, entry, share)


@compiled
def assign(targets: Flat, updates: Flat, y: Flat, picked: Flat, share: Share) -> None:
    """Write the updates in order, so that the last wins.

    For the gradient, `y` holds dy and `updates` is to be filled. From the last to the first, each
    update takes its row and leaves zeros, so that only the winner gets anything.
    """
    keep_loops_rolled()
    blocks = -(-targets.size // BLOCK_ENTRIES)
    for block in range(blocks):
        start = (blocks - 1 - block if CLAIMS else block) * BLOCK_ENTRIES
        stop = min(start + BLOCK_ENTRIES, targets.size)
        count = pick_owned(targets, start, stop, share.first, share.last, picked)
        for turn in range(count):
            later = min(turn + AHEAD, count - 1)
            coming = item(picked, count - 1 - later if CLAIMS else later)
            fetch_row(y, item(targets, coming), share)
            fetch_row(updates, coming + STREAM_AHEAD if 0 < WIDTH <= 16 else coming, share)
            entry = item(picked, count - 1 - turn if CLAIMS else turn)
            if CLAIMS:
                if updates.size:
                    copy_row(updates, entry, y, item(targets, entry), share)
                clear_row(y, item(targets, entry), share)
            else:
                copy_row(y, item(targets, entry), updates, entry, share)
