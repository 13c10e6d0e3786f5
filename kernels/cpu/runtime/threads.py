"""How many threads a call takes, and how its work is cut into *shares* for them.

helpers.py runs the shares. It needs the compiler, so it is imported at the first large call.
"""

import functools
import numbers
import os
import sys
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from phi.kernels.cpu.runtime.limits import allowed_threads
from phi.registry import InvalidArgumentError
from phi.registry.interrupts import uninterrupted

# Waking a thread costs up to 90 µs, in which one core moves about this much.
BYTES_PER_SHARE = 512 << 10
_SHARES_PER_THREAD = 8  # evens out threads that start late or are interrupted

_thread_count: int | None = None


class Team(NamedTuple):
    """Another library's OpenMP threads."""

    start: int  # the address of its GOMP_parallel
    size: Callable[[], int]


LENT_TEAM: ContextVar[Team | None] = ContextVar("LENT_TEAM", default=None)


def set_num_threads(count: int) -> None:
    """Set how many threads a call on the CPU may use. Results do not depend on it.

    It holds for the whole process, and overrides `PHI_NUM_THREADS` and every other limit.

    >>> before = phi.get_num_threads()
    >>> phi.set_num_threads(1)
    >>> phi.get_num_threads()
    1
    >>> phi.set_num_threads(before)
    """
    global _thread_count
    if isinstance(count, bool) or not isinstance(count, numbers.Integral) or count < 1:
        raise InvalidArgumentError(f"the thread count must be an int of at least 1, got {count!r}")
    _thread_count = int(count)


def get_num_threads() -> int:
    """How many threads a call on the CPU may use.

    That is the count from `set_num_threads` or threadpoolctl, or else `PHI_NUM_THREADS`. With
    neither, it is the least of the usable cores, a container's CPU quota and `OMP_NUM_THREADS`.
    PyTorch's count takes that variable's place in a `DataLoader` worker, and once
    `phi.interop.torch` is imported.

    >>> phi.get_num_threads() >= 1
    True
    """
    if _thread_count is not None:
        return _thread_count
    if setting := os.environ.get("PHI_NUM_THREADS", "").strip():
        if not setting.isdecimal() or int(setting) < 1:
            raise InvalidArgumentError(
                f"PHI_NUM_THREADS must be an int of at least 1, got {setting!r}"
            )
        return int(setting)
    return allowed_threads()


class _Default(int):
    """Marks a saved count that was only the default, so that restoring it restores the default."""


def save_count() -> int:
    """The thread count, for `restore_count`. Its type records whether it was set explicitly."""
    return _thread_count or _Default(get_num_threads())


def restore_count(count: int) -> None:
    """Set a saved count or a new one. As in OpenBLAS, one below 1 means the default."""
    global _thread_count
    _thread_count = None if isinstance(count, _Default) or count < 1 else int(count)


def is_inline(cost: int) -> bool:
    """Whether moving `cost` bytes is too little work for a second thread, whatever the count."""
    return cost < 2 * BYTES_PER_SHARE


def threads_for(cost: int) -> int:
    """How many threads it is worth waking to move `cost` bytes."""
    if is_inline(cost) or sys.is_finalizing():  # at the very end, nothing can be imported
        return 1
    return min(cost // BYTES_PER_SHARE, get_num_threads())


@functools.cache
@uninterrupted()
def _helpers() -> Any:
    from phi.kernels.cpu.runtime import helpers

    return helpers


def share_out(
    kernel: Callable[..., int],
    arguments: Callable[[], Sequence[Any]],
    units: int,
    cost: int,
    weights: NDArray[Any] | None = None,
) -> int:
    """Sum `kernel(*arguments(), start, stop)` over `range(units)`, in parallel where that pays.

    `cost` is in bytes. `arguments` is called once for each thread, so it may make scratch.
    Shares have equal numbers of units, or else equal sums of their `weights`.
    """
    threads = min(units, threads_for(cost))
    if threads <= 1:
        return kernel(*arguments(), 0, units)
    shares = min(units, cost // BYTES_PER_SHARE, threads * _SHARES_PER_THREAD)
    whole = units if weights is None else int(weights.sum())
    bounds = np.arange(0, whole * shares + 1, whole) // shares
    if weights is not None:
        bounds = np.unique((weights.cumsum() - weights).searchsorted(bounds))
    each = [arguments() for _ in range(threads)]
    return int(_helpers().run(kernel, each, bounds, LENT_TEAM.get()))


def share_out_python(work: Callable[[int, int], None], units: int, cost: int) -> None:
    """`share_out`, for a Python function that spends its time without the GIL."""
    if min(units, threads_for(cost)) <= 1:
        return work(0, units)
    errors: list[BaseException] = []

    def guarded(start: int, stop: int) -> None:
        try:
            if not errors:
                work(start, stop)
        except BaseException as error:
            errors.append(error)

    share_out(_helpers().calling_back(), lambda: [id(guarded)], units, cost)
    if errors:
        raise errors[0]
