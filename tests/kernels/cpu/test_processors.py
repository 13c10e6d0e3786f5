import itertools
from unittest import mock

import pytest
from llvmlite import binding as llvm

from phi.kernels.cpu.compiler import machine
from phi.kernels.cpu.runtime import jit
from tests.helpers import FAMILIES, family_tests, patched, python

ELF_MACHINE, ELF_ARM64 = 18, 183  # a byte of an object file's header, and its value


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


@pytest.mark.slice(1)
@pytest.mark.parametrize("family", FAMILIES)
def test_kernels_compile_for_arm(family):
    """Each form is compiled for ARM first, and then for this processor, where it runs."""
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    arm, load, machines = machine.Processor("aarch64-linux-gnu", "generic", "+neon"), jit._load, []

    def load_both(name, *form):
        with mock.patch.object(machine, "processor", return_value=arm):
            machines.append(jit._compile(*form)[ELF_MACHINE])
        return load(name, *form)

    with patched({f"{jit.__name__}._load": load_both, f"{jit.__name__}._loaded": {}}):
        for case in itertools.islice(family_tests(family).busy_set(0, False), 2):
            case.run("cpu")
    assert set(machines) == {ELF_ARM64}
