"""The powers of vectors, against NumPy's in a wider type."""

import numpy as np
import pytest

from phi.kernels.cpu.runtime.jit import compiled, specialise
from phi.kernels.cpu.simd.memory import flat_array, load, store
from phi.kernels.cpu.simd.powers import power
from phi.kernels.cpu.simd.vectors import Vector

Floats, EXPONENT = Vector("float32", 8), 1.0


@compiled
def raise_all(x, y):
    for at in range(0, len(x), 8):
        store(y, at, power(load(Floats, x, at), EXPONENT), len(x))


@pytest.mark.slice(4)
@pytest.mark.parametrize("exponent", [-0.9, -0.5, 1 / 24, 1 / 3, 1.5, 2.5, 7.0, 70.25, 1e300])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_from_the_smallest_number_to_the_largest(dtype, exponent):
    limits = np.finfo(dtype)
    everywhere = np.exp2(np.linspace(limits.minexp - limits.nmant, limits.maxexp - 0.01, 5000))
    x = np.concatenate([everywhere, np.linspace(0, 2, 1001), [np.inf, np.nan]]).astype(dtype)
    arrays, y = (flat_array(dtype),) * 2, np.empty_like(x)
    specialise(raise_all, arrays, Floats=Vector(dtype, 8), EXPONENT=exponent)(x, y)
    with np.errstate(all="ignore"):
        right = (x.astype(np.longdouble) ** np.longdouble(exponent)).astype(dtype)
    # A base's own rounding would be multiplied by the exponent too.
    allowed = (3 + min(abs(exponent), 100)) * limits.eps
    np.testing.assert_allclose(y, right, allowed, 2 * limits.smallest_subnormal)
