"""What can be shown of the GPU sources with no GPU."""

import re

import pytest

import phi
from phi.kernels.gpu.runtime import nvrtc, opencl
from tests.helpers import FAMILIES, ROOT, family_tests, python, random


@pytest.mark.slice(1)
@pytest.mark.usefixtures("scope")
@pytest.mark.parametrize(("architecture", "aligned"), [(75, False), (90, True)])
def test_every_source_compiles_as_cuda(architecture, aligned, need, monkeypatch):
    need("cupy")
    need("opencl")
    programs = set()
    monkeypatch.setattr(opencl.OPENCL, "ask_flag", lambda flag: lambda: 0)
    monkeypatch.setattr(opencl.OPENCL, "run", lambda launch, *_: programs.add(launch.program))
    for case in (case for family in FAMILIES for case in family_tests(family).small_set()):
        case.run("opencl")
    assert {p.name for p in programs} == {file.stem for file in ROOT.glob("kernels/gpu/*/*.cl")}
    for program in programs:
        assert nvrtc.compile_for(program, aligned, architecture).startswith(b"\x7fELF")


def test_a_gpu_that_nvrtc_does_not_know_gets_ptx_or_advice(need, monkeypatch, scope):
    need("cupy")
    need("opencl")
    programs = []
    monkeypatch.setattr(opencl.OPENCL, "run", lambda launch, *_: programs.append(launch.program))
    phi.bilinear_interp(phi.to_device(random(1, 1, 4, 4), "opencl"), 7)
    ptx = nvrtc.compile_for(programs[0], True, 990).decode()
    assert re.search(rf"\.entry {programs[0].name}\(.*}}\s*\0$", ptx, re.DOTALL)
    # The driver may fuse a product and a sum that do not say how they round.
    assert not re.search(r"\b(mul|add|sub)\.f32", ptx)
    with pytest.raises(phi.UnavailableError, match=r"capability 3\.5; install the extra opencl"):
        nvrtc.compile_for(programs[0], True, 35)
    monkeypatch.setattr(need("cupy").cuda.nvrtc, "getSupportedArchs", lambda: (75, 90))
    with pytest.raises(phi.UnavailableError, match=r"capability 7\.0; .* the extra cuda12"):
        nvrtc.compile_for(programs[0], True, 70)


@pytest.mark.slice(2)
@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("most_threads", ["1024", "32"])
def test_oclgrind_finds_no_race_or_stray_access(family, most_threads, need, tmp_path):
    need("opencl")
    log = tmp_path / "log"
    code = f"""
import numpy as np, phi
from phi.kernels.gpu.runtime.opencl import OPENCL
from tests.helpers import family_tests
x = phi.to_device(np.zeros((1, 1, 4), "float32"), "opencl")
print(x.queue.device.name)
x.allocator.stop_holding()
for case in family_tests("{family}").small_set():
    case.check("opencl")
assert not (faults := open({str(log)!r}).read()), faults
# Last, a launch that is too large for its arrays, to show that a stray access would be seen.
plan = phi.explain("pool1d", np.zeros((1, 1, 64), "float32"), 2).plan
phi.registry.get_kernel("pool1d", "opencl", "float32").build(plan, "float32")(x.copy(), x.copy())
x.queue.finish()
"""
    oclgrind = [need("oclgrind"), "--data-races", "--uniform-writes", "--log", str(log)]
    oclgrind += "--max-wgsize", most_threads
    assert python(code, under=oclgrind) == "Oclgrind Simulator"
    assert log.read_text().split()[:2] == ["Invalid", "read"]
