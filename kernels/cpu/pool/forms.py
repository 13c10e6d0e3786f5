"""The types and the constants that the pooling kernels share, and the setting up of a sweep."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from phi.kernels.cpu.pool import tables
from phi.kernels.cpu.pool.values import Arrays
from phi.kernels.cpu.primitives.overflow import ALARM
from phi.kernels.cpu.primitives.passes import Form, Pass, Stacks, make_pass, stack_depth
from phi.kernels.cpu.primitives.sweep import sweep
from phi.kernels.cpu.primitives.tables import Tables
from phi.plans.dtypes import numpy_dtype, sum_dtype, value_range
from phi.plans.pool import PoolPlan
from phi.plans.windows import Pooling

LONG_SUM = 1024  # a sum of more terms than this is kept in float64


@dataclass(frozen=True)
class Problem:
    """A batch of planes, and what a pass over it is to do.

    `trace` is the dtype of the trace that it writes, or reads if it goes `backward`. `extras` are
    further constants. If there are `stacks`, `pooling` is that of one stack.
    """

    plan: PoolPlan
    pooling: Pooling
    backward: bool = False
    trace: str | None = None
    extras: Mapping[str, Any] | None = None
    stacks: Stacks | None = None

    @property
    def is_max(self) -> bool:
        return self.plan.pooling_type == "max"

    @property
    def is_long(self) -> bool:
        """Whether it has long sums of floats."""
        axes = self.pooling.axes
        terms = math.prod(-(-a.span // a.step) if self.backward else a.kernel for a in axes)
        return terms > LONG_SUM and (self.backward or not self.is_max) and self.plan.is_float

    @property
    def keeps_lost(self) -> bool:
        is_sum = not (self.is_max or self.plan.has_peaks)
        return is_sum and self.is_long and self.plan.dtype == "float64"

    @property
    def has_notes(self) -> bool:
        return self.plan.has_peaks or self.keeps_lost or (self.is_max and self.trace is not None)

    def stacked(self) -> "Problem":
        """The same with its planes in stacks, if they are small enough and row-major."""
        plan, pooling = self.plan, self.pooling
        depth = stack_depth(plan.outputs[0], pooling.cells + pooling.windows)
        if not depth or pooling.channels > 1:
            return self
        source, target, trace, peaks, extra = range(5)
        traces = [trace] * (self.trace is not None) + [peaks] * bool(self.trace and plan.has_peaks)
        if self.backward:
            read = dict.fromkeys([source, *traces], pooling.windows)
            read |= {extra: pooling.cells} if plan.pooling_type == "lp" else {}
            written = {target: pooling.cells}
        else:
            results = [target] * (self.extras or {}).get("WRITES_Y", True) + traces
            read, written = {source: pooling.cells}, dict.fromkeys(results, pooling.windows)
        stacks = Stacks(pooling.planes, depth, read, written)
        return replace(self, pooling=pooling._replace(planes=1, channels=depth), stacks=stacks)

    def form(self, reach: int = 0) -> Form:
        """The usual one, for a kernel that also counts up to `reach`."""
        real, pooling = "float64" if self.is_long else self.plan.sum_dtype, self.pooling
        row = pooling.width.size * pooling.channels
        return Form.of(real, pooling.channels, max(pooling.cells, row, reach))

    def note_dtype(self, form: Form) -> str:
        return form.index if self.is_max else form.real

    def constants(self, form: Form) -> dict[str, Any]:
        """Those of sweep.py, values.py and means.py."""
        plan = self.plan
        lowest, highest = value_range(plan.cell_dtype)
        return {
            **form.constants(self.pooling.rank),
            **{f"IS_{kind.upper()}": plan.pooling_type == kind for kind in ("max", "avg", "lp")},
            "NORM": plan.norm_type,
            "PADDING_CELL": lowest if self.is_max else 0,
            "BACKWARD": self.backward,
            "HAS_PEAKS": plan.has_peaks,
            "KEEPS_LOST": self.keeps_lost,
            "HAS_NOTES": self.has_notes,
            "Notes": form.vector(self.note_dtype(form)),
            "WRITES_TRACE": self.trace is not None and not self.backward,
            "EXACT": plan.is_exact_mean,
            "IN_HALVES": plan.in_halves,
            "SHORT_SUMS": form.real == "int32",
            "LOWEST": lowest,
            "HIGHEST": highest,
            "Doubles": form.vector("float64"),
            **(self.extras or {}),
        }

    def tables(self, form: Form, backward: bool, tile: int = 0) -> Tables:
        direction = tables.Direction(backward, self.plan.exclusive, self.plan.divisor_override)
        return tables.build(self.pooling, direction, form, tile)

    def sweep(
        self, form: Form, t: Tables, ring: int = 0, line: int = 0,
        dtypes: Mapping[str, str] | None = None, cost: int = 0, **constants: Any,
    ) -> Pass:  # fmt: skip
        """`run(source, target, trace, peaks, extra, alarm)`, with so much scratch.

        `dtypes` names the arrays that do not hold what they usually do.
        """
        cell, note = self.plan.cell_dtype, self.note_dtype(form)
        usual = {"source": cell, "target": cell, "trace": self.trace or form.index}
        usual |= {"peaks": sum_dtype(cell), "extra": cell, "alarm": ALARM, **(dtypes or {})}
        scratch = [
            each for n in (ring, line) for each in ((n, form.real), (n * self.has_notes, note))
        ]
        constants |= self.constants(form)
        kinds, cost = list(usual.values()), cost or self.cost
        return make_pass(sweep, Arrays, kinds, scratch, t, cost, self.stacks, **constants)

    @property
    def cost(self) -> int:
        """About the bytes that a pass moves, counting a cell again for each row of windows."""
        planes, *_, channels = pooling = self.pooling
        touched = pooling.cells + pooling.windows * (1 + math.isqrt(pooling.taps))
        lines = self.stacks.planes if self.stacks else planes * channels
        return lines * touched * numpy_dtype(self.plan.cell_dtype).itemsize
