"""Sampling at points, and its gradients. Each kernel takes a range of units.

A plane is one head of one sample. To `read` and for `slopes`, a unit is a range of a plane's
queries. To `spread`, it is a bundle of a plane's channels, or a band of their cells, and takes all
the points in order, summing in float64. So no result depends on the units.
"""

import math
from typing import Any, NamedTuple

from phi.kernels.cpu.runtime.jit import compiled
from phi.kernels.cpu.sampling.channels import (
    Bundle,
    Layout,
    add_to,
    bundle_of,
    cell_at,
    fetch_cell,
    get,
    pack,
    put,
    put_sums,
    width_of,
)
from phi.kernels.cpu.sampling.taps import (
    POINTS_AT_ONCE,
    UNDEFINED,
    Points,
    corner_weight,
    directed_weight,
    find_corners,
    numbers_at,
)
from phi.kernels.cpu.simd.memory import (
    Flat,
    clear_items,
    gather,
    is_below,
    item,
    load,
    load_padded,
    prefetch,
    set_item,
    store,
    store_padded,
)
from phi.kernels.cpu.simd.vectors import (
    Lanes,
    any_lane,
    convert,
    full,
    lane_numbers,
    lane_sum,
    select,
    within,
)

Channels: Any = None
Sums: Any = None
Singles: Any = None  # the type of Channels, for eight points of one channel
Reals: Any = None
Real: Any = None  # one lane
Places: Any = None
Counts: Any = None  # a number for each lane of Channels
LANES = 1
PITCH = 256
RANK = 2
CORNERS = 4
PACKED = False
ALONG_POINTS = False  # whether lanes lie along the points, and take one channel at a time
RAGGED = False  # whether a bundle may end inside a vector
WEIGHTED = False
DIRECTED = False
MISSING: Any = 0

AHEAD = 12  # points; no processor can foresee their cells, so those are prefetched


class Job(NamedTuple):
    """A plane is cut into `parts`, and its channels into bundles. A block is `each` queries."""

    heads: int
    queries: int
    points: int
    channels: int
    cells: int
    bundle: int
    parts: int
    each: int


class Arrays(NamedTuple):
    """`y` is `dy` in a gradient, and to spread, `x` is `dx`. The last three are one thread's."""

    x: Flat
    x2: Flat
    y: Flat
    dcoordinates: Flat
    dweights: Flat
    packed: Flat
    dots: Flat
    sums: Flat


@compiled
def points_of(job: Job) -> int:
    return job.points if WEIGHTED else 1


@compiled
def origin_of(job: Job, plane: int, query: int) -> int:
    """The number of the query's first point, among all coordinates."""
    batch, head = divmod(plane, job.heads)
    return ((batch * job.queries + query) * job.heads + head) * job.points


@compiled
def bundle_at(job: Job, x: Layout, y: Layout, plane: int, first: int) -> Bundle:
    batch, head = divmod(plane, job.heads)
    return bundle_of(x, y, batch, head, first, min(job.channels - first, job.bundle))


@compiled
def read(p: Points, a: Arrays, job: Job, x: Layout, y: Layout, start: int, stop: int) -> None:
    for unit in range(start, stop):
        plane, part = divmod(unit, job.parts)
        begin, end = job.queries * part // job.parts, job.queries * (part + 1) // job.parts
        for first in range(0, job.channels, job.bundle):
            bundle = bundle_at(job, x, y, plane, first)
            pack(a.packed, a.x, x, bundle, job.cells)
            for query in range(begin, end, job.each):
                count = min(end - query, job.each)
                find_corners(p, origin_of(job, plane, query), count * points_of(job))
                if ALONG_POINTS:
                    for channel in range(bundle.channels):
                        to = bundle.in_y + channel * y.channel + query
                        read_along(p, a, bundle.in_x + channel * x.channel, to, count)
                else:
                    read_block(p, a, job, x, y, bundle, query, count)


