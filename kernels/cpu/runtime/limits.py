"""How many threads the system and other libraries allow this process, and whose they are."""

import ctypes
import functools
import math
import os
import sys
import threading
from collections.abc import Callable
from pathlib import Path, PurePosixPath

OWN_CGROUPS, CGROUP_ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def _read_openmp_count() -> int | None:
    """OMP_NUM_THREADS, or its first entry if it is a list. Junk is ignored, as in OpenMP."""
    outermost = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return int(outermost) if outermost.isdecimal() else None


# Read once, as OpenMP does. Dask sets it later in the process that starts a cluster, and means
# it only for the workers.
_openmp_count = _read_openmp_count()
_frameworks_count: Callable[[], int] | None = None
_frameworks_team = 0  # the address of its GOMP_parallel


def follow(count: Callable[[], int], library: str) -> None:
    """Obey the thread count of a framework whose ops phi serves, and borrow its OpenMP threads."""
    global _frameworks_count, _frameworks_team
    start_team = getattr(ctypes.CDLL(library), "GOMP_parallel", None)
    _frameworks_count, _frameworks_team = count, ctypes.cast(start_team, ctypes.c_void_p).value or 0


def borrowed_team(threads: int) -> tuple[int, int] | None:
    """The function that starts the framework's team, and its size, if it has so many threads.

    They spin for milliseconds after each of its ops, and would take the cores from phi's own. Only
    the main thread borrows them, since OpenMP would start a further team for any other.
    """
    is_main = threading.current_thread() is threading.main_thread()
    if is_main and _frameworks_team and _frameworks_count:
        return (_frameworks_team, size) if threads <= (size := _frameworks_count()) else None
    return None


def _forget_team() -> None:
    global _frameworks_team
    _frameworks_team = 0


if hasattr(os, "register_at_fork"):  # OpenMP would wait for ever for the parent's threads
    os.register_at_fork(after_in_child=_forget_team)


def allowed_threads() -> int:
    """The least of the limits that are set."""
    asked = _frameworks_count() if _frameworks_count else _data_loaders_count() or _openmp_count
    return min(limit for limit in (asked, _usable_cores(), _quota()) if limit)


def _data_loaders_count() -> int | None:
    """PyTorch's count, in a DataLoader worker only. A worker lowers it and sets no variable."""
    worker_info = getattr(sys.modules.get("torch.utils.data"), "get_worker_info", None)
    return sys.modules["torch"].get_num_threads() if worker_info and worker_info() else None


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@functools.cache
def _quota() -> int | None:
    """The cores' worth of time that Linux grants, as with `docker run --cpus`, rounded up.

    A cgroup is bound by those above it too. In a container only the top one may be visible.
    """
    quotas = []
    for line in _text_of(OWN_CGROUPS).splitlines():
        _, controllers, name = line.split(":", 2)
        if not controllers:  # version 2
            root, files = CGROUP_ROOT, ["cpu.max"]
        elif "cpu" in controllers.split(","):
            root, files = CGROUP_ROOT / "cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        else:
            continue
        own = PurePosixPath(name.lstrip("/"))
        for group in (own, *own.parents):
            match " ".join(_text_of(root / group / file) for file in files).split():
                case [time, period] if time.isdecimal():  # no limit is "max" or -1
                    quotas.append(math.ceil(int(time) / int(period)))
    return min(quotas, default=None)


def _text_of(file: Path) -> str:
    try:
        return os.fsdecode(file.read_bytes())
    except OSError:
        return ""
