"""A GPU device through the life of a process: its start, a fork, Ctrl-C, and the exit."""

import os
import subprocess
from unittest import mock

import pytest

import phi
from phi.kernels.gpu.runtime import cuda
from tests.helpers import ROOT, python, random

CALL = """
import atexit, os, signal, sys, numpy as np, phi
def call(x=None):
    try:
        x = phi.to_device(np.ones((1, 1, 4), "float32"), os.environ["DEVICE"]) if x is None else x
        return phi.to_numpy(phi.linear_interp(x, 8)).sum()
    except phi.UnavailableError as error:
        return error
"""
FORK = """
if not (child := os.fork()):
    signal.alarm(60)
    sys.stderr = sys.stdout
    print(call(), flush=True)
    print(call(x), flush=True)
    sys.exit()
print(os.waitpid(child, 0)[1], call(x))
"""
STARTS = {
    "cuda": "import cupy; x = cupy.asarray(np.ones((1, 1, 4), 'float32'))",
    "opencl": """
import pyopencl.array
phi.kernels.gpu.runtime.opencl.ANSWER_SECONDS = 0.1
queue = pyopencl.CommandQueue(pyopencl.create_some_context(interactive=False))
x = pyopencl.array.to_device(queue, np.ones((1, 1, 4), "float32"))
# NVIDIA's driver crashes a child that frees the parent's objects, and these are not phi's to keep.
import ctypes; ctypes.pythonapi.Py_IncRef(ctypes.py_object(x))
""",
}
# Ctrl-C comes at every import, once, until the call gets through.
INTERRUPTS = """
seen, is_over = set(), False
def interrupt(event, arguments):
    if event == "import" and arguments[0] not in seen and not is_over:
        seen.add(arguments[0])
        signal.raise_signal(signal.SIGINT)
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.addaudithook(interrupt)
for tries in range(1000):
    try:
        print(tries > 0, call())
        break
    except KeyboardInterrupt:
        pass
is_over = True
"""


@pytest.mark.slice(1)
@pytest.mark.parametrize("by_phi", [True, False])
def test_a_forked_child_is_told_that_the_driver_is_lost(gpu, by_phi):
    own = f"x = phi.to_device(np.ones((1, 1, 4), 'float32'), {gpu!r}); call(x)"
    *child, parent = python(CALL + (own if by_phi else STARTS[gpu]) + FORK, DEVICE=gpu).split("\n")
    assert ['"spawn"' in line for line in child] == [True, True], child
    assert parent == "0 8.0"


def test_a_child_that_was_forked_before_the_start_works(gpu):
    imports = {"cuda": "import cupy", "opencl": "import pyopencl"}[gpu]
    assert python(f"{CALL}{imports}\nx = None{FORK}", DEVICE=gpu) == "8.0\n8.0\n0 8.0"


@pytest.mark.slice(1)
@pytest.mark.parametrize("before", ["", "call()"])
def test_a_call_at_exit_works(gpu, before):
    at_exit = f"phi.to_numpy(phi.pad(phi.to_device(np.ones((1, 1, 3)), {gpu!r}), 1)).sum()"
    code = f"{CALL}atexit.register(lambda: print({at_exit}))\n{before}"
    assert python(code, DEVICE=gpu) == "3.0"


@pytest.mark.slice(1)
@pytest.mark.parametrize(("device", "package"), [("cuda", "cupy"), ("opencl", "pyopencl")])
def test_interrupts_of_the_first_call_change_no_later_outcome(device, package, need):
    need(package)
    reason = next(each.reason for each in phi.registry.list_devices() if each.name == device)
    outcome = f"{device} is not usable: {reason}" if reason else "8.0"
    assert python(CALL + INTERRUPTS, DEVICE=device) == f"True {outcome}"


@pytest.mark.parametrize(
    ("status", "driver", "advice"),
    [
        (35, 0, "install its driver"),
        (35, 11080, "driver is for CUDA 11, .* update it$"),
        (35, 12040, "update it, or uninstall CuPy and install the extra cuda12"),
        (100, 13000, "CUDA_VISIBLE_DEVICES"),
    ],
)
def test_cuda_says_what_to_install(status, driver, advice, need, monkeypatch):
    runtime = need("cupy").cuda.runtime
    failing = mock.Mock(side_effect=runtime.CUDARuntimeError(status))
    monkeypatch.setattr(runtime, "getDeviceCount", failing)
    monkeypatch.setattr(runtime, "driverGetVersion", lambda: driver)
    monkeypatch.setattr(cuda, "_why_unavailable", cuda._why_unavailable.__wrapped__)
    with pytest.raises(phi.UnavailableError, match=advice):
        phi.to_device(random(1), "cuda")


@pytest.mark.parametrize(
    ("driver", "gpus", "extra"),
    [
        ("13.0", "9.0 10.0", ",cuda13"),
        ("13.0", "9.0 7.0", ",cuda12"),
        ("13.1", "7.5", ",cuda13"),
        ("12.4", "9.0", ",cuda12"),
        ("11.8", "7.0", ""),
    ],
)
def test_make_chooses_cuda_by_the_driver_and_the_gpus(driver, gpus, extra, tmp_path):
    (smi := tmp_path / "nvidia-smi").write_text(
        f'#!/bin/sh\n[ "$1" ] && printf "%s\\n" {gpus} || echo "| CUDA Version: {driver}  |"'
    )
    smi.chmod(0o755)
    path = {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}
    make = ["make", "--dry-run", "run", f"VENV={tmp_path / 'venv'}"]
    assert f"[demo,opencl{extra}]" in subprocess.check_output(make, cwd=ROOT, env=path, text=True)
