"""Windows that overlap much, at a cost that does not grow with them: one axis after another.

A line of cells is cut into blocks as long as a window. A window is then the end of one block and
the start of the next, and running folds from each border give both (van Herk's method). Nothing is
subtracted, so a sum cannot drift, and an infinity stays in its own windows.

A running fold needs its lanes side by side. Where a line has too few channels for that, each cell
is first folded with the next seven, and the running folds take every eighth.
"""

from typing import NamedTuple

from phi.kernels.cpu.pool.scatter import quotient
from phi.kernels.cpu.pool.values import (
    BACKWARD,
    HAS_NOTES,
    IS_MAX,
    PADDING_CELL,
    Arrays,
    Notes,
    Part,
    divisors_of,
    first_cells,
    fold,
    gradient_of,
    keep,
    kept,
    nothing,
    part_of,
    share_of,
    term,
    write,
)
from phi.kernels.cpu.primitives.sweep import (
    BY_CHANNEL,
    COLUMNS,
    LANES,
    PIXEL,
    Indices,
    Reals,
    Row,
    Tile,
)
from phi.kernels.cpu.primitives.tables import Tables
from phi.kernels.cpu.runtime.jit import compiled
from phi.kernels.cpu.simd.memory import Flat, load, store
from phi.kernels.cpu.simd.vectors import full, keep_loops_rolled, lane_numbers, select

BUNDLE = 8  # the lanes on every processor, since they set the order of a sum


class Lines(NamedTuple):
    """One pass, from an array of (outer, sources, inner) to one of (outer, targets, inner).

    In a line, source `i` lies at `i * spacing + lead`. Target `j` folds `kernel` positions from
    `j * stride` on, `dilation` apart. A line serves `stretch` targets for `width` of the inner
    elements, and its positions lie `pitch` apart.
    """

    sources: int
    targets: int
    inner: int
    spacing: int
    lead: int
    stride: int
    kernel: int
    dilation: int
    stretch: int
    width: int
    pitch: int
    bundle: int  # the taps that are folded before the running folds
    bundles_at: int  # where in the scratch those are kept
    plane: int  # the elements in a plane of x
    at_cells: int  # whether this pass reads x, or backward writes dx


class Sliding(NamedTuple):
    x: Flat
    dx: Flat
    values: Flat  # the parts that are read, and those that are written
    notes: Flat
    new_values: Flat
    new_notes: Flat
    line: Flat  # scratch
    line_notes: Flat


@compiled
def load_part(values: Flat, notes: Flat, at: int) -> Part:
    return load(Reals, values, at), load(Notes, notes, at) if HAS_NOTES else full(Notes, 0)


@compiled
def store_part(values: Flat, notes: Flat, at: int, part: Part, limit: int) -> None:
    store(values, at, part[0], limit)
    if HAS_NOTES:
        store(notes, at, part[1], limit)


@compiled
def clear(a: Sliding, start: int, stop: int) -> None:
    keep_loops_rolled()
    for at in range(start, stop, LANES):
        keep(a.line, a.line_notes, at, nothing(full(Indices, 0)))


