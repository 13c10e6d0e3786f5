"""What the passes over points and over boxes share: the host's half of channels.py."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from phi.kernels.cpu.primitives.passes import RANGE
from phi.kernels.cpu.runtime.jit import kind_of
from phi.kernels.cpu.runtime.threads import threads_for
from phi.kernels.cpu.sampling.channels import Layout
from phi.kernels.cpu.simd.memory import Flat, flat_array
from phi.kernels.cpu.simd.vectors import Vector
from phi.plans.dtypes import numpy_dtype
from phi.plans.sampling import SamplingPlan

SUMMED_CHANNELS = 32  # the most that one unit spreads, so that their sums stay in the cache
PACKED_BYTES = 32 << 20  # the most that a thread packs


class Lanes(NamedTuple):
    """The lanes of a vector of channels, and the channels of a bundle."""

    lanes: int
    bundle: int
    spaced: bool
    packed: bool

    @classmethod
    def of(cls, plan: SamplingPlan, spaced: bool, cells: int, reads: int) -> "Lanes":
        """For planes of so many `cells`, of which a thread `reads` so many; none, to spread."""
        channels = plan.channels
        lanes = 1 if channels == 1 else 4 if channels <= 4 else 8 if spaced or channels <= 8 else 16
        fits = cells * lanes * numpy_dtype(plan.dtype).itemsize <= PACKED_BYTES
        packed = (spaced or 1 < channels <= 4) and reads >= 2 * cells and fits
        if packed or (spaced and not reads):
            return cls(lanes, min(lanes, channels), spaced, packed)
        return cls(lanes, channels if reads else min(SUMMED_CHANNELS, channels), spaced, packed)

    def constants(self, dtype: str) -> dict[str, Any]:
        return {
            "Channels": Vector(dtype, self.lanes), "Sums": Vector("float64", self.lanes),
            "LANES": self.lanes, "SPACED": self.spaced, "PACKED": self.packed,
            "ONE_VECTOR": self.bundle <= self.lanes,
        }  # fmt: skip

    def room_to_pack(self, cells: int, dtype: Any) -> Flat:
        return np.empty((cells + 2) * self.lanes * self.packed, dtype)

    @property
    def width(self) -> int:
        return -(-self.bundle // self.lanes) * self.lanes


def arrays_type(fields: type, dtypes: Sequence[str]) -> Any:
    return fields(*map(flat_array, dtypes))


def last_types(job: Any) -> tuple[Any, ...]:
    """Those of a kernel's job, its two layouts and its range."""
    ints = (kind_of(kind(*[0] * len(kind._fields))) for kind in (job, Layout, Layout))
    return *ints, *RANGE


def flat(array: Any, dtype: str) -> Flat:
    """An array that is absent is empty."""
    cells = np.empty(0, np.uint8) if array is None else np.asarray(array).ravel("K")
    return cells.view(numpy_dtype(dtype))


def parts_for(units: int, cost: int) -> int:
    """Into how many each unit is cut, so that every thread has work."""
    return -(-threads_for(cost) // units)
