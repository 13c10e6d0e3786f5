"""The host's half of channels.h."""

import math
from typing import NamedTuple

import numpy as np

from phi.kernels.gpu.runtime.launch import cell_constants, even_part, widest_pack
from phi.kernels.gpu.runtime.sources import Constant
from phi.plans.dtypes import numpy_dtype
from phi.plans.sampling import SamplingPlan


class Pack(NamedTuple):
    """Limits on a pack, the channels that one thread takes.

    It has at most `apart` channels where they lie apart in memory. Where they lie side by side, it
    has at most `wide`, which must fit in `loads` loads.
    """

    apart: int
    wide: int
    loads: int = 1


def pack_of(plan: SamplingPlan, interleaved: bool, most: Pack) -> tuple[int, bool]:
    """The number of channels in a thread's pack, and whether they are loaded as one vector."""
    widest = widest_pack(plan.dtype)
    wide = math.gcd(plan.channels, widest * most.loads, most.wide) if interleaved else 1
    if wide >= min(4, widest, plan.channels):
        return wide, True
    return even_part(plan.channels, most.apart), False


def channel_constants(
    plan: SamplingPlan, interleaved: bool, most: Pack, dtype: str = ""
) -> dict[str, Constant]:
    size, is_wide = pack_of(plan, interleaved, most)
    return cell_constants(dtype or plan.dtype) | {
        "PACK_SIZE": size,
        "WHOLE": plan.channels % size == 0,
        "WIDE": is_wide,
        "REGROUPED": False,
        "REAL_BYTES": numpy_dtype(plan.real).itemsize,
        "COORDINATES": f"KIND_{plan.coordinate_dtype}",
    }


def words_of(value: float, dtype: str) -> list[int]:
    """The bits of a number as two words, the low one first."""
    with np.errstate(over="ignore"):
        stored = np.array(value).astype(numpy_dtype(dtype)).tobytes()
    return list(np.frombuffer(stored.ljust(8, b"\0"), "<i4").tolist())
