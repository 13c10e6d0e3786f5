"""Which form of each pooling kernel serves a problem, and its tables, scratch and threads.

Each function returns one pass over flat arrays. The choices follow from the kind of window and not
from the array's size, so that a new shape finds its kernel compiled.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from phi.kernels.cpu.pool import forward, large, scatter, sections, slide_passes, spread, tables
from phi.kernels.cpu.pool.forms import Problem
from phi.kernels.cpu.primitives.passes import RANGE, Form, Pass
from phi.kernels.cpu.primitives.tables import PADDING, power_of_two
from phi.kernels.cpu.runtime.jit import kind_of, specialise
from phi.kernels.cpu.runtime.threads import share_out
from phi.kernels.cpu.simd.memory import Flat, flat_array
from phi.plans.axis import Axis
from phi.plans.dtypes import numpy_dtype
from phi.plans.windows import Pooling

FEWEST_GATHERED, MOST_GATHERED = 4, 8  # lanes
MOST_FLOAT32_DIVIDEND = 1 << 21  # below it, a quotient through float32 is exact
SECTION_ELEMENTS, LEAST_SECTION = 1 << 17, 64  # and the fewest cells in one
LONG_RUN, FEW_COLUMNS = 1024, 64
MOST_FOLDS = 32  # for each cell; with more, slides.py is faster


def forward_pass(problem: Problem) -> Pass:
    """`run(x, y, trace, peaks, None, alarm)`. The trace is the mask, or under lp the slopes."""
    _, _, height, width, _ = problem.pooling
    if _overlaps_much(problem, by_rows=not _is_large(problem)):
        return slide_passes.forward_pass(problem)
    # Stacks pay where a row of windows leaves many lanes idle, and a row of cells is short too.
    # They also pay for small adaptive windows, whose cells would otherwise be gathered.
    is_short = width.count <= 5 and width.size <= (32 if problem.is_max else 16)
    if width.count > 1 and (is_short or (width.adaptive and width.kernel <= 9)):
        problem = problem.stacked()
    form = problem.form()
    if _is_large(problem):
        return _large_forward(problem, form)

    if width.adaptive and not form.by_channel:  # a gather pays for each lane, used or not
        lanes = FEWEST_GATHERED if width.count * form.pixel <= FEWEST_GATHERED else MOST_GATHERED
        form = replace(form, lanes=min(form.lanes, lanes))
    t = problem.tables(form, backward=False)
    stride = width.stride if _is_in_blocks(width) and not form.by_channel else 0
    unrolls = width.kernel <= (5 if form.by_channel else 16) and not width.adaptive
    taps = width.kernel if unrolls and (form.by_channel or (stride and width.dilation == 1)) else 1
    block = ((form.lanes - 1) // form.pixel * stride + taps) * form.pixel
    # A row in the ring is reduced only once, but it has to be stored and loaded again.
    saved = (height.kernel - height.stride) * width.kernel - height.kernel
    uses_ring = not height.adaptive and saved > 1
    return problem.sweep(
        form, t, ring=t.ring_rows * t.ring_pitch if uses_ring else 0,
        write_row=forward.write_row, fill_ring=forward.fill_ring, USES_RING=uses_ring,
        STRIDE=stride, TAPS=taps, Block=form.vector(form.real, power_of_two(block)),
    )  # fmt: skip


def _is_in_blocks(width: Axis) -> bool:
    """Whether a vector of windows lies so close together that its cells can be loaded at once."""
    return not width.adaptive and width.stride <= 8 and width.span + width.begin <= 4096


def _is_large(problem: Problem) -> bool:
    """Long rows of a window are best read in order, unless neighbouring windows can share them."""
    *_, width, channels = problem.pooling
    by_channel = problem.form().by_channel
    if width.kernel < (8 if by_channel else 7) or width.dilation > 1:
        return False
    if width.count == 1:
        return True
    if by_channel:
        return width.stride > 4 or not _is_in_blocks(width)
    # Joining the lanes of one window costs about as much as gathering this many cells.
    is_worth_joining = problem.pooling.taps * channels >= (32 if problem.is_max else 12)
    return is_worth_joining and not _is_in_blocks(width)


def _overlaps_much(problem: Problem, by_rows: bool) -> bool:
    """`by_rows` says that the other kernel would reduce each row just once."""
    deep, tall, wide = problem.pooling.overlaps
    folds = wide + deep * tall if by_rows else wide * deep * tall
    return folds > MOST_FOLDS and slide_passes.has_short_lines(problem.pooling)


def _large_forward(problem: Problem, form: Form) -> Pass:
    pooling, channels = problem.pooling, problem.pooling.channels
    kernel: dict[str, Any] = {"write_row": large.write_row, "CHANNELS": channels}
    if form.by_channel:
        kernel = {"write_row": large.write_row_of_channels, "ring": channels + PADDING}
    # One column at a time, so the tables are read as they are for a vector of channels.
    form = replace(form, by_channel=True, pixel=1, lanes=large.WINDOW_LANES)
    section = max(SECTION_ELEMENTS // channels, LEAST_SECTION)
    if all(axis.is_whole for axis in pooling.axes) and pooling.cells > 2 * section:
        return _in_sections(problem, form, section, kernel)
    # Threads share tiles of rows, and with windows this wide there may be few rows.
    tile = int(pooling.width.stride * channels >= LONG_RUN and pooling.width.count < FEW_COLUMNS)
    return problem.sweep(form, problem.tables(form, backward=False, tile=tile), **kernel)


def _in_sections(problem: Problem, form: Form, length: int, kernel: dict[str, Any]) -> Pass:
    planes, *_, channels = pooling = problem.pooling
    count = -(-pooling.cells // length)
    flat = Pooling(planes, Axis(), Axis(), Axis(pooling.cells, count, length, length), channels)
    real, note, size = form.real, problem.note_dtype(form), planes * count * channels
    reduce = problem.sweep(
        form, replace(problem, pooling=flat).tables(form, backward=False, tile=1),
        dtypes={"target": real, "trace": note}, write=sections.write_part, **kernel,
    )  # fmt: skip
    join = problem.sweep(
        form, problem.tables(form, backward=False), dtypes={"source": real, "extra": note},
        cost=8 * size, write_row=sections.join_parts,
    )  # fmt: skip

    def run(
        x: Flat, y: Flat, trace: Flat | None = None, peaks: Flat | None = None, _: None = None,
        alarm: Flat | None = None,
    ) -> None:  # fmt: skip
        values, notes = np.empty(size, real), np.empty(size * problem.has_notes, note)
        reduce(x, values, notes)
        join(values, y, trace, peaks, notes, alarm)

    return run


def spread_pass(problem: Problem) -> Pass:
    """`run(dy, dx)`, or under lp `run(dy, dx, slopes, peaks, x)`."""
    if _overlaps_much(problem, by_rows=True):
        return slide_passes.backward_pass(problem)
    width = problem.pooling.width
    covering = -(-width.span // width.step)
    if width.count > 1 and width.size <= 14 * covering:  # each tap costs a row-major vector more
        problem = problem.stacked()
    form, channels = problem.form(), problem.pooling.channels
    t = problem.tables(form, backward=True)
    permutes = not form.by_channel and width.dilation == 1 and width.scale <= width.step
    taps = covering if permutes and not width.adaptive and covering <= 16 else 0
    overhang = max(taps, int(t.tiles["longest"].max()))
    line = (t.ring_batch * int(t.tiles["extent"].max()) + overhang) * channels + PADDING
    return problem.sweep(
        form, t, ring=t.ring_rows * t.ring_pitch, line=line,
        write_row=spread.write_row, fill_ring=spread.fill_ring, USES_RING=True,
        tap_at=spread.tap_at, PERMUTES=permutes, TAPS=taps,
    )  # fmt: skip


def scatter_pass(problem: Problem, only_checks: bool = False) -> Pass:
    """`run(mask, dy, dx)`. With `only_checks` it writes nothing, and says if an entry is stray."""
    plan, pooling, mask, real = problem.plan, problem.pooling, problem.trace, problem.form().real
    assert mask is not None
    slabs = tables.slabs(pooling, pooling.channels * numpy_dtype(real).itemsize)
    slab_size = int((slabs["high"] - slabs["low"]).max()) * pooling.channels
    pitches = pooling.height.size * pooling.width.size, pooling.width.size, 1
    pairs = list(zip(pooling.axes, pitches, strict=True))[-pooling.rank :]
    form = problem.form(reach=max(slab_size, *(axis.reach * pitch for axis, pitch in pairs)))
    dividend = pooling.cells if plan.adaptive else max(axis.span * pitch for axis, pitch in pairs)
    depth, height, width = (
        scatter.Rule(a.size, a.count, a.scale, a.shift, a.step, a.span, a.dilation)
        for a in pooling.axes
    )
    geometry = scatter.Scatter(depth, height, width, pooling.channels, slabs)
    arrays = map(flat_array, (mask, plan.dtype, plan.dtype, real, form.index, real))
    compensates = problem.is_long and plan.dtype == "float64"
    in_dx, room = real == plan.dtype and not compensates, (slab_size + PADDING) * (1 + compensates)
    kernel = specialise(
        scatter.scatter,
        (*arrays, kind_of(geometry), *RANGE),
        **problem.constants(form),
        Masks=form.vector(max(mask, form.index)),
        Quotients=form.vector("float32" if dividend < MOST_FLOAT32_DIVIDEND else "float64"),
        ADAPTIVE=plan.adaptive,
        DILATED=pooling.dilated,
        SUMS_IN_DX=in_dx,
        COMPENSATES=compensates,
        TRUSTS=not only_checks and (plan.check_indices or plan.mask_dtype is None),
        ONLY_CHECKS=only_checks,
    )
    units, cost = pooling.planes * len(slabs), problem.cost

    def run(mask: Flat, dy: Flat, dx: Flat) -> bool:
        def arguments() -> tuple[Any, ...]:
            sums = dx if in_dx else np.empty(room, real)
            queue = (np.empty(scatter.QUEUE + PADDING, dtype) for dtype in (form.index, real))
            return mask, dy, dx, sums, *queue, geometry

        return share_out(kernel, arguments, units, cost) > 0

    return run
