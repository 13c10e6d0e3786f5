"""The compile cache: used when sound, rebuilt when damaged, done without when unwritable."""

from tests.helpers import python

POOL = """
import numpy as np, phi
from phi.kernels.cpu import jit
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


def test_an_unwritable_cache_only_costs_time(tmp_path):
    (tmp_path / "file").touch()
    assert python(POOL, PHI_CACHE_DIR=str(tmp_path / "file" / "cache")) == "True 1"
