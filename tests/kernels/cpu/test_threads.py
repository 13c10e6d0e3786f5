import os
import threading
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pytest

import phi
from phi.kernels.cpu.primitives import passes
from phi.kernels.cpu.runtime import threads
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


def test_ctrl_c_stops_a_call_and_the_next_one_is_right():
    code = """
import os, signal, threading, time, numpy as np, phi
from phi.kernels.cpu.runtime import threads
phi.set_num_threads(2)
x = np.random.default_rng(0).random((64, 1, 1 << 14))
expected, out = phi.pool1d(x, 2), np.zeros((64, 1, 1 << 13))
share_out, shares = threads._Job.__init__, []
def interrupting(job, work, *sizes):
    def slowly(start, stop):
        shares.append(start)
        if start == 0:
            os.kill(os.getpid(), signal.SIGINT)
        time.sleep(0.2)
        work(start, stop)
    share_out(job, slowly, *sizes)
threads._Job.__init__ = interrupting
try:
    phi.pool1d(x, 2, out=out)
except KeyboardInterrupt:
    left = out.copy()
threads._Job.__init__ = share_out
time.sleep(0.4)
print(len(shares) < 8, (out == left).all(), (phi.pool1d(x, 2) == expected).all())
"""
    assert python(code) == "True True True"


def test_work_runs_on_several_threads_and_a_helpers_error_reaches_the_caller():
    phi.set_num_threads(2)
    both_working, caller = threading.Barrier(2, timeout=60), threading.current_thread()

    def work(start, stop):
        both_working.wait()
        if threading.current_thread() is not caller:
            raise OSError("from the helper")

    with pytest.raises(OSError, match="from the helper"):
        threads.share_out(work, 2, 1 << 30)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_forked_after_a_call():
    code = """
import os, threading, phi
from phi.kernels.cpu.runtime import threads
from tests.helpers import bits, every_family
phi.set_num_threads(2)
threads.BYTES_PER_SHARE = 64
before = [bits(case.run("cpu")) for case in every_family()]
if os.fork() == 0:
    after = [bits(case.run("cpu")) for case in every_family()]
    print(after == before, threading.active_count(), flush=True)
    os._exit(0)
os.wait()
"""
    assert python(code) == "True 2"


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
threading.stack_size(1 << 60)  # Python 3.12 refuses at exit, and this makes any version refuse
x = np.arange(64.0 * (1 << 14)).reshape(64, 1, -1)
atexit.register(lambda: print((phi.pool1d(x, 2) == x[..., 1::2]).all(), threading.active_count()))
"""
    assert python(code) == "True 1"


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
from phi.kernels.cpu.runtime.threads import share_and_sum
def share(share_and_sum=share_and_sum, write=os.write):
    write(1, b"%d " % share_and_sum(lambda start, stop: stop - start, 100, 1 << 30))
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


def test_no_work_is_left_queued_when_no_thread_can_start(monkeypatch):
    monkeypatch.setattr(threads, "_pool", pool := threads._Pool())
    monkeypatch.setattr(threading.Thread, "start", mock.Mock(side_effect=RuntimeError))
    phi.set_num_threads(4)
    assert threads.share_and_sum(lambda start, stop: stop - start, 100, 1 << 30) == 100
    assert pool.invitations.empty()
