import os
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import phi
from phi.kernels.cpu import passes, threads
from phi.testing.pool_samples import Sample, window
from tests.helpers import bits, python, random


@pytest.fixture(autouse=True)
def _small_shares(monkeypatch):
    monkeypatch.setattr(threads, "_thread_count", None)
    monkeypatch.setattr(threads, "BYTES_PER_SHARE", 64)


@pytest.mark.usefixtures("scope")
@pytest.mark.parametrize("kind", ["index", "avg"])
@pytest.mark.parametrize("shape", [(3, 5, 9, 12), (1, 1, 150, 301)])
def test_the_same_bits_at_any_thread_count(shape, kind, monkeypatch):
    monkeypatch.setattr(passes, "TILE_ELEMENTS", 64)
    for case in Sample("shared out", shape, window(3, 1, 1)).cases(kind, "float32"):
        results = []
        for count in (1, 2, 7):
            phi.set_num_threads(count)
            results.append(bits(case.run("cpu")))
        assert results == [results[0]] * 3
        case.check("cpu")


def test_many_callers_at_once(device):
    inputs = [phi.to_device(random(2, 3, 21, 21, seed=seed), device) for seed in range(8)]

    def pool(x):
        return bits(phi.max_pool2d_with_index(x, 3, 2, 1))

    with ThreadPoolExecutor(8) as callers:
        assert list(callers.map(pool, inputs * 8)) == [pool(x) for x in inputs] * 8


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
import os, threading, numpy as np, phi
phi.set_num_threads(2)
x = np.random.rand(1, 1, 1 << 20)
y = phi.pool1d(x, 2)
if os.fork() == 0:
    print((phi.pool1d(x, 2) == y).all(), threading.active_count(), flush=True)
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
from numba.core.compiler_lock import global_compiler_lock
phi.pool1d(np.ones((1, 1, 8)), 2)
compiling = threading.Event()
def compile_slowly():
    with global_compiler_lock:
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
