"""Keeps the tables of a long row short, where its ratio is a fraction of small numbers.

The taps then repeat along the row. So tables are made for the row with most of its middle cut out,
and one of their tiles serves again and again.
"""

from dataclasses import replace

from phi.plans.resize import ResizePlan
from phi.plans.taps import Repeat, Resampling

LONGEST_PERIOD = 1024  # cells
CLEARANCE = 32  # cells; no tile is shorter, so that only the tile at an edge feels that edge
KEPT_TILES = 3  # one for each edge, and the one that repeats
FEWEST_REPEATS = 8


def cut_short(
    plan: ResizePlan, columns: int, multiple: int = 1
) -> tuple[Resampling, Repeat] | None:
    """The one pass over the row that is cut, if the plan has a long row whose taps repeat.

    A tile has about so many `columns`, and a `multiple` of cells on both sides.
    """
    *others, axis = plan.axes
    inputs, outputs = axis.step.as_integer_ratio()
    if not inputs or max(inputs, outputs) > LONGEST_PERIOD or _is_rounded(plan):
        return None
    periods = max(columns // max(inputs, outputs), -(-CLEARANCE // min(inputs, outputs)))
    periods += -periods % multiple
    inputs, outputs = inputs * periods, outputs * periods
    times = min(axis.size // inputs, axis.count // outputs) - KEPT_TILES
    if times < FEWEST_REPEATS:
        return None
    cut = axis.piece(axis.size - times * inputs, axis.count - times * outputs, axis.offset)
    plan = replace(plan, axes=(*others, cut))
    if plan.is_long or len(lowered := plan.lower()) > 1:
        return None
    sides = (inputs, outputs) if plan.is_gradient else (outputs, inputs)
    return lowered[0], Repeat(times, *sides)


def _is_rounded(plan: ResizePlan) -> bool:
    """Whether positions along the row are rounded to float32, which would not repeat."""
    if not plan.float32_ratios:
        return False
    axis = plan.axes[-1]
    return plan.float32_ratios[-1] != axis.step or 2 * axis.count * axis.step.numerator >= 2**24