@compiled
def fill(a: Sliding, s: Lines, base: int, low: int, length: int, width: int) -> None:
    """Put `length` positions from `low` on into the line. Their sources start at `base`."""
    keep_loops_rolled()
    first = min(max(-((s.lead - low) // s.spacing), 0), s.sources)
    stop = max(min(-((s.lead - low - length) // s.spacing), s.sources), first)
    is_dense = s.spacing == 1 and s.pitch == s.inner
    run = (stop - first) * s.inner if is_dense else width
    lanes, padding = lane_numbers(Indices), nothing(full(Indices, 0))
    plane_start, filled = base - base % s.plane, 0
    for source in range(first, min(first + 1, stop) if is_dense else stop):
        at, to = base + source * s.inner, (source * s.spacing + s.lead - low) * s.pitch
        clear(a, filled, to)
        for cell in range(0, run, LANES):
            if not BACKWARD and s.at_cells:
                cells = term(load(Reals, a.x, at + cell))
                value, note = part_of(cells, lanes + (at + cell - plane_start))
            else:
                value, note = load_part(a.values, a.notes, at + cell)
            real = lanes < min(run - cell, LANES)
            part = select(real, value, padding[0]), select(real, note, padding[1])
            keep(a.line, a.line_notes, to + cell, part)
            filled = to + cell + LANES
    clear(a, filled, length * s.pitch + LANES)


@compiled
def fold_taps(a: Sliding, to: int, first: int, at: int, taps: int, gap: int, count: int) -> None:
    """For `count` neighbours: the part at `first`, and so many taps from `at` on, go to `to`."""
    keep_loops_rolled()
    for cell in range(0, count, LANES):
        part = kept(a.line, a.line_notes, first + cell)
        for tap in range(taps):
            part = fold(part, kept(a.line, a.line_notes, at + cell + tap * gap))
        keep(a.line, a.line_notes, to + cell, part)


@compiled
def fold_blocks(a: Sliding, start: int, stop: int, taps: int, gap: int) -> None:
    """In place, each part from `start` to `stop` becomes the fold of so many taps, `gap` apart."""
    keep_loops_rolled()
    block = taps * gap
    for border in range(start, stop, block):
        for first in range(border, min(border + gap, stop), LANES):
            part = kept(a.line, a.line_notes, first + block - gap)
            for at in range(first + block - 2 * gap, first - 1, -gap):
                part = fold(kept(a.line, a.line_notes, at), part)
                keep(a.line, a.line_notes, at, part)
            part = nothing(full(Indices, 0))
            for at in range(first + gap, min(border + block, stop), gap):
                part = fold(part, kept(a.line, a.line_notes, at + block - gap))
                keep(a.line, a.line_notes, at, fold(kept(a.line, a.line_notes, at), part))


@compiled
def empty(a: Sliding, s: Lines, base: int, count: int, width: int) -> None:
    """Write `count` targets of the line, from `base` on."""
    keep_loops_rolled()
    is_dense = s.stride == 1 and s.pitch == s.inner
    for target in range(1 if is_dense else count):
        at, to = s.bundles_at + target * s.stride * s.pitch, base + target * s.inner
        # Whole rows follow each other, so a store may run on into the next.
        limit = base + count * s.inner if width == s.inner else to + width
        for cell in range(0, count * s.inner if is_dense else width, LANES):
            part = kept(a.line, a.line_notes, at + cell)
            if BACKWARD and s.at_cells:
                store(a.dx, to + cell, gradient_of(part, a.x, to + cell), limit)
            else:
                store_part(a.new_values, a.new_notes, to + cell, part, limit)


@compiled
def slide(a: Sliding, s: Lines, start: int, stop: int) -> None:
    keep_loops_rolled()
    stretches, bands = -(-s.targets // s.stretch), -(-s.inner // s.width)
    gap, taps, folded = s.dilation * s.pitch, s.kernel // s.bundle, s.bundles_at
    for unit in range(start, stop):
        outer, first = unit // (bands * stretches), unit // bands % stretches * s.stretch
        column = unit % bands * s.width
        count, width = min(s.stretch, s.targets - first), min(s.width, s.inner - column)
        starts = (count - 1) * s.stride + 1  # the positions at which a window may start
        length = starts + (s.kernel - 1) * s.dilation
        fill(a, s, outer * s.sources * s.inner + column, first * s.stride, length, width)
        made = starts * s.pitch
        if s.bundle > 1:
            fold_taps(a, folded, 0, gap, s.bundle - 1, gap, made + (taps - 1) * s.bundle * gap)
        if taps > 1:
            fold_blocks(a, folded, folded + made, taps, s.bundle * gap)
        if s.kernel % s.bundle:
            fold_taps(a, folded, folded, taps * s.bundle * gap, s.kernel % s.bundle, gap, made)
        empty(a, s, (outer * s.targets + first) * s.inner + column, count, width)


@compiled
def write_results(a: Arrays, t: Tables, tile: Tile, row: Row) -> None:
    """A `write_row` that finishes the parts of whole windows, which are `source` and `extra`."""
    keep_loops_rolled()
    channels = t.channels if BY_CHANNEL else PIXEL
    for column in range(0, tile.length, COLUMNS):
        for channel in range(0, channels if BY_CHANNEL else 1, LANES):
            at = column * channels + channel
            value, note = load_part(a.source, a.extra, row.target + at)
            if IS_MAX:  # its notes count elements, and padding may have won a tie
                first = first_cells(t, tile, row, column)
                note = select(value == PADDING_CELL, first, quotient(note, channels))
            write(a, t, tile, row, column, at, (value, note))


@compiled
def write_shares(a: Arrays, t: Tables, tile: Tile, row: Row) -> None:
    """A `write_row` that starts a gradient: what each window gives to its cells, as a part."""
    keep_loops_rolled()
    channels = t.channels if BY_CHANNEL else PIXEL
    for column in range(0, tile.length, COLUMNS):
        divisors = divisors_of(t, tile, row.d, row.h, column)
        for channel in range(0, channels if BY_CHANNEL else 1, LANES):
            at = row.target + column * channels + channel
            store_part(a.target, a.extra, at, share_of(a, at, divisors), row.limit)