@compiled
def read_block(
    p: Points, a: Arrays, job: Job, x: Layout, y: Layout, bundle: Bundle, first: int, count: int
) -> None:
    for query in range(count):
        for channel in range(0, width_of(bundle), LANES):
            total = full(Channels, 0)
            for point in range(query * points_of(job), (query + 1) * points_of(job)):
                for corner in range(CORNERS):
                    at = corner * PITCH + point
                    cell = item(p.cells, at)
                    fetch_cell(a.x, x, bundle, item(p.cells, at + AHEAD), channel)
                    if PACKED or cell >= 0:
                        cells = cell_at(a.x, a.packed, x, bundle, cell, channel)
                        total = cells if CORNERS == 1 else total + cells * item(p.weights, at)
                        if DIRECTED:
                            plain = item(p.weights, CORNERS * PITCH + at)
                            total += cell_at(a.x2, a.packed, x, bundle, cell, channel) * plain
                    elif cell == UNDEFINED:
                        total = full(Channels, MISSING)
            left = bundle.channels - channel
            put(a.y, y, bundle.in_y, first + query, channel, left, total, count - 1 - query)


@compiled
def corner_values(p: Points, x: Flat, plane: int, at: int) -> Lanes:
    """Of eight points in the channel that starts at `plane`, with zeros outside."""
    cells = load_padded(Places, p.cells, at)
    return select(cells > -1, gather(Singles, x, plane, select(cells > -1, cells, 0)), 0)


@compiled
def read_along(p: Points, a: Arrays, plane: int, to: int, count: int) -> None:
    """A block's points in the channel that starts at `plane`."""
    for point in range(0, count, POINTS_AT_ONCE):
        total = corner_values(p, a.x, plane, point)
        if CORNERS > 1:
            total = total * load_padded(Singles, p.weights, point)
            for corner in range(1, CORNERS):
                at = corner * PITCH + point
                total += corner_values(p, a.x, plane, at) * load_padded(Singles, p.weights, at)
        total = select(load_padded(Places, p.cells, point) != UNDEFINED, total, MISSING)
        store(a.y, to + point, total, to + count)


@compiled
def slopes(p: Points, a: Arrays, job: Job, x: Layout, y: Layout, start: int, stop: int) -> None:
    """The gradients of the coordinates and the weights, from each corner's cell times `dy`."""
    results = RANK + WEIGHTED
    for unit in range(start, stop):
        plane, part = divmod(unit, job.parts)
        begin, end = job.queries * part // job.parts, job.queries * (part + 1) // job.parts
        for first in range(0, job.channels, job.bundle):
            bundle, at = bundle_at(job, x, y, plane, first), 0
            pack(a.packed, a.x, x, bundle, job.cells)
            for query in range(begin, end, job.each):
                count, origin = min(end - query, job.each), origin_of(job, plane, query)
                find_corners(p, origin, count * points_of(job))
                if CORNERS > 1:
                    find_dots(p, a, job, x, y, bundle, query, count)
                add_slopes(p, a, job, origin, count * points_of(job), at, first == 0)
                if first + job.bundle >= job.channels:
                    put_slopes(p, a, job, origin, count * points_of(job), at)
                at += results * PITCH if job.bundle < job.channels else 0


@compiled
def find_dots(
    p: Points, a: Arrays, job: Job, x: Layout, y: Layout, bundle: Bundle, first: int, count: int
) -> None:
    if ALONG_POINTS:
        for point in range(0, count, POINTS_AT_ONCE):
            dy = load(Singles, a.y, bundle.in_y + first + point)
            for corner in range(CORNERS):
                at = corner * PITCH + point
                is_inside = load_padded(Places, p.cells, at) > -1
                store_padded(
                    a.dots, at, select(is_inside, corner_values(p, a.x, bundle.in_x, at) * dy, 0)
                )
        return
    for query in range(count):
        own = get(a.y, y, bundle.in_y, first + query, 0, bundle.channels)
        for point in range(query * points_of(job), (query + 1) * points_of(job)):
            for corner in range(CORNERS * (1 + DIRECTED)):
                at = corner % CORNERS * PITCH + point
                cell, total = item(p.cells, at), full(Channels, 0)
                data = a.x2 if DIRECTED and corner >= CORNERS else a.x
                for channel in range(0, width_of(bundle) if cell >= 0 else 0, LANES):
                    left = bundle.channels - channel
                    fetch_cell(data, x, bundle, item(p.cells, at + AHEAD), channel)
                    dy = get(a.y, y, bundle.in_y, first + query, channel, left) if channel else own
                    terms = cell_at(data, a.packed, x, bundle, cell, channel) * dy
                    total += select(lane_numbers(Counts) < left, terms, 0) if RAGGED else terms
                set_item(a.dots, corner * PITCH + point, lane_sum(total))


