"""What the rest of a process does changes no result: Ctrl-C, its float mode, its settings."""

import contextlib
import ctypes
import platform
import sys

import numpy as np
import pytest

import phi
from phi.kernels.cpu.runtime import helpers, threads
from tests.helpers import bits, every_family, install_plugins, patched, python, random

PLUGIN = """
import phi, plug_part
phi.registry.register_op("late")(lambda x, /: None)
"""
# Ctrl-C comes at one new place in each try, until the call gets through.
INTERRUPTED = """
import signal, sys, numpy as np, phi
signal.signal(signal.SIGINT, signal.default_int_handler)
x, seen = np.ones((1, 1, 4, 4), "float32"), set()
def interrupt(frame, event, _):
    if (place := (frame.f_code, event)) not in seen:
        seen.add(place)
        signal.raise_signal(signal.SIGINT)
for tries in range(10_000):
    try:
        sys.setprofile(interrupt)
        phi.pool2d(x, 2), phi.gather_nd(x, np.array([[0]]))
        sys.setprofile(None)
        break
    except KeyboardInterrupt:
        sys.setprofile(None)
print(100 < tries < 9999, phi.pool2d(x, 2).sum(), phi.pad(x, 1).sum())
print({"early", "late"} <= set(phi.registry.list_ops()), bool(phi.dispatch._calls.current.entries))
"""


def test_interrupts_all_through_the_first_call_harm_no_later_one(tmp_path):
    install_plugins(tmp_path, "plug = plug")
    (tmp_path / "plug.py").write_text(PLUGIN)
    (tmp_path / "plug_part.py").write_text(
        PLUGIN.replace(", plug_part", "").replace("late", "early")
    )
    found = python(INTERRUPTED, path=str(tmp_path), PHI_CACHE_DIR=str(tmp_path / "cache"))
    assert found == "True 4.0 16.0\nTrue True"


@contextlib.contextmanager
def strange_mode():
    """Round upwards, and take subnormals for zero."""
    if (sys.platform, platform.machine()) not in (("linux", "x86_64"), ("linux", "aarch64")):
        pytest.skip("needs Linux, on x86-64 or ARM64")
    word, flags = (7, 0xC040) if platform.machine() == "x86_64" else (0, 0x1400000)
    c, usual = ctypes.CDLL(None), (ctypes.c_uint32 * 8)()
    c.fegetenv(usual)
    strange = type(usual)(*usual)
    strange[word] |= flags
    c.fesetenv(strange)
    try:
        yield
        tiny = np.array([1], "uint64").view("float64")
        assert (tiny * 1 == 0, np.float64(1) + 1e-30 > 1) == (True, True), "it was not put back"
    finally:
        c.fesetenv(usual)


def test_bits_do_not_follow_the_float_mode(monkeypatch):
    """In planning, in the caller's share, and in threads that start meanwhile."""
    monkeypatch.setattr(threads, "BYTES_PER_SHARE", 64)
    monkeypatch.setattr(threads, "_thread_count", 2)
    tiny = random(8, 3, 20, 20) * np.float32(1e-40)
    calls = [lambda case=case: case.run("cpu") for case in every_family()]
    calls += lambda: phi.pool2d(tiny, 2, pooling_type="avg"), lambda: phi.pad(tiny, 1, value=1e-40)
    expected = [bits(call()) for call in calls]
    with patched({"phi.kernels.cpu.runtime.helpers.HELPERS": helpers.Helpers()}), strange_mode():
        found = [bits(call()) for call in calls * 2]
    assert found == expected * 2


def test_a_subnormal_attribute_is_never_taken_for_zero():
    values = [0.0, 5e-324, np.float32(0), np.float32(1e-40)]
    with strange_mode():
        found = [phi.pad(np.ones((1, 1, 1)), 1, value=value) for value in values]
    assert [each[0, 0, 0] for each in found] == values


def test_numbas_settings_have_no_say(tmp_path):
    call = "phi.bicubic_interp(np.sin(np.arange(99, dtype='float32')).reshape(1, 1, 9, 11), 13)"
    settings = {"NUMBA_DISABLE_JIT": "1", "NUMBA_OPT": "0", "NUMBA_CPU_NAME": "generic"}
    code = f"import numpy as np, phi; print({call}.tobytes().hex())"
    assert python(code, PHI_CACHE_DIR=str(tmp_path), **settings) == eval(call).tobytes().hex()
