"""What can be shown of the GPU sources with no GPU."""

import pytest

from phi.kernels.gpu.runtime import cuda, opencl
from tests.helpers import FAMILIES, ROOT, family_tests, python


@pytest.mark.slice(1)
@pytest.mark.usefixtures("scope")
@pytest.mark.parametrize(("architecture", "aligned"), [("75", False), ("90", True)])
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
        assert cuda.compile_cubin(program, aligned, architecture).startswith(b"\x7fELF")


@pytest.mark.slice(2)
@pytest.mark.parametrize("family", FAMILIES)
def test_oclgrind_finds_no_race_or_stray_access(family, need, tmp_path):
    need("opencl")
    code = f"""
import numpy as np, phi
from phi.kernels.gpu.runtime.opencl import OPENCL
from tests.helpers import family_tests
x = phi.to_device(np.zeros((1, 1, 4), "float32"), "opencl")
print(x.queue.device.name)
x.allocator.stop_holding()
for case in family_tests("{family}").small_set():
    case.check("opencl")
# Last, a launch that is too large for its arrays, to show that a stray access would be seen.
plan = phi.explain("pool1d", np.zeros((1, 1, 64), "float32"), 2).plan
phi.registry.get_kernel("pool1d", "opencl", "float32").build(plan, "float32")(x, x.copy())
x.queue.finish()
"""
    log = tmp_path / "log"
    oclgrind = [need("oclgrind"), "--data-races", "--uniform-writes", "--log", str(log)]
    assert python(code, under=oclgrind) == "Oclgrind Simulator"
    assert log.read_text().split()[:2] == ["Invalid", "read"]
