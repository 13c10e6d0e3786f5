"""The pool of threads on which kernels run with the GIL released.

A call's work is cut into *shares*, which threads claim one at a time. The calling thread claims
them too, so a call never waits for a busy pool. The pool starts afresh after a fork.
"""

import contextlib
import numbers
import os
import queue
import sys
import threading
from collections import deque
from collections.abc import Callable

from phi.kernels.cpu.runtime.limits import allowed_threads
from phi.registry import InvalidArgumentError

# Waking a thread costs up to 90 µs, in which one core moves about this much.
BYTES_PER_SHARE = 512 << 10
_SHARES_PER_THREAD = 4  # evens out threads that start late or are interrupted

_thread_count: int | None = None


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
    return 1 if is_inline(cost) else min(cost // BYTES_PER_SHARE, get_num_threads())


def share_out(work: Callable[[int, int], None], units: int, cost: int) -> None:
    """Call `work(start, stop)` over `range(units)`, in parallel if `cost` bytes are worth it."""
    shares = min(units, cost // BYTES_PER_SHARE)
    threads = min(units, threads_for(cost))
    if threads <= 1:
        work(0, units)
        return
    job = _Job(work, units, min(shares, threads * _SHARES_PER_THREAD))
    try:
        _pool.invite(job, threads - 1)
        job.take_part()
    finally:
        job.close()


def share_and_sum(work: Callable[[int, int], int], units: int, cost: int) -> int:
    """`share_out`, for work that counts something."""
    if is_inline(cost):
        return work(0, units)
    counts: list[int] = []
    share_out(lambda start, stop: counts.append(work(start, stop)), units, cost)
    return sum(counts)


class _Job:
    """One call's shares. Any thread may claim the next."""

    def __init__(self, work: Callable[[int, int], None], units: int, shares: int) -> None:
        self.work: Callable[[int, int], None] | None = work
        self.shares = deque((units * i // shares, units * (i + 1) // shares) for i in range(shares))
        self.helpers: list[threading.Lock] = []
        self.error: BaseException | None = None

    def take_part(self) -> None:
        while work := self.work:
            try:
                start, stop = self.shares.popleft()
            except IndexError:
                return
            work(start, stop)

    def help(self) -> None:
        with (busy := threading.Lock()):
            self.helpers.append(busy)
            try:
                self.take_part()
            except BaseException as error:
                self.error = error

    def close(self) -> None:
        """Wait for the shares under way, also after Ctrl-C, and let go of the arrays."""
        self.work = None
        for busy in self.helpers:
            with busy:
                pass
        if self.error:
            raise self.error


class _Pool:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.invitations: queue.SimpleQueue[_Job] = queue.SimpleQueue()
        self.growing = threading.Lock()
        self.size = 0

    def invite(self, job: _Job, helpers: int) -> None:
        if sys.is_finalizing():  # other threads have stopped, and starting one would hang
            return
        # No thread starts at exit, or past the system's limit. The caller then does more.
        with self.growing, contextlib.suppress(RuntimeError):
            while self.size < helpers:
                threading.Thread(target=self._serve, name="phi", daemon=True).start()
                self.size += 1
        for _ in range(min(helpers, self.size)):
            self.invitations.put(job)

    def _serve(self) -> None:
        while True:
            self.invitations.get().help()


_pool = _Pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.reset)
