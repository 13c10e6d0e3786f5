"""A name that the host and a kernel do not share is an error, and never passes in silence."""

import pytest

import phi
from phi.kernels.cpu.runtime.jit import specialise
from phi.kernels.cpu.simd.memory import is_below
from phi.kernels.gpu.runtime.launch import Launch
from phi.kernels.private import private

CONSTANTS = {"WORD_BYTES": 4, "RANK": 1, "CLEARS": False}
AXIS = {"size": 5, "target_stride": 2, "source_stride": 3}


def copying(constants=CONSTANTS, **sizes):
    sizes = {"axes": [AXIS], "words": 7} | sizes
    return Launch.of(
        "runtime/strided_copy", constants, threads=1, block_size=1, index="int32", sizes=sizes
    )


def test_a_struct_is_filled_by_name():
    words, size, _, _, *strides = copying().sizes["words"][0].tolist()
    assert (words, size, strides) == (7, 5, [2, 3])
    with pytest.raises(NameError, match=r"differ on Sizes: \['wrods'\]"):
        copying(wrods=7)
    with pytest.raises(NameError, match=r"differ on Axis: \['source_stride'\]"):
        copying(axes=[{"size": 5, "target_stride": 2}])
    with pytest.raises(ValueError, match="has 1 items, got 2"):
        copying(axes=[AXIS, AXIS])


def test_a_misspelt_constant_of_a_gpu_kernel():
    assert "strided_copy(" in copying().program.source("opencl")
    with pytest.raises(NameError, match="reads no constant CLAERS"):
        copying(CONSTANTS | {"CLAERS": True}).program.source("opencl")
    with pytest.raises(NameError, match="needs the constant WORD_BYTES"):
        copying({"RANK": 1, "CLEARS": False}).program.source("cuda")


def test_a_misspelt_constant_of_a_cpu_kernel():
    with pytest.raises(NameError, match="no kernel reads the constant LAENS"):
        specialise(is_below, (), LAENS=8)


@pytest.mark.parametrize("name", ["numpy.gone:name", "numpy.lib:gone"])
def test_a_private_name_that_is_gone_names_the_tested_version(name):
    with pytest.raises(phi.UnavailableError, match=f"needs {name}, .* tested with NumPy 1"):
        private(name, "NumPy 1")
