"""The host's half of taps.h."""

import math
from collections.abc import Sequence
from typing import Any

from phi.kernels.gpu.runtime.sources import Constant
from phi.kernels.gpu.sampling.channels import Pack, channel_constants, pack_of
from phi.plans.sampling import TAPS, PointsPlan, Strides

MARGIN = 8  # spare channels, since the last pack may reach past the real ones


def point_constants(
    plan: PointsPlan, directed: bool, pack: Pack, regrouped: bool = False, dtype: str = ""
) -> dict[str, Constant]:
    """If `regrouped`, x is channels-last and y not."""
    return channel_constants(plan, plan.interleaves or regrouped, pack, dtype) | {
        "RANK": plan.rank, "TAPS": TAPS[plan.mode], "LEVELS": len(plan.levels),
        "CLAMPS": plan.padding_mode != "zeros", "REFLECTS": plan.padding_mode == "reflection",
        "ALIGNS": plan.align_corners, "WEIGHTED": bool(plan.weight_dtype), "DIRECTED": directed,
        "EXTRA": f"KIND_{plan.weight_dtype or plan.coordinate_dtype}",
        "REGROUPED": regrouped,
    }  # fmt: skip


def sampling_of(
    plan: PointsPlan, groups: Sequence[Sequence[int]] = (), regrouped: bool = False
) -> dict[str, Any]:
    """The struct `Sampling`. `groups` has each level's number of groups by axis, last first."""
    levels, first_group = [], 0
    for number, (level, start) in enumerate(zip(plan.levels, plan.level_starts, strict=True)):
        counts = groups[number] if groups else [1] * plan.rank
        firsts = {"first_point": sum(plan.points[:number]), "first_group": first_group}
        levels.append({"start": start, "size": level[::-1], "groups": counts, **firsts})
        first_group += math.prod(counts)
    return {
        "queries": plan.queries, "channels": plan.channels, "heads": plan.heads,
        "points": sum(plan.points), "groups": first_group, "levels": levels,
        "x": Strides.of(plan.cells, plan.heads, plan.channels, plan.interleaves or regrouped),
        "y": plan.strides(plan.queries),
    }  # fmt: skip


def lanes_of(plan: PointsPlan, interleaved: bool, pack: Pack, most: int) -> int:
    """How many threads share a position's channels."""
    packs = -(-plan.channels // pack_of(plan, interleaved, pack)[0])
    return min(1 << (packs - 1).bit_length(), most) if interleaved else 1


def reaches_of(plan: PointsPlan) -> tuple[int, ...]:
    """The sizes that the index type of every sampling kernel must hold."""
    positions = max(plan.cells, plan.queries) * plan.batch * plan.heads
    return positions * (plan.channels + MARGIN), plan.count * plan.rank
