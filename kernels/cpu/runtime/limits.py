"""How many threads the system and other libraries allow this process."""

import functools
import math
import os
import sys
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


def follow(count: Callable[[], int]) -> None:
    """Obey the thread count of a framework whose ops phi serves."""
    global _frameworks_count
    _frameworks_count = count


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
