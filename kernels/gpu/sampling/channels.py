"""The host's half of channels.h."""

import math

import numpy as np

from phi.kernels.gpu.runtime.launch import cell_constants, widest_pack
from phi.kernels.gpu.runtime.sources import Constant
from phi.plans.dtypes import numpy_dtype
from phi.plans.sampling import SamplingPlan


def pack_of(plan: SamplingPlan, interleaved: bool, most: int) -> tuple[int, bool]:
    """The channels of a thread's pack, and whether they move as one."""
    wide = math.gcd(plan.channels, widest_pack(plan.dtype), most) if interleaved else 1
    if wide >= 4 or wide == plan.channels or wide * numpy_dtype(plan.dtype).itemsize == 16:
        return wide, True
    return -(-plan.channels // -(-plan.channels // most)), False


def channel_constants(
    plan: SamplingPlan, interleaved: bool, most: int, dtype: str = ""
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
