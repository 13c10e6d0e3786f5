"""The compile cache: used when sound, rebuilt when damaged, done without when unwritable."""

import shutil
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.helpers import ROOT, python

POOL = """
import numpy as np, phi
from phi.kernels.cpu.runtime import jit
compiled, compile_anew = [], jit._compile
jit._compile = lambda *arguments: compiled.append(1) or compile_anew(*arguments)
results = [phi.pool1d(np.arange(float(n))[None, None], 2)[0, 0, :2].tolist() for n in (6, 41, 9000)]
print(results == [[1, 3]] * 3, len(compiled))
"""


def test_one_compile_serves_every_shape_and_the_next_process_unless_damaged(tmp_path):
    assert python(POOL, PHI_CACHE_DIR=str(tmp_path)) == "True 1"
    assert python(POOL, PHI_CACHE_DIR=str(tmp_path)) == "True 0"
    (entry,) = tmp_path.iterdir()
    content = bytearray(entry.read_bytes())
    content[len(content) // 2] ^= 1
    entry.write_bytes(content)
    assert python(POOL, PHI_CACHE_DIR=str(tmp_path)) == "True 1"


@pytest.mark.parametrize(
    ("edited", "compiles"), [("scatter/moves.py", 0), ("pool/values.py", 1), ("simd/memory.py", 1)]
)
def test_an_edit_recompiles_only_the_kernels_that_it_can_reach(edited, compiles, tmp_path):
    for name in ("phi", "registry", "kernels"):
        shutil.copytree(ROOT / name, tmp_path / name)
    (tmp_path / "setup.cfg").touch()
    python(POOL)
    with (tmp_path / "kernels/cpu" / edited).open("a") as file:
        file.write(f"# {uuid.uuid4()}\n")
    assert python(f"import sys; sys.path.insert(0, {str(tmp_path)!r}){POOL}") == f"True {compiles}"


def test_an_unwritable_cache_only_costs_time(tmp_path):
    (tmp_path / "file").touch()
    assert python(POOL, PHI_CACHE_DIR=str(tmp_path / "file" / "cache")) == "True 1"


def test_processes_racing_to_fill_an_empty_cache(tmp_path):
    """Each starts with another window, so that they store both the same and different entries."""
    code = """
import os, numpy as np, phi
x, first = np.arange(12.0)[None, None], int(os.environ["FIRST"])
print(sorted(phi.pool1d(x, 2 + (first + turn) % 2).ravel().tolist() for turn in (0, 1)))
"""

    def run(first):
        return python(code, PHI_CACHE_DIR=str(tmp_path), FIRST=str(first))

    with ThreadPoolExecutor(3) as racers:
        printed = [*racers.map(run, range(3)), run(0)]
    assert printed == [str([list(map(float, range(k - 1, 12, k))) for k in (2, 3)])] * 4
    assert len(list(tmp_path.iterdir())) == 2
