"""The thread count obeys the system and other libraries, as docs/calling.md says."""

import os

import pytest

import phi
from phi.kernels.cpu.runtime import limits, threads
from tests.helpers import python

SIXTEEN_CORES = """
from phi.kernels.cpu.runtime import limits
limits._usable_cores, limits._quota = lambda: 16, lambda: None
"""


@pytest.fixture(autouse=True)
def _no_limits(monkeypatch, tmp_path):
    for variable in ("PHI_NUM_THREADS", "OMP_NUM_THREADS"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setattr(threads, "_thread_count", None)
    for name in ("_openmp_count", "_frameworks_count"):
        monkeypatch.setattr(limits, name, None)
    monkeypatch.setattr(limits, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(limits, "CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(limits, "_quota", limits._quota.__wrapped__)


@pytest.fixture
def sixteen_cores(monkeypatch):
    monkeypatch.setattr(limits, "_usable_cores", lambda: 16)


@pytest.mark.usefixtures("sixteen_cores")
@pytest.mark.parametrize(
    ("setting", "count"),
    [("1", 1), (" 3 ", 3), ("4,2", 4), ("64", 16), ("", 16), ("0", 16), ("-1", 16), ("1.5", 16),
     ("many", 16), (",2", 16)],
)  # fmt: skip
def test_openmps_variable(setting, count, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", setting)
    monkeypatch.setattr(limits, "_openmp_count", limits._read_openmp_count())
    assert phi.get_num_threads() == count
    monkeypatch.setenv("PHI_NUM_THREADS", "20")
    assert phi.get_num_threads() == 20


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_the_affinity():
    cores = os.sched_getaffinity(0)
    assert phi.get_num_threads() == len(cores)
    os.sched_setaffinity(0, {min(cores)})
    try:
        assert phi.get_num_threads() == 1
    finally:
        os.sched_setaffinity(0, cores)


@pytest.mark.usefixtures("sixteen_cores")
@pytest.mark.parametrize(
    ("files", "count"),
    [
        ({"own": "0::/", "cpu.max": "250000 100000"}, 3),
        ({"own": "0::/", "cpu.max": "1000 100000"}, 1),
        ({"own": "0::/", "cpu.max": "max 100000"}, 16),
        ({"own": "0::/a/b", "a/cpu.max": "2 1", "a/b/cpu.max": "8 1", "c/cpu.max": "1 1"}, 2),
        ({"own": "3:cpu,cpuacct:/docker/a", "cpu/cpu.cfs_quota_us": "4",
          "cpu/cpu.cfs_period_us": "1"}, 4),
        ({"own": "3:cpu:/", "cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "1"}, 16),
        ({"own": "4:cpuset:/", "cpu/cpu.cfs_quota_us": "4", "cpu/cpu.cfs_period_us": "1"}, 16),
        ({}, 16),
    ],
)  # fmt: skip
def test_a_cgroups_quota(files, count, tmp_path):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert phi.get_num_threads() == count


@pytest.mark.usefixtures("sixteen_cores")
def test_threadpoolctl_puts_back_what_it_found(need, monkeypatch):
    limited = need("threadpoolctl").threadpool_limits
    with limited(4):
        with limited(1, user_api="phi"):
            assert phi.get_num_threads() == 1
        with limited(1, user_api="blas"):
            assert phi.get_num_threads() == 4
    assert phi.get_num_threads() == 16
    monkeypatch.setattr(limits, "_usable_cores", lambda: 8)
    assert phi.get_num_threads() == 8  # the 16 was a default, and has not become a choice
    phi.set_num_threads(5)
    with limited(1):
        assert phi.get_num_threads() == 1
    assert phi.get_num_threads() == 5


@pytest.mark.parametrize("modules", ["phi, threadpoolctl", "threadpoolctl, phi"])
def test_a_new_process_with_either_import_first(modules, need):
    need("threadpoolctl")
    code = f"""
import os, {modules}{SIXTEEN_CORES}
os.environ["OMP_NUM_THREADS"] = "1"  # as Dask does in the process that starts a cluster
print(phi.get_num_threads())
threadpoolctl.threadpool_limits(2)
print(phi.get_num_threads())
"""
    assert python(code, OMP_NUM_THREADS="3").split() == ["3", "2"]


@pytest.mark.usefixtures("sixteen_cores")
@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_data_loaders_worker(need):
    loader = need("torch").utils.data.DataLoader(
        [0],
        num_workers=1,
        multiprocessing_context="fork",
        collate_fn=lambda batch: phi.get_num_threads(),
    )
    assert (list(loader), phi.get_num_threads()) == ([1], 16)
