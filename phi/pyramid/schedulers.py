"""Running a step's tasks on Dask: on threads here, or on a cluster."""

import contextlib
import ctypes
import functools
import logging
import platform
import signal
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import Any

import dask.local

import phi
from phi.pyramid.blocks import TOTAL_BYTES
from phi.pyramid.steps import Step
from phi.registry import UnavailableError
from phi.registry.extras import imports_for

CONNECT_SECONDS = 10
MOST_THREADS = 3  # more would not fit in TOTAL_BYTES; --workers uses more cores
M_ARENA_MAX = -8  # from malloc.h

Advance = Callable[[int], None]
Run = Callable[[Step, Advance], None]


@contextlib.contextmanager
def scheduler(workers: int | None, address: str | None) -> Iterator[Run]:
    """Yield a function that runs a step. On exit, wait for local tasks that are still running."""
    if not workers and address is None:
        _share_one_heap()
        with ThreadPoolExecutor(MOST_THREADS) as pool:
            yield functools.partial(_run_on_threads, pool)
        return
    with imports_for("a cluster", extra="volumes"):
        import distributed  # only a cluster pays for its import

    with contextlib.ExitStack() as stack:
        if workers:
            local = distributed.LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address=None,
                scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
                silence_logs=logging.CRITICAL,  # a task's error is told once, by the command
                env={"PHI_NUM_THREADS": "1"},
            )
            address = stack.enter_context(local).scheduler_address
        try:
            distributed.comm.get_address_host(address)  # a Client with a bad one hangs as it ends
            client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise UnavailableError(f"cannot reach the scheduler {address!r}: {error}") from None
        stack.enter_context(client)
        if workers:
            client.register_worker_callbacks(_ignore_interrupts)
        if not client.nthreads():
            warnings.warn("the cluster has no workers yet; waiting for one", stacklevel=1)
        yield functools.partial(_run_on_cluster, client)


def _share_one_heap() -> None:
    """Make all threads use one heap. glibc's heap for each thread would add up to 200 MiB."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(M_ARENA_MAX, 1)


def _ignore_interrupts() -> None:
    """Ctrl-C reaches the workers too, and each would print a traceback. The command ends them."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def _run_on_threads(pool: ThreadPoolExecutor, step: Step, advance: Advance) -> None:
    threads = max(
        1, min(phi.get_num_threads(), MOST_THREADS, TOTAL_BYTES // step.blocking.task_bytes)
    )
    after_task = (None, None, None, lambda *_: advance(1), None)
    dask.local.get_async(pool.submit, threads, *step.graph(), callbacks=[after_task])


def _run_on_cluster(client: Any, step: Step, advance: Advance) -> None:
    from distributed import KilledWorker, as_completed

    tasks = as_completed(client.get(*step.graph(), sync=False), loop=client.loop)
    try:
        for task in tasks:
            if task.status != "finished":
                task.result()
            task.release()  # or the loss of its worker would have it run again
            advance(1)
    except (KilledWorker, CancelledError) as error:
        raise UnavailableError(f"the cluster could not finish: {error}") from None
