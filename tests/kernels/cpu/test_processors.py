from tests.helpers import python


def test_a_processor_with_no_wide_vectors_or_half_conversion():
    code = """
from phi.kernels.cpu.compiler import machine
plain = machine.processor()._replace(name="generic", features="")
machine.processor = lambda: plain
from phi.kernels.cpu.simd.vectors import register_bytes
from tests.kernels import test_pool
print(register_bytes())
test_pool.test_every_half_is_read_exactly_and_every_tie_rounds_to_even("float16", "cpu")
test_pool.check(test_pool.BY_TITLE["overlapping, odd sizes"], "avg", "cpu", "float16", last=True)
"""
    assert python(code) == "32"
