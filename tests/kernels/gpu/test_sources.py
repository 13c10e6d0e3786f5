"""What can be shown of the GPU sources with no GPU."""

import numpy as np
import pytest

from phi.kernels.gpu.runtime import cuda, opencl
from phi.testing.pool_cases import STRAY_MASKS
from phi.testing.scatter_samples import UNPOOLINGS
from tests.helpers import ROOT, python
from tests.kernels import test_resize, test_scatter
from tests.kernels.test_pool import BY_TITLE, numpy_dtype

# Between them these reach every source file, kind, dtype and memory order.
SMALL_SET = [
    ("halving, even sizes", "index", "float32", False),
    ("stride 1, counting padding", "avg", "float16", True),
    ("dilated", "max", "bfloat16", False),
    ("volume, uneven", "lp", "float64", True),
    ("adaptive", "index", "float16", True),
    ("global, large", "max", "float32", True),
    ("global", "avg", "float16", False),
    ("gaps between windows", "avg", "int64", True),
]
SMALL_RESIZES = [
    ("nearest, doubled", "bfloat16", False),
    ("trilinear", "float64", True),
    ("extreme ratios", "float16", False),
]
SMALL_SCATTERS = [
    ("long runs", "add", "bfloat16"),
    ("long runs", "mul", "float32"),
    ("long runs", "mean", "int16"),
    ("rows", "max", "float64"),  # wide, so that the copy of x is spared
    ("scalars", "add", "float16"),
    ("cells of a volume", "mean", "float16"),
    ("few among many", "assign", "float32"),
    ("scalars", "assign", "bool"),
    ("batched rows", "gather", "float32"),
]


def run_small_set(judge):
    for title, kind, dtype in SMALL_SCATTERS:
        for case in test_scatter.BY_TITLE[title].cases(kind, numpy_dtype(dtype), True, strays=True):
            judge(case)
    for number, sample in enumerate(UNPOOLINGS[:6]):
        for case in sample.cases("float32", last=number % 2 == 1, strays=True):
            judge(case)
    for title, kind, dtype, last in SMALL_SET:
        for case in BY_TITLE[title].cases(kind, numpy_dtype(dtype), last):
            judge(case)
    for title, dtype, last in SMALL_RESIZES:
        for case in test_resize.BY_TITLE[title].cases(numpy_dtype(dtype), last):
            judge(case)
    checked = STRAY_MASKS[0].call
    shape, _, dy = checked.inputs
    mask = np.asfortranarray(np.array([[[[0, 2], [8, 10]]]]))
    judge(checked._replace(inputs=(shape, mask, dy)))


@pytest.mark.usefixtures("scope")
def test_every_source_compiles_as_cuda(need, monkeypatch):
    need("cupy")
    need("opencl")
    programs = set()
    monkeypatch.setattr(opencl.OPENCL, "read_flag", lambda flag: 0)
    monkeypatch.setattr(opencl.OPENCL, "run", lambda launch, *_: programs.add(launch.program))
    run_small_set(lambda case: case.run("opencl"))
    assert {p.name for p in programs} == {file.stem for file in ROOT.glob("kernels/gpu/*/*.cl")}
    for program in programs:
        for architecture, aligned in (("75", False), ("90", True)):
            assert cuda.compile_cubin(program, aligned, architecture).startswith(b"\x7fELF")


def test_oclgrind_finds_no_race_or_stray_access(need, tmp_path):
    need("opencl")
    code = """
import numpy as np, phi
from phi.kernels.gpu.runtime.opencl import OPENCL
from tests.kernels.gpu.test_sources import run_small_set
x = phi.to_device(np.zeros((1, 1, 4), "float32"), "opencl")
print(x.queue.device.name)
x.allocator.stop_holding()
run_small_set(lambda case: case.check("opencl"))
# Last, a launch that is too large for its arrays, to show that a stray access would be seen.
plan = phi.explain("pool1d", np.zeros((1, 1, 64), "float32"), 2).plan
phi.registry.get_kernel("pool1d", "opencl", "float32").build(plan, "float32")(x, x.copy())
x.queue.finish()
"""
    log = tmp_path / "log"
    oclgrind = [need("oclgrind"), "--data-races", "--uniform-writes", "--log", str(log)]
    assert python(code, under=oclgrind) == "Oclgrind Simulator"
    assert log.read_text().split()[:2] == ["Invalid", "read"]
