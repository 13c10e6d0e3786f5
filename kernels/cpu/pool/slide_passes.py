"""The passes of slides.py, and the arrays of parts that lie between them."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from phi.kernels.cpu.pool import slides
from phi.kernels.cpu.pool.forms import Problem
from phi.kernels.cpu.pool.slides import BUNDLE, Lines
from phi.kernels.cpu.primitives.passes import RANGE, Form, Pass
from phi.kernels.cpu.runtime.jit import kind_of, specialise
from phi.kernels.cpu.runtime.threads import share_out
from phi.kernels.cpu.simd.memory import Flat, flat_array
from phi.plans import slides as planned
from phi.plans.dtypes import numpy_dtype
from phi.plans.windows import Pooling

LINE_ELEMENTS = 16 << 10  # to stay in the cache, unless a window is longer
FEWEST_POSITIONS = 256  # in a line
LINE_WINDOWS = 4  # so many long, a line reads few of its cells twice

Parts = tuple[Flat, Flat]


def has_short_lines(pooling: Pooling) -> bool:
    """A line holds the padding too, which a wide stride or dilation could make very long."""
    axes = (axis.trimmed() for axis in pooling.axes)
    return all((a.count - 1) * a.stride + a.span <= 8 * (a.size + a.count) for a in axes)


def forward_pass(problem: Problem) -> Pass:
    def for_batch(part: Problem) -> Pass:
        form, reduce = _form(part), _chain(part)
        dtypes = {"source": form.real, "extra": part.note_dtype(form)}
        t = part.tables(form, backward=False)
        finish = part.sweep(form, t, dtypes=dtypes, write_row=slides.write_results)

        def run(x: Flat, y: Flat, trace: Flat, peaks: Flat, alarm: Flat | None) -> None:
            values, notes = reduce(x, None, None)
            finish(values, y, trace, peaks, notes, alarm)

        return run

    run = _in_batches(problem, for_batch, inputs=1)
    return lambda x, y, trace=None, peaks=None, _=None, alarm=None: run([x, y, trace, peaks], alarm)


def backward_pass(problem: Problem) -> Pass:
    def for_batch(part: Problem) -> Pass:
        form, reduce, pooling = _form(part), _chain(part), part.pooling
        dtypes = {"target": form.real, "extra": part.note_dtype(form)}
        t = part.tables(form, backward=False)
        start = part.sweep(form, t, dtypes=dtypes, write_row=slides.write_shares)
        size = pooling.planes * pooling.windows * pooling.channels

        def run(x: Flat, dx: Flat, dy: Flat, slopes: Flat, peaks: Flat) -> None:
            values, notes = shares = _new_parts(part, form, size)
            start(dy, values, slopes, peaks, notes)
            reduce(x, dx, shares)

        return run

    run = _in_batches(problem, for_batch, inputs=2)
    return lambda dy, dx, slopes=None, peaks=None, x=None: run([x, dx, dy, slopes, peaks])


def _form(problem: Problem) -> Form:
    return problem.form(reach=problem.pooling.cells * problem.pooling.channels)


def _in_batches(problem: Problem, for_batch: Callable[[Problem], Pass], inputs: int) -> Pass:
    """`run(arrays, *others)`. The first `inputs` arrays are shaped as x, and the rest as y."""
    pooling, itemsize = problem.pooling, numpy_dtype(problem.plan.cell_dtype).itemsize
    part_bytes = numpy_dtype(_form(problem).real).itemsize * (1 + problem.has_notes)
    batches = planned.batches(pooling, part_bytes, itemsize)
    runs = {
        planes: for_batch(replace(problem, pooling=pooling._replace(planes=planes)))
        for planes in {planes for _, planes in batches}
    }

    def run(arrays: list[Flat | None], *others: Flat | None) -> None:
        for first, planes in batches:
            views = []
            for place, array in enumerate(arrays):
                size = pooling.channels * (pooling.cells if place < inputs else pooling.windows)
                views.append(None if array is None else array.ravel("K")[first * size :])
            runs[planes](*views, *others)

    return run


def _new_parts(problem: Problem, form: Form, size: int) -> Parts:
    return np.empty(size, form.real), np.empty(size * problem.has_notes, problem.note_dtype(form))


def _chain(problem: Problem) -> Callable[[Flat | None, Flat | None, Parts | None], Parts]:
    """`run(x, dx, parts)` goes along each axis. Forward it starts at x; backward it ends at dx."""
    form = replace(_form(problem), by_channel=True, pixel=1, lanes=BUNDLE)
    passes = planned.slides(problem.pooling, problem.backward)
    at_cells = passes[-1 if problem.backward else 0]
    plane = problem.pooling.cells * problem.pooling.channels
    lines = [_lines(each, problem.backward, plane, each is at_cells) for each in passes]
    dtypes = [problem.plan.cell_dtype] * 2 + [form.real, problem.note_dtype(form)] * 3
    arrays = slides.Sliding(*map(flat_array, dtypes))
    arguments = arrays, kind_of(lines[0][0]), *RANGE
    kernel = specialise(slides.slide, arguments, **problem.constants(form))
    no_cells, no_parts = np.empty(0, numpy_dtype(dtypes[0])), _new_parts(problem, form, 0)

    def given(arrays: tuple[Flat, ...], s: Lines, room: int) -> tuple[Any, ...]:
        return (*arrays, *_new_parts(problem, form, room)), s

    def run(x: Flat | None, dx: Flat | None, parts: Parts | None) -> Parts:
        cells, parts = [no_cells if each is None else each for each in (x, dx)], parts or no_parts
        for each, (s, room) in zip(passes, lines, strict=True):
            ends = problem.backward and each is at_cells
            made = no_parts if ends else _new_parts(problem, form, each.target_size)
            units = each.outer * -(-s.targets // s.stretch) * -(-s.inner // s.width)
            cost = 16 * each.outer * (s.sources + s.targets) * s.inner
            own = functools.partial(given, (*cells, *parts, *made), s, room)
            share_out(kernel, own, units, cost)
            parts = made
        return parts

    return run


def _lines(slide: planned.Slide, backward: bool, plane: int, at_cells: bool) -> tuple[Lines, int]:
    """With the size of their scratch. A gradient is a window of stride 1 over dy spaced out."""
    axis, inner = slide.axis.trimmed(), slide.inner
    spacing, stride = (axis.stride, 1) if backward else (1, axis.stride)
    lead = axis.span - 1 - axis.begin if backward else axis.begin
    is_narrow = inner < BUNDLE
    least = LINE_ELEMENTS // 4 // inner if is_narrow else FEWEST_POSITIONS
    stretch = min(max(LINE_WINDOWS * axis.span, least) // stride + 1, slide.targets)
    length = (stretch - 1) * stride + axis.span
    width = min(max(LINE_ELEMENTS // length // BUNDLE, 2) * BUNDLE, inner)
    pitch = inner if is_narrow else -(-width // BUNDLE) * BUNDLE
    bundle = min(axis.kernel, BUNDLE) if is_narrow else 1
    room = length * pitch + 3 * BUNDLE
    bundles_at = room if bundle > 1 else 0
    lines = Lines(
        slide.sources, slide.targets, inner, spacing, lead, stride, axis.kernel, axis.dilation,
        stretch, width, pitch, bundle, bundles_at, plane, int(at_cells),
    )  # fmt: skip
    return lines, bundles_at + room
