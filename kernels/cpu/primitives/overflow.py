"""Keeps a mean finite where only its sum would overflow.

A kernel raises an alarm when it sees a sum that is not finite. Only then is a second form compiled
and run, which shrinks every term and the divisor by one power of two. Its results replace those
that were not finite, so no result depends on what else is in the array.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from phi.kernels.cpu.runtime.jit import compiled
from phi.kernels.cpu.simd.memory import Flat, set_item
from phi.kernels.cpu.simd.vectors import Lanes, any_lane, unlikely
from phi.plans.dtypes import SHRUNK
from phi.registry.float_mode import default_float_mode
from phi.registry.records import Run

Constants = dict[str, Any]

ALARM = "int32"
NO_ALARM = np.empty(0, ALARM)

# Each specialisation gives these its own values.
WATCHES = False
SHRINK = 1


@compiled
def watch(alarm: Flat, sums: Lanes) -> None:
    if WATCHES and unlikely(any_lane(sums - sums != 0)):
        set_item(alarm, 0, 1)


def without_overflow(build: Callable[[Constants], Run]) -> Run:
    """`run(*inputs, result)`. `build(constants)` gives a `run(*inputs, result, alarm)`."""
    usual, shrunk = build({"WATCHES": True}), functools.cache(lambda: build({"SHRINK": SHRUNK}))
    # Calls share an alarm, which saves making one each. One that went off is replaced, and never
    # cleared, since a call on another thread may still have to read it.
    silent = np.zeros(1, ALARM)

    def run(*arrays: Flat) -> None:
        nonlocal silent
        usual(*arrays, alarm := silent)
        if alarm.item():
            silent = np.zeros(1, ALARM)
            *inputs, result = arrays
            with default_float_mode():  # for its tables
                shrunk()(*inputs, again := np.empty_like(result), alarm)
            np.copyto(result, again, where=~np.isfinite(result))

    return run
