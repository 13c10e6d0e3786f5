import numpy as np
import pytest

import phi
from phi.registry.lookup import get_device


@pytest.mark.parametrize("dtype", ["int32", "int64"])
@pytest.mark.parametrize(("count", "bits"), [(1, 1), (4096, 8), (9001, 19), (1_100_000, 10)])
def test_the_sort_is_stable(count, bits, dtype, gpu):
    keys = (np.random.default_rng(0).random(count) ** 3 * 2**bits).astype(dtype)
    found = get_device(gpu).backend.sort(phi.to_device(keys, gpu), bits)
    order = np.argsort(keys, kind="stable")
    np.testing.assert_array_equal(phi.to_numpy(found[0]), keys[order])
    np.testing.assert_array_equal(phi.to_numpy(found[1]), order)
