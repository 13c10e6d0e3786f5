"""What can be shown of the GPU sources with no GPU."""

import re
from random import Random

import pytest

import phi
from phi.kernels.gpu.runtime import nvrtc, opencl
from phi.plans.dtypes import FLOATS, numpy_dtype
from phi.testing.case import window
from phi.testing.pool.samples import Sample as PoolSample
from phi.testing.sample import Sample
from tests.helpers import FAMILIES, ROOT, family_tests, patched, python, random
from tests.kernels.gpu.test_forms import forms_set


def rare_set(dtype):
    """Cases for the forms that the families' small sets do not reach."""
    dtype = numpy_dtype(dtype)
    moving = PoolSample("moving, dilated", (1, 2, 300), window(131, 1, 9, dilations=2))
    for kind in "max", "avg", "lp":
        yield from moving.cases(kind, dtype)
    with patched({"phi.plans.lines.MOST_TABLED": 0}):
        for mode in "nearest", "bilinear":  # 15 and 35 lines, so the last threads have spare turns
            yield from Sample("odd", f"{mode}_interp", (1, 5, 3, 4), {"size": [7, 6]}).cases(dtype)


@pytest.fixture
def programs(need, scope, monkeypatch):
    """Calls on `opencl` add their programs to this list, and run nothing."""
    need("cupy")
    need("opencl")
    found = []
    monkeypatch.setattr(opencl.OPENCL, "ask_flag", lambda flag: lambda: 0)
    monkeypatch.setattr(opencl.OPENCL, "run", lambda launch, *_: found.append(launch.program))
    return found


@pytest.mark.slice(1)
@pytest.mark.parametrize(("architecture", "aligned"), [(75, False), (90, True)])
def test_every_source_compiles_as_cuda(architecture, aligned, programs, pytestconfig):
    """A slice compiles a few forms of each source."""
    for case in (case for family in FAMILIES for case in family_tests(family).small_set()):
        case.run("opencl")
    for case in forms_set():
        case.run("opencl")
    assert {p.name for p in programs} == {file.stem for file in ROOT.glob("kernels/gpu/*/*.cl")}
    rng, options = Random(pytestconfig.option.slice), pytestconfig.option
    for name in sorted({program.name for program in programs}):
        forms = list(dict.fromkeys(program for program in programs if program.name == name))
        for form in forms if options.exhaustive else rng.sample(forms, min(len(forms), 3)):
            assert nvrtc.compile_for(form, aligned, architecture).startswith(b"\x7fELF")


@pytest.mark.slice(1)
@pytest.mark.parametrize("dtype", FLOATS)
def test_the_rare_forms_compile_as_cuda(dtype, programs):
    for case in rare_set(dtype):
        case.run("opencl")
    assert {"pool_totals", "pool_winners_grad", "lines"} <= {p.name for p in programs}
    for program in set(programs):
        assert nvrtc.compile_for(program, True, 90).startswith(b"\x7fELF")


def test_a_gpu_that_nvrtc_does_not_know_gets_ptx_or_advice(need, monkeypatch, programs):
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
@pytest.mark.parametrize("family", [*FAMILIES, "rare", "forms"])
@pytest.mark.parametrize("most_threads", ["1024", "32"])
def test_oclgrind_finds_no_race_or_stray_access(family, most_threads, need, tmp_path):
    need("opencl")
    log = tmp_path / "log"
    others = {"rare": 'rare_set("float32")', "forms": "forms_set()"}
    cases = others.get(family, f'family_tests("{family}").small_set()')
    code = f"""
import numpy as np, phi
from phi.kernels.gpu.runtime.opencl import OPENCL
from tests.helpers import family_tests
from tests.kernels.gpu.test_sources import forms_set, rare_set
x = phi.to_device(np.zeros((1, 1, 4), "float32"), "opencl")
print(x.queue.device.name)
x.allocator.stop_holding()
for case in {cases}:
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
