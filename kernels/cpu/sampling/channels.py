"""A vector of a position's channels, from arrays of either memory order.

Samples fall anywhere, so lanes lie along the channels. In row-major order those are a plane apart.
A thread that will read most cells then first packs a bundle of planes side by side. It does the
same for pixels of two to four channels, since packed cells can be read with no branch.
"""

from typing import Any, NamedTuple

from phi.kernels.cpu.runtime.jit import compiled
from phi.kernels.cpu.simd.memory import (
    Flat,
    load,
    load_padded,
    load_spaced,
    prefetch,
    store,
    store_padded,
    store_spaced,
)
from phi.kernels.cpu.simd.vectors import Lanes, convert, full

Channels: Any = None
Sums: Any = None  # the same lanes in float64
LANES = 1
SPACED = False  # whether the arrays are row-major
PACKED = False
ONE_VECTOR = True  # whether a bundle is one
MISSING: Any = 0  # what an undefined point gives


class Layout(NamedTuple):
    """`plans.sampling.Strides`."""

    batch: int
    head: int
    position: int
    channel: int


class Bundle(NamedTuple):
    """So many channels, and where their position 0 lies in the data and in the result."""

    channels: int
    in_x: int
    in_y: int


@compiled
def bundle_of(x: Layout, y: Layout, batch: int, head: int, first: int, channels: int) -> Bundle:
    in_x = batch * x.batch + head * x.head + first * x.channel
    return Bundle(channels, in_x, batch * y.batch + head * y.head + first * y.channel)


@compiled
def width_of(bundle: Bundle) -> int:
    """Its channels, in whole vectors."""
    return LANES if ONE_VECTOR else (bundle.channels + LANES - 1) & -LANES


@compiled
def get(array: Flat, layout: Layout, origin: int, position: int, first: int, left: int) -> Lanes:
    """The channels from `first` on, of which so many are `left`. Further lanes hold anything."""
    if SPACED:
        at = origin + position + first * layout.channel
        return load_spaced(Channels, array, at, layout.channel, left)
    at = origin + position * layout.position + first
    return load_padded(Channels, array, at) if LANES == 1 else load(Channels, array, at)


@compiled
def put(
    array: Flat, layout: Layout, origin: int, position: int, first: int, left: int, cells: Lanes,
    later: int,
) -> None:  # fmt: skip
    """The caller writes so many `later` positions next, so a vector may hang over into those."""
    if SPACED:
        store_spaced(array, origin + position + first * layout.channel, layout.channel, left, cells)
    elif LANES <= 4:
        store_spaced(array, origin + position * layout.position, 1, left, cells)
    else:
        at = origin + position * layout.position + first
        spare = later * layout.position if first + left == layout.position else 0
        store(array, at, cells, at + left + spare)


@compiled
def pack(packed: Flat, x: Flat, layout: Layout, bundle: Bundle, cells: int) -> None:
    """Two cells come first, for the places -2 and -1, so that to read them takes no branch."""
    if PACKED:
        store_padded(packed, 0, full(Channels, MISSING))
        store_padded(packed, LANES, full(Channels, 0))
    for cell in range(cells if PACKED else 0):
        channels = get(x, layout, bundle.in_x, cell, 0, bundle.channels)
        store_padded(packed, (cell + 2) * LANES, channels)


@compiled
def cell_at(x: Flat, packed: Flat, layout: Layout, bundle: Bundle, cell: int, first: int) -> Lanes:
    if PACKED:
        return load_padded(Channels, packed, (cell + 2) * LANES)
    return get(x, layout, bundle.in_x, cell, first, bundle.channels - first)


@compiled
def fetch_cell(x: Flat, layout: Layout, bundle: Bundle, cell: int, first: int) -> None:
    """Start fetching what `cell_at` would read from `x`. Any `cell` is harmless."""
    if not (PACKED or SPACED):
        prefetch(x, bundle.in_x + cell * layout.position + first)


@compiled
def add_to(sums: Flat, at: int, terms: Lanes) -> None:
    store_padded(sums, at, load_padded(Sums, sums, at) + terms)


@compiled
def put_sums(dx: Flat, sums: Flat, layout: Layout, bundle: Bundle, first: int, cells: int) -> None:
    """`sums` has the bundle's channels of so many cells, from the `first` on."""
    width = width_of(bundle)
    for cell in range(cells):
        for channel in range(0, width, LANES):
            total = convert(Channels, load_padded(Sums, sums, cell * width + channel))
            left = bundle.channels - channel
            put(dx, layout, bundle.in_x, first + cell, channel, left, total, cells - 1 - cell)