@compiled
def add_slopes(
    p: Points, a: Arrays, job: Job, origin: int, count: int, at: int, begins: bool
) -> None:
    """Into `sums`, from `at` on: a row for each coordinate, and then for the weights."""
    for point in range(0, count, POINTS_AT_ONCE):
        numbers = numbers_at(p, point, count)
        poison = select(load_padded(Places, p.cells, point) != UNDEFINED, full(Reals, 0), math.nan)
        for result in range(RANK + WEIGHTED):
            axis, total = result if result < RANK else -1, poison
            for corner in range(CORNERS if CORNERS > 1 else 0):
                dots = load_padded(Reals, a.dots, corner * PITCH + point)
                if DIRECTED:
                    total += dots * directed_weight(p, origin, point, numbers, corner, axis)
                    dots = load_padded(Reals, a.dots, (CORNERS + corner) * PITCH + point)
                total += dots * corner_weight(p, point, corner, axis, -1)
            if WEIGHTED and result < RANK:
                total = total * gather(Reals, p.extra, origin, numbers)
            own = at + result * PITCH + point
            store_padded(a.sums, own, total if begins else total + load_padded(Reals, a.sums, own))


@compiled
def put_slopes(p: Points, a: Arrays, job: Job, origin: int, count: int, at: int) -> None:
    for point in range(count if a.dcoordinates.size else 0):
        number = origin + (item(p.numbers, point) if WEIGHTED else point)
        for axis in range(RANK):
            slope = load_padded(Real, a.sums, at + axis * PITCH + point)
            store_padded(a.dcoordinates, number * RANK + axis, slope)
    for point in range(count if a.dweights.size else 0):
        slope = load_padded(Real, a.sums, at + RANK * PITCH + point)
        store_padded(a.dweights, origin + item(p.numbers, point), slope)


@compiled
def touches(p: Points, count: int, low: int, cells: int) -> bool:
    """Whether any corner of a block is among so many cells from `low` on."""
    found = False
    for corner in range(CORNERS):
        for point in range(0, count, POINTS_AT_ONCE):
            own = load_padded(Places, p.cells, corner * PITCH + point)
            found |= any_lane(within(own - low, cells))
    return found


@compiled
def spread(p: Points, a: Arrays, job: Job, x: Layout, y: Layout, start: int, stop: int) -> None:
    bundles = (job.channels + job.bundle - 1) // job.bundle
    for unit in range(start, stop):
        rest, part = divmod(unit, job.parts)
        plane, number = divmod(rest, bundles)
        bundle, low = (
            bundle_at(job, x, y, plane, number * job.bundle),
            job.cells * part // job.parts,
        )
        cells, width = job.cells * (part + 1) // job.parts - low, width_of(bundle)
        clear_items(a.sums, 0, cells * width)
        for first in range(0, job.queries, job.each):
            count = min(job.queries - first, job.each)
            find_corners(p, origin_of(job, plane, first), count * points_of(job))
            if job.parts > 1 and not touches(p, count * points_of(job), low, cells):
                continue
            for query in range(count):
                for channel in range(0, width, LANES):
                    left = bundle.channels - channel
                    dy = convert(Sums, get(a.y, y, bundle.in_y, first + query, channel, left))
                    for point in range(query * points_of(job), (query + 1) * points_of(job)):
                        for corner in range(CORNERS):
                            at = corner * PITCH + point
                            cell, coming = item(p.cells, at) - low, item(p.cells, at + AHEAD) - low
                            prefetch(a.sums, coming * width + channel)
                            if is_below(cell, cells):
                                add_to(a.sums, cell * width + channel, dy * item(p.weights, at))
        put_sums(a.x, a.sums, x, bundle, low, cells)
