import numpy as np
import pytest

import phi
from phi.kernels.gpu.primitives.sort import Sorter
from phi.registry.lookup import get_device


@pytest.mark.parametrize(("key", "cargo"), [("int32", "int32"), ("int64", "uint16")])
@pytest.mark.parametrize(("count", "bits"), [(1, 1), (3072, 8), (9001, 19), (1_100_000, 10)])
def test_the_sort_is_stable(count, bits, key, cargo, gpu):
    keys = (np.random.default_rng(0).random(count) ** 3 * 2**bits).astype(key)
    given = (np.arange(count // 2 + 1) * 7).astype(cargo)  # the other keys carry their positions
    sort = Sorter(count, bits, key, cargo, loaded=len(given))
    found = sort(get_device(gpu).backend, phi.to_device(keys, gpu), phi.to_device(given, gpu))
    order = np.argsort(keys, kind="stable")
    carried = np.concatenate([given, np.arange(len(given), count).astype(cargo)])
    np.testing.assert_array_equal(phi.to_numpy(found[0]), keys[order])
    np.testing.assert_array_equal(phi.to_numpy(found[1]), carried[order])
