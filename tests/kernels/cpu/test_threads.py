import os
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import phi
from phi.kernels.cpu.compiler.instructions import I32, call_named
from phi.kernels.cpu.compiler.translate import intrinsic
from phi.kernels.cpu.primitives import passes
from phi.kernels.cpu.runtime import atomics, helpers, threads
from phi.kernels.cpu.runtime.jit import compiled, kind_of, specialise
from tests.helpers import bits, every_family, python


@pytest.fixture(autouse=True)
def _small_shares(monkeypatch):
    monkeypatch.setattr(threads, "_thread_count", None)
    monkeypatch.setattr(threads, "BYTES_PER_SHARE", 64)


@pytest.mark.usefixtures("scope")
def test_the_same_bits_at_any_thread_count(monkeypatch):
    monkeypatch.setattr(passes, "TILE_ELEMENTS", 64)
    for case in every_family():
        results = []
        for count in (1, 2, 7):
            phi.set_num_threads(count)
            results.append(bits(case.run("cpu")))
        assert results == [results[0]] * 3
        case.check("cpu")


def test_eight_callers_at_once(device):
    cases = [case for seed in range(2) for case in every_family(seed)]
    with ThreadPoolExecutor(8) as callers:
        found = list(callers.map(lambda case: bits(case.run(device)), cases * 4))
    assert found == [bits(case.run(device)) for case in cases] * 4


@intrinsic
def send_sigint(builder):
    call_named(builder, "raise", I32, I32(int(signal.SIGINT)))


@compiled
def mark_slowly(marks, never_free, start, stop):
    if start == 0:
        send_sigint()
    atomics.acquire(never_free, 200_000)
    for unit in range(start, stop):
        marks[unit] = 1


@compiled
def count_visits(visits, start, stop):
    for unit in range(start, stop):
        atomics.add(visits, unit, 1)
    return stop - start


def visited(units, weights=None):
    visits = np.zeros(units, np.int64)
    kernel = specialise(count_visits, kind_of((visits, 0, 0)))
    total = threads.share_out(kernel, lambda: [visits], units, 1 << 30, weights)
    return total, visits.tolist()


def test_ctrl_c_stops_a_call_and_the_next_one_is_right():
    code = """
from tests.kernels.cpu.test_threads import *
phi.set_num_threads(2)
marks, never_free = np.zeros(64), helpers.held_lock()
kernel = specialise(mark_slowly, kind_of((marks, 0, 0, 0)))
try:
    threads.share_out(kernel, lambda: [marks, never_free], 64, 1 << 30)
except KeyboardInterrupt:
    left = marks.copy()
time.sleep(0.4)
print(0 < left.sum() < 64, (marks == left).all(), visited(9) == (9, [1] * 9))
"""
    assert python(code) == "True True True"


