"""The passes of lines.py, and the arrays between them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from phi.kernels.cpu.primitives import lines as kernels
from phi.kernels.cpu.primitives.lines import LANES, STRETCH, Arrays, Sizes
from phi.kernels.cpu.primitives.passes import RANGE, Pass
from phi.kernels.cpu.runtime.jit import kind_of, specialise
from phi.kernels.cpu.runtime.threads import share_out
from phi.kernels.cpu.simd.memory import Flat, flat_array
from phi.kernels.cpu.simd.vectors import Vector
from phi.plans.dtypes import FLOATS, numpy_dtype, value_range
from phi.plans.lines import Lines

MOST_TAPS = 24  # for few_taps
GROUP = 32  # lines


def line_resizer(passes: Sequence[Lines], dtype: str, real: str) -> Pass:
    """`run(source, result)`, for dense arrays. A `real` lies between two passes."""
    real = dtype if passes[0].selects else real
    dtypes = [dtype, *[real] * (len(passes) - 1), dtype]
    runs = [_pass(each, dtypes[n], dtypes[n + 1], real) for n, each in enumerate(passes)]

    def run(source: Flat, result: Flat) -> None:
        source = source.ravel("K")
        for each, resize in zip(passes, runs, strict=True):
            target = result.ravel("K") if each is passes[-1] else np.empty(each.target_size, real)
            resize(source, target)
            source = target

    return run


def _pass(lines: Lines, source: str, target: str, real: str, makes_totals: bool = False) -> Pass:
    table, terms, taps = lines.table(), lines.terms(), lines.taps()
    if lines.backward and not lines.is_filter:
        taps = int(np.diff(table).max())
    sizes = Sizes(lines.outer * lines.inner, GROUP, lines.inner, lines.sources, lines.targets, taps)
    is_few = taps <= MOST_TAPS
    lowest, highest = value_range(target)
    source, target = (name.replace("bool", "uint8") for name in (source, target))
    weights = "float64" if lines.selects else real
    dtypes = source, target, lines.table_dtype, weights, weights, "int64"
    arrays = Arrays(*map(flat_array, dtypes))
    kernel = specialise(
        kernels.few_taps if is_few else kernels.many_taps,
        (arrays, kind_of(terms), kind_of(sizes), *RANGE),
        **lines.constants(), MAKES_TOTALS=makes_totals, Reals=Vector(real, LANES),
        ROUNDS=target not in FLOATS and not lines.selects, LOWEST=lowest, HIGHEST=highest,
    )  # fmt: skip
    add_up = _pass(lines.totals(), real, real, real, True) if lines.needs_totals else None
    units = sizes.lines * sizes.targets
    if is_few:
        units = -(-sizes.lines // GROUP) * -(-sizes.targets // STRETCH)
    cost = 16 * sizes.lines * sizes.targets * taps

    def arguments(*given: Flat) -> tuple[Any, ...]:
        scratch = (np.empty(STRETCH * taps * is_few, dtype) for dtype in (weights, "int64"))
        return (*given, *scratch), terms, sizes

    def run(x: Flat, y: Flat) -> None:
        totals = np.empty(lines.sources * lines.needs_totals, weights)
        if add_up:
            add_up(totals[:0], totals)
        cells = x.view(numpy_dtype(source)), y.view(numpy_dtype(target))
        share_out(kernel, lambda: arguments(*cells, table, totals), units, cost)

    return run
