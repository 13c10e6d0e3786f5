"""Gathering and assigning, which move rows as bytes and so serve every dtype.

A row moves in the widest vectors that fit in it. The last one overlaps the one before.
"""

from typing import Any, NamedTuple

from phi.kernels.cpu.jit import compiled
from phi.kernels.cpu.memory import item, load_padded, prefetch, store_padded
from phi.kernels.cpu.scatter_targets import pick_owned
from phi.kernels.cpu.sweep import Flat
from phi.kernels.cpu.vectors import full, keep_loops_rolled

Bytes: Any = None
STEP = 64  # the lanes of Bytes
CLAIMS = False  # whether `assign` runs backwards, as its own gradient

LINE_BYTES = 64
FETCHED_BYTES = 512  # of each row; the processor's own prefetcher has caught on by then
AHEAD = 16  # rows


class Share(NamedTuple):
    """One thread's part of a table `width` wide: rows `first:last` and columns `left:right`."""

    width: int
    first: int
    last: int
    left: int
    right: int


@compiled
def fetch_row(table: Flat, row: int, share: Share) -> None:
    start, step = row * share.width + share.left, LINE_BYTES // table.itemsize
    length = min(share.right - share.left, FETCHED_BYTES // table.itemsize)
    for column in range(0, length - 1, step):
        prefetch(table, start + column)
    prefetch(table, start + length - 1)


@compiled
def copy_row(target: Flat, to: int, source: Flat, row: int, share: Share) -> None:
    to, row = to * share.width, row * share.width
    for column in range(share.left, share.right - STEP, STEP):
        store_padded(target, to + column, load_padded(Bytes, source, row + column))
    column = share.right - STEP
    store_padded(target, to + column, load_padded(Bytes, source, row + column))


@compiled
def clear_row(target: Flat, row: int, share: Share) -> None:
    for column in range(share.left, share.right, STEP):
        store_padded(target, row * share.width + min(column, share.right - STEP), full(Bytes, 0))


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
    blocks = -(-targets.size // picked.size)
    for block in range(blocks):
        start = (blocks - 1 - block if CLAIMS else block) * picked.size
        stop = min(start + picked.size, targets.size)
        count = pick_owned(targets, start, stop, share.first, share.last, picked)
        for turn in range(count):
            later = min(turn + AHEAD, count - 1)
            coming = item(picked, count - 1 - later if CLAIMS else later)
            fetch_row(y, item(targets, coming), share)
            fetch_row(updates, coming, share)
            entry = item(picked, count - 1 - turn if CLAIMS else turn)
            if CLAIMS:
                copy_row(updates, entry, y, item(targets, entry), share)
                clear_row(y, item(targets, entry), share)
            else:
                copy_row(y, item(targets, entry), updates, entry, share)