@pytest.mark.skipif(sys.platform != "linux", reason="needs PyTorch with GNU OpenMP")
def test_pytorchs_threads_run_the_ops_that_phi_serves_for_it(need):
    need("torch")
    code = """
import os, signal, torch, phi.interop.torch
from phi.kernels.cpu.runtime import helpers
torch.set_num_threads(2)
x = torch.arange(2.0**20).reshape(64, 1, -1)
def own_helpers_after(y):
    print((y == x.numpy()[..., 1::2]).all(), len(helpers.HELPERS.seats), flush=True)
own_helpers_after(phi.interop.torch.call("pool1d", x, 2).numpy())
if os.fork() == 0:
    signal.alarm(60)
    own_helpers_after(phi.interop.torch.call("pool1d", x, 2).numpy())
    os._exit(0)
os.wait()
own_helpers_after(phi.pool1d(x.numpy(), 2))
"""
    assert python(code).split("\n") == ["True 0", "True 1", "True 1"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs the C library")
def test_a_daemon_thread_may_be_inside_a_call_when_python_ends():
    code = """
import ctypes, threading, time
from tests.kernels.cpu.test_threads import *
phi.set_num_threads(2)
marks, never_free = np.zeros(65), helpers.held_lock()
kernel = specialise(mark_slowly, kind_of((marks, 0, 0, 0)))
job = kernel, [[marks, never_free]] * 2, np.arange(1, 66), None
threading.Thread(target=helpers.run, args=job, daemon=True).start()
while not marks.any():
    time.sleep(0.01)
c = ctypes.CDLL(None)  # it sleeps for a second once Python is gone
c.__cxa_atexit(c.sleep, ctypes.c_void_p(1), None)
print("done")
"""
    assert python(code) == "done"


def test_every_unit_is_done_once_whoever_else_uses_the_pool():
    phi.set_num_threads(5)

    def call(seed):
        rng = np.random.default_rng(seed)
        units = int(rng.integers(1, 200))
        weights = rng.integers(1, 1000, units) ** 4 if seed % 2 else None
        return visited(units, weights) == (units, [1] * units)

    with ThreadPoolExecutor(4) as callers:
        assert all(callers.map(call, range(2000)))
    assert len(helpers.HELPERS.seats) >= 4


def test_work_runs_on_several_threads_and_a_helpers_error_reaches_the_caller():
    phi.set_num_threads(2)
    both_working, caller = threading.Barrier(2, timeout=60), threading.get_ident()

    def work(start, stop):
        both_working.wait()
        if threading.get_ident() != caller:
            raise OSError("from the helper")

    for _ in range(2):
        with pytest.raises(OSError, match="from the helper"):
            threads.share_out_python(work, 2, 1 << 30)
        time.sleep(0.05)  # so that the helper is asleep the second time


def test_a_failed_bounds_check_in_a_share_reaches_the_caller():
    code = """
from tests.kernels.cpu.test_threads import *
phi.set_num_threads(3)
visits = np.zeros(50, np.int64)
kernel = specialise(count_visits, kind_of((visits, 0, 0)))
with pytest.raises(IndexError):
    threads.share_out(kernel, lambda: [visits], 60, 1 << 30)
print(visited(3))
"""
    assert python(code, PHI_CHECK_BOUNDS="1") == "(3, [1, 1, 1])"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_forked_after_a_call():
    code = """
import os, phi
from phi.kernels.cpu.runtime import helpers, threads
from tests.helpers import bits, every_family
phi.set_num_threads(2)
threads.BYTES_PER_SHARE = 64
before = [bits(case.run("cpu")) for case in every_family()]
if os.fork() == 0:
    inherited = len(helpers.HELPERS.seats)
    after = [bits(case.run("cpu")) for case in every_family()]
    print(after == before, inherited, len(helpers.HELPERS.seats), flush=True)
    os._exit(0)
os.wait()
"""
    assert python(code) == "True 0 1"


def test_the_thread_count(monkeypatch):
    monkeypatch.setenv("PHI_NUM_THREADS", "3")
    assert phi.get_num_threads() == 3
    monkeypatch.setenv("PHI_NUM_THREADS", "many")
    with pytest.raises(phi.InvalidArgumentError, match="PHI_NUM_THREADS must be an int"):
        phi.get_num_threads()
    phi.set_num_threads(np.int64(5))
    assert phi.get_num_threads() == 5
    for bad in (0, 2.0, True):
        with pytest.raises(phi.InvalidArgumentError, match="must be an int of at least 1"):
            phi.set_num_threads(bad)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_forked_while_another_thread_compiles():
    code = """
import os, signal, threading, time, numpy as np, phi
from phi.kernels.cpu.runtime import jit
phi.pool1d(np.ones((1, 1, 8)), 2)
compiling = threading.Event()
def compile_slowly():
    with jit._compiling:
        compiling.set()
        time.sleep(0.5)
threading.Thread(target=compile_slowly).start()
compiling.wait()
if os.fork() == 0:
    signal.alarm(60)
    print(phi.pool1d(np.ones((1, 1, 10)), 2).shape, flush=True)
    os._exit(0)
os.wait()
"""
    assert python(code) == "(1, 1, 5)"


def test_a_first_call_at_exit_when_no_thread_can_start():
    code = """
import atexit, threading, numpy as np, phi
phi.set_num_threads(2)
threading.stack_size(1 << 60)
x = np.arange(64.0 * (1 << 14)).reshape(64, 1, -1)
@atexit.register
def at_exit():
    is_right = (phi.pool1d(x, 2) == x[..., 1::2]).all()
    from phi.kernels.cpu.runtime.helpers import HELPERS
    print(is_right, len(HELPERS.seats))
"""
    assert python(code) == "True 0"


def test_phi_is_first_used_by_a_thread_that_outlives_the_main_one():
    code = """
import threading
def late():
    threading.main_thread().join()
    import numpy as np, phi
    x = np.arange(64.0 * (1 << 14)).reshape(64, 1, -1)
    print((phi.pool1d(x, 2) == x[..., 1::2]).all())
threading.Thread(target=late).start()
"""
    assert python(code, PHI_NUM_THREADS="2") == "True"


@pytest.mark.parametrize("before", ["", "share()"], ids=["no pool", "a started pool"])
def test_work_at_exit_and_while_the_interpreter_is_torn_down(before):
    code = f"""
import atexit, os, signal, phi
from phi.kernels.cpu.runtime.threads import share_out_python
def share(share_out=share_out_python, write=os.write):
    counts = []
    share_out(lambda start, stop: counts.append(stop - start), 100, 1 << 30)
    write(1, b"%d " % sum(counts))
class Late:
    def __del__(self, share=share, set_num_threads=phi.set_num_threads):
        set_num_threads(3)
        share()
signal.alarm(60)
phi.set_num_threads(2)
{before}
atexit.register(share)
late = Late()
"""
    assert python(code).split() == ["100"] * (3 if before else 2)
